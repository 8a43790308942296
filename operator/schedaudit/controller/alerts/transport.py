"""Posting JSON to a secret URL.

Libraries quote the URL in their exceptions, so no exception's text is ever passed on: failures are put in own words.
"""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import aiohttp
from yarl import URL

TIMEOUT_SECONDS = 15.0


class DeliveryError(Exception):
    """A failed delivery. Its text is safe to show."""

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
            # A redirect would turn the POST into a GET, and its 200 into a delivery that never was.
            session.post(url, data=payload, headers=headers, allow_redirects=False) as response,
        ):
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise DeliveryError(_cause(error)) from None
    if not 200 <= status < 300:
        raise DeliveryError(answered(status), _seconds(retry_after))


def answered(status: int) -> str:
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    return f"it answered {status} {phrase}".rstrip()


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
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
