"""Drives the parts of the operator that write, with no control plane."""

import asyncio
from datetime import UTC, datetime
from functools import cache

import schedaudit
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.alerts.dispatcher import Dispatcher
from schedaudit.controller.alerts.message import AlertInput
from schedaudit.controller.common.audit_summary import summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import TokenBucket
from schedaudit.controller.publish.report_cache import ReportCache
from schedaudit.controller.publish.reports import ReportWriter
from schedaudit.controller.publish.wanted_reports import wanted_reports
from schedaudit.kube.own_kinds import REPORTS
from tests.released.helpers import HERE, Client, read, receiver

NOW = datetime(2026, 1, 5, 12, tzinfo=UTC)
NAME, UID = "default", "6f1d3c52-8a47-4b0e-9c35-2e7b5d90a1f4"


def policy():
    return Policy(NAME, UID, 1, PolicySpec.model_validate(read("inputs/policy.yaml")))


@cache
def audited():
    """The findings of the stored cluster, and the operator's summary of them."""
    snapshot, spec = schedaudit.load(HERE / "stored/snapshots/conflicts.json"), policy().spec
    result = schedaudit.audit(snapshot, policy=spec)
    return result.findings, summarise(NAME, spec, snapshot, result, NOW, frozenset())


def written_reports():
    client = Client()
    asyncio.run(
        ReportWriter(client, ReportCache(REPORTS, "status"), TokenBucket(1000, 1000)).write(
            policy(), wanted_reports(policy(), audited()[1], {})
        )
    )
    return client.written


def send_alerts(state, findings, now, request=""):
    """Returns the requests that the policy's receivers get, and the state afterwards."""
    states = [state]

    async def save(state):
        states.append(state)

    async def send(url):
        async def read_secret(name, key):
            return url

        dispatcher = Dispatcher(NAME, state, read_secret=read_secret, save=save)
        await dispatcher.tick(policy().spec.alerts, AlertInput("prod", findings, {}, 7, 8, request=request), now)
        await dispatcher.drain()
        assert not dispatcher.failures()

    with receiver() as (url, requests):
        asyncio.run(send(url))
    return requests, states[-1]
