"""Makes one policy's AuditReports equal its last audit, with as few writes as it can."""

import logging
from dataclasses import dataclass, field

import msgspec
from pydantic import ValidationError

from schedaudit.api.crd import API_VERSION
from schedaudit.api.report import POLICY_LABEL, VERDICT_LABEL, ReportStatus
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.controller.common.client import (
    MANAGED_BY,
    Body,
    Client,
    namespace_is_going,
    owned_by_policy,
    resource_path,
)
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import Allowance, Backoff
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.report_content import ReportDraft, draft, report_name
from schedaudit.controller.publish.report_cache import Key, ReportIndex, StoredReport
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)


@dataclass
class _History:
    """This replica's writes to one report."""

    written: ReportDraft | None = None
    version: int = 0
    backoff: Backoff = field(default_factory=Backoff)
    refusal: str = ""
    evidence: Allowance = field(default_factory=lambda: Allowance(per_second=1 / 60, burst=5))
    """For changes that leave the gist alone. On a busy cluster, free room differs at every audit."""


async def delete_report(client: Client, index: ReportIndex, key: Key) -> None:
    try:
        await client.write("DELETE", resource_path(API_VERSION, "auditreports", *key), None, resource="auditreports")
    except ApiError as error:
        if error.status != 404:
            raise
    index.forget(key)


class ReportWriter:
    def __init__(self, client: Client, index: ReportIndex, allowance: Allowance) -> None:
        self._client = client
        self._index = index
        self._allowance = allowance
        self._outcome: Outcome | None = None
        self._wanted: dict[Key, ReportDraft] = {}
        self._histories: dict[Key, _History] = {}

    @property
    def refusal(self) -> str:
        return next((history.refusal for history in self._histories.values() if history.refusal), "")

    @property
    def cut(self) -> int:
        """How many reports were too large to be whole."""
        return sum(wanted.cut for wanted in self._wanted.values())

    async def write(self, policy: Policy, outcome: Outcome) -> None:
        """Does what the allowance permits, worst victims first, and leaves the rest to the next call."""
        own = {key: stored for key, stored in self._index.all().items() if stored.policy == policy.name}
        if outcome is not self._outcome:
            self._outcome, self._wanted = outcome, _wanted(policy, outcome, own)
        unwanted = [key for key, stored in own.items() if key not in self._wanted and not stored.is_going]
        self._histories = {key: self._histories.get(key) or _History() for key in (*unwanted, *self._wanted)}
        for key, history in self._histories.items():
            wanted = self._wanted.get(key)
            if history.backoff.waiting:
                continue
            if wanted and not self._needs_write(policy, self._index.get(key), wanted, history):
                history.refusal = ""
                continue
            if not self._allowance.take():
                return
            try:
                if wanted:
                    history.version, history.written = await self._put(policy, key, wanted), wanted
                else:
                    await delete_report(self._client, self._index, key)
                history.refusal, history.backoff = "", Backoff()
            except ApiError as error:
                history.backoff.fail()
                if error.status == 404 and self._index.get(key):
                    self._index.forget(key)
                elif error.status != 409 and not namespace_is_going(error):  # On a conflict the watch brings news.
                    history.refusal = f"cannot write AuditReport {'/'.join(key)}: {error}"
                    log.warning("%s", history.refusal, extra={"policy": policy.name})

    def _needs_write(self, policy: Policy, stored: StoredReport | None, wanted: ReportDraft, history: _History) -> bool:
        if stored is None:
            return True
        if history.written and history.version == stored.version:
            # What we wrote is the measure, as an older CRD or a mutating webhook may have changed what was stored.
            if history.written.gist == wanted.gist and history.written.status != wanted.status:
                return history.evidence.take()
            return history.written.status != wanted.status
        return stored.status != wanted.status or stored.metadata != _metadata(policy, stored.metadata, wanted)

    async def _put(self, policy: Policy, key: Key, wanted: ReportDraft) -> int:
        namespace, name = key
        stored = self._index.get(key)
        body = {
            "apiVersion": API_VERSION,
            "kind": "AuditReport",
            "metadata": _metadata(
                policy, stored.metadata if stored else {"namespace": namespace, "name": name}, wanted
            ),
            "status": msgspec.Raw(wanted.status),
        }
        path = resource_path(API_VERSION, "auditreports", namespace, name if stored else "")
        answer = await self._client.write("PUT" if stored else "POST", path, body, resource="auditreports")
        return self._index.remember(answer).version


def _metadata(policy: Policy, present: Body, wanted: ReportDraft) -> Body:
    """Other people's labels and annotations stay."""
    labels = present.get("labels", {}) | MANAGED_BY | {POLICY_LABEL: policy.name, VERDICT_LABEL: wanted.verdict}
    return present | {"labels": labels, "ownerReferences": owned_by_policy(policy.name, policy.uid)}


def _wanted(policy: Policy, outcome: Outcome, own: dict[Key, StoredReport]) -> dict[Key, ReportDraft]:
    """The audit's drafts, and the reported findings whose end it could not confirm."""
    wanted = {(victim.namespace, report_name(policy.name, victim)): each for victim, each in outcome.drafts.items()}
    doubts, spec = outcome.doubts, policy.spec
    words = [word.encode() for word in doubts.ids | doubts.rules]  # Cheaper to look for than to parse each report.
    suspects = {(victim.namespace, report_name(policy.name, victim)) for victim in doubts.skipped}
    for key, stored in own.items():
        if not (doubts.everywhere or key in suspects or any(word in stored.status for word in words)):
            continue
        try:
            earlier = ReportStatus.model_validate_json(stored.status)
        except ValidationError:
            continue
        fresh = wanted.get(key)
        kept = [f for f in earlier.findings if doubts.about(f) and not (fresh and f.id in fresh.finding_ids)]
        if kept and (fresh or len(wanted) < spec.reports.max_count):
            if spec.hide_other_namespaces:
                kept = [redacted(finding, outcome.namespace_labels) for finding in kept]
            found = ReportStatus.model_validate_json(fresh.status).findings if fresh else []
            skipped = doubts.skip_reason(kept[0])
            if skipped and spec.hide_other_namespaces:
                skipped = "the AuditPolicy's status gives the reason"
            wanted[key] = draft(policy.name, [*found, *kept], spec.reports.max_bytes, skipped, earlier.omitted)
    return wanted
