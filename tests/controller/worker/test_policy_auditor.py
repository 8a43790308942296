import json
from datetime import timedelta

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.worker.policy_auditor import PolicyAuditor
from schedaudit.rules import RULES
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.snapshot import Snapshot
from testbed import node
from tests.controller.alerts.helpers import NOON, finding
from tests.controller.worker import auditing

POLICY = Policy("default", "uid", 1, PolicySpec())
POD = Ref("Pod", "shop", "web")
REFUSED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "a plugin says no"}


def cluster(conditions=(REFUSED,), owners=(), **spec):
    pod = {
        "metadata": {
            "name": "web",
            "namespace": "shop",
            "uid": "1",
            "creationTimestamp": "2020-01-01T00:00:00Z",
            "ownerReferences": owners,
        },
        "spec": {"containers": [{"name": "main"}], **spec},
        "status": {"phase": "Pending", "conditions": conditions},
    }
    decoder = Decoder()
    return Snapshot.of([decoder.decode("Node", json.dumps(node("a"))), decoder.decode("Pod", json.dumps(pod))])


def run(auditor, snapshot, minute=0, undecodable=None, **spec):
    policy = Policy("default", "uid", 1, PolicySpec.model_validate(spec))
    return auditing.run(auditor, policy, snapshot, NOON + timedelta(minutes=minute), undecodable)


def test_an_unexplained_pod_is_withheld_for_ten_consecutive_minutes():
    auditor, refused = PolicyAuditor(POLICY), cluster()
    history = [(0, refused), (5, cluster(conditions=())), (6, refused), (15, refused)]
    assert [list(run(auditor, snapshot, minute).drafts) for minute, snapshot in history] == [[]] * 4
    assert auditor.due == NOON + timedelta(minutes=16)
    assert list(run(auditor, refused, 16).drafts) == [POD]


def test_after_a_restart_a_withheld_finding_does_not_count_as_ended():
    auditor = PolicyAuditor(POLICY)
    run(auditor, cluster())
    [finding_id] = run(auditor, cluster(), 10).drafts[POD].finding_ids
    assert run(PolicyAuditor(POLICY), cluster(), 11).unconfirmed.covers(finding("web", id=finding_id))


def test_the_next_audit_is_due_when_a_waiver_expires():
    auditor, expires = PolicyAuditor(POLICY), NOON + timedelta(minutes=3)
    summary = run(auditor, cluster(nodeSelector={"pool": "gone"}), waivers=[{"reason": "known", "expires": expires}])
    assert (summary.counts.waived, auditor.due) == (1, expires)


@pytest.mark.parametrize(
    ("owners", "identity"),
    [
        ([], ("v1", "1")),
        (
            [{"apiVersion": "example.com/v2", "kind": "Swarm", "name": "web", "uid": "2", "controller": True}],
            ("example.com/v2", "2"),
        ),
    ],
)
def test_events_can_name_any_workload(owners, identity):
    summary = run(PolicyAuditor(POLICY), cluster(owners=owners, nodeSelector={"pool": "gone"}))
    assert list(summary.identities.values()) == [identity]


def test_an_object_that_cannot_be_decoded_is_skipped():
    summary = run(
        PolicyAuditor(POLICY), cluster(conditions=()), undecodable={Ref("Deployment", "shop", "api", "apps"): "odd"}
    )
    assert summary.unconfirmed.skip_reason(finding("api")) == summary.skipped[0].reason == "odd"
    assert not summary.unconfirmed.covers(finding("other"))


def test_the_findings_of_a_rule_that_raises_do_not_count_as_ended(monkeypatch):
    monkeypatch.setattr(RULES["repelled-label"], "static_findings", lambda context: 1 / 0)
    unconfirmed = run(PolicyAuditor(POLICY), cluster(conditions=())).unconfirmed
    assert unconfirmed.covers(finding("web", "Potential", "repelled-label"))
    assert not unconfirmed.covers(finding("web", "Potential", "self-repulsion"))
