"""The root cause is the obstacle of the first tier whose removal alone ends the shortage."""

from collections.abc import Collection

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause import suspects
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition
from schedaudit.diagnosis.root_cause.suspect import RootCause, Suspect, Tier
from schedaudit.diagnosis.units import is_unit_missing
from schedaudit.limits import Limits
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.steps import settle

RANKING_CUT = "the search for root causes hit its work limit, so the first culprit may not be the root cause"


class CauseFinder:
    """One instance serves one audit, whose shortages share its budget."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._work_left = limits.cause_work
        self._victims: set[Ref] = set()

    @property
    def is_exhausted(self) -> bool:
        return self._work_left <= 0

    def find(self, diagnosis: Diagnosis, shown: Collection[Cause], is_conclusive: bool) -> RootCause | None:
        """`shown` are the causes that the symptom suggests. If it `is_conclusive`, they yield only to a few others."""
        self._victims.add(diagnosis.victim.ref)
        before = diagnosis.placement.work
        root = self._find(diagnosis, shown, is_conclusive)
        self._work_left -= diagnosis.placement.work - before
        if root is None and Cause.RESOURCES in shown:
            return RootCause([suspects.unproven(Cause.RESOURCES)])
        return root

    def _find(self, diagnosis: Diagnosis, shown: Collection[Cause], is_conclusive: bool) -> RootCause | None:
        if denial := diagnosis.shortage.denial:
            if denial.denier not in (Denier.QUOTA, Denier.LIMIT_RANGE, Denier.OTHER):
                return RootCause([suspects.unproven(Cause.OTHER, denial=denial)])
            is_typo = any(is_unit_missing(*need, diagnosis.nodes) for need in diagnosis.unmet_requests)
            return RootCause([suspects.unproven(Cause.RESOURCES, diagnosis.victim.ref)]) if is_typo else None
        found = [*suspects.node_changes(diagnosis), *suspects.stale_pods(diagnosis), *suspects.node_states(diagnosis)]
        found += [*suspects.additions(diagnosis), *suspects.namespace_selector(diagnosis)]
        if is_conclusive or self.is_exhausted:
            return self._among(diagnosis, [suspect for suspect in found if suspect.tier <= Tier.CONFIGURATION])
        found += [*suspects.conflicting_workloads(diagnosis), *suspects.consumers(diagnosis)]
        found.sort(key=lambda suspect: (suspect.tier, -suspect.nodes * (suspect.tier is not Tier.NORMAL)))
        faults = [suspect for suspect in found if suspect.tier <= Tier.CONFIGURATION]
        consumers = [suspect for suspect in found if suspect.tier is Tier.CAPACITY]
        return (
            self._alone(diagnosis, faults + consumers)
            or self._together(diagnosis, faults)
            or self._alone(
                diagnosis, [suspects.all_consumers(diagnosis, each) for each in consumers[:1] if not each.subject]
            )
            or self.own_rule(diagnosis, shown)
            or self._among(diagnosis, [suspect for suspect in found if suspect.tier is Tier.NORMAL])
        )

    def own_rule(self, diagnosis: Diagnosis, shown: Collection[Cause]) -> RootCause | None:
        """Find the victim's own rule that decides, which a workaround would have to change."""
        own = suspects.own_rules(diagnosis, shown)
        # Nothing else matters to a pod whose volume is on no usable node, even if more than that is in its way.
        return RootCause(own) if diagnosis.refuses_all(Cause.VOLUME_LOCATION) else self._alone(diagnosis, own)

    def _among(self, diagnosis: Diagnosis, ranked: list[Suspect]) -> RootCause | None:
        ranked = sorted(ranked, key=lambda suspect: suspect.tier)
        return self._alone(diagnosis, ranked) or self._together(diagnosis, ranked)

    def _alone(self, diagnosis: Diagnosis, ranked: list[Suspect]) -> RootCause | None:
        return next(filter(None, (self._try(diagnosis, [suspect]) for suspect in ranked)), None)

    def _together(self, diagnosis: Diagnosis, ranked: list[Suspect]) -> RootCause | None:
        """Find a set that is enough, and from which none can be left out."""
        root = self._try(diagnosis, ranked) if len(ranked) > 1 else None
        for suspect in reversed(ranked):
            if root and len(root.suspects) > 2:
                root = self._try(diagnosis, [other for other in root.suspects if other is not suspect]) or root
        return root

    def _try(self, diagnosis: Diagnosis, removed: list[Suspect]) -> RootCause | None:
        """Return the suspects as the root cause if the victim gets all its pods without them."""
        state, model, pod = diagnosis.state, diagnosis.model, diagnosis.pod
        with state.undo.fork():
            state.continue_with([model, *(awaited := _awaited(diagnosis))])
            state.undo.assign(state, "to_evict", ())
            for suspect in removed:
                suspect.remove(state)
                pod = suspect.pod_without(pod) if suspect.pod_without else pod
            is_estimated = self._prefers_bound(diagnosis, removed) and pod in model.pending and not awaited
            if pod is not diagnosis.pod or is_estimated:
                taken = _nodes_by_capacity(diagnosis, pod)
            else:
                taken = _nodes_by_simulation(diagnosis)
            if taken is None:
                return None
            is_about_nodes = any(isinstance(suspect.subject, NodeCondition) for suspect in removed)
            return RootCause(removed, taken, _usable_nodes(diagnosis) if is_about_nodes else None)

    def _prefers_bound(self, diagnosis: Diagnosis, removed: list[Suspect]) -> bool:
        """Return whether a simulation would cost too much, so that a capacity bound should decide instead."""
        limits = self._limits
        if self.is_exhausted or diagnosis.shortage.missing > limits.counterfactual_pods:
            return True
        is_about_room = all(each.is_refusal_by(Cause.RESOURCES) for each in removed)
        return is_about_room and len(self._victims) > limits.thorough_victims


def _awaited(diagnosis: Diagnosis) -> list[ControllerModel]:
    """List the other workloads whose Pending pods the victim must run beside."""
    terms, selects = diagnosis.shape.affinity, diagnosis.placement.selects
    others = (
        (model for _, model in sorted(diagnosis.state.models.items()) if model is not diagnosis.model) if terms else ()
    )
    return [model for model in others if any(selects(t.pods, pod.shape) for pod in model.pending for t in terms)]


def _nodes_by_simulation(diagnosis: Diagnosis) -> Mask | None:
    model, node_of = diagnosis.model, diagnosis.placement.node_of
    placed = {pod for pod in model.pods if pod in node_of}
    settle(diagnosis.state)
    return (
        None
        if model.missing()
        else diagnosis.nodes.mask(node_of[p] for p in model.pods if p in node_of and p not in placed)
    )


def _nodes_by_capacity(diagnosis: Diagnosis, pod: Pod) -> Mask | None:
    """A rollout reuses the room of its old pods, and a DaemonSet's pod is tied to one node, so one place will do."""
    shortage, capacity = diagnosis.shortage, diagnosis.state.capacity(pod)
    needed = 1 if shortage.old_pods or shortage.victim.is_daemon or pod.shape.demands.has_volumes else shortage.missing
    is_enough = capacity.feasibility.feasible.any() and capacity.at_most() >= needed
    return capacity.slots > 0 if is_enough else None


def _usable_nodes(diagnosis: Diagnosis) -> Mask:
    table = diagnosis.placement.nodes
    refused = [r.nodes for r in diagnosis.state.feasibility(diagnosis.pod).refusals if r.depends_on is None]
    too_small = [table.allocatable(resource) < amount for resource, amount in diagnosis.unmet_requests]
    return ~table.union(refused + too_small)
