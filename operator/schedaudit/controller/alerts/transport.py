"""This module posts JSON to a receiver's secret URL.

Libraries quote the URL in their exceptions, so this module never passes on an exception's text.
"""

import json
import os
from dataclasses import dataclass, field
from http.client import responses

import aiohttp
import urllib3
from yarl import URL

from schedaudit.controller.alerts import text
from schedaudit.controller.alerts.message import Message

TIMEOUT_SECONDS = 15.0
MAX_PAYLOAD_BYTES = 256 * 1024
_ENTRIES_PER_LIST = 100


class DeliveryError(Exception):
    """A delivery failed. The message never contains the URL."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after

    @staticmethod
    def of(error: Exception) -> "DeliveryError":
        return error if isinstance(error, DeliveryError) else DeliveryError(f"it failed with {type(error).__name__}")


@dataclass(frozen=True)
class Destination:
    url: str = field(repr=False)
    authorization: str = field(default="", repr=False)

    def http_url(self) -> URL:
        try:
            url = URL(self.url)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise DeliveryError("its Secret holds no http or https URL")
        if self.authorization and url.user is not None:
            raise DeliveryError("it has both a user in its URL and authorizationFrom")
        return url


async def post(url: URL, authorization: str, payload: bytes, headers: dict[str, str]) -> None:
    headers = {**headers, "Content-Type": "application/json", "User-Agent": "schedaudit"}
    if authorization:
        headers["Authorization"] = authorization
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True) as session,
            # A redirect would turn the POST into a GET, whose 200 would look like a delivery.
            session.post(url, data=payload, headers=headers, allow_redirects=False) as response,
        ):
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise DeliveryError(_cause(error)) from None
    if not 200 <= status < 300:
        raise DeliveryError(answered(status), _seconds(retry_after))


def answered(status: int) -> str:
    return f"it answered {status} {responses.get(status, '')}".rstrip()


def _cause(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"it gave no answer within {TIMEOUT_SECONDS:g} s"
        case aiohttp.ClientConnectorCertificateError():
            return "its TLS certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case OSError(errno=int(number)):
            return f"the connection failed: {os.strerror(number)}"
        case aiohttp.ServerDisconnectedError():
            return "it closed the connection without an answer"
    return f"the request failed with {type(error).__name__}"


def _seconds(retry_after: str) -> float:
    try:
        return urllib3.Retry().parse_retry_after(retry_after)
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


async def post_message(destination: Destination, message: Message) -> None:
    """Deliver the message to a receiver of type `webhook`."""
    readable = f"{text.title(message)}\n\n{text.body(message)}"

    def payload(shorter: Message) -> bytes:
        return json.dumps({**shorter.to_wire(), "text": readable}).encode()

    fitted = message.shortened(_ENTRIES_PER_LIST, lambda shorter: len(payload(shorter)) <= MAX_PAYLOAD_BYTES)
    await post(destination.http_url(), destination.authorization, payload(fitted), {"Idempotency-Key": message.key})
