"""A run plays a scenario once, and yields the harm that it does while the state still shows it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from schedaudit.api.scenario import Step
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job
from schedaudit.scenario.choices import LikeliestChoices
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.drift import objections
from schedaudit.scenario.harm import Harm, HarmKind, Moment
from schedaudit.scenario.journal import Journal
from schedaudit.scenario.materialize import snapshot_of
from schedaudit.scenario.plan import PlannedStep
from schedaudit.scenario.player import Player
from schedaudit.scenario.rotation import Rotation
from schedaudit.scenario.scenario import Scenario
from schedaudit.scenario.setting import Setting
from schedaudit.scenario.stages import Drains
from schedaudit.scenario.stranded import stranded_pods
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.runner import Progress
from schedaudit.snapshot.workload import Workload

_T = TypeVar("_T", bound=Pod | Node)


class Run:
    def __init__(self, scenario: Scenario, choices: LikeliestChoices, progress: Progress | None = None) -> None:
        self._scenario = scenario
        self.choices = choices
        self._progress = progress
        self.journal = Journal()
        self.steps: dict[int, PlannedStep] = {}
        self.player: Player
        """After `harms`, its cluster is the one in which the scenario ends, even if the run had to force a drain."""
        self.stop: Moment | None = None
        """This is the first drain that has ended the scenario."""
        self.has_skipped_nodes = False
        self.preempted: set[Ref] = set()
        self.added_nodes = 0
        self.work = 0
        self.subjects: Collection[Ref] = ()
        self.short_since: dict[Ref, str] = {}
        """Each workload last became short after this action."""
        self.others_short: set[Ref] = set()
        """These workloads are short too, but are not among the subjects."""
        self._short: dict[Ref, int] = {}
        """These workloads lack this many pods more than they do without the scenario."""

    @property
    def cluster(self) -> Cluster:
        return self.player.cluster

    def harms(self) -> Iterator[Harm]:
        scenario, failed = self._scenario, list[str]()
        if scenario.short_before is None and scenario.spec.steps[0].apply:
            self._start(scenario.setting(scenario.snapshot, []), None, ())
        for number, steps in enumerate(scenario.parts):
            if number:
                failed = [self.cluster.placement.nodes.names[node] for node in self.cluster.failed]
            setting = scenario.setting(snapshot_of(self.cluster), steps) if number else scenario.first_setting
            self.steps |= setting.plan.steps
            self._start(setting, steps[0], failed)
            yield from self._play()
            self.work += self.cluster.placement.work + len(self.cluster.placement.node_of)
            self.added_nodes += len(self.cluster.autoscalers.added)
        moment = Moment(len(scenario.spec.steps) - 1, is_after_stop=self.journal.is_after_stop)
        if harms := [*self._stranded(moment), *self._shortages(moment)]:
            self.journal.note_stop(ends_the_scenario=False)
        yield from harms
        self.journal.follow(None)

    def _start(self, setting: Setting, first: tuple[int, Step] | None, failed: Collection[str]) -> None:
        """What the snapshot leaves undone ends alike in every run, so that it is not taken for the scenario's doing."""
        self.player = Player(cluster := Cluster(setting), self.choices)
        index, self._short = cluster.placement.nodes.index, {}
        cluster.failed = frozenset(index[name] for name in failed if name in index)
        self.subjects = self._scenario.subjects(cluster.state)
        if first:
            self.journal.follow(self.player, first[0])
            self.journal.acted("apply" if first[1].apply else "start")
        cluster.start()
        LikeliestChoices().come_to_rest(cluster)
        if self._scenario.short_before is None:
            self._scenario.short_before = {
                ref: n for ref, model in cluster.state.touched.items() if (n := _missing(model))
            }

    def _play(self) -> Iterator[Harm]:
        player, cluster = self.player, self.cluster
        while True:
            yield from self._dips()
            action = next(player.actions(), None)
            if action is None:  # An autoscaler may be able to help now where it could not before.
                cluster.autoscalers.try_again()
                self.choices.come_to_rest(cluster)
                yield from self._dips()
                action = next(player.actions(), None)
            if action:
                action()
            elif player.rotation and not player.is_between_stages:
                yield from self._held_up(player.rotation)
            else:
                return
            self.choices.come_to_rest(cluster)
            if self._progress and player.rotation:
                self._progress(len(player.rotation.positions), player.rotation.total)

    def _dips(self) -> Iterator[Harm]:
        """Bring the list of short workloads up to date, and yield those that have become shorter."""
        state, before = self.cluster.state, self._scenario.short_before or {}
        touched, state.touched = state.touched, {}
        for ref, model in touched.items():
            if model.preempted_by and state.workloads.of(model.preempted_by):
                self.preempted.add(ref)
            missing, earlier = _missing(model) - before.get(ref, 0), self._short.pop(ref, 0)
            self.others_short.discard(ref)
            if missing > 0 and ref not in self.subjects and not is_queuing(model):
                self.others_short.add(ref)
            if missing > 0 and ref in self.subjects:
                self._short[ref] = missing
                self.short_since[ref] = self.short_since[ref] if earlier else self.journal.cause
                if missing > earlier and not self.journal.is_after_stop and not model.workload.is_like(Job, CronJob):
                    yield Harm(
                        HarmKind.DIP, model.workload, Moment(self.journal.step), model.missing(), self.short_since[ref]
                    )
        self.journal.rested(self._short)

    def _held_up(self, rotation: Rotation) -> Iterator[Harm]:
        cluster, procedure = self.cluster, rotation.stage.procedure
        if not rotation.draining:
            self.journal.acted("skip", rotation.passed_over)
            self.journal.note_stop(ends_the_scenario=False)
            for position, node in enumerate(rotation.passed_over, len(rotation.positions) + 1):
                moment = self._moment(rotation, node, position)._replace(
                    procedure=replace(procedure, when_blocked="skip")
                )
                yield from self._passed_over(node, rotation.stage, moment)
            self.has_skipped_nodes = True
            rotation.give_up()
            return
        if procedure.when_blocked == "skip":  # Karpenter's checks have passed, and the drain waits like any other.
            procedure = replace(procedure, when_blocked="wait")
        refused = cluster.refused()
        moments = [
            self._moment(rotation, n, rotation.positions[n])._replace(procedure=procedure) for n in rotation.draining
        ]
        if is_end := procedure.when_blocked != "force":
            self.stop = self.stop or moments[0]
            self.journal.note_stop(ends_the_scenario=True)
        for node, moment in zip(rotation.draining, moments, strict=True):
            yield from self._refusals([pod for pod, on in refused.items() if on == node], moment)
        if is_end and not moments[0].is_after_stop:
            yield from (*self._stranded(moments[0]), *self._shortages(moments[0]))
        cluster.force()

    def _moment(self, rotation: Rotation, node: int, position: int) -> Moment:
        stage, name = rotation.stage, self.cluster.placement.nodes.names[node]
        return Moment(stage.step, stage.procedure, name, position, rotation.total, self.journal.is_after_stop)

    def _by_workload(self, objects: Iterable[_T]) -> dict[Workload, list[_T]]:
        """A node that is itself in the way stands in for a workload."""
        found: dict[Workload, list[_T]] = {}
        for each in objects:
            workload = self.cluster.state.workloads.of(each) if isinstance(each, Pod) else None
            found.setdefault(workload or Workload(each.ref, None), []).append(each)
        return found

    def _refusals(self, pods: Sequence[Pod], moment: Moment) -> Iterator[Harm]:
        for victim, own in self._by_workload(sorted(pods, key=lambda pod: pod.ref)).items():
            yield Harm(HarmKind.REFUSED, victim, moment, refused=own)

    def _passed_over(self, node: int, stage: Drains, moment: Moment) -> Iterator[Harm]:
        with objections(self.cluster, node, stage) as found:
            for victim, annotated in self._by_workload(found.annotated).items():
                yield Harm(HarmKind.FORBIDDEN, victim, moment, annotated=annotated)
            yield from self._refusals(found.refused, moment)
            yield from (Harm(HarmKind.UNPLACEABLE, model.workload, moment, model.missing()) for model in found.short)

    def _stranded(self, moment: Moment) -> Iterator[Harm]:
        for victim, pods in stranded_pods(self.cluster).items():
            if victim.ref in self.subjects:
                yield Harm(HarmKind.STRANDED, victim, moment, len(pods), stranded=pods)
            else:
                self.others_short.add(victim.ref)

    def _shortages(self, moment: Moment) -> Iterator[Harm]:
        state = self.cluster.state
        for model in (state.models[ref] for ref in sorted(self._short)):
            if not is_queuing(model):
                yield Harm(
                    HarmKind.SHORT, model.workload, moment, model.missing(), self.short_since[model.workload.ref]
                )


def _missing(model: ControllerModel) -> int:
    return model.missing() if model.pending or model.denial else 0


def is_queuing(model: ControllerModel) -> bool:
    """Batch work may wait for other pods to finish. It is short only if no node could ever take its pods."""
    if not model.workload.is_like(Job, CronJob):
        return False
    hints = model.state.queue.unschedulable
    return all(pod.shape not in hints or hints[pod.shape].nodes.any() for pod in model.pending)
