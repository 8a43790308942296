"""The operator keeps its released log fields, admission responses, `outcome` label values and annotation names."""

import asyncio
import json
import logging
from types import SimpleNamespace

import kopf
import pytest
from prometheus_client import REGISTRY

import schedaudit
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.cache.policies import Policies
from schedaudit.controller.common.client import Client
from schedaudit.controller.common.logs import configure_logs
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.options import Address
from schedaudit.controller.common.rate_limit import TokenBucket
from schedaudit.controller.default_policy import apply_default_policy
from schedaudit.controller.leader_election import Lease
from schedaudit.controller.publish.notification_store import NotificationStore
from schedaudit.controller.publish.notifier import Notifier
from schedaudit.controller.webhook import handler
from schedaudit.controller.webhook.certificates import ServingCertificate
from schedaudit.kube.connection import ApiError
from tests.released.helpers import HERE
from tests.released.operating import NAME, UID, audited

BASE_FIELDS = {"time", "level", "logger", "message"}
POLICIES = "/apis/schedaudit.io/v1alpha1/auditpolicies"


class ApiServer:
    """This fake connection serves objects by path and records the writes."""

    def __init__(self, objects=()):
        self.objects, self.written = dict(objects), {}

    def request(self, method, path, query, body, **_):
        path = path.partition("?")[0]
        if method != "GET":
            body = self.written[path] = body | {"metadata": body["metadata"] | {"resourceVersion": "2"}}
        elif (body := self.objects.get(path)) is None:
            raise ApiError(404, "not found")
        return SimpleNamespace(data=json.dumps(body))


def stored(name, namespace="schedaudit", **metadata):
    return {
        "metadata": {"name": name, "resourceVersion": "1", **metadata} | ({"namespace": namespace} if namespace else {})
    }


def deployment(cpu, namespace="default", annotations=None):
    container = {"name": "main", "image": "example.com/main:1", "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": {"app": "new"}}, "spec": {"containers": [container]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "new", "namespace": namespace, "annotations": annotations or {}},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "new"}}, "template": template},
    }


@pytest.fixture
def logs(monkeypatch, capsys):
    """Return a function that turns JSON logging on, runs a coroutine and returns the records that it logged."""
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {logger: logger.level for logger in (logging.root, logging.getLogger("schedaudit"))}

    def logged_by(coroutine):
        configure_logs("json", "info")
        asyncio.run(coroutine)
        return [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    yield logged_by
    logging.captureWarnings(False)
    for logger, level in levels.items():
        logger.setLevel(level)


@pytest.fixture
def review(monkeypatch, logs):
    """Return a function that passes a new workload to the handler that the webhook registers with kopf."""
    snapshot, handlers = schedaudit.load(HERE / "stored/snapshots/conflicts.json"), {}
    monkeypatch.setattr(kopf.on, "validate", lambda *names, **_: lambda fn: handlers.update({names[2]: fn}))

    async def query(function, *arguments, **_):
        return function(snapshot, *arguments)

    def send(workload, mode, invalid=()):
        policies = [Policy(NAME, UID, 1, PolicySpec(admission={"mode": mode}))]
        manager = SimpleNamespace(
            client=None,
            namespace="schedaudit",
            periodic_tasks=[],
            cache=SimpleNamespace(query=query),
            policies=SimpleNamespace(valid=lambda: policies, invalid_names=lambda: list(invalid)),
        )
        handler.install(Address("127.0.0.1", 0), manager, kopf.OperatorRegistry(), kopf.OperatorSettings())
        response = SimpleNamespace(code=200, warnings=[])

        async def call():
            request = {"old": None, "new": workload, "userinfo": {"username": "ada"}, "dryrun": False}
            try:
                await handlers["deployments"](**request, warnings=response.warnings)
            except kopf.AdmissionError as denial:
                response.code = denial.code

        response.logs = logs(call())
        return response

    return send


BREAK_GLASS = deployment("999", annotations={"schedaudit.io/break-glass": "incident 42"})


@pytest.mark.parametrize(
    ("workload", "mode", "invalid", "outcome", "code", "warns"),
    [
        (deployment("999", "kube-system"), "Deny", [], "exempt", 200, False),
        (deployment("0"), "Deny", [], "clean", 200, False),
        (deployment("999"), "Warn", [], "warned", 200, True),
        (BREAK_GLASS, "Deny", [], "warned", 200, True),
        (deployment("999"), "Deny", [], "denied", 403, True),
        (deployment("0"), "Deny", ["broken"], "unchecked", 200, True),
        (deployment("lots"), "Deny", [], "unchecked", 200, True),
    ],
)
def test_admission_responses_and_their_outcome_labels(review, workload, mode, invalid, outcome, code, warns):
    def reviews():
        return REGISTRY.get_sample_value("schedaudit_admission_reviews_total", {"outcome": outcome}) or 0

    before = reviews()
    response = review(workload, mode, invalid)
    assert (reviews() - before, response.code, bool(response.warnings)) == (1, code, warns)
    assert all(warning.startswith("schedaudit: ") for warning in response.warnings)


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (deployment("999"), {"level": "INFO", "message": "denied a change"}),
        (BREAK_GLASS, {"level": "WARNING", "message": "admitted a change by break-glass", "reason": "incident 42"}),
    ],
)
def test_the_log_record_of_a_denial(review, workload, expected):
    [record] = review(workload, "Deny").logs
    assert record.keys() >= BASE_FIELDS | {"denial"}
    assert record.items() >= (expected | {"object": "Deployment default/new", "user": "ada", "dryRun": False}).items()


