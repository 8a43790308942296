"""Logging for the operator's processes."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure_logs(log_format: str, level: str) -> None:
    handler = logging.StreamHandler()
    if log_format == "json":
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    # Libraries stay quiet at every level: some log the URLs that they call, and a receiver's is a secret.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("schedaudit").setLevel(level.upper())
    logging.captureWarnings(True)
