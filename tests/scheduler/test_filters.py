"""These tests compare what each filter declares with what happens when pods are placed and removed one at a time."""

from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.check import check as check_change
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.scheduler import filters, profiles
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters import FILTERS
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal, StaticFilter
from schedaudit.scheduler.filters.dependency import ANY_POD, PODS_ON_THE_NODE
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.snapshot import Coverage
from tests.builders import NOW, audit_of, decoded, deployment, nodes, pod, running, snapshot_of
from tests.scheduler.filter_examples import EXAMPLES, WEB, Example
from tests.scheduler.helpers import answer

NODE_CHOICES = {
    "first": lambda feasible, placed: feasible[0],
    "last": lambda feasible, placed: feasible[-1],
    "emptiest": lambda feasible, placed: min(feasible, key=placed.__getitem__),
}


class Trial:
    def __init__(self, example):
        self.placement = Placement(snapshot_of(example.cluster, coverage=Coverage(version=example.version)))
        (manifest,) = decoded(pod("web", labels=WEB, **{"cpu": 1} | example.pod))
        manifest.shape.spec.node_name = example.pod.get("nodeName", "")  # The decoder moves it to `Pod.node`.
        self.pod, self.filter = replace(manifest, uid=""), example.filter
        self.profile = profiles.Profiles().of(self.pod.shape)

    def feasibility(self, name="web"):
        return Feasibility.of(replace(self.pod, name=name), self.placement, self.profile)

    def own_refusals(self):
        return [refusal for refusal in self.feasibility().refusals if refusal.plugin.name == self.filter]

    def fill(self, choose):
        """Place pods until none fits, and return how many each node took."""
        placed = Counter()
        while (feasibility := self.feasibility(f"web-{placed.total()}")).feasible.any():
            node = choose(np.flatnonzero(feasibility.feasible).tolist(), placed)
            self.placement.storage.bind_claims(feasibility.pod, node)
            self.placement.devices.allocate(feasibility.pod, node)
            self.placement.add(feasibility.pod, node)
            placed[node] += 1
        return np.array([placed[node] for node in range(self.placement.nodes.size)])


def check_capacity(example):
    for name, choose in NODE_CHOICES.items():
        trial = Trial(example)
        capacity = Capacity(trial.feasibility())
        slots, sure_slots, at_most = capacity.slots, capacity.sure_slots, capacity.at_most()
        at_least = max(capacity.at_least(sure_slots), capacity.sure_nodes)
        placed = trial.fill(choose)
        assert name != "first" or placed.sum() == example.fit, "the example is wrong"
        assert at_least <= placed.sum(), "the lower bound is too high"
        assert at_most >= placed.sum(), "the upper bound is too low"
        assert (placed <= slots).all(), "a node took more pods than its slots"
        assert not capacity.has_independent_slots or (placed >= sure_slots).all(), "a node took too few pods"


def check_dependencies(example):
    """Fill the cluster, and remove every pod. A node's answer may change only if a refusal's dependency allows it."""
    trial = Trial(example)
    trial.fill(NODE_CHOICES["first"])
    placement = trial.placement
    for other, node in list(placement.node_of.items()):
        before = trial.own_refusals()
        placement.remove(other)
        refused, still_refused = (
            placement.nodes.union(r.nodes for r in each) for each in (before, trial.own_refusals())
        )
        declared = [r.depends_on for r in before if r.depends_on and r.depends_on.includes(other.shape, placement)]
        for changed in np.flatnonzero(refused != still_refused):
            assert any(changed == node or not pods.is_local for pods in declared), "an undeclared pod matters"
        if still_refused[node] and not refused[node]:
            hurts = (pods.departure_hurts for pods in declared)
            assert any(where is True or node in (where or ()) for where in hurts), "an undeclared departure hurts"


def test_every_filter_has_an_example_in_which_it_refuses_a_node():
    refusing = set()
    for example in EXAMPLES:
        trial = Trial(example)
        trial.fill(NODE_CHOICES["first"])
        refusing |= {refusal.plugin.name for refusal in trial.own_refusals() if refusal.nodes.any()}
    assert refusing == {plugin.__name__ for plugin in FILTERS}, "add an example to filter_examples.py"


