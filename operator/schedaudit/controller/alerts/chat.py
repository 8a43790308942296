"""This module delivers a message as text to chat services and mail, through Apprise."""

import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from schedaudit.api.findings import Verdict
from schedaudit.controller.alerts import text, transport
from schedaudit.controller.alerts.message import Message
from schedaudit.controller.alerts.transport import DeliveryError, Destination

if TYPE_CHECKING:
    import apprise

_LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3", "oauthlib", "requests_oauthlib")
_TITLE_MARKUP_BYTES = 20


def load_service(url: str) -> "apprise.NotifyBase":
    # The import is late because Apprise loads a hundred plugins, which most installations never need.
    import apprise

    for name in _LOGGERS_THAT_QUOTE_URLS:
        logging.getLogger(name).setLevel(logging.WARNING)  # Apprise's warnings carry the HTTP status.
        logging.getLogger(name).propagate = False

    service = apprise.Apprise.instantiate(url)
    if service is None:
        raise DeliveryError("its Secret holds no URL that Apprise understands")
    return service


def notify(destination: Destination, message: Message) -> None:
    """Send the message. This blocks, so call it in a thread."""
    import apprise
    from apprise.conversion import convert_between

    service = load_service(destination.url)
    service.overflow_mode = apprise.OverflowMode.TRUNCATE
    title = text.title(message)
    plain = apprise.NotifyFormat.TEXT
    native = service.resolve_format(plain)
    convert: Callable[[str, str, str], str] = convert_between

    def fits(body: str) -> bool:
        # Some services include the title in their limit and some count bytes, so this assumes both.
        sent = convert(plain, native, f"{title}\n{body}")
        lines = service.body_max_line_count
        return len(sent.encode()) + _TITLE_MARKUP_BYTES <= service.body_maxlen and not 0 < lines <= sent.count("\n")

    worst = max((finding.verdict for finding in (*message.new, *message.open)), key=lambda v: v.severity, default=None)
    colours = {Verdict.BLOCKING: apprise.NotifyType.FAILURE, Verdict.LATENT: apprise.NotifyType.WARNING}
    result = apprise.Apprise(service).notify(
        text.body(message, fits),
        title,
        notify_type=colours.get(worst or Verdict.POTENTIAL, apprise.NotifyType.INFO),
        body_format=plain,
        timeout=transport.TIMEOUT_SECONDS,
    )
    if not result:
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        cause = transport.answered(int(status[1])) if status else "it could not be reached, or refused the message"
        raise DeliveryError(f"{service.service_name}: {cause}")
