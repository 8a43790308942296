"""The manager runs a replica's main loop. Every replica watches and audits, but only the leader writes."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Container

from schedaudit.cluster.kinds import KINDS
from schedaudit.controller.cache.informer_cache import InformerCache
from schedaudit.controller.cache.policies import Policies
from schedaudit.controller.cache.reflector import TOLERATED_ERROR_SECONDS, Reflector, sync_problem
from schedaudit.controller.common import metrics
from schedaudit.controller.common.client import Client, path_of
from schedaudit.controller.common.options import Options
from schedaudit.controller.common.rate_limit import Backoff, TokenBucket
from schedaudit.controller.default_policy import apply_default_policy
from schedaudit.controller.leader_election import Lease
from schedaudit.controller.publish.open_reports import OPEN_REPORT_KINDS, OpenReports
from schedaudit.controller.publish.reconciler import PolicyReconciler, ReconcilerContext
from schedaudit.controller.publish.report_cache import ReportCache
from schedaudit.controller.publish.reports import delete_orphans
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection
from schedaudit.kube.own_kinds import REPORTS

log = logging.getLogger(__name__)

RECONCILE_SECONDS = 0.5
STUCK_SECONDS = 300
BURST_SECONDS = 5
DEFAULT_POLICY_SECONDS = 10


class PeriodicTask:
    """The task repeats an action, with backoff after a failure. `purpose` follows the word "cannot" in the log."""

    def __init__(self, purpose: str, action: Callable[[], Awaitable[None]], seconds: float) -> None:
        self._purpose, self._action, self._seconds = purpose, action, seconds
        self.backoff = Backoff(longest=seconds)
        self.wake = asyncio.Event()
        self.finished_at = self._failing_since = time.monotonic()

    @property
    def lasting_error(self) -> str:
        return self.backoff.error if time.monotonic() - self._failing_since > TOLERATED_ERROR_SECONDS else ""

    async def run(self) -> None:
        while True:
            self.wake.clear()
            pause = self._seconds
            try:
                await self._action()
                self.backoff.reset()
            except SourceError as error:
                if not self.backoff.error:
                    self._failing_since = time.monotonic()
                if str(error) != self.backoff.error:
                    log.warning("cannot %s: %s", self._purpose, error)
                pause = self.backoff.fail(str(error))
            self.finished_at = time.monotonic()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self.wake.wait()


async def default_cluster_name(client: Client, server: str) -> str:
    """The name is part of every alert's identity, so an error that may pass is raised, and the caller tries again."""
    try:
        return str((await client.get(path_of(KINDS["Namespace"], name="kube-system")))["metadata"]["uid"])
    except ApiError as error:
        if error.status in (403, 404):
            return server
        raise


