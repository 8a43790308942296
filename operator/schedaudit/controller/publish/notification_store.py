"""Keeps one policy's ledger, and what its receivers were sent, in a ConfigMap."""

import asyncio
import base64
import gzip
import logging
import zlib
from typing import Self

import msgspec

from schedaudit.api.report import POLICY_LABEL
from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.common.client import MANAGED_BY, Body, Client, owned_by_policy, resource_path
from schedaudit.controller.common.report_content import hashed_name, short_hash
from schedaudit.controller.publish.notification_state import Ledger
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)

LEDGER_KEY = "ledger.json.gz"
ALERTS_KEY = "alerts.json"
LEDGER_BYTES = 450_000
"""A ConfigMap holds 1 MiB. The rest is for the alerts' state, and for entries that grow after they are admitted."""


class _Versioned(msgspec.Struct):
    version: int


def pack(ledger: Ledger) -> bytes:
    return gzip.compress(ledger.model_dump_json(by_alias=True).encode(), compresslevel=6, mtime=0)


def unpack(packed: bytes) -> Ledger:
    try:
        text = gzip.decompress(packed)
        if (version := msgspec.json.decode(text, type=_Versioned).version) > Ledger().version:
            raise SourceError(f"the ledger has version {version}, which only a later schedaudit can read")
        return Ledger.model_validate_json(text)
    except (OSError, EOFError, zlib.error, msgspec.DecodeError, ValueError) as error:
        log.warning("cannot read the ledger, so open findings are announced again: %s", error)
        return Ledger()


class LedgerStore:
    def __init__(self, client: Client, namespace: str, policy: str, policy_uid: str) -> None:
        self._client = client
        self._collection = resource_path("v1", "configmaps", namespace)
        self._metadata = {
            # The uid keeps a new policy of the same name clear of this one's history.
            "name": hashed_name(f"schedaudit-ledger-{policy}", short_hash(policy_uid)),
            "labels": MANAGED_BY | {POLICY_LABEL: policy},
            "ownerReferences": owned_by_policy(policy, policy_uid),
        }
        self._path = f"{self._collection}/{self._metadata['name']}"
        self._stored_metadata: Body | None = None
        self._writing = asyncio.Lock()
        self.ledger = Ledger()
        self.alerts = AlertState()
        self._packed = pack(self.ledger)

    @classmethod
    async def load(cls, client: Client, namespace: str, policy: str, policy_uid: str) -> Self:
        store = cls(client, namespace, policy, policy_uid)
        if stored := await client.find(store._path):
            store._stored_metadata = stored["metadata"]
            store.alerts = AlertState.load(stored.get("data", {}).get(ALERTS_KEY))
            store.ledger = unpack(base64.b64decode(stored.get("binaryData", {}).get(LEDGER_KEY, "")))
            store._packed = pack(store.ledger)
        return store

    @property
    def fullness(self) -> float:
        return len(self._packed) / LEDGER_BYTES

    def shed(self, added: list[str]) -> None:
        """Drops the last of the entries just added until the ledger fits. Nothing was announced of them."""
        while added and len(pack(self.ledger)) > LEDGER_BYTES:
            kept = len(added) * 3 // 4
            for key in added[kept:]:
                del self.ledger.entries[key]
            added = added[:kept]

    async def save_ledger(self) -> None:
        self._packed = await asyncio.to_thread(pack, self.ledger)
        await self._save()

    async def save_alerts(self, alerts: AlertState) -> None:
        self.alerts = alerts
        await self._save()

    async def _save(self) -> None:
        async with self._writing:
            try:
                await self._write()
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                # Someone has edited or deleted it, or an answer was lost. The leader's own memory is the truth.
                stored = await self._client.find(self._path)
                self._stored_metadata = stored["metadata"] if stored else None
                await self._write()

    async def _write(self) -> None:
        body = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": (self._stored_metadata or {}) | self._metadata,
            "data": {ALERTS_KEY: self.alerts.dump()},
            "binaryData": {LEDGER_KEY: base64.b64encode(self._packed).decode()},
        }
        method, path = ("PUT", self._path) if self._stored_metadata else ("POST", self._collection)
        self._stored_metadata = (await self._client.write(method, path, body, resource="configmaps"))["metadata"]
