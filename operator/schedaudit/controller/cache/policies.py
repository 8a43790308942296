"""This module caches the cluster's AuditPolicies.

kopf's event handler only triggers a new list, because kopf never reports a deletion that happened during an outage.
"""

import logging
import math
import time
from typing import NamedTuple

from schedaudit.api.policy import AUDIT_NOW_ANNOTATION
from schedaudit.controller.common.client import Body, Client, path_of
from schedaudit.controller.common.messages import Policy
from schedaudit.engine.evaluation.selection import ReportedRules
from schedaudit.errors import SourceError
from schedaudit.kube.own_kinds import POLICIES
from schedaudit.scheduler.profiles import Profiles
from schedaudit.sources.policy import parse_policy_spec

log = logging.getLogger(__name__)


class StoredPolicy(NamedTuple):
    body: Body
    name: str
    policy: Policy | None
    error: str = ""
    """This says why the spec is invalid, for the mistakes that the CRD's schema cannot catch."""


class Policies:
    def __init__(self, client: Client, relist_seconds: int) -> None:
        self._client = client
        self._relist_seconds = relist_seconds
        self._listed_at = -math.inf
        self.stored: dict[str, StoredPolicy] = {}
        """The key is the policy's uid."""

    def valid(self) -> list[Policy]:
        return [stored.policy for stored in self.stored.values() if stored.policy]

    def invalid_names(self) -> list[str]:
        return [stored.name for stored in self.stored.values() if not stored.policy]

    def invalidate(self) -> None:
        self._listed_at = -math.inf

    def has_seen(self, metadata: Body) -> bool:
        stored = self.stored.get(metadata["uid"])
        return stored is not None and stored.body["metadata"]["resourceVersion"] == metadata["resourceVersion"]

    async def refresh(self) -> None:
        if time.monotonic() < self._listed_at + self._relist_seconds:
            return
        self._listed_at = time.monotonic()  # This is set first, so that an event during the request causes another.
        try:
            items = (await self._client.get(path_of(POLICIES)))["items"]
        except SourceError as error:
            self.invalidate()
            raise SourceError(f"cannot read auditpolicies: {error}") from error
        live = (body for body in items if "deletionTimestamp" not in body["metadata"])
        self.stored = {body["metadata"]["uid"]: self._parse(body) for body in live}

    async def write_status(self, stored: StoredPolicy, status: Body) -> str:
        """Write the status and return the policy's new resourceVersion."""
        try:
            answer = await self._client.save(POLICIES, stored.body | {"status": status}, "/status")
        except SourceError:
            self.invalidate()
            raise
        self.stored[answer["metadata"]["uid"]] = stored._replace(body=answer)
        return str(answer["metadata"]["resourceVersion"])

    def _parse(self, body: Body) -> StoredPolicy:
        metadata, name = body["metadata"], body["metadata"]["name"]
        try:
            spec = parse_policy_spec(body.get("spec") or {})
            Profiles(spec.scheduler_configuration)
            ReportedRules(spec)
        except SourceError as error:
            if str(error) != getattr(self.stored.get(metadata["uid"]), "error", None):
                log.warning("the policy is not valid: %s", error, extra={"policy": name})
            return StoredPolicy(body, name, None, str(error))
        request = metadata.get("annotations", {}).get(AUDIT_NOW_ANNOTATION, "")
        return StoredPolicy(body, name, Policy(name, metadata["uid"], metadata["generation"], spec, request))
