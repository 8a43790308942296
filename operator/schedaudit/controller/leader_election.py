"""This module elects a leader with a Lease.

As in client-go, a replica trusts only its own clock: the Lease is free once it has not changed for its duration. The
leader stops writing after two thirds of that time, so that its last request ends before another replica takes over.
"""

import contextlib
import logging
import socket
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common.client import MANAGED_BY, Body, Client, ignore_status
from schedaudit.errors import SourceError

log = logging.getLogger(__name__)

NAME = "schedaudit"
_LEASES = Kind("Lease", "coordination.k8s.io", "v1", "leases", namespaced=True)


class Lease:
    def __init__(self, client: Client, namespace: str, seconds: int, on_change: Callable[[], None]) -> None:
        self._client = client
        self._namespace = namespace
        self._seconds = seconds
        self._on_change = on_change
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._record: Body | None = None
        self._record_seen_at = 0.0
        self._held_until = 0.0
        self.term: str | None = None
        """This identifies a period of leadership. It survives a late renewal unless another replica led meanwhile."""

    @property
    def held(self) -> bool:
        return time.monotonic() < self._held_until

    async def acquire_or_renew(self) -> None:
        started = time.monotonic()
        record = await self._client.find(_LEASES, self._namespace, NAME)
        if record != self._record:
            self._record, self._record_seen_at = record, time.monotonic()
        spec = record.get("spec", {}) if record else {}
        holder, now = spec.get("holderIdentity"), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if holder != self._identity:
            self._set_term(None, 0)
            if holder and time.monotonic() < self._record_seen_at + spec.get("leaseDurationSeconds", self._seconds):
                return
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec = spec | {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        record = record or {"metadata": {"namespace": self._namespace, "name": NAME, "labels": MANAGED_BY}}
        with ignore_status(409):  # Another replica wrote first, and the next attempt will see that.
            self._record = await self._client.save(_LEASES, record | {"spec": spec})
            self._set_term(spec.get("acquireTime", now), started + self._seconds * 2 / 3)

    async def release(self) -> None:
        """Give up the Lease, so that another replica can take over at once."""
        was_held, self._held_until = self.held, 0
        with contextlib.suppress(SourceError):  # If this fails, the Lease expires by itself.
            record = await self._client.find(_LEASES, self._namespace, NAME) if was_held else None
            if record and record["spec"].get("holderIdentity") == self._identity:
                await self._client.save(_LEASES, record | {"spec": record["spec"] | {"holderIdentity": ""}})

    def _set_term(self, term: str | None, held_until: float) -> None:
        if term != self.term:
            log.info("leading" if term else "no longer leading", extra={"identity": self._identity})
            self._on_change()
        self.term, self._held_until = term, held_until
