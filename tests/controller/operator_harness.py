"""The harness runs the operator on a one-node cluster, where a workload labelled role=intruder is Blocking."""

import itertools
import json
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

from schedaudit.api.policy import PolicySpec, with_operator_defaults
from schedaudit.cluster.kinds import KINDS
from schedaudit.engine.audit import audit
from schedaudit.sources.live import read_cluster
from testbed import node, wait_until
from testbed.operator import NAMESPACE, OperatorProcess, install
from tests.controller.alerts.helpers import Endpoint
from tests.controller.proxy import Proxy

BLOCKED, RESOLVED = "SchedulingBlocked", "SchedulingConflictResolved"
QUICK = ("--lease-duration=6s", "--watch-timeout=3s", "--cluster-name=test")
RECEIVER = {"name": "ops", "urlFrom": {"name": "hook", "key": "url"}}
OPERATOR = f"system:serviceaccount:{NAMESPACE}:schedaudit"
GRACE = timedelta(seconds=1)
SPEC = {"gracePeriod": f"{GRACE.seconds}s", "alerts": {"schedule": "0 0 29 2 *", "receivers": [RECEIVER]}}


def deployment(name, namespace="default", replicas=1, labels=None, **pod_spec):
    template = {
        "metadata": {"labels": {"name": name, **(labels or {})}},
        "spec": {"containers": [{"name": "main", "image": "example.com/main:1"}], **pod_spec},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"name": name}}, "template": template},
    }


def intruder(name, namespace="default"):
    return deployment(name, namespace, labels={"role": "intruder"})


def guard():
    term = {
        "labelSelector": {"matchLabels": {"role": "intruder"}},
        "namespaceSelector": {},
        "topologyKey": "kubernetes.io/hostname",
    }
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return deployment("guard", replicas=2, affinity=affinity)


