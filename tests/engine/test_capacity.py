"""`capacity` counts the replicas that fit, and names what stops the next."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.capacity import capacity
from schedaudit.errors import SourceError
from tests.autoscaler.helpers import EKS, Group, yaml_status
from tests.builders import (
    NOW,
    daemon_set,
    deployment,
    hpa,
    node,
    nodes,
    priority_class,
    quota,
    running,
    snapshot_of,
    spread,
    stateful_set,
    storage_class,
    term,
)


def counted(*objects, kind="Deployment"):
    return capacity(snapshot_of(objects), PolicySpec(), Ref(kind, "default", "web", "apps"), NOW)


def web(**fields):
    return running(deployment("web", **fields), "n1")


OTHER = running(deployment("other", cpu=3), "n2")
CASES = {
    "requests": ([nodes(2), web(cpu=1), OTHER], 4, 4, "room-reserved"),
    "pod slots": ([nodes(2, pods=5), web()], 9, 9, "pod-slots"),
    "one per node": ([nodes(3), web(repels=[term("web")])], 2, 2, "self-repulsion"),
    "a spread waits for the smallest zone": (
        [node("n1", zone="a", cpu=9), node("n2", zone="b", cpu=2), web(cpu=1, spreads=[spread("web")])],
        4,
        4,
        "unsatisfiable-spread",
    ),
    "a quota": ([nodes(2), web(), quota({"pods": "4"})], 3, 3, "quota-exceeded"),
    "a cordon": ([node("n1"), node("n2", cordoned=True), web(cpu=2)], 1, 1, "no-node-in-service"),
    "none": ([nodes(1), web(cpu=3)], 0, 0, "room-reserved"),
    "already short": ([nodes(1), running(deployment("web", 2, cpu=3), "n1", None)], 0, 0, "room-reserved"),
    "scaled to zero": ([nodes(1), running(deployment("web", 0, cpu=1))], 4, 4, "room-reserved"),
    "no preemption": (
        [nodes(2), priority_class("high", 9), web(cpu=2, priorityClassName="high", priority=9), OTHER],
        1,
        1,
        "room-reserved",
    ),
}


@pytest.mark.parametrize(("objects", "more", "at_least", "rule"), CASES.values(), ids=list(CASES))
def test_the_count_and_the_limit(objects, more, at_least, rule):
    result = counted(objects)
    assert (result.more, result.at_least, result.next_replica.rule, result.next_replica.missing_pods) == (
        more,
        at_least,
        rule,
        1,
    )


def test_a_stateful_set_is_counted_with_new_volumes():
    result = counted(
        nodes(2), storage_class("disks"), stateful_set("web", storage_class="disks", cpu=1), kind="StatefulSet"
    )
    assert (result.replicas, result.more) == (1, 7)


def test_the_notes_say_what_the_count_leaves_out():
    notes = counted(nodes(1, labels=EKS), yaml_status(Group("eks-general-1", 1, 5)), web(cpu=1), hpa("web", 9)).notes
    assert notes[0] == "Its HorizontalPodAutoscaler allows at most 9 replicas, which is 5 more than fit."
    assert notes[1].startswith("For the next replica, an autoscaler can add 1 node")
    assert "preempt" in counted(CASES["no preemption"][0]).notes[0]


@pytest.mark.parametrize(
    ("objects", "kind", "message"),
    [
        ([nodes(1), daemon_set("web")], "DaemonSet", "has no replicas to scale"),
        ([nodes(1), web(schedulerName="custom")], "Deployment", "cannot be judged: its scheduler, custom, is unknown"),
        ([deployment("web")], "Deployment", "holds no nodes"),
    ],
)
def test_what_cannot_be_counted_is_an_error(objects, kind, message):
    with pytest.raises(SourceError, match=message):
        counted(objects, kind=kind)
