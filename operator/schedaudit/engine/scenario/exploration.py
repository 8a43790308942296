"""An exploration plays a scenario several times, with other orders of nodes and other tie-breaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from schedaudit.cluster.meta import Ref
from schedaudit.scenario.choices import LikeliestChoices, RandomChoices
from schedaudit.scenario.harm import Harm, HarmKind
from schedaudit.scenario.journal import Journal
from schedaudit.scenario.plan import PlannedStep
from schedaudit.scenario.run import Run
from schedaudit.scenario.scenario import Scenario
from schedaudit.simulation.runner import Progress


@dataclass
class Played:
    """This is what is left of a run once its state has been freed."""

    journal: Journal
    evicts_at_once: bool
    added_nodes: int
    first_failure: Harm | None
    victims: set[Ref]


class Exploration:
    def __init__(self, scenario: Scenario, progress: Progress | None = None) -> None:
        self.scenario = scenario
        self._progress = progress
        self.played: list[Played] = []
        self.steps: dict[int, PlannedStep] = {}
        self.hurt: dict[Ref, Harm] = {}
        """This holds each victim's first harm other than a dip, even if an earlier drain has ended the scenario."""
        self.preempted: set[Ref] = set()
        self.work = 0

    def runs(self) -> Iterator[Run]:
        """Yield each run before it is played. The caller must take all its `harms`."""
        limits, last = self.scenario.limits, 0
        for number in range(limits.scenario_runs):
            if number and self.work + last > limits.scenario_work:
                return
            planned = min(limits.scenario_runs, limits.scenario_work // last) if last else 1
            progress = self._progress and partial(self._report, self._progress, number, max(planned, number + 1))
            run = Run(self.scenario, RandomChoices(number) if number else LikeliestChoices(), progress)
            yield run
            last = max(1, run.work)

    def _report(self, progress: Progress, run: int, runs: int, done: int, total: int) -> None:
        progress(run * total + done, runs * total)

    def harms(self, run: Run) -> Iterator[Harm]:
        first_failure, victims = None, set[Ref]()
        for harm in run.harms():
            if harm.kind is not HarmKind.DIP:
                self.hurt.setdefault(harm.victim.ref, harm)
                victims.add(harm.victim.ref)
            if first_failure is None and harm.fails_the_scenario:
                first_failure = harm
            yield harm
        self.played.append(Played(run.journal, run.choices.evicts_at_once, run.added_nodes, first_failure, victims))
        self.steps = self.steps or run.steps
        self.preempted |= run.preempted
        self.work += run.work

    @property
    def failed(self) -> list[Played]:
        return [each for each in self.played if each.first_failure]

    @property
    def shown(self) -> Played:
        """The result describes the first run that fails, or else the likeliest."""
        return (self.failed or self.played)[0]