class Manager:
    """The manager owns the caches, the Lease and one reconciler for each policy. Create it inside the event loop."""

    def __init__(self, options: Options, connect: Callable[[int], Connection]) -> None:
        # The pools are separate because a pool is emptied when one of its connections fails.
        self.connection, watching = connect(4), connect(len([*KINDS, REPORTS, *OPEN_REPORT_KINDS]))
        self.namespace = options.namespace or self.connection.namespace
        self._cluster_name = options.cluster_name or ""
        self.main_loop = PeriodicTask("reconcile", self._reconcile, RECONCILE_SECONDS)
        loop, wake = asyncio.get_running_loop(), self.main_loop.wake.set
        self.lease = Lease(Client(connect(1)), self.namespace, options.lease_seconds, wake)
        self._election = PeriodicTask("read or renew the Lease", self.lease.acquire_or_renew, options.lease_seconds / 5)
        self.client = Client(self.connection, may_write=lambda: self.lease.held)
        self.cache = InformerCache(watching, options, on_audit=lambda: loop.call_soon_threadsafe(wake))
        self.policies = Policies(self.client, options.watch_seconds)
        default_policy = PeriodicTask("apply the default policy", self._apply_default_policy, DEFAULT_POLICY_SECONDS)
        self.periodic_tasks = [self._election, self.main_loop, default_policy]
        write_limit = TokenBucket(options.writes_per_second, burst=max(1, options.writes_per_second * BURST_SECONDS))
        reports = ReportCache(REPORTS, "status")
        copies = OpenReports(watching, options) if options.open_reports else None
        self._context = ReconcilerContext(self.client, self.policies, reports, write_limit, self.namespace, copies)
        self._report_reflector = Reflector(watching, REPORTS, options.watch_seconds, reports.apply)
        self._reflectors = [self._report_reflector, *(copies.reflectors if copies else ())]
        self._report_caches = [reports, *(copies.caches if copies else ())]
        self._reconcilers: dict[str, PolicyReconciler] = {}
        self._server_version = ""
        self._term: str | None = None
        self._interruptions: int | None = None
        metrics.LEADER.set_function(lambda: self.lease.held)
        metrics.CACHE_READY.set_function(lambda: not self.cache.why_not_ready())

    def why_not_alive(self) -> str:
        return "the main loop is stuck" if time.monotonic() - self.main_loop.finished_at > STUCK_SECONDS else ""

    def why_not_ready(self) -> str:
        unreadable = self.cache.why_not_ready() or sync_problem([self._report_reflector])
        return unreadable or self.main_loop.lasting_error or self._election.backoff.error

    def policy_metrics(self) -> list[metrics.PolicyMetrics]:
        return [each.metrics for each in self._reconcilers.values() if each.metrics] if self.lease.held else []

    async def run(self) -> None:
        self.cache.start()
        for reflector in self._reflectors:
            reflector.start()
        try:
            async with asyncio.TaskGroup() as group:
                for task in self.periodic_tasks:
                    group.create_task(task.run())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await self._close_reconcilers()
            await self.lease.release()
            for reflector in self._reflectors:
                reflector.stop()
            self.cache.stop()

    async def _reconcile(self) -> None:
        term, interruptions = self.lease.term, self.cache.interruptions
        if term != self._term:
            await self._close_reconcilers()  # Another leader may have changed the stored notification state.
            self.policies.invalidate()
            self._term = term
        try:
            if interruptions != self._interruptions:  # The API server may have been replaced meanwhile.
                await self._identify_cluster()
                self.policies.invalidate()
                self._interruptions = interruptions
            await self.policies.refresh()
        except SourceError:
            if self.lease.held and (error := self.main_loop.lasting_error):
                await self._reconcile_policies(error, use_audits=False)
            raise
        finally:
            self.cache.assign(self.policies.valid(), term, self._server_version)
        await self._close_reconcilers(keep=self.policies.stored)
        if self.lease.held and self.lease.term == term:
            await self._reconcile_policies(self.cache.why_stale() or sync_problem([self._report_reflector]))
            names = {stored.name for stored in self.policies.stored.values()}
            for cache in self._report_caches:
                await delete_orphans(self.client, cache, names, self._context.write_limit)

    async def _reconcile_policies(self, why_stale: str, *, use_audits: bool = True) -> None:
        for uid, stored in list(self.policies.stored.items()):
            if uid not in self._reconcilers:
                self._reconcilers[uid] = PolicyReconciler(self._context)
            is_synced = use_audits and not self._report_reflector.out_of_sync
            early = self.cache.early_summary(stored.policy) if stored.policy and is_synced else None
            audit = self.cache.summary(stored.policy) if stored.policy and is_synced else None
            await self._reconcilers[uid].reconcile(stored, audit, why_stale, self._cluster_name, early)

    async def _apply_default_policy(self) -> None:
        if self.lease.held:
            await apply_default_policy(self.client, self.namespace)

    async def _identify_cluster(self) -> None:
        self._server_version = (await self.client.get("/version"))["gitVersion"]
        self._cluster_name = self._cluster_name or await default_cluster_name(self.client, self.connection.server)

    async def _close_reconcilers(self, keep: Container[str] = ()) -> None:
        for uid in [uid for uid in self._reconcilers if uid not in keep]:
            await self._reconcilers.pop(uid).close()
