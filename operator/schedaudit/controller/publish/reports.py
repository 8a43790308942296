"""This module caches the AuditReports and makes them match each policy's last audit with as few writes as possible."""

import logging
import threading
from dataclasses import dataclass, field

import msgspec
from pydantic import ValidationError

from schedaudit.api.report import POLICY_LABEL, VERDICT_LABEL, ReportStatus
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.client import (
    REPORTS,
    Body,
    Client,
    namespace_is_terminating,
    owned_by_policy,
)
from schedaudit.controller.common.messages import Policy, Update, UpdateType
from schedaudit.controller.common.rate_limit import Backoff, TokenBucket
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.report_content import ReportDraft, draft, report_name, sorted_json
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)


Key = tuple[str, str]
"""A key holds a namespace and a name."""


@dataclass(frozen=True)
class StoredReport:
    metadata: Body
    status: bytes

    @property
    def version(self) -> int:
        return int(self.metadata["resourceVersion"])

    @property
    def is_terminating(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def policy(self) -> str | None:
        """Return the policy's name from the ownerReference or the label, so that removing only one changes nothing."""
        owners = (o["name"] for o in self.metadata.get("ownerReferences", ()) if o["kind"] == "AuditPolicy")
        label: str | None = self.metadata.get("labels", {}).get(POLICY_LABEL)
        return next(owners, label)


class ReportCache:
    """A reflector and the responses to the operator's own writes keep this cache up to date."""

    def __init__(self) -> None:
        self._reports: dict[Key, StoredReport] = {}
        self._unlisted: set[Key] = set()
        self._lock = threading.Lock()

    def get(self, key: Key) -> StoredReport | None:
        return self._reports.get(key)

    def all(self) -> dict[Key, StoredReport]:
        with self._lock:
            return dict(self._reports)

    def apply(self, update: Update) -> None:
        if update.type is UpdateType.LIST_STARTED:
            self._unlisted = set(self.all())
        elif update.type is UpdateType.LIST_ENDED:
            for key in self._unlisted:
                self.forget(key)
        for data in update.objects:
            body = msgspec.json.decode(data)
            self._unlisted.discard(_key(body))
            if update.type is UpdateType.DELETED:
                self.forget(_key(body), body["metadata"]["uid"])
            else:
                self.remember(body, listed=update.type is UpdateType.LISTED)

    def remember(self, body: Body, *, listed: bool = False) -> StoredReport:
        """Store the report. The watch lags our writes, so an older version is ignored unless it was listed."""
        body["metadata"].pop("managedFields", None)
        report = StoredReport(body["metadata"], sorted_json(body.get("status")))
        with self._lock:
            known = self._reports.get(_key(body))
            if listed or known is None or known.version <= report.version:
                self._reports[_key(body)] = report
        return report

    def forget(self, key: Key, uid: str | None = None) -> None:
        with self._lock:
            if (known := self._reports.get(key)) and uid in (None, known.metadata["uid"]):
                del self._reports[key]


def _key(body: Body) -> Key:
    return body["metadata"]["namespace"], body["metadata"]["name"]


@dataclass
class _History:
    """This records this replica's writes to one report."""

    written: ReportDraft | None = None
    version: int = 0
    backoff: Backoff = field(default_factory=Backoff)
    evidence_limit: TokenBucket = field(default_factory=lambda: TokenBucket(per_second=1 / 60, burst=5))
    """This limits writes that change only the evidence, which differs at every audit on a busy cluster."""


class ReportWriter:
    def __init__(self, client: Client, cache: ReportCache, write_limit: TokenBucket) -> None:
        self._client = client
        self._cache = cache
        self._write_limit = write_limit
        self._summary: AuditSummary | None = None
        self._wanted: dict[Key, ReportDraft] = {}
        self._histories: dict[Key, _History] = {}

    @property
    def write_error(self) -> str:
        return next((history.backoff.error for history in self._histories.values() if history.backoff.error), "")

    @property
    def cut(self) -> int:
        """Return how many reports were trimmed to fit their size limit."""
        return sum(wanted.cut for wanted in self._wanted.values())

    async def write(self, policy: Policy, summary: AuditSummary) -> None:
        """Write what the rate limit allows, worst victims first, and leave the rest for the next call."""
        own = {key: stored for key, stored in self._cache.all().items() if stored.policy == policy.name}
        if summary is not self._summary:
            self._summary, self._wanted = summary, _wanted(policy, summary, own)
        unwanted = [key for key, stored in own.items() if key not in self._wanted and not stored.is_terminating]
        self._histories = {key: self._histories.get(key) or _History() for key in (*unwanted, *self._wanted)}
        for key, history in self._histories.items():
            wanted = self._wanted.get(key)
            if history.backoff.waiting:
                continue
            if wanted and not self._needs_write(policy, self._cache.get(key), wanted, history):
                history.backoff.error = ""
                continue
            if not self._write_limit.take():
                return
            try:
                if wanted:
                    history.version, history.written = await self._put(policy, key, wanted), wanted
                else:
                    await self._client.delete(REPORTS, *key)
                    self._cache.forget(key)
                history.backoff.reset()
            except ApiError as error:
                message = history.backoff.error
                if error.status == 404 and self._cache.get(key):
                    self._cache.forget(key)
                elif error.status != 409 and not namespace_is_terminating(error):  # The watch resolves a conflict.
                    message = f"cannot write AuditReport {'/'.join(key)}: {error}"
                    log.warning("%s", message, extra={"policy": policy.name})
                history.backoff.fail(message)

    def _needs_write(self, policy: Policy, stored: StoredReport | None, wanted: ReportDraft, history: _History) -> bool:
        if stored is None:
            return True
        if history.written and history.version == stored.version:
            # Compare with what was written, because an older CRD or a mutating webhook may alter the stored copy.
            if history.written.fingerprint == wanted.fingerprint and history.written.status != wanted.status:
                return history.evidence_limit.take()
            return history.written.status != wanted.status
        return stored.status != wanted.status or stored.metadata != _metadata(policy, stored.metadata, wanted)

    async def _put(self, policy: Policy, key: Key, wanted: ReportDraft) -> int:
        namespace, name = key
        stored = self._cache.get(key)
        metadata = _metadata(policy, stored.metadata if stored else {"namespace": namespace, "name": name}, wanted)
        answer = await self._client.save(REPORTS, {"metadata": metadata, "status": msgspec.Raw(wanted.status)})
        return self._cache.remember(answer).version


def _metadata(policy: Policy, present: Body, wanted: ReportDraft) -> Body:
    """Add the operator's labels and ownerReference, and keep any other labels and annotations."""
    own = owned_by_policy(policy.name, policy.uid)
    return present | own | {"labels": present.get("labels", {}) | own["labels"] | {VERDICT_LABEL: wanted.verdict}}


def _wanted(policy: Policy, summary: AuditSummary, own: dict[Key, StoredReport]) -> dict[Key, ReportDraft]:
    """Return the audit's drafts, plus the reported findings that the audit could not confirm as ended."""
    wanted = {(victim.namespace, report_name(policy.name, victim)): each for victim, each in summary.drafts.items()}
    unconfirmed, spec = summary.unconfirmed, policy.spec
    # A search is cheaper than parsing.
    words = [word.encode() for word in unconfirmed.ids | unconfirmed.rules | unconfirmed.scenarios]
    suspects = {(victim.namespace, report_name(policy.name, victim)) for victim in unconfirmed.skipped}
    for key, stored in own.items():
        if not (unconfirmed.everywhere or key in suspects or any(word in stored.status for word in words)):
            continue
        try:
            earlier = ReportStatus.model_validate_json(stored.status)
        except ValidationError:
            continue
        fresh = wanted.get(key)
        kept = [f for f in earlier.findings if unconfirmed.covers(f) and not (fresh and f.id in fresh.finding_ids)]
        if kept and (fresh or len(wanted) < spec.reports.max_count):
            if spec.hide_other_namespaces:
                kept = list(map(redacted, kept))
            found = ReportStatus.model_validate_json(fresh.status).findings if fresh else []
            skipped = unconfirmed.skip_reason(kept[0])
            if skipped and spec.hide_other_namespaces:
                skipped = "the AuditPolicy's status gives the reason"
            wanted[key] = draft(policy.name, [*found, *kept], spec.reports.max_bytes, skipped, earlier.omitted)
    return wanted
