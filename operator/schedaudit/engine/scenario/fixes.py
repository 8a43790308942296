"""A change of a workload or of the plan becomes a fix only once the scenario has been played with it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from schedaudit.api.findings import Fix, RejectedFix, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.evaluation.selection import unrestricted
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.scenario.explainer import Account
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.engine.scenario.plan_changes import PlanChange, PlanChangeKind, plan_changes
from schedaudit.engine.verification.fix_progress import MOST_REJECTED
from schedaudit.engine.verification.fix_search import MOST_FIXES
from schedaudit.engine.verification.trial import Trial, when_short
from schedaudit.errors import SourceError
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.scenario.scenario import Scenario
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.text import listing

Proposal = Candidate | PlanChange
_STILL = "the scenario would still go wrong"
_SEARCH_CUT = "The search for fixes hit its work limit. A scenario of fewer nodes may get further."


class ScenarioFixes:
    def __init__(self, exploration: Exploration) -> None:
        self._before = exploration
        self._scenario = scenario = exploration.scenario
        first_run = exploration.work // len(exploration.played)
        self._work_left = max(scenario.limits.scenario_fix_work, 3 * first_run)
        self._trials: dict[str, _Replay] = {}
        """Results are shared, because one change is often a candidate for several victims."""

    def add_to(self, accounts: Sequence[Account]) -> None:
        """Every finding gets its first fix before any gets a second."""
        rejected: list[list[RejectedFix]] = [[] for _ in accounts]
        searches = [self._fixes(*each) for each in zip(accounts, rejected, strict=True)]
        for _ in range(MOST_FIXES):
            for account, search in zip(accounts, searches, strict=True):
                try:
                    account.finding.fixes += filter(None, [next(search, None)])
                except WorkLimitError:
                    if not account.finding.fixes:
                        account.finding.advice += [_SEARCH_CUT]
            self._work_left = min(self._work_left, self._scenario.limits.scenario_work)
        for account, tried in zip(accounts, rejected, strict=True):
            account.finding.rejected_fixes = tried[:MOST_REJECTED]

    def _proposals(self, account: Account) -> list[Proposal]:
        def rank(proposal: Proposal) -> tuple[int, ...]:
            if isinstance(proposal, PlanChange):
                return (0 if proposal.kind is PlanChangeKind.KEEP_NODES_ALIKE else 2), proposal.kind
            undoes_the_cause = account.is_fault_elsewhere and not proposal.is_workaround
            return 4 if proposal.kind.is_last_resort else 1 if undoes_the_cause else 3, *proposal.rank

        snapshot = self._scenario.snapshot
        # What exists only in the simulation, such as a new node, cannot be repaired beforehand.
        real = [
            each
            for each in account.candidates
            if all(snapshot.get(*e.ref[:3]) or e.ref.kind not in ("Node", "Pod") for e in each.effects)
        ]
        return sorted(
            [*(each for each in real if each.edits or each.effects), *plan_changes(account, self._before)], key=rank
        )

    def _fixes(self, account: Account, rejected: list[RejectedFix]) -> Iterator[Fix]:
        victim, taken, seen = account.harm.victim.ref, set[str](), set[str]()
        proposals = self._proposals(account)
        for proposal in proposals:
            kind, key = proposal.kind.name, _key(proposal)
            if kind in taken or key in seen:
                continue
            seen.add(key)
            replay = self._replay(proposal, victim)
            if reason := self._objection(replay, victim):
                is_obvious = not taken and len(seen) == 1
                if (is_obvious or reason != _STILL) and proposal.summary not in (each.summary for each in rejected):
                    is_last_resort = isinstance(proposal, Candidate) and proposal.kind.is_last_resort
                    if not is_last_resort:
                        rejected.append(RejectedFix(summary=proposal.summary, reason=reason))
                continue
            taken.add(kind)
            alike = [each for each in proposals if replay.exploration.hurt and _costs_the_same(each, proposal)]
            yield next(self._sparing_all(alike, victim), replay).fix(victim)

    def _replay(self, proposal: Proposal, victim: Ref) -> "_Replay":
        if (key := _key(proposal)) not in self._trials:
            self._trials[key] = _Replay(proposal, self._scenario, victim)
        return self._trials[key]

    def _sparing_all(self, proposals: Iterable[Proposal], victim: Ref) -> Iterator["_Replay"]:
        """Yield the changes with which the scenario hurts no workload at all."""
        for replay in (self._replay(each, victim) for each in proposals):
            while not (replay.exploration.hurt or replay.is_complete) and self._work_left > 0:
                self._work_left -= replay.play_once()
            if replay.is_complete and not (replay.exploration.hurt or replay.objection):
                yield replay

    def _objection(self, replay: "_Replay", victim: Ref) -> str:
        """Say why the change is no fix for this victim. Its runs are played only as far as is needed to tell."""
        if replay.objection:
            return replay.objection
        name, hurt = Audience(victim.namespace).name, replay.exploration.hurt
        while victim not in hurt and hurt.keys() <= self._before.hurt.keys() and not replay.is_complete:
            if self._work_left <= 0:
                raise WorkLimitError
            self._work_left -= replay.play_once()
        if replay.objection or victim in hurt:
            return replay.objection or _STILL
        if others := [ref for ref in hurt if ref not in self._before.hurt]:
            return f"the scenario would then hurt {name(others[0])}"
        return self._everyday_harm(replay, name) if replay.trial else ""

    @cached_property
    def _audit(self) -> AuditRun:
        """A fix must do no harm anywhere, whatever the policy leaves out of its reports."""
        scenario = self._scenario
        policy = unrestricted(scenario.policy).model_copy(update={"suggest_fixes": False})
        return AuditRun.of(
            scenario.snapshot, AuditSettings(policy, scenario.clock.now, scenario.limits, is_verdict_only=True)
        )

    def _everyday_harm(self, replay: "_Replay", name: Callable[[Ref], str]) -> str:
        harmed = self._audit.after(replay.exploration.scenario.snapshot).since(self._audit).harmed
        for each in harmed:
            if each.verdict is not Verdict.POTENTIAL and each.rule != UnexplainedPending.name:
                return f"it would leave {name(each.victim.ref)} short {when_short(each.triggers)}"
        return ""


def _key(proposal: Proposal) -> str:
    return repr(proposal.operations if isinstance(proposal, PlanChange) else (proposal.edits, proposal.summary))


def _costs_the_same(one: Proposal, other: Proposal) -> bool:
    """This is true of two changes of the plan such as the same number of nodes in different zones."""
    return isinstance(one, PlanChange) and one.kind is other.kind and one.gives_up == other.gives_up


class _Replay:
    """This plays the scenario with one change, a run at a time."""

    def __init__(self, proposal: Proposal, scenario: Scenario, victim: Ref) -> None:
        self._proposal, self._original = proposal, scenario.snapshot
        self.trial: Trial | None = None
        self.objection = ""
        if isinstance(proposal, PlanChange):
            scenario = replace(scenario, spec=proposal.applied_to(scenario.spec))
        else:
            self.trial = Trial(proposal, scenario.snapshot, victim)
            self.objection = self.trial.objection or ("" if self.trial.is_safe else _STILL)
            scenario = replace(scenario, snapshot=scenario.snapshot.apply(() if self.objection else self.trial.changes))
        self.exploration = Exploration(scenario)
        self._runs = self.exploration.runs()
        self.is_complete = False

    def play_once(self) -> int:
        """Play the next run, and return the work that it took."""
        before = self.exploration.work
        try:
            run = next(self._runs, None)
            deque(self.exploration.harms(run) if run else (), maxlen=0)
        except SourceError as error:  # A later step may name a node that the change has taken away.
            run, self.objection = None, str(error)
        self.is_complete = run is None
        return self.exploration.work - before

    def fix(self, victim: Ref) -> Fix:
        proposal = self._proposal
        if isinstance(proposal, PlanChange):
            fix = Fix(
                summary=proposal.summary, patches=[], gives_up=proposal.gives_up, scenario_patch=proposal.operations
            )
            fix.for_tenant = fix.model_copy()
        else:
            fix = Trial(proposal, self._original, victim).fix(is_repelled=False)
        if remaining := [Audience(victim.namespace).name(ref) for ref in self.exploration.hurt]:
            fix.gives_up = (
                f"{fix.gives_up} A separate problem remains: the scenario still hurts {listing(remaining)}.".strip()
            )
        return fix
