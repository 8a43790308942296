import json
import logging
import ssl

import kopf
import pytest

from schedaudit.controller.common.logs import configure_logs
from schedaudit.controller.common.options import Address
from schedaudit.controller.webhook.handler import Server


@pytest.fixture(autouse=True)
def restored_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {logger: logger.level for logger in (logging.root, logging.getLogger("schedaudit"))}
    yield
    logging.captureWarnings(False)
    for logger, level in levels.items():
        logger.setLevel(level)


def test_an_error_of_kopf_is_one_line_of_json(capsys):
    configure_logs("json", "info")
    settings = kopf.OperatorSettings()
    settings.admission.server = Server(Address("127.0.0.1", 1), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    logger = kopf.ObjectLogger(body=kopf.Body({"metadata": {"name": "web"}}), settings=settings)
    logger.error("it failed", exc_info=ZeroDivisionError())
    record = json.loads(capsys.readouterr().err)
    assert (record["message"], record["k8s_ref"]["name"]) == ("it failed", "web")
    assert "ZeroDivisionError" in record["traceback"]


def test_a_line_of_text_has_the_fields_too(capsys):
    configure_logs("text", "info")
    logging.getLogger("schedaudit.any").info("admitted", extra={"user": "ada", "reason": "two\nlines"})
    assert capsys.readouterr().err.endswith('admitted user="ada" reason="two\\nlines"\n')
