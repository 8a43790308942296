"""These tests cover pods that are gated, nominated or being resized."""

import pytest

from tests.builders import changed, nodes, pod, term
from tests.scheduler.helpers import answer


def nominee(**spec):
    return changed(pod("nominee", **spec), status={"nominatedNodeName": "n1"})


@pytest.mark.parametrize(("priority", "feasible"), [(0, ["n2"]), (1, ["n1", "n2"])])
def test_a_nominated_pod_reserves_its_resources_against_pods_of_no_higher_priority(priority, feasible):
    assert answer(nodes(2), nominee(cpu=4), pod("probe", cpu=1, priority=priority)).feasible_nodes == feasible


@pytest.mark.parametrize(
    ("bound", "feasible"), [([], ["n1", "n2", "n3"]), ([pod("bound", "n2", repels=[term("web")])], ["n3"])]
)
def test_a_nominees_anti_affinity_counts_only_where_a_bound_pods_does_too(bound, feasible):
    result = answer(nodes(3), nominee(repels=[term("web")]), bound, pod("probe", labels={"app": "web"}))
    assert result.feasible_nodes == feasible


@pytest.mark.parametrize(("reason", "feasible"), [("Deferred", []), ("Infeasible", ["n1"])])
def test_a_resize_reserves_resources_unless_it_is_infeasible(reason, feasible):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}],
    }
    growing = changed(pod("growing", "n1", cpu=1, memory="16Gi", limits={"memory": "16Gi"}), status=status)
    assert answer(nodes(1), growing, pod("probe", memory="1Gi")).feasible_nodes == feasible


def test_a_gated_pod_is_not_offered_to_any_node():
    result = answer(nodes(1), pod("probe", schedulingGates=[{"name": "wait"}]))
    assert result.feasible_nodes == []
    assert result.scheduler_message == "Scheduling is blocked due to non-empty scheduling gates"
