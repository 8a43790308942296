"""This module runs the manager under kopf, which handles signals, AuditPolicy events and admission requests."""

import asyncio
import itertools
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import kopf
from prometheus_client import REGISTRY

from schedaudit.api.crd import GROUP, VERSION
from schedaudit.controller.cache.reflector import SILENCE_MARGIN_SECONDS
from schedaudit.controller.common.client import path_of
from schedaudit.controller.common.logs import configure_logs, mute_records_of
from schedaudit.controller.common.metrics import PolicyCollector
from schedaudit.controller.common.options import Options
from schedaudit.controller.http_server import serve_probes_and_metrics
from schedaudit.controller.manager import Manager
from schedaudit.controller.webhook import handler
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection
from schedaudit.kube.own_kinds import POLICIES, REPORTS

log = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT. Raise SourceError or ChildProcessError if the operator cannot start or continue."""
    configure_logs(options.log_format, options.log_level)
    mute_records_of(kopf.LoginError)
    asyncio.run(_run(options))


async def _run(options: Options) -> None:
    # Each slow chat receiver occupies a thread, and a policy may have more receivers than the default pool has threads.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=64))
    manager = Manager(options, lambda size: Connection.open(options.kubeconfig, options.context, pool_size=size))
    await _check_installation(manager)
    REGISTRY.register(PolicyCollector(manager.policy_metrics))
    registry, settings = kopf.OperatorRegistry(), _settings(options)
    stop = asyncio.Event()
    if options.admission_address:
        handler.install(options.admission_address, manager, registry, settings)

    @kopf.on.login(registry=registry)
    def log_in(**_: Any) -> kopf.ConnectionInfo:
        manager.connection.reload_credentials()  # kopf asks again after a 401, and gives up if nothing has changed.
        return _credentials(manager.connection)

    @kopf.on.event(GROUP, VERSION, "auditpolicies", registry=registry)
    async def on_policy_event(event: kopf.RawEvent, **_: Any) -> None:
        if event["type"] == "DELETED" or not manager.policies.has_seen(dict(event["object"]["metadata"])):
            manager.policies.invalidate()
            manager.main_loop.wake.set()

    @kopf.on.cleanup(registry=registry)
    async def step_down(**_: Any) -> None:
        await _cancel(manager_task)

    async with serve_probes_and_metrics(options, manager):
        manager_task = asyncio.create_task(manager.run())
        manager_task.add_done_callback(lambda _: stop.set())
        log.info("started", extra={"namespace": manager.namespace, "server": manager.connection.server})
        try:
            await kopf.operator(registry=registry, settings=settings, standalone=True, clusterwide=True, stop_flag=stop)
        except kopf.LoginError as error:
            raise SourceError(
                f"the cluster at {manager.connection.server} no longer accepts the operator's credentials, and there "
                "are no newer ones. If its ServiceAccount was deleted, apply the manifests again and replace the pods"
            ) from error
        finally:
            await _cancel(manager_task)
    if not manager_task.cancelled():
        manager_task.result()


async def _cancel(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])


async def _check_installation(manager: Manager) -> None:
    """Raise on an installation mistake, so that the operator exits at once. Later errors are retried."""
    for kind in (POLICIES, REPORTS):
        try:
            await manager.client.get(f"{path_of(kind)}?limit=1")
        except ApiError as error:
            if error.status == 404:
                raise SourceError(f"the cluster lacks the CRD {kind.plural}.{GROUP}: apply crds/ first") from error
            raise
    try:
        await manager.lease.acquire_or_renew()
    except ApiError as error:
        raise SourceError(f"cannot hold a Lease in namespace {manager.namespace}: {error}") from error


class _Forever:
    """kopf exits when its backoff delays run out, and it iterates over them again for each request."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.5, 1, 1, 2), itertools.repeat(3))


def _settings(options: Options) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # It would need to watch every CRD and namespace.
    settings.posting.enabled = False
    settings.persistence.finalizer = f"{GROUP}/unused"  # kopf strips its finalizer, and the default is shared.
    settings.networking.error_backoffs = _Forever()
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 30
    settings.watching.server_timeout = options.watch_seconds
    settings.watching.client_timeout = options.watch_seconds + SILENCE_MARGIN_SECONDS
    settings.watching.reconnect_backoff = 0.5
    settings.process.ultimate_exiting_timeout = 20
    return settings


@dataclass(frozen=True, kw_only=True)
class _Credentials(kopf.ConnectionInfo):
    impersonation: tuple[tuple[str, str], ...]

    def as_http_headers(self) -> Any:
        return [*super().as_http_headers().items(), *self.impersonation]  # A group's header is repeated.


def _credentials(connection: Connection) -> kopf.ConnectionInfo:
    """Pass the connection's credentials to kopf, so that both talk to the same cluster as the same user."""
    configuration = connection.configuration
    scheme, _, token = connection.authorization().rpartition(" ")
    return _Credentials(
        impersonation=tuple(configuration.impersonation),
        server=connection.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
    )