@pytest.mark.parametrize("check", [check_capacity, check_dependencies])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: f"{example.filter}: {example.title}")
def test_what_a_filter_declares_holds_when_pods_are_placed(example, check):
    check(example)


class TwoPodsPerNode(Filter):
    """This is a new filter as a contributor would write it."""

    depends_on = PODS_ON_THE_NODE

    def spare(self, placement):
        return 2 - np.array([len(pods) for pods in placement.residents])

    def refusals(self, pod, placement):
        yield Refusal(self, Cause.OTHER, "node(s) had two pods", self.spare(placement) < 1, depends_on=self.depends_on)

    def obstacles(self, pod, placement, refusal, node):
        return [Obstacle(Cause.OTHER, other, "", "", "is one of two pods") for other in placement.pods_on(node)]

    def limit_capacity(self, capacity, refusals):
        capacity.limit_per_node(self.spare(capacity.placement))


TWO_PER_NODE = Example("TwoPodsPerNode", "three nodes", nodes(3), {}, 6)
CAUTIOUS = {
    "depends_on": ANY_POD,
    "limit_capacity": lambda _, capacity, refusals: capacity.limit_unpredictably(refusals),
}


@pytest.fixture
def register(monkeypatch):
    def with_members(**members):
        registered = (*FILTERS, type("TwoPodsPerNode", (TwoPodsPerNode,), members))
        for module in (filters, profiles):
            monkeypatch.setattr(module, "FILTERS", registered)

    return with_members


def test_a_filter_that_does_not_declare_its_capacity_cannot_be_instantiated():
    class Undeclared(Filter):
        refusals, obstacles = TwoPodsPerNode.refusals, TwoPodsPerNode.obstacles

    with pytest.raises(TypeError, match="limit_capacity"):
        Undeclared({})


@pytest.mark.parametrize("members", [{}, CAUTIOUS], ids=["precise", "cautious"])
def test_a_new_filter_with_a_correct_declaration_passes_the_checks(register, members):
    register(**members)
    check_capacity(TWO_PER_NODE)
    check_dependencies(TWO_PER_NODE)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"limit_capacity": StaticFilter.limit_capacity}, "the lower bound is too high"),
        ({"limit_capacity": lambda _, capacity, refusals: capacity.limit_to_one_pod()}, "the upper bound is too low"),
        ({"depends_on": None}, "an undeclared pod matters"),
        ({"depends_on": replace(PODS_ON_THE_NODE, condition=lambda shape: False)}, "an undeclared pod matters"),
    ],
)
def test_a_wrong_declaration_is_caught(register, members, complaint):
    register(**members)
    with pytest.raises(AssertionError, match=complaint):
        for check in (check_capacity, check_dependencies):
            check(TWO_PER_NODE)


def test_preemption_evicts_a_pod_that_a_new_filter_depends_on(register):
    register()
    result = answer(nodes(1), pod("high", "n1", priority=5), pod("low", "n1"), pod("probe", priority=9))
    assert [evicted.name for evicted in result.preemption.evicted] == ["low"]


@pytest.mark.parametrize("limits", [DEFAULT_LIMITS, Limits.exact()], ids=["shortcuts", "exact"])
@pytest.mark.parametrize("members", [{}, CAUTIOUS], ids=["precise", "cautious"])
def test_an_audit_reports_a_rollout_that_a_new_filter_blocks(register, members, limits):
    register(**members)
    result = audit_of(nodes(1), running(deployment("web"), "n1"), pod("other", "n1"), limits=limits)
    assert result.failures == []
    (finding,) = (finding for finding in result.findings if finding.verdict == "Latent")
    assert (finding.victim.name, finding.triggers) == ("web", ["rollout"])
    assert "other" in [culprit.name for culprit in finding.culprits]
    assert "1 node(s) had two pods" in finding.scheduler_message


def test_a_check_finds_whom_a_change_harms_through_a_new_filter(register):
    register()
    cluster = snapshot_of(nodes(1), running(deployment("web"), "n1"))

    result = check_change(cluster, decoded(deployment("other", namespace="far", recreate=True)), PolicySpec(), NOW)

    assert [(finding.victim.name, finding.triggers) for finding in result.findings] == [("web", ["rollout"])]
