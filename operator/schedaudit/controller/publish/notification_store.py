"""This module stores a policy's notification state and alert state in one ConfigMap."""

import asyncio
import base64
import gzip
import json
import logging
import zlib
from typing import Self

from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.common.client import (
    CONFIG_MAPS,
    Client,
    owned_by_policy,
)
from schedaudit.controller.common.names import hashed_name, short_hash
from schedaudit.controller.publish.notification_state import NotificationState
from schedaudit.errors import SourceError

log = logging.getLogger(__name__)

STATE_KEY = "ledger.json.gz"
ALERTS_KEY = "alerts.json"
STATE_BYTES = 450_000
"""A ConfigMap holds 1 MiB. The rest is left for the alert state and for entries that grow after they are added."""


def pack(state: NotificationState) -> bytes:
    return gzip.compress(state.model_dump_json(by_alias=True).encode(), compresslevel=6, mtime=0)


def unpack(packed: bytes) -> NotificationState:
    try:
        stored = json.loads(gzip.decompress(packed))
        if (version := stored["version"]) > NotificationState().version:
            raise SourceError(f"the notification state has version {version}, which only a later schedaudit can read")
        return NotificationState.model_validate(stored)
    except (OSError, EOFError, zlib.error, KeyError, TypeError, ValueError) as error:
        log.warning("cannot read the notification state, so open findings are announced again: %s", error)
        return NotificationState()


class NotificationStore:
    def __init__(self, client: Client, namespace: str, policy: str, policy_uid: str) -> None:
        self._client = client
        self.namespace = namespace
        # The uid keeps a recreated policy from inheriting the old one's state.
        self._name = hashed_name(f"schedaudit-ledger-{policy}", short_hash(policy_uid))
        self._metadata = {"namespace": namespace, "name": self._name, **owned_by_policy(policy, policy_uid)}
        self._writing = asyncio.Lock()
        self.state = NotificationState()
        self.alerts = AlertState()
        self._packed = pack(self.state)

    @classmethod
    async def load(cls, client: Client, namespace: str, policy: str, policy_uid: str) -> Self:
        store = cls(client, namespace, policy, policy_uid)
        if stored := await client.find(CONFIG_MAPS, namespace, store._name):
            store.alerts = AlertState.load(stored.get("data", {}).get(ALERTS_KEY))
            store.state = unpack(base64.b64decode(stored.get("binaryData", {}).get(STATE_KEY, "")))
            store._packed = pack(store.state)
        return store

    @property
    def fullness(self) -> float:
        return len(self._packed) / STATE_BYTES

    def shrink(self, added: list[str]) -> None:
        """Drop the mildest of the entries just added until the state fits. None of them has been announced yet."""
        while added and len(pack(self.state)) > STATE_BYTES:
            kept = len(added) * 3 // 4
            for key in added[kept:]:
                del self.state.entries[key]
            added = added[:kept]

    async def save_state(self) -> None:
        self._packed = await asyncio.to_thread(pack, self.state)
        await self._save()

    async def save_alerts(self, alerts: AlertState) -> None:
        self.alerts = alerts
        await self._save()

    async def _save(self) -> None:
        """Overwrite the ConfigMap's data. If someone has edited or deleted it, the leader's copy wins."""
        async with self._writing:
            stored = await self._client.find(CONFIG_MAPS, self.namespace, self._name) or {}
            body = {
                "metadata": stored.get("metadata", {}) | self._metadata,
                "data": {ALERTS_KEY: self.alerts.dump()},
                "binaryData": {STATE_KEY: base64.b64encode(self._packed).decode()},
            }
            await self._client.save(CONFIG_MAPS, body)
