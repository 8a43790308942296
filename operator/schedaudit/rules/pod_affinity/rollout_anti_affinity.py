from collections.abc import Iterator

from schedaudit.cluster.podspec import PREFERRED, REQUIRED
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.workloads.rollout import ROLLOUT_HASH
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import ANTI_AFFINITIES, Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.simulation.controllers.rollout import RolloutModel


class RolloutAntiAffinity(Rule):
    name = "rollout-anti-affinity"
    title = "An Argo Rollout's anti-affinity leaves no node for its new pods"
    description = (
        "With a required `antiAffinity` in its strategy, the controller keeps the new revision's pods off every node "
        "that has a stable pod."
    )
    impact = "The term is in no manifest's pod template, and matters only during an update."
    example = "A Rollout has a stable pod on each of three nodes. Its canary needs a fourth node."
    remediation = "Make the anti-affinity preferred, or let an autoscaler add nodes."
    causes = ANTI_AFFINITIES

    def explains(self, diagnosis: Diagnosis) -> bool:
        model = diagnosis.model
        if not isinstance(model, RolloutModel) or not model.rollout.anti_affinity:
            return False
        stable = Requirement(ROLLOUT_HASH, "In", (model.stable_hash,))
        selectors = (obstacle.selector for obstacle in diagnosis.led_by(*self.causes, own=True))
        return any(each and each.labels and each.labels.requirements == (stable,) for each in selectors)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        field, nodes = ".".join(_path(diagnosis)), diagnosis.reported(*self.causes)
        own = Culprit(diagnosis.victim.ref, field, 0, ROLLOUT_HASH, "keeps its revisions on different nodes")
        return minimal_culprits(diagnosis, self.causes, [own.ruling_out(nodes, diagnosis.nodes)])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, where = diagnosis.victim.ref.name, phrases.nodes_refused(diagnosis, *self.causes)
        return f"the antiAffinity of {name}'s strategy keeps new and stable pods apart, which rules out {where}"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        victim, path = diagnosis.victim.ref, _path(diagnosis)
        yield Candidate(
            FixKind.PREFER,
            f"Make the antiAffinity of {victim.name}'s strategy preferred instead of required",
            [Edit(victim, (*path, REQUIRED), None), Edit(victim, (*path, PREFERRED), {"weight": 100})],
            "New pods may then share nodes with stable ones, and may be moved when those nodes are scaled down.",
        )


def _path(diagnosis: Diagnosis) -> tuple[str, ...]:
    assert isinstance(diagnosis.model, RolloutModel)
    return diagnosis.model.rollout.anti_affinity_path
