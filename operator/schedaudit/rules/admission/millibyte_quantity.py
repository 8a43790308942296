from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.limit_ranger import defaults_of
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.quantity import Quantity
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.units import meant_bytes
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, in_pod, path_of, written
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.snapshot.workload import Workload


class _Amount(NamedTuple):
    field: str
    resource: str
    written: Quantity
    meant: str

    @property
    def is_memory_limit(self) -> bool:
        return self.field.endswith("limits.memory")


class MillibyteQuantity(Rule):
    name = "millibyte-quantity"
    title = "An amount of memory or storage is written with m, where Mi was meant"
    description = (
        "A container's request or limit, or a LimitRange's default for it, is less than a kilobyte. The finding is "
        "Blocking if a pod that has yet to start has such a memory limit, and otherwise Potential."
    )
    impact = (
        "The suffix m means thousandths of a byte. Such a request reserves nothing, and under such a limit the "
        "container cannot start."
    )
    example = "A container has the memory limit 512m."
    remediation = "Write Mi."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled():
            pods = (pod for pod, _ in context.unstarted_pods(victim) if not pod.node or context.is_overdue(pod))
            limited = [(pod, each) for pod in pods for each in _amounts(pod.shape.spec)[:1] if each.is_memory_limit]
            for _, amount in limited[:1]:
                found = _finding(victim, amount, context, ", so its container cannot start")
                yield found._replace(missing=len(limited), trigger=Trigger.NOW, is_certain=True)

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in (each for each in context.subjects if each.ref not in context.short):
            for amount in _amounts(context.shape(victim).spec)[:1]:
                yield _finding(victim, amount, context)


def _finding(victim: Workload, amount: _Amount, context: LintContext, effect: str = "") -> StaticFinding:
    ranges = list(context.state.snapshot.table(LimitRange, victim.ref.namespace).values())
    own = _amounts(written(victim).spec)
    owner, where, who = victim.ref, victim.field(f"spec.{amount.field}"), victim.ref.name
    edits = [
        in_pod(victim, (*path_of(f"spec.{each.field}".rpartition(".")[0]), each.resource), each.meant) for each in own
    ]
    for limit_range, default in () if own or not victim.controller else islice(defaults_of(amount.resource, ranges), 1):
        owner, where, who = limit_range.ref, default, f"the LimitRange {limit_range.name}, for {who},"
        edits = [Edit(owner, (*path_of(default), amount.resource), amount.meant)]
    detail = f"sets {amount.resource} to {amount.written}, which is less than a kilobyte"
    return StaticFinding(
        victim,
        f"{who} {detail}{effect}; {amount.meant} was probably meant",
        [Culprit(owner, where, 0, amount.resource, detail)],
        candidates=[
            Candidate(
                FixKind.CORRECT, f"Change {amount.written} to {amount.meant} in the {owner.kind} {owner.name}", edits
            )
        ],
    )


def _amounts(spec: PodSpec) -> list[_Amount]:
    """List the amounts in thousandths of a byte, with memory limits first."""
    return spec.memo.get(_Amount, lambda: sorted(_in_millibytes(spec), key=lambda each: not each.is_memory_limit))


def _in_millibytes(spec: PodSpec) -> list[_Amount]:
    return [
        _Amount(f"{field}.resources.{part}.{resource}", resource, value, meant)
        for field, container in spec.all_containers()
        for part in (("limits", "requests") if container.resources else ())
        for resource, value in getattr(container.resources, part).items()
        if (meant := meant_bytes(resource, value))
    ]
