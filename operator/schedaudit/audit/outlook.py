"""An outlook is a snapshot's whole audit, kept so that a changed snapshot's costs only what the change affects."""

from dataclasses import dataclass, replace
from datetime import datetime

from schedaudit.api.findings import AuditResult
from schedaudit.api.policy import PolicySpec
from schedaudit.audit.affected import Affected, Edits, affected, edits_between
from schedaudit.audit.comparison import Comparison, compare
from schedaudit.audit.judgement import Case, Judgement, worst_first
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.rehearsal.footprint import Footprint
from schedaudit.rehearsal.rehearsal import Progress, Rehearsal
from schedaudit.rehearsal.trigger import DEFAULT_TRIGGERS, Trigger
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.profiles import Profiles

_NO_BEARING = {"suggest_fixes", "grace_period", "alerts", "admission", "hide_other_namespaces", "reports"}


@dataclass(frozen=True)
class Outlook:
    snapshot: Snapshot
    policy: PolicySpec
    now: datetime
    use_bounds: bool
    result: AuditResult
    """Without fixes."""
    footprint: Footprint
    questions: int
    """The work that it took; see `World.questions`."""
    in_scope: set[Ref]
    cases: dict[str, Case]
    """Of the workloads that were judged in making this outlook."""
    rejudged: set[Ref] | None = None
    """Those workloads, where they are not all."""
    is_complete: bool = True
    """Whether the result covers all the policy's workloads."""

    @staticmethod
    def of(
        snapshot: Snapshot,
        policy: PolicySpec,
        now: datetime,
        use_bounds: bool = True,
        victims: set[Ref] | None = None,
        progress: Progress | None = None,
    ) -> "Outlook":
        with Placement.of(snapshot) as placement:
            judgement = Judgement(placement, policy, now, use_bounds)
            result = judgement.run(victims, progress)
        result.skipped.sort(key=lambda skipped: (skipped.subject.namespace, skipped.subject.ref))
        rehearsal = judgement.rehearsal
        return Outlook(
            snapshot,
            policy,
            now,
            use_bounds,
            result,
            rehearsal.footprint,
            rehearsal.world.questions,
            judgement.in_scope,
            judgement.cases,
            rejudged=victims,
            is_complete=victims is None,
        )

    @staticmethod
    def recalled(snapshot: Snapshot, policy: PolicySpec, now: datetime, use_bounds: bool = True) -> "Outlook":
        """From the last audit of this snapshot or a related one under this policy, where there is one."""
        known: Outlook | None = snapshot.caches.get(Outlook, {}).get(_key(policy)) if use_bounds else None
        if known is None or not known._holds_at(now):
            return Outlook.of(snapshot, policy, now, use_bounds).remembered()
        return replace(known, policy=policy, now=now).after(snapshot)

    def remembered(self) -> "Outlook":
        """Only one snapshot's outlooks are kept, or each would keep an old cluster alive."""
        kept = self.snapshot.caches.get(Outlook, {})
        kept = {key: other for key, other in kept.items() if other.snapshot is self.snapshot}
        self.snapshot.caches[Outlook] = kept | {_key(self.policy): replace(self, cases={})}
        return self

    def _holds_at(self, now: datetime) -> bool:
        until = self.result.valid_until
        return self.now.timestamp() <= now.timestamp() and (until is None or now.timestamp() < until.timestamp())

    def after(self, snapshot: Snapshot) -> "Outlook":
        """The outlook of a changed snapshot."""
        if snapshot is self.snapshot:
            return replace(self, rejudged=set())
        # A drain or a lost zone moves the pods of many workloads at once, so that any may be in another's way.
        is_local = self.use_bounds and self.result.nodes and set(self.policy.triggers) <= set(DEFAULT_TRIGGERS)
        edits = edits_between(self.snapshot, snapshot) if is_local else None
        if edits is None:
            return Outlook.of(snapshot, self.policy, self.now, self.use_bounds)
        victims, lost = self._affected(edits, snapshot)
        while True:
            victims = self.footprint.with_partners(victims)
            part = Outlook.of(snapshot, self.policy, self.now, victims=victims)
            if (wider := part.footprint.with_partners(victims)) == victims:
                return self._updated(part, victims, lost)
            victims = wider

    def _affected(self, edits: Edits, snapshot: Snapshot) -> Affected:
        with Placement.of(snapshot) as placement:
            rehearsal = Rehearsal(placement, Profiles(self.policy.scheduler_configuration))
            list(rehearsal.shortages((), [Trigger.NOW]))
            return affected(edits, self.snapshot, self.footprint, placement, rehearsal.footprint)

    def _updated(self, part: "Outlook", victims: set[Ref], lost: int) -> "Outlook":
        old, new = self.result, part.result
        in_scope = (self.in_scope - victims) | part.in_scope
        skipped = [skipped for skipped in old.skipped if skipped.subject.ref not in victims] + new.skipped
        named = set(map(str, victims))
        warnings = [warning for warning in old.warnings if warning.partition(": ")[0] not in named] + new.warnings
        result = new.model_copy(
            update={
                "findings": sorted(
                    [f for f in old.findings if f.victim.ref not in victims] + new.findings, key=worst_first
                ),
                "skipped": sorted(skipped, key=lambda skipped: (skipped.subject.namespace, skipped.subject.ref)),
                "judged": len(in_scope) - len({each.subject.ref for each in skipped if each.trigger is None}),
                "workloads": len(in_scope),
                "warnings": list(dict.fromkeys(warnings)),
                "valid_until": min(filter(None, (old.valid_until, new.valid_until)), default=None),
            }
        )
        return replace(
            part,
            is_complete=True,
            in_scope=in_scope,
            result=result,
            footprint=self.footprint.updated(part.footprint, victims, lost),
        )

    def since(self, earlier: "Outlook") -> Comparison:
        """`earlier` is the outlook of which this one is the `after`."""
        before, after = (
            [f for f in outlook.result.findings if self.rejudged is None or f.victim.ref in self.rejudged]
            for outlook in (earlier, self)
        )
        return compare(before, after, self.unjudged)

    @property
    def unjudged(self) -> set[Ref]:
        return {skipped.subject.ref for skipped in self.result.skipped if skipped.trigger is None}


def _key(policy: PolicySpec) -> str:
    return policy.model_dump_json(exclude=_NO_BEARING)
