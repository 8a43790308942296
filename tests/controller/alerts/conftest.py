import asyncio
import threading

import pytest

from tests.controller.alerts.helpers import Endpoint, Operator


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def start(endpoint):
    """Return a function that starts an operator with one receiver, by default a webhook at `endpoint`."""
    with asyncio.Runner() as runner:

        def start(url=endpoint.url, **settings):
            operator = Operator(runner.run, url, **settings)
            operator.tick()
            return operator

        yield start
