"""This module configures logging in each of the operator's processes."""

import json
import logging
import sys

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

# kopf attaches its settings to each record, and they cannot be serialised because they hold a TLS context.
_NOT_FIELDS = frozenset({*RESERVED_ATTRS, "settings", "k8s_skip", "message", "asctime"})


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{k}={json.dumps(v, default=str)}" for k, v in vars(record).items() if k not in _NOT_FIELDS)
        return " ".join([super().formatMessage(record), *fields])


def configure_logs(log_format: str, level: str) -> None:
    handler = logging.StreamHandler()
    if log_format == "json":
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        always = "%(levelname)s %(name)s %(message)s"
        handler.setFormatter(
            JsonFormatter(always, rename_fields=names, reserved_attrs=list(_NOT_FIELDS), timestamp="time")
        )
    else:
        handler.setFormatter(_TextFormatter("%(asctime)s %(levelname)-7s %(message)s"))
    # Libraries may log only errors, because some log the URLs that they call, and a receiver's URL is secret.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("schedaudit").setLevel(level.upper())
    logging.captureWarnings(True)


def mute_records_of(error: type[Exception]) -> None:
    """Drop the records that kopf logs while it handles this error, which the operator reports itself."""

    def is_wanted(record: logging.LogRecord) -> bool:
        raised = record.exc_info[1] if record.exc_info else sys.exception()
        return not (record.name.startswith("kopf") and isinstance(raised, error))

    for handler in logging.root.handlers:
        handler.addFilter(is_wanted)
