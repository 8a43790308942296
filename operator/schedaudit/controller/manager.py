"""One replica's main loop. Every replica mirrors and audits; the one that holds the Lease also publishes."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from schedaudit.cluster.kinds import KINDS
from schedaudit.controller.cache.cluster_cache import Mirror
from schedaudit.controller.cache.policies import Policies
from schedaudit.controller.cache.reflector import HICCUP_SECONDS, Watch, describe_gaps
from schedaudit.controller.common import metrics
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.controller.common.client import Client
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.options import Options
from schedaudit.controller.common.rate_limit import Allowance
from schedaudit.controller.default_policy import apply_default_policy
from schedaudit.controller.leader_election import Lease
from schedaudit.controller.periodic_tasks import Chore
from schedaudit.controller.publish.reconciler import Desk, Publisher
from schedaudit.controller.publish.report_cache import REPORT_KIND, ReportIndex
from schedaudit.controller.publish.report_writer import delete_report
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection

log = logging.getLogger(__name__)

STEP_SECONDS = 0.5
STUCK_SECONDS = 300
BURST_SECONDS = 5
DEFAULT_POLICY_SECONDS = 10


class Replica:
    """Create it within the event loop."""

    def __init__(self, options: Options, connect: Callable[[int], Connection]) -> None:
        # Separate pools, as a pool is emptied when one of its connections fails.
        self.connection, watching = connect(4), connect(len(KINDS) + 1)
        self.namespace = options.namespace or self.connection.namespace
        self._cluster = options.cluster_name or ""
        self._wake = asyncio.Event()
        loop = asyncio.get_running_loop()
        self.lease = Lease(Client(connect(1)), self.namespace, options.lease_seconds, self._wake.set)
        self.client = Client(self.connection, may_write=lambda: self.lease.held)
        self.mirror = Mirror(watching, options, on_audit=lambda: loop.call_soon_threadsafe(self._wake.set))
        self.policies = Policies(self.client, options.watch_seconds)
        self.chores = [Chore("apply the default policy", self._apply_default_policy, DEFAULT_POLICY_SECONDS)]
        allowance = Allowance(options.writes_per_second, burst=max(1, options.writes_per_second * BURST_SECONDS))
        self._desk = Desk(self.client, self.policies, ReportIndex(), allowance, self.namespace)
        self._report_watch = Watch(watching, REPORT_KIND, options.watch_seconds, self._desk.reports.take)
        self._publishers: dict[str, Publisher] = {}
        self._version = ""
        self._term: str | None = None
        self._gaps: int | None = None
        self._failure: tuple[float, str] | None = None
        self._stepped_at = time.monotonic()
        metrics.LEADER.set_function(lambda: self.lease.held)
        metrics.MIRROR_READY.set_function(lambda: not self.mirror.problem())

    def notice_policies(self) -> None:
        self.policies.invalidate()
        self._wake.set()

    def why_not_alive(self) -> str:
        return "the main loop is stuck" if time.monotonic() - self._stepped_at > STUCK_SECONDS else ""

    def why_not_ready(self) -> str:
        unreadable = self.mirror.problem() or describe_gaps([self._report_watch])
        return unreadable or self._lasting_failure() or self.lease.problem

    def figures(self) -> list[metrics.PolicyFigures]:
        return [each.figures for each in self._publishers.values() if each.figures] if self.lease.held else []

    async def run(self) -> None:
        self.mirror.start()
        self._report_watch.start()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.lease.run())
                tasks.create_task(self._keep_stepping())
                for chore in self.chores:
                    tasks.create_task(chore.repeat())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await self._close_publishers(list(self._publishers))
            await self.lease.release()
            self._report_watch.stop()
            self.mirror.stop()

    async def _keep_stepping(self) -> None:
        while True:
            self._wake.clear()
            try:
                await self._step()
                self._failure = None
            except SourceError as error:
                since, earlier = self._failure or (time.monotonic(), "")
                if str(error) != earlier:
                    log.warning("%s", error)
                self._failure = since, str(error)
            self._stepped_at = time.monotonic()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), STEP_SECONDS)

    async def _step(self) -> None:
        term, gaps = self.lease.term, self.mirror.gaps
        if term != self._term:
            await self._close_publishers(list(self._publishers))  # Another leader has had the ledgers meanwhile.
            self.policies.invalidate()
            self._term = term
        try:
            if gaps != self._gaps:  # The API server may be another one now.
                await self._identify_cluster()
                self.policies.invalidate()
                self._gaps = gaps
            await self.policies.refresh()
        except SourceError:
            if self.lease.held and self._lasting_failure():
                await self._publish(lambda _: None, self._lasting_failure())
            raise
        finally:
            self.mirror.assign(self.policies.valid(), term, self._version)
        await self._close_publishers([uid for uid in self._publishers if uid not in self.policies.stored])
        if self.lease.held and self.lease.term == term:
            await self._publish(self._audit_of, self.mirror.trouble() or describe_gaps([self._report_watch]))
            await self._delete_orphans()

    def _lasting_failure(self) -> str:
        return self._failure[1] if self._failure and time.monotonic() - self._failure[0] > HICCUP_SECONDS else ""

    def _audit_of(self, policy: Policy) -> Outcome | str | None:
        return None if self._report_watch.gap else self.mirror.outcome(policy)

    async def _publish(self, audit_of: Callable[[Policy], Outcome | str | None], stale: str) -> None:
        for uid, stored in list(self.policies.stored.items()):
            if uid not in self._publishers:
                self._publishers[uid] = Publisher(self._desk)
            audit = audit_of(stored.policy) if stored.policy else None
            await self._publishers[uid].publish(stored, audit, stale, self._cluster)

    async def _delete_orphans(self) -> None:
        """The garbage collector would remove them too, but takes half a minute to learn of a new CRD."""
        names = {stored.name for stored in self.policies.stored.values()}
        for key, report in self._desk.reports.all().items():
            if report.policy not in (None, *names) and not report.is_going and self._desk.allowance.take():
                await delete_report(self.client, self._desk.reports, key)

    async def _apply_default_policy(self) -> None:
        if self.lease.held:
            await apply_default_policy(self.client, self.namespace)

    async def _identify_cluster(self) -> None:
        self._version = (await self.client.get("/version"))["gitVersion"]
        if not self._cluster:
            try:
                self._cluster = (await self.client.get("/api/v1/namespaces/kube-system"))["metadata"]["uid"]
            except ApiError:
                self._cluster = self.connection.host

    async def _close_publishers(self, uids: list[str]) -> None:
        for uid in uids:
            await self._publishers.pop(uid).close()
