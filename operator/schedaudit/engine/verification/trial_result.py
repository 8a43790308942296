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
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.incremental.finding_diff import by_victim
from schedaudit.engine.verification.trial import Trial, when_short
from schedaudit.fixes.candidate import FixKind
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending

STILL_SHORT = "would still be short"
_OVERHEAD = 500
"""An audit run costs this much work before it judges anything."""


class Outcome(NamedTuple):
    failing: dict[Ref, str]
    """The trial fails because of these workloads, for these reasons."""
    side_effects: list[Finding]
    """These shortages are left afterwards, but they are not the fix's doing."""


class TrialResult:
    def __init__(self, trial: Trial, before: AuditRun, shortages: Mapping[Ref, list[Finding]]) -> None:
        self._before = before
        self._shortages = shortages
        self._snapshot = before.snapshot.apply(trial.changes)
        self._patched = {each.current.ref for each in trial.edited}
        self._restores_nodes = trial.candidate.kind is FixKind.RESTORE_NODES
        self._whole: AuditRun | None = None
        self._only_now: AuditRun | None = None
        self.work = 0
        """This is the work spent so far, in the units of `Placement.work`."""

    @property
    def is_known(self) -> bool:
        """This is true if `outcome` can answer with little or no more work."""
        return self._whole is not None or self._only_now is not None

    def outcome(self, finding: Finding) -> Outcome:
        before = self._before
        if self._whole is None and self._restores_nodes and 2 * before.work > before.settings.most_work:
            # A change of nodes needs a whole audit. If that is too much, only short workloads are judged.
            return self._judge(self._of_short_workloads(finding), finding)
        if self._whole is None and before.settings.is_incremental and not self._restores_nodes:
            # Most candidates fail for the victim or a patched workload, which is far cheaper to check.
            own = AuditRun.of(self._snapshot, before.settings, {finding.victim.ref, *self._patched})
            if (outcome := self._judge(self._counted(own), finding)).failing:
                return outcome
        if self._whole is None:
            self._whole = self._counted(before.after(self._snapshot))
        return self._judge(self._whole, finding)

    def _of_short_workloads(self, finding: Finding) -> AuditRun:
        settings = self._before.settings
        if finding.verdict is not Verdict.BLOCKING:
            return self._counted(AuditRun.of(self._snapshot, settings, {finding.victim.ref}))
        if self._only_now is None:
            settings = replace(settings, policy=settings.policy.model_copy(update={"triggers": [Trigger.NOW]}))
            self._only_now = self._counted(AuditRun.of(self._snapshot, settings, set(self._shortages)))
        return self._only_now

    def _counted(self, audit_run: AuditRun) -> AuditRun:
        self.work += audit_run.work + len(audit_run.result.findings) + _OVERHEAD
        return audit_run

    def _judge(self, after: AuditRun, finding: Finding) -> Outcome:
        # The scheduler has not seen the change, so a pod that it has refused, and that now fits, is not unexplained.
        left = shortages_by_victim([each for each in after.result.findings if each.rule != UnexplainedPending.name])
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
        for each in after.since(self._before).harmed:
            if each.verdict is not Verdict.POTENTIAL and not self._is_older_than_the_fix(each):
                harm = "holding up a drain" if each.is_about_drain else f"short {when_short(each.triggers)}"
                failing.setdefault(each.victim.ref, f"it would leave {name(each.victim.ref)} {harm}")
            elif each.verdict is not Verdict.POTENTIAL and each.change == "added":
                side_effects.append(each)
        for ref in sorted(after.unjudged - self._before.unjudged | after.unjudged & {victim, *self._patched}):
            failing.setdefault(ref, f"{name(ref)} could not be judged afterwards")
        for ref in sorted(self._patched):  # Its own rollout must run to its end, even if it was short before.
            if any(each.verdict is Verdict.BLOCKING and each.missing_pods for each in left.get(ref, ())):
                failing.setdefault(ref, f"the rollout of {name(ref)} would not finish")
        return Outcome(failing, side_effects)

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
