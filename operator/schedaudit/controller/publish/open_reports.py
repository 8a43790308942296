"""This module copies each AuditReport to an OpenReports Report or a PolicyReport, whichever the cluster serves."""

from collections.abc import Mapping

from schedaudit.cluster.kinds import Kind
from schedaudit.controller.cache.reflector import Reflector, sync_problem
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.client import MANAGED_BY, Client
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.names import hashed_name, short_hash
from schedaudit.controller.common.options import Options
from schedaudit.controller.common.rate_limit import TokenBucket
from schedaudit.controller.common.report_content import ReportDraft
from schedaudit.controller.publish.open_report_content import SOURCE, open_report
from schedaudit.controller.publish.report_cache import Key, ReportCache
from schedaudit.controller.publish.reports import ReportWriter
from schedaudit.kube.connection import Connection

# Other tools write far more of these reports, and none of theirs is read.
_OWN = ",".join(f"{key}={value}" for key, value in MANAGED_BY.items())
OPEN_REPORT_KINDS = (
    Kind("Report", "openreports.io", "v1alpha1", "reports", True, optional=True, label_selector=_OWN),
    Kind("PolicyReport", "wgpolicyk8s.io", "v1alpha2", "policyreports", True, optional=True, label_selector=_OWN),
)
"""The first kind is preferred."""


class OpenReports:
    """This watches both kinds, so that a CRD may be installed later, and no copy stays behind in the other group."""

    def __init__(self, connection: Connection, options: Options) -> None:
        self._group = options.open_reports
        self.caches = [ReportCache(kind) for kind in OPEN_REPORT_KINDS]
        self.reflectors = [Reflector(connection, each.kind, options.watch_seconds, each.apply) for each in self.caches]

    @property
    def _allowed(self) -> list[Reflector]:
        return [each for each in self.reflectors if self._group in ("auto", each.kind.group)]

    @property
    def target(self) -> Reflector | None:
        """This is the reflector of the kind to write. A kind counts as served until the API server denies that."""
        return next((each for each in self._allowed if each.is_served), None)

    @property
    def problem(self) -> str:
        if target := self.target:
            return sync_problem([target])
        crds = " or ".join(f"{each.kind.plural}.{each.kind.group} ({each.kind.version})" for each in self._allowed)
        return f"the cluster does not serve {crds}: install the CRD, which comes with Policy Reporter or Kyverno"


class OpenReportWriter:
    """The writer keeps the copies of one policy's AuditReports."""

    def __init__(self, client: Client, open_reports: OpenReports, write_limit: TokenBucket) -> None:
        self._open_reports = open_reports
        self._writers = [ReportWriter(client, cache, write_limit) for cache in open_reports.caches]
        self._converted: dict[object, ReportDraft] = {}
        self.written_kind = ""
        """This is empty until the reports have been listed."""

    @property
    def problem(self) -> str:
        errors = (error for writer in self._writers for error in (writer.write_error, *writer.refusals.values()))
        return self._open_reports.problem or next(filter(None, errors), "")

    async def write(self, policy: Policy, reports: Mapping[Key, ReportDraft], summary: AuditSummary) -> None:
        shared, target = self._open_reports, self._open_reports.target
        if target is None or target.out_of_sync:
            return
        self.written_kind = f"{target.kind.plural}.{target.kind.group}"
        for reflector, cache, writer in zip(shared.reflectors, shared.caches, self._writers, strict=True):
            if not reflector.out_of_sync:
                await writer.write(policy, self._drafts(reports, summary, cache) if reflector is target else {})

    def _drafts(
        self, reports: Mapping[Key, ReportDraft], summary: AuditSummary, cache: ReportCache
    ) -> dict[Key, ReportDraft]:
        known, self._converted, drafts = self._converted, {}, {}
        for (namespace, name), report in reports.items():
            # Other tools name their reports after workloads too.
            key = namespace, hashed_name(f"{SOURCE}-{name.rpartition('-')[0]}", short_hash(name))
            source, stored = (report.content, summary.identities.get(report.victim)), cache.get(key)
            drafts[key] = self._converted[source] = known.get(source) or open_report(
                report, name, source[1], stored.content if stored else None, summary.audited_at
            )
        return drafts
