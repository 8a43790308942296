"""This module has builders, a receiver on loopback and a dispatcher whose clock the test controls."""

import json
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from schedaudit.api.alerts import Alerts
from schedaudit.api.findings import Finding
from schedaudit.controller.alerts.dispatcher import Dispatcher
from schedaudit.controller.alerts.message import AlertInput
from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.alerts.transport import DeliveryError
from schedaudit.controller.common.metrics import DELIVERIES

TOKEN = "s3cr3t-t0ken"
NOON = datetime.fromisoformat("2026-06-01T12:00Z")


def finding(name, verdict="Blocking", rule="repelled-label", namespace="shop", **fields):
    return Finding.model_validate(
        {
            "id": f"{namespace}/{name}/{rule}",
            "rule": rule,
            "verdict": verdict,
            "certain": True,
            "triggers": ["now" if verdict == "Blocking" else "rollout"],
            "victim": {"kind": "Deployment", "group": "apps", "namespace": namespace, "name": name},
            "missingPods": 1,
            "summary": f"gateway repels app=core, which {name} carries",
            "causeId": f"{namespace}/{name}",
            "cause": f"gateway repels a label of {name}",
        }
        | fields
    )


ZONE_DOWN = {"rule": "zone-down", "causeId": "zone-c", "cause": "the zone c is down"}
STALLED = {"missingPods": 3, "stalledRollout": {"updated": 0, "wanted": 3, "oldServing": 3}}
UNCORDON = {"summary": "Uncordon c1", "patches": [], "commands": ["kubectl uncordon c1"]}
LAST_RESORT = {"summary": "Lower the replicas", "patches": [], "lastResort": True}


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Endpoint(ThreadingHTTPServer):
    """The endpoint records requests. It responds with each (status, headers) in `answers`, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.answers = [], []
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook/{TOKEN}"

    def taken(self):
        """Return the payloads that have arrived since the last call."""
        requests, self.requests = self.requests, []
        return [request.json for request in requests]

    def handle_error(self, request, client_address):
        """Senders that give up on a slow answer are expected."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(Request(self.path, dict(self.headers), body))
        self.server.may_answer.wait(30)
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in {"Content-Length": "2", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *args):
        """Keep the URL out of the captured output, because tests search the output for it."""


def counted_deliveries():
    totals = [sample for sample in DELIVERIES.collect()[0].samples if sample.name.endswith("_total")]
    return Counter({(sample.labels["type"], sample.labels["result"]): sample.value for sample in totals})


class Operator:
    """This fake operator holds the Secrets, the stored state and the clock."""

    def __init__(self, run, url, alerts=None, now=NOON, **receiver):
        self.run = run
        self.secrets = {"url": url}
        self.configure(alerts, **receiver)
        self.now, self.findings, self.problem, self.request = now, [], "", ""
        self.stored, self.saves, self.can_save = None, 0, True
        self._counted_before = counted_deliveries()
        self.waiting = []
        self.restart()

    def configure(self, alerts=None, **receiver):
        receivers = [{"name": "ops", "urlFrom": {"name": "hooks", "key": "url"}, **receiver}]
        self.alerts = Alerts.model_validate({"receivers": receivers, **(alerts or {})})

    def restart(self):
        state = AlertState.load(self.stored)
        self.dispatcher = Dispatcher("default", state, read_secret=self._read_secret, save=self._save)

    @property
    def deliveries(self):
        """Return how far the delivery metric has risen since this operator was created, by type and result."""
        return dict(counted_deliveries() - self._counted_before)

    @property
    def alert_input(self):
        labels = {"shop": {"team": "shop"}, "lab": {"team": "lab"}}
        return AlertInput("prod-eu", self.findings, labels, 7, 8, self.problem, self.request, self.waiting)

    def tick(self, findings=None, **later):
        async def tick():
            await self.dispatcher.tick(self.alerts, self.alert_input, self.now)
            await self.dispatcher.drain()

        self.findings = self.findings if findings is None else findings
        self.now += timedelta(**later)
        self.run(tick())

    def ask(self, findings=None):
        self.request += "!"
        self.tick(findings, seconds=1)

    async def _read_secret(self, name, key):
        if key not in self.secrets:
            raise DeliveryError(f"Secret {name} has no key {key}")
        return self.secrets[key]

    async def _save(self, state):
        if not self.can_save:
            raise ConnectionError("the API server is down")
        self.stored, self.saves = state.dump(), self.saves + 1


def names(payload):
    """Return the victims' names in each of the payload's lists that is not empty."""
    return {key: [f["victim"]["name"] for f in payload[key]] for key in ("new", "open", "resolved") if payload[key]}
