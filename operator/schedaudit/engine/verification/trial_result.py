"""This module simulates a trial's changes, and decides whether they are a fix for a finding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.evaluation.selection import Subset
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.incremental.finding_diff import by_victim
from schedaudit.engine.verification.trial import Trial, when_short
from schedaudit.fixes.candidate import FixKind
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending

STILL_SHORT = "would still be short"


class TrialOutcome(NamedTuple):
    failing: dict[Ref, str]
    """The trial fails because of these workloads, for these reasons."""
    side_effects: list[Finding]
    """These shortages are left afterwards, but they are not the fix's doing."""


class _After:
    """This holds what a trial's audit shows, which is the same for every victim that asks."""

    def __init__(self, run: AuditRun, before: AuditRun) -> None:
        # The scheduler has not seen the change, so a pod that it has refused, and that now fits, is not unexplained.
        self.left = shortages_by_victim([each for each in run.result.findings if each.rule != UnexplainedPending.name])
        self.harmed = run.since(before).harmed
        self.ties_cut_short = run.dependencies.ties_cut_short if run.settings.is_incremental else set()
        self.coupled = {ref for group in run.dependencies.coupled for ref in group}
        self.unjudged = run.unjudged
        self.newly_unjudged = self.unjudged - before.unjudged


class TrialResult:
    def __init__(self, trial: Trial, before: AuditRun, shortages: Mapping[Ref, list[Finding]]) -> None:
        self._before = before
        self._shortages = shortages
        self._snapshot = before.snapshot.apply(trial.changes)
        self._patched = {each.current.ref for each in trial.edited}
        self._restores_nodes = trial.candidate.kind is FixKind.RESTORE_NODES
        self._whole: _After | None = None
        self._only_now: _After | None = None
        self._thorough: list[tuple[set[Ref], _After]] = []
        """Each of these runs has searched the ties of some workloads with the full budget, which `_whole` lacks."""
        self._outcomes: dict[str, TrialOutcome] = {}
        """The key is the finding's id."""

    def is_known(self, finding: Finding) -> bool:
        """Return whether `outcome` can answer without a simulation."""
        if finding.id in self._outcomes or (self._only_now and finding.verdict is Verdict.BLOCKING):
            return True
        return self._with_all_ties(self._involved(finding)) is not None

    def _with_all_ties(self, involved: set[Ref]) -> _After | None:
        """Find a run that covers these workloads. One that took no part in a run cannot have been short in it."""
        if self._whole is None or not (cut := involved & self._whole.ties_cut_short):
            return self._whole
        return next((after for judged, after in self._thorough if cut | (involved & after.coupled) <= judged), None)

    def _involved(self, finding: Finding) -> set[Ref]:
        """A Latent victim may be short because of what happens to another workload."""
        victim = finding.victim.ref
        coupled = self._before.dependencies.coupled if finding.verdict is Verdict.LATENT else ()
        subjects = self._before.dependencies.tie_searches
        return {victim, *self._patched, *(ref for group in coupled if victim in group for ref in group & subjects)}

    def outcome(self, finding: Finding, most_work: float) -> TrialOutcome:
        """Raise WorkLimitError if that takes more work."""
        if finding.id not in self._outcomes:
            self._outcomes[finding.id] = self._find_outcome(finding, most_work)
        return self._outcomes[finding.id]

    def _find_outcome(self, finding: Finding, most_work: float) -> TrialOutcome:
        if self._only_now and finding.verdict is Verdict.BLOCKING:
            return self._judge(self._whole or self._only_now, finding)
        before, settings = self._before.limited_to(most_work), self._before.settings
        if self._restores_nodes and 2 * before.work > most_work and not self.is_known(finding):
            # Restored nodes can affect every workload. If that is too much, only the short ones are judged.
            return self._judge(self._of_short_workloads(finding, before), finding)
        if not settings.is_incremental:
            self._whole = self._whole or _After(before.after(self._snapshot), before)
            return self._judge(self._whole, finding)
        started, involved = settings.cache.work, self._involved(finding)

        def baseline(is_for_bystanders: bool) -> AuditRun:
            return before.limited_to(most_work - (settings.cache.work - started), is_for_bystanders)

        if self._whole is None:
            # Most candidates fail for the victim or a patched workload, which is far cheaper to check.
            if (own := self._judge(_After(baseline(True).only(involved, self._snapshot), before), finding)).failing:
                return own
            self._whole = _After(baseline(True).after(self._snapshot), before)
        whole, thorough = self._judge(self._whole, finding), self._with_all_ties(involved)
        if whole.failing or thorough is self._whole:
            return whole
        if thorough is None:
            # If a second victim needs a run, so will the others that took part in the first one.
            judged = involved.union(*(after.coupled & self._shortages.keys() for _, after in self._thorough[:1]))
            thorough = _After(baseline(False).only(judged, self._snapshot), before)
            self._thorough.append((judged, thorough))
        own = self._judge(thorough, finding)
        return TrialOutcome(own.failing, own.side_effects + whole.side_effects)

    def _of_short_workloads(self, finding: Finding, before: AuditRun) -> _After:
        if finding.verdict is not Verdict.BLOCKING:
            return _After(before.only({finding.victim.ref}, self._snapshot), before)
        policy = before.settings.policy.model_copy(update={"triggers": [Trigger.NOW]})
        run = AuditRun.of(self._snapshot, replace(before.settings, policy=policy), Subset(set(self._shortages)))
        self._only_now = _After(run, before)
        return self._only_now

    def _judge(self, after: _After, finding: Finding) -> TrialOutcome:
        left = after.left
        victim = finding.victim.ref
        name, failing, side_effects = Audience(victim.namespace).name, dict[Ref, str](), list[Finding]()
        possible = next((each for each in self._shortages.get(victim, ()) if each.id == finding.id), finding).triggers
        # A workload that also cannot lose a node or a zone has a second problem, even if one finding lists both.
        everyday = set(possible) - {Trigger.DRAIN, Trigger.ZONE_LOSS}
        to_end = everyday if finding.triggers[0] in everyday else set(possible)
        for each in left.get(victim, ()):
            if each.is_about_drain != finding.is_about_drain:
                continue
            if each.verdict is Verdict.BLOCKING or to_end.intersection(each.triggers):
                still = (
                    "would still hold up a drain"
                    if each.is_about_drain
                    else f"{STILL_SHORT} {when_short(each.triggers)}"
                )
                failing.setdefault(victim, f"{victim.name} {still}".removesuffix(" now"))
            elif finding.verdict is Verdict.BLOCKING or set(possible).intersection(each.triggers):
                side_effects.append(each)
        for each in after.harmed:
            if each.verdict is not Verdict.POTENTIAL and not self._is_older_than_the_fix(each):
                harm = "holding up a drain" if each.is_about_drain else f"short {when_short(each.triggers)}"
                failing.setdefault(each.victim.ref, f"it would leave {name(each.victim.ref)} {harm}")
            elif each.verdict is not Verdict.POTENTIAL and each.change == "added":
                side_effects.append(each)
        for ref in sorted(after.newly_unjudged | after.unjudged & {victim, *self._patched}):
            failing.setdefault(ref, f"{name(ref)} could not be judged afterwards")
        for ref in sorted(self._patched):  # Its own rollout must run to its end, even if it was short before.
            if any(each.verdict is Verdict.BLOCKING and each.missing_pods for each in left.get(ref, ())):
                failing.setdefault(ref, f"the rollout of {name(ref)} would not finish")
        return TrialOutcome(failing, side_effects)

    def _is_older_than_the_fix(self, harm: Finding) -> bool:
        """Restored nodes bring back the cluster as it was, and with it the risks that it had."""
        earlier = self._shortages.get(harm.victim.ref, ())
        if harm.is_about_drain and any(each.verdict is Verdict.BLOCKING for each in earlier):
            return True  # Its budget could not hold up a drain for as long as it had no pod to evict.
        if harm.verdict is Verdict.BLOCKING:
            return self._restores_nodes and behaves_like(harm.victim.kind, DaemonSet)
        known = {trigger for each in earlier if each.is_about_drain == harm.is_about_drain for trigger in each.triggers}
        return self._restores_nodes or known.issuperset(harm.triggers)


def shortages_by_victim(findings: list[Finding]) -> dict[Ref, list[Finding]]:
    return by_victim([finding for finding in findings if finding.verdict is not Verdict.POTENTIAL])
