"""A victim may be short in hundreds of cases of one trigger. This module picks the few that are diagnosed."""

from collections import defaultdict

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.limits import Limits
from schedaudit.simulation.shortage import Shortage
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload

Cases = dict[TriggerCase, tuple[Workload, ...]]
"""Each case comes with the workloads that acted in it."""


def _is_own(case: TriggerCase, victim: Ref) -> bool:
    return case.subject is not None and case.subject.ref == victim


class ReportedCases:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._victims: set[Ref] = set()
        self._reported: dict[tuple[Ref, Trigger], Cases] = defaultdict(dict)
        self.further: dict[tuple[Ref, Trigger], Cases] = defaultdict(dict)
        """These cases may also leave the victim short, and are reported only if they prove certain."""

    def of(self, victim: Ref, trigger: Trigger) -> Cases:
        return self._reported.get((victim, trigger), {})

    @property
    def is_thorough(self) -> bool:
        return len(self._victims) < self._limits.thorough_victims

    def is_wanted(self, victim: Ref, case: TriggerCase, involved: tuple[Workload, ...]) -> bool:
        """Return whether to report the case. If not, it is kept among the further."""
        reported = self.of(victim, case.trigger)
        # What another workload's event does to the victim is a different problem from what its own event does.
        alike = sum(_is_own(other, victim) == _is_own(case, victim) for other in reported)
        is_wanted = alike < self._limits.cases_per_trigger if self.is_thorough else not reported
        if not is_wanted:
            self.further[victim, case.trigger][case] = involved
        return is_wanted

    def postpone(self, victim: Ref, cases: list[TriggerCase]) -> bool:
        """If no more of these cases are wanted, keep them among the further without simulating them."""
        reported = self.of(victim, cases[0].trigger) if cases and not self.is_thorough else None
        if reported:
            self.further[victim, cases[0].trigger] |= dict.fromkeys(cases, next(iter(reported.values())))
        return bool(reported)

    def add(self, shortage: Shortage) -> None:
        self._victims.add(shortage.victim.ref)
        self._reported[shortage.victim.ref, shortage.case.trigger][shortage.case] = shortage.involved

    def dismiss(self, shortage: Shortage) -> None:
        """Record that a shortage gave no finding, so that it does not take the place of one that would."""
        self.of(shortage.victim.ref, shortage.case.trigger).pop(shortage.case, None)
