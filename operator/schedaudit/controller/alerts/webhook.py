"""Delivery as JSON to any HTTP endpoint."""

import json

from schedaudit.controller.alerts import text
from schedaudit.controller.alerts.message import Message
from schedaudit.controller.alerts.transport import Destination, post

MOST_BYTES = 256 * 1024
_ENTRIES_A_LIST = 100


async def send(destination: Destination, message: Message) -> None:
    readable = f"{text.title(message)}\n\n{text.body(message)}"

    def payload(shorter: Message) -> bytes:
        return json.dumps({**shorter.to_wire(), "text": readable}).encode()

    fitted = message.shortened(_ENTRIES_A_LIST, lambda shorter: len(payload(shorter)) <= MOST_BYTES)
    await post(destination.http_url(), destination.authorization, payload(fitted), {"Idempotency-Key": message.key})
