"""A player takes a cluster through the stages of a plan, one action at a time."""

from collections.abc import Iterator
from functools import partial

from schedaudit.scenario.choices import LikeliestChoices
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.rotation import Rotation
from schedaudit.scenario.stages import Drains, Failing, Joining, Scaling, Stage
from schedaudit.simulation.core.steps import Step


class Player:
    """It changes only through the undo log, so that one run and a search of all runs can both use it."""

    def __init__(self, cluster: Cluster, choices: LikeliestChoices) -> None:
        self.cluster = cluster
        self._choices = choices
        self._stages = cluster.setting.plan.stages
        self.begun = 0
        """This many stages have begun."""
        self.rotation: Rotation | None = None

    @property
    def stage(self) -> Stage | None:
        return self._stages[self.begun - 1] if self.begun else None

    @property
    def is_between_stages(self) -> bool:
        return self.rotation is None or self.rotation.is_finished

    @property
    def is_finished(self) -> bool:
        return self.is_between_stages and self.begun == len(self._stages)

    def actions(self) -> Iterator[Step]:
        """Yield what may happen next, starting with the run's own choice. There is nothing if it is held up."""
        if self.rotation and not self.is_between_stages:
            yield from self.rotation.actions()
        elif not self.is_finished:
            stage = self._stages[self.begun]
            options = stage.choices if isinstance(stage, Joining) else ((),)
            chosen = self._choices.one_of(options)
            yield from (partial(self._begin, stage, nodes) for nodes in dict.fromkeys((chosen, *options)))

    def _begin(self, stage: Stage, joining: tuple[int, ...]) -> None:
        cluster = self.cluster
        cluster.undo.assign(self, "begun", self.begun + 1)
        cluster.undo.assign(self, "rotation", None)
        if isinstance(stage, Drains):
            nodes = [node for node in stage.old if cluster.placement.present[node]]
            rotation = Rotation(
                stage, cluster, self._choices.order(nodes, cluster) if stage.procedure.order == "any" else nodes
            )
            cluster.undo.assign(self, "rotation", rotation)
            rotation.begin()
        elif isinstance(stage, Failing):
            cluster.fail([node for node in stage.nodes if cluster.placement.present[node]])
        elif isinstance(stage, Scaling):
            cluster.scale(stage.replicas)
        else:
            cluster.join(joining)
