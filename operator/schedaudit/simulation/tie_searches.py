"""The scheduler breaks ties at random. This module plays a trigger's case again with other tie-breaks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from schedaudit.cluster.meta import Ref
from schedaudit.simulation.core.decisions import Branching
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.simulation.dependencies import Dependencies
from schedaudit.simulation.proof.search import Search
from schedaudit.simulation.triggers.base import TriggerCase

_FEWEST_COURSES = 4
"""A budget that covers fewer courses of events than this is unlikely to find a different ending."""


class LikeliestCourse(NamedTuple):
    case: TriggerCase
    steps: int
    work: int
    short: set[Ref]
    """These workloads are already known to be short in the case."""


class TieSearches:
    """Each workload or node gets an equal share of the budget, so that none depends on what the others use."""

    def __init__(self, state: SimulationState, dependencies: Dependencies, others: int) -> None:
        """`others` workloads are not judged here, but have their shares too."""
        self._state = state
        self._dependencies = dependencies
        self._others = others
        self.out_of_work: list[TriggerCase] = []
        """The budget of work ended the searches of these cases before their budget of steps did."""
        self._courses: dict[Ref | TriggerCase, list[LikeliestCourse]] = defaultdict(list)

    def _steps_for(self, case: TriggerCase) -> int:
        return self._state.limits.search_budget(case.tie_steps, self._state.placement.nodes.size)

    def add(self, course: LikeliestCourse) -> None:
        case, subject = course.case, course.case.subject
        if not case.tie_steps:
            return
        if subject:
            self._dependencies.tie_dependent.add(subject.ref)
            if subject.ref in course.short:
                return
        if self._steps_for(case) > _FEWEST_COURSES * course.steps:
            self._courses[subject.ref if subject else case].append(course)
        elif subject:
            self._dependencies.ties_cut_short.add(subject.ref)

    def endings(self, work_limit: float, is_thorough: bool) -> Iterator[LikeliestCourse]:
        """Yield a course each time that the state shows another ending of its case."""
        state = self._state
        self._dependencies.tie_searches = {each for each in self._courses if isinstance(each, Ref)}
        # The count is rounded up to a power of two, so that most changes to a cluster leave the shares as they are.
        limits = state.limits if is_thorough else state.limits.with_fewer_ties()
        share = limits.tie_work >> max(0, len(self._courses) + self._others - 1).bit_length()
        for courses in self._courses.values():
            work_left = share
            for course in courses:
                case = course.case
                search = Search(state, Branching.TIES, self._steps_for(case), work_left)
                if is_affordable := work_left > _FEWEST_COURSES * course.work:
                    yield from (course for _ in search.endings([partial(case.start, state)]))
                if not is_affordable or search.is_out_of_work:
                    self.out_of_work.append(case)
                work_left -= search.work
                if case.subject and not search.is_complete:
                    self._dependencies.ties_cut_short.add(case.subject.ref)
            if state.placement.work > work_limit:
                raise WorkLimitError