def test_the_log_record_of_an_announced_finding(logs):
    async def announce():
        client, policy = Client(ApiServer()), Policy(NAME, UID, 1, PolicySpec(grace_period="0s"))
        store = await NotificationStore.load(client, "schedaudit", NAME, UID)
        await Notifier(client, TokenBucket(1000, 1000), store, NAME).write_events(policy, audited()[1])

    record = logs(announce())[0]
    assert record.keys() >= BASE_FIELDS | {"policy", "victim", "rule", "verdict"}
    assert (record["message"], record["policy"]) == ("announced", NAME)


def test_the_log_record_of_a_new_leader(logs):
    server = ApiServer()
    [record] = logs(Lease(Client(server), "schedaudit", 15, lambda: None).acquire_or_renew())
    lease = server.written["/apis/coordination.k8s.io/v1/namespaces/schedaudit/leases"]
    assert (lease["metadata"]["name"], lease["spec"]["holderIdentity"]) == ("schedaudit", record["identity"])


def test_the_log_record_of_an_exception(logs):
    async def fail():
        logging.getLogger("schedaudit.any").error("it failed", exc_info=ZeroDivisionError())

    assert logs(fail())[0].keys() >= BASE_FIELDS | {"traceback"}


def test_the_audit_now_annotation():
    body = stored(NAME, None, uid=UID, generation=1, annotations={"schedaudit.io/audit-now": "7"})
    policies = Policies(Client(ApiServer({POLICIES: {"items": [body]}})), 30)
    asyncio.run(policies.refresh())
    assert [policy.request for policy in policies.valid()] == ["7"]


def test_the_applied_annotation_and_its_checksum():
    path = "/api/v1/namespaces/schedaudit/configmaps/schedaudit-default-policy"
    server = ApiServer({path: stored("schedaudit-default-policy") | {"data": {"spec": "gracePeriod: 2m"}}})
    asyncio.run(apply_default_policy(Client(server), "schedaudit"))
    assert server.written[POLICIES]["metadata"]["name"] == "default"
    assert server.written[path]["metadata"]["annotations"] == {"schedaudit.io/applied": "917c146b4e1eb15e"}


def test_the_self_signed_label_and_the_keys_of_the_tls_secret():
    path = "/api/v1/namespaces/schedaudit/secrets/schedaudit-admission-tls"
    webhooks = {"webhooks": [{"clientConfig": {"service": {"name": "admission", "namespace": "schedaudit"}}}]}
    server = ApiServer(
        {
            path: stored("schedaudit-admission-tls", labels={"schedaudit.io/self-signed": "true"}),
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/schedaudit": (
                stored("schedaudit", None) | webhooks
            ),
        }
    )
    asyncio.run(ServingCertificate(Client(server), "schedaudit").refresh(leading=True))
    assert server.written[path]["data"].keys() >= {"tls.crt", "tls.key", "next.crt", "next.key", "ca.crt"}


@pytest.mark.parametrize(("until", "reasons"), [("2999-01-01T00:00:00Z", ["known"]), ("2000-01-01T00:00:00Z", [None])])
def test_the_waiver_annotations(tmp_path, until, reasons):
    annotations = {
        "schedaudit.io/waive": "request-too-large",
        "schedaudit.io/waive-reason": "known",
        "schedaudit.io/waive-until": until,
    }
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
    node["status"] = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}}
    path = tmp_path / "cluster.json"
    path.write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [node, deployment("999", "default", annotations)]})
    )
    findings = schedaudit.audit(schedaudit.load(path), policy=PolicySpec(allow_waiver_annotations=True)).findings
    assert [finding.waived and finding.waived.reason for finding in findings] == reasons
