from collections.abc import Iterator
from functools import partial
from itertools import islice

from schedaudit.apiserver.limit_ranger import defaults_of
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.quantity import Quantity
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.units import meant_bytes
from schedaudit.fixes.candidate import written
from schedaudit.rules.base import Rule, StaticFinding


class MillibyteQuantity(Rule):
    name = "millibyte-quantity"
    title = "An amount of memory or storage is written with m, where Mi was meant"
    description = "A container's request or limit, or a LimitRange's default for it, is less than a kilobyte."
    impact = (
        "The suffix m means thousandths of a byte. Such a request reserves nothing, and under such a limit the "
        "container cannot start."
    )
    example = "A container has the memory limit 512m."
    remediation = "Write Mi."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in (each for each in context.subjects if each.ref not in context.short):
            spec = context.shape(victim).spec
            for field, resource, value, meant in spec.memo.get(MillibyteQuantity, partial(_in_millibytes, spec))[:1]:
                ranges = list(context.state.snapshot.table(LimitRange, victim.ref.namespace).values())
                own = _in_millibytes(written(victim).spec) or not victim.controller
                owner, where = victim.ref, victim.field(f"spec.{field}")
                for limit_range, default in () if own else islice(defaults_of(resource, ranges), 1):
                    owner, where = limit_range.ref, default
                detail = f"sets {resource} to {value}, which is less than a kilobyte"
                who = victim.ref.name if owner == victim.ref else f"the LimitRange {owner.name}, for {victim.ref.name},"
                yield StaticFinding(
                    victim, f"{who} {detail}; {meant} was probably meant", [Culprit(owner, where, 0, resource, detail)]
                )


def _in_millibytes(spec: PodSpec) -> list[tuple[str, str, Quantity, str]]:
    return [
        (f"{field}.resources.{part}.{resource}", resource, value, meant)
        for field, container in spec.all_containers()
        for part in (("limits", "requests") if container.resources else ())
        for resource, value in getattr(container.resources, part).items()
        if (meant := meant_bytes(resource, value))
    ]