def policy(name, spec):
    return {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditPolicy", "metadata": {"name": name}, "spec": spec}


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def custom_resource_definition(kind):
    """This stands in for the CRD of an add-on, and accepts any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": kind.group,
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": kind.version, "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"{kind.plural}.{kind.group}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def install_add_on(control_plane, name):
    definition = control_plane.client.create(custom_resource_definition(KINDS[name]))["metadata"]["name"]
    control_plane.kubectl("wait", "--for=condition=Established", "crd", definition)
    return definition


def victims(findings):
    return sorted(finding["victim"]["name"] for finding in findings)


class OperatorHarness:
    def __init__(self, control_plane, *flags, env=None):
        self.control_plane, self.client = control_plane, control_plane.client
        self.endpoint = Endpoint()
        threading.Thread(target=self.endpoint.serve_forever, args=(0.05,), daemon=True).start()
        self.proxy = Proxy(control_plane.url)
        self._serial = itertools.count()
        self._replicas = []
        self.client.create(node("only", cpu=16))
        self.kubeconfig = install(control_plane)
        self.client.create(guard())
        secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"url": self.endpoint.url}}
        self.client.create(secret | {"metadata": {"name": "hook", "namespace": NAMESPACE}})
        self.client.create(policy("default", SPEC))
        self.replica = self.start(*QUICK, *flags, env=env)
        control_plane.kubectl("rollout", "status", "deployment/guard")
        self.replica.wait_until_ready()

    def start(self, *flags, env=None):
        self._replicas.append(
            OperatorProcess(self.control_plane, self.proxy.kubeconfig(self.kubeconfig), *flags, env=env)
        )
        return self._replicas[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self._replicas:
            replica.process.kill()
            print(replica.process.output())  # pytest shows it beside a failure.
        self.proxy.close()
        self.endpoint.may_answer.set()
        self.endpoint.shutdown()
        self.endpoint.server_close()

    def logs(self):
        return [json.loads(line) for replica in self._replicas for line in replica.process.output().splitlines()]

    def add(self, stem, namespace="default"):
        """Create a victim whose name appears in no earlier event."""
        name = f"{stem}-{next(self._serial)}"
        self.client.create(intruder(name, namespace))
        return name

    def remove(self, name, namespace="default"):
        self.client.delete("Deployment", name, namespace)

    def reports(self, policy="default"):
        """Return the policy's reports by the name of their victim."""
        found = self.client.list("AuditReport", labels=f"schedaudit.io/policy={policy}")
        return {report["status"]["victim"]["name"]: report for report in found}

    def events(self, name, policy="default"):
        found = self.client.list("Event", labels=f"schedaudit.io/policy={policy}", fields=f"involvedObject.name={name}")
        return sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))

    def reasons(self, name):
        return [event["reason"] for event in self.events(name)]

    def wait_for(self, reason, *names):
        for name in names:
            wait_until(lambda name=name: reason in self.reasons(name), f"{reason} on {name}")

    def status(self, name="default"):
        return self.client.get("AuditPolicy", name).get("status", {})

    def wait_for_condition(self, condition, status, policy="default"):
        def reached():
            conditions = self.status(policy).get("conditions", [])
            return next((each for each in conditions if (each["type"], each["status"]) == (condition, status)), None)

        return wait_until(reached, f"{condition} to be {status}")

    def wait_out_grace_period(self):
        """Wait until the leader has been running for longer than the grace period, as its Lease renewals show."""

        def renewed_at():
            return datetime.fromisoformat(self.client.get("Lease", "schedaudit", NAMESPACE)["spec"]["renewTime"])

        before = renewed_at()
        start = wait_until(lambda: (now := renewed_at()) != before and now, "a Lease renewal")
        wait_until(lambda: renewed_at() - start > 2 * GRACE, "the grace period to pass")

    def next_watches(self, *resources):
        """Return a function that says whether the operator has since started a new watch of each resource."""
        seen = len(self.control_plane.audit_events())

        def have_started():
            return set(resources) <= {
                event["objectRef"]["resource"]
                for event in self.control_plane.audit_events()[seen:]
                if (event["user"]["username"], event["verb"], event["stage"]) == (OPERATOR, "watch", "ResponseStarted")
                and event["responseStatus"]["code"] == 200
            }

        return have_started

    def request_digest(self):
        request = f"request-{next(self._serial)}"
        annotations = {"schedaudit.io/audit-now": request}
        self.client.patch("AuditPolicy", "default", {"metadata": {"annotations": annotations}})
        return request

    def digest(self):
        """Request a digest and return it. Fail if one arrived without a request."""
        assert self.endpoint.taken() == []
        self.request_digest()
        [digest] = wait_until(self.endpoint.taken, "the digest")
        return digest

    def fresh_findings(self):
        snapshot = read_cluster(str(self.control_plane.kubeconfig), None)
        result = audit(snapshot, with_operator_defaults(PolicySpec()), datetime.now(UTC))
        return {finding.id: finding.to_wire() for finding in result.findings}

    def reported_findings(self):
        return {f["id"]: f for report in self.reports().values() for f in report["status"]["findings"]}

    def assert_notified_once(self, *, new=(), still_open=(), resolved=()):
        """Assert that the reports equal a fresh audit, and that events and the next digest list each change once."""
        self.wait_for(BLOCKED, *new)
        self.wait_for(RESOLVED, *resolved)
        try:
            wait_until(lambda: self.reported_findings() == self.fresh_findings(), timeout=30)
        except TimeoutError:
            reported, fresh = self.reported_findings(), self.fresh_findings()
            assert reported == fresh, f"reported: {reported}\nfresh: {fresh}"
        assert sorted(self.reports()) == sorted([*new, *still_open])
        digest = self.digest()
        assert [victims(digest[part]) for part in ("new", "open", "resolved")] == [
            sorted(names) for names in (new, still_open, resolved)
        ]
        assert digest["problem"] == ""
        on_guard = self.events("guard")
        for name in (*new, *still_open, *resolved):
            ended = name in resolved
            assert self.reasons(name) == [BLOCKED, *[RESOLVED] * ended]
            about = Counter(event["reason"] for event in on_guard if f"{name} " in event["message"])
            assert about == Counter({"BlocksScheduling": 1, RESOLVED: int(ended)})
