"""The AuditReports that exist, kept current by a watch and by the answers to our own writes."""

import threading
from dataclasses import dataclass

import msgspec

from schedaudit.api.crd import GROUP, VERSION
from schedaudit.api.report import POLICY_LABEL
from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common.client import Body
from schedaudit.controller.common.messages import Step, Update
from schedaudit.controller.common.report_content import sorted_json

REPORT_KIND = Kind("AuditReport", GROUP, VERSION, "auditreports", namespaced=True, model=None)

Key = tuple[str, str]
"""A namespace and a name."""


@dataclass(frozen=True)
class StoredReport:
    metadata: Body
    status: bytes

    @property
    def version(self) -> int:
        return int(self.metadata["resourceVersion"])

    @property
    def is_going(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def policy(self) -> str | None:
        """By its owner or its label, so that an edit must remove both to disown it."""
        owners = (o["name"] for o in self.metadata.get("ownerReferences", ()) if o["kind"] == "AuditPolicy")
        label: str | None = self.metadata.get("labels", {}).get(POLICY_LABEL)
        return next(owners, label)


class ReportIndex:
    def __init__(self) -> None:
        self._reports: dict[Key, StoredReport] = {}
        self._unlisted: set[Key] = set()
        self._lock = threading.Lock()

    def get(self, key: Key) -> StoredReport | None:
        return self._reports.get(key)

    def all(self) -> dict[Key, StoredReport]:
        with self._lock:
            return dict(self._reports)

    def take(self, update: Update) -> None:
        if update.step is Step.LIST_STARTED:
            self._unlisted = set(self.all())
        elif update.step is Step.LIST_ENDED:
            for key in self._unlisted:
                self.forget(key)
        for data in update.objects:
            body = msgspec.json.decode(data)
            self._unlisted.discard(_key(body))
            if update.step is Step.DELETED:
                self.forget(_key(body), body["metadata"]["uid"])
            else:
                self.remember(body, listed=update.step is Step.LISTED)

    def remember(self, body: Body, *, listed: bool = False) -> StoredReport:
        """The watch lags behind our own writes, so an older version is ignored. A list is always right."""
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
