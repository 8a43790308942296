"""This module models the Argo Rollouts controller. Every analysis is taken to succeed."""

from collections.abc import Hashable

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import NEXT_REVISION
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.simulation.controllers.deployment import DeploymentModel, Revision
from schedaudit.simulation.controllers.rollout_stages import Stage, stages
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


class RolloutModel(DeploymentModel):
    """An update that is under way in the snapshot stops at its next pause. Any other update runs to its end."""

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        assert isinstance(workload.obj, Rollout)
        self.rollout = workload.obj
        status = self.rollout.status
        self._stable = self._find_stable()
        """This is None unless an update is under way."""
        self._stage = 0
        self._stops_at_pause = self._is_paused = self._is_aborted = False
        if self._stable and self._new.hash == self.rollout.observed_revision:
            self._stops_at_pause, self._is_aborted = not status.promote_full, status.abort
            self._stage = self._observed_stage()
            is_waiting = bool(status.pause_conditions) or (self._target.pauses and not self.rollout.blue_green)
            self._is_paused = status.abort or (is_waiting and self._stops_at_pause)

    def _find_stable(self) -> Revision | None:
        if hash_ := self.rollout.status.stable_rs:
            return next((revision for revision in self._old if revision.hash == hash_), None)
        return max(self._old, key=lambda revision: len(revision.pods), default=None)

    def _observed_stage(self) -> int:
        status, every = self.rollout.status, self._stages
        step = status.current_step_index
        if self.rollout.blue_green:  # The new ReplicaSet leaves the preview's size when it is promoted.
            step = int(not status.pause_conditions and every[0].new != self._new.target == self.wanted)
        if status.promote_full or step >= every[-1].step:
            return next(number for number, stage in enumerate(every) if stage.step == every[-1].step)
        within = [number for number, stage in enumerate(every) if stage.step == step] or [0]
        return within[-1] if every[within[-1]].pauses or status.pause_conditions else within[0]

    @property
    def _stages(self) -> list[Stage]:
        return self.workload.memo.get((stages, self.wanted), lambda: stages(self.rollout, self.wanted))

    @property
    def _target(self) -> Stage:
        return Stage(0, self.wanted, 0) if self._is_aborted else self._stages[self._stage]

    @property
    def rolls_out_gradually(self) -> bool:
        return False

    @property
    def goal(self) -> int:
        return max(self.wanted, self._target.new) if self._stable else self.wanted

    @property
    def most_new_pods(self) -> int:
        return max(stage.new for stage in self._stages)

    @property
    def keeps_old_pods(self) -> bool:
        is_dynamic = self.rollout.canary.dynamic_stable_scale and not self.rollout.blue_green
        is_only_old = all(revision is self._stable for revision in self._old if revision.pods)
        is_full = self._stable is not None and len(self._stable.pods) <= self.wanted
        return not self.rollout.obeys_max_unavailable and not is_dynamic and is_only_old and is_full

    @property
    def may_pause(self) -> bool:
        return self._stops_at_pause

    @property
    def stable_hash(self) -> str:
        """The new pods are kept from the pods of this revision. It is empty unless an update is under way."""
        return self._stable.hash if self._stable else ""

    def why_old_pods_stay(self) -> str:
        if self.rollout.blue_green:
            return f"a blue-green update keeps all {count(self.wanted, 'old pod')} until as many new ones are ready"
        if self.rollout.canary.traffic_routing:
            until = "the traffic has moved" if self.rollout.canary.dynamic_stable_scale else "the update has ended"
            return f"with trafficRouting, the stable pods stay until {until}"
        target = self._target
        if target.new + target.stable > self.wanted:
            return (
                f"steps[{target.step}] runs {count(target.new, 'new pod')} beside {target.stable} stable "
                f"ones, to match its weight"
            )
        return super().why_old_pods_stay()

    def fingerprint(self) -> Hashable:
        return super().fingerprint(), self._stage, self._is_paused, self.stable_hash

    def is_current(self, pod: Pod) -> bool:
        return super().is_current(pod) or (self._is_paused and self._of_pod.get(pod) is self._stable)

    def missing(self) -> int:
        if not (self._is_paused and self._stable):
            return super().missing()
        wanted = ((self._new, self._target.new), (self._stable, self._target.stable))
        return sum(max(0, pods - len(revision.pods.keys() - self.pending.keys())) for revision, pods in wanted)

    def is_settled(self) -> bool:
        if not (self._is_paused and self._stable):
            return super().is_settled()
        sizes = [(len(revision.pods), revision.target) for revision in (self._new, self._stable)]
        return not self.pending and len(self._old) == 1 and sizes == [(pods, pods) for pods in self._target[:2]]

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        if rollout and not self._stable:
            return [self.new_pod(self._shape_beside(self._new.hash, NEXT_REVISION))]
        revisions = [] if self._is_aborted and not rollout else [self._new]
        revisions += [self._stable] if self._is_paused and self._stable and not rollout else []
        return [self.new_pod(self._shape_of(revision)) for revision in revisions]

    def _shape_of(self, revision: Revision) -> PodShape:
        if revision is self._new and self._stable:
            return self._shape_beside(self._stable.hash, revision.hash)
        return super()._shape_of(revision)

    def _shape_beside(self, stable: str, hash_: str) -> PodShape:
        shape = self.admitted().shape(hash_)
        if not self.rollout.anti_affinity:
            return shape
        return self.workload.memo.get(
            (shape, stable), lambda: PodShape(shape.namespace, shape.labels, self.rollout.kept_from(stable, shape.spec))
        )

    def start_rollout(self) -> None:
        """Promote the update that is paused or, if there is none, start one."""
        if self._is_aborted or not self._stable:
            self.undo.assign(self, "_stage", 0)
        if not self._stable:
            self.undo.assign(self, "_stable", self._new)
            super().start_rollout()
        for flag in ("_stops_at_pause", "_is_paused", "_is_aborted"):
            self.undo.assign(self, flag, False)

    def sync(self) -> None:
        while self._stable and self._scale_towards(self._target, self._stable) and self._advance():
            pass
        if not self._stable:
            self._resize(self._new, self.wanted)
            for revision in self._old:
                self._resize(revision, 0)
        for revision in (*self._old, self._new):
            self._sync_pods(revision)

    def _advance(self) -> bool:
        """Leave a stage that has been reached, and return whether the update goes on."""
        if self._is_paused or (self._stops_at_pause and self._target.pauses):
            self.undo.assign(self, "_is_paused", True)
        elif self._stage + 1 < len(self._stages):
            self.undo.assign(self, "_stage", self._stage + 1)
        else:
            self.undo.assign(self, "_stable", None)
            self.undo.assign(self, "_stops_at_pause", False)
        return not self._is_paused

    def _scale_towards(self, target: Stage, stable: Revision) -> bool:
        """Resize the ReplicaSets, and return whether the stage has been reached."""
        others = [revision for revision in self._old if revision is not stable]
        if self.rollout.obeys_max_unavailable:
            while self._step_within_bounds(target, stable, others):
                pass
        else:
            for revision, pods in ((self._new, target.new), (stable, target.stable), *((each, 0) for each in others)):
                self._resize(revision, pods)
        is_sized = (self._new.target, stable.target) == target[:2] and not any(each.target for each in others)
        return is_sized and self._available(self._new) == target.new

    def _step_within_bounds(self, target: Stage, stable: Revision, others: list[Revision]) -> bool:
        """Move towards the stage as far as maxSurge and maxUnavailable allow, and return whether anything changed."""
        surge, unavailable = self.surge_and_unavailable()
        every, changed = (*self._old, self._new), False
        for revision, pods in ((stable, target.stable), (self._new, target.new)):
            room = self.wanted + surge - sum(each.target for each in every)
            changed |= self._resize(revision, max(revision.target, min(pods, revision.target + room)))
        must_stay = self.wanted - unavailable
        for revision in others:  # Their pods that are not available go at no cost.
            spare = max(0, sum(map(self._available, every)) - must_stay)
            changed |= self._resize(revision, max(0, self._available(revision) - spare))
        if not any(each.target for each in others):
            # The ReplicaSet that shrinks counts with all its replicas, and the other with its available ones.
            is_rising = self._new.target <= target.new
            shrinking, pods, other = (
                (stable, target.stable, self._new) if is_rising else (self._new, target.new, stable)
            )
            changed |= self._resize(shrinking, min(shrinking.target, max(pods, must_stay - self._available(other))))
        return changed
