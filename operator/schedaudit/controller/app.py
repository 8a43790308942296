"""Runs a replica under kopf, which brings the lifecycle, the AuditPolicy handler and admission."""

import asyncio
import itertools
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import kopf
from prometheus_client import REGISTRY

from schedaudit.api.crd import API_VERSION, GROUP, VERSION
from schedaudit.controller.cache.reflector import SILENCE_MARGIN_SECONDS
from schedaudit.controller.common.client import resource_path
from schedaudit.controller.common.logs import configure_logs, mute_records_of
from schedaudit.controller.common.metrics import PolicyCollector
from schedaudit.controller.common.options import Options
from schedaudit.controller.health import serving
from schedaudit.controller.manager import Replica
from schedaudit.controller.webhook import handler
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection

log = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Returns on SIGTERM or SIGINT. Raises SourceError or ChildProcessError if it cannot start, or cannot go on."""
    configure_logs(options.log_format, options.log_level)
    mute_records_of(kopf.LoginError)
    asyncio.run(_run(options))


async def _run(options: Options) -> None:
    # A slow chat receiver holds a thread, and the default pool is smaller than a policy's list of receivers may be.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=64))
    replica = Replica(options, lambda size: Connection.open(options.kubeconfig, options.context, pool_size=size))
    await _check_installation(replica)
    REGISTRY.register(PolicyCollector(replica.figures))
    registry, settings = kopf.OperatorRegistry(), _settings(options)
    stop = asyncio.Event()
    if options.admission_address:
        handler.install(options.admission_address, replica, registry, settings)

    @kopf.on.login(registry=registry)
    def log_in(**_: Any) -> kopf.ConnectionInfo:
        replica.connection.reload_credentials()  # kopf asks again after a 401, and gives up if nothing has changed.
        return _credentials(replica.connection)

    @kopf.on.event(GROUP, VERSION, "auditpolicies", registry=registry)
    async def notice_policy(event: kopf.RawEvent, **_: Any) -> None:
        if event["type"] == "DELETED" or not replica.policies.has_seen(dict(event["object"]["metadata"])):
            replica.notice_policies()

    @kopf.on.cleanup(registry=registry)
    async def step_down(**_: Any) -> None:
        await _end(working)

    async with serving(options, replica):
        working = asyncio.create_task(replica.run())
        working.add_done_callback(lambda _: stop.set())
        log.info("started", extra={"namespace": replica.namespace, "server": replica.connection.host})
        try:
            await kopf.operator(registry=registry, settings=settings, standalone=True, clusterwide=True, stop_flag=stop)
        except kopf.LoginError as error:
            raise SourceError(
                f"the cluster at {replica.connection.host} no longer accepts the operator's credentials, and there are "
                "no newer ones. If its ServiceAccount was deleted, apply the manifests again and replace the pods"
            ) from error
        finally:
            await _end(working)
    if not working.cancelled():
        working.result()


async def _end(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])


async def _check_installation(replica: Replica) -> None:
    """Mistakes of installation end the operator at once, with their cause. Later trouble is waited out."""
    for plural in ("auditpolicies", "auditreports"):
        try:
            await replica.client.get(f"{resource_path(API_VERSION, plural)}?limit=1")
        except ApiError as error:
            if error.status == 404:
                raise SourceError(f"the cluster lacks the CRD {plural}.{GROUP}: apply crds/ first") from error
            raise
    try:
        await replica.lease.contend()
    except ApiError as error:
        raise SourceError(f"cannot hold a Lease in namespace {replica.namespace}: {error}") from error


class _Forever:
    """kopf exits when its backoffs run out, and goes through them anew for each request."""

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


def _credentials(connection: Connection) -> kopf.ConnectionInfo:
    """The connection's own, so that kopf talks to the same cluster as the same user."""
    configuration = connection.configuration
    scheme, _, token = connection.authorization().rpartition(" ")
    return kopf.ConnectionInfo(
        server=connection.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
    )
