"""This module caches the reports of one kind that are in the cluster."""

import threading
from dataclasses import dataclass

import msgspec

from schedaudit.api.report import POLICY_LABEL
from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common.client import Body
from schedaudit.controller.common.messages import Update, UpdateType
from schedaudit.controller.common.report_content import sorted_json

Key = tuple[str, str]
"""A key holds a namespace and a name."""


@dataclass(frozen=True)
class StoredReport:
    metadata: Body
    content: bytes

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

    def __init__(self, kind: Kind, content_field: str | None = None) -> None:
        """Without `content_field`, a report's content is all its fields other than those that every object has."""
        self.kind = kind
        self._content_field = content_field
        self._reports: dict[Key, StoredReport] = {}
        self._unlisted: set[Key] = set()
        self._lock = threading.Lock()

    def get(self, key: Key) -> StoredReport | None:
        return self._reports.get(key)

    def all(self) -> dict[Key, StoredReport]:
        with self._lock:
            return dict(self._reports)

    def of_policy(self, name: str) -> dict[Key, StoredReport]:
        return {key: stored for key, stored in self.all().items() if stored.policy == name}

    def fields_for(self, content: bytes) -> Body:
        """Return the top-level fields of a report that has this content."""
        if self._content_field:
            return {self._content_field: msgspec.Raw(content)}
        return msgspec.json.decode(content, type=Body)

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
        fields = {name: value for name, value in body.items() if name not in ("apiVersion", "kind", "metadata")}
        content = fields.get(self._content_field) if self._content_field else fields
        report = StoredReport(body["metadata"], sorted_json(content))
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
