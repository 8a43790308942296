"""Leader election on a Lease.

Only this replica's own clock is read: the Lease is free once its record has not changed for its duration. The
leader stops writing after two thirds of that, so that its last request ends before another replica starts.
"""

import asyncio
import contextlib
import logging
import socket
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from schedaudit.controller.common.client import MANAGED_BY, Body, Client, resource_path
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)

NAME = "schedaudit"
_API_VERSION = "coordination.k8s.io/v1"


class Lease:
    def __init__(self, client: Client, namespace: str, seconds: int, on_change: Callable[[], None]) -> None:
        self._client = client
        self._collection = resource_path(_API_VERSION, "leases", namespace)
        self._seconds = seconds
        self._on_change = on_change
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._record: Body | None = None
        self._record_seen_at = 0.0
        self._held_until = 0.0
        self.term: str | None = None
        """Names this replica's spell as leader. It outlives a lapse, unless another replica has led meanwhile."""
        self.problem = ""

    @property
    def held(self) -> bool:
        return time.monotonic() < self._held_until

    async def run(self) -> None:
        while True:
            try:
                await self.contend()
                self.problem = ""
            except SourceError as error:
                if str(error) != self.problem:
                    log.warning("cannot read or renew the Lease: %s", error)
                self.problem = str(error)
            await asyncio.sleep(self._seconds / 5)

    async def contend(self) -> None:
        started = time.monotonic()
        record = await self._client.find(f"{self._collection}/{NAME}")
        if record != self._record:
            self._record, self._record_seen_at = record, time.monotonic()
        spec = record.get("spec", {}) if record else {}
        holder = spec.get("holderIdentity")
        if holder != self._identity:
            self._enter(None, 0)
            if holder and time.monotonic() < self._record_seen_at + spec.get("leaseDurationSeconds", self._seconds):
                return
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if holder != self._identity:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec = spec | {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        try:
            await self._write(spec)
        except ApiError as error:
            if error.status != 409:  # Another replica was quicker, as the next round will show.
                raise
        else:
            self._enter(spec.get("acquireTime", now), started + self._seconds * 2 / 3)

    async def release(self) -> None:
        """Lets the other replica take over at once."""
        was_held, self._held_until = self.held, 0
        if was_held:
            with contextlib.suppress(SourceError):  # Then it expires by itself.
                self._record = await self._client.get(f"{self._collection}/{NAME}")
                if self._record["spec"].get("holderIdentity") == self._identity:
                    await self._write(self._record["spec"] | {"holderIdentity": ""})

    async def _write(self, spec: Body) -> None:
        if self._record:
            method, path, body = "PUT", f"{self._collection}/{NAME}", self._record
        else:
            method, path = "POST", self._collection
            body = {"apiVersion": _API_VERSION, "kind": "Lease", "metadata": {"name": NAME, "labels": MANAGED_BY}}
        self._record = await self._client.write(method, path, body | {"spec": spec}, resource="leases")

    def _enter(self, term: str | None, held_until: float) -> None:
        if term != self.term:
            log.info("leading" if term else "no longer leading", extra={"identity": self._identity})
            self._on_change()
        self.term, self._held_until = term, held_until
