"""These candidates correct a quantity whose unit is wrong, in whichever object it is."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import LimitRange, ResourceQuota, RuntimeClass
from schedaudit.cluster.quantity import Quantities, Quantity
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.units import meant_bytes, meant_for_a_pod
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, Path, in_pod, path_of, written
from schedaudit.fixes.requests import MEASURE
from schedaudit.text import listing

Correction = Callable[[str, Quantity], str | None]


def corrections(ref: Ref, maps: Mapping[Path, Quantities], meant: Correction) -> Iterator[Candidate]:
    """Yield one candidate that corrects every quantity in these maps of an object, if any is wrong."""
    wrong = {
        (*path, name): (name, value, right)
        for path, each in maps.items()
        for name, value in each.items()
        if (right := meant(name, value))
    }
    changes = listing(f"{name} from {value} to {right}" for name, value, right in wrong.values())
    if wrong:
        edits = [Edit(ref, path, right) for path, (_, _, right) in wrong.items()]
        yield Candidate(FixKind.CORRECT, f"Correct the unit in the {ref.kind} {ref.name}: change {changes}", edits)


def correct_request(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim = diagnosis.victim
    maps = {
        in_pod(victim, path_of(f"spec.{field}.resources.{part}"), None).path: getattr(container.resources, part)
        for field, container in written(victim).spec.all_containers()
        for part in (("requests", "limits") if container.resources else ())
    }
    for candidate in corrections(victim.template_holder, maps, partial(meant_for_a_pod, nodes=diagnosis.nodes)):
        resources = listing(str(edit.path[-1]) for edit in candidate.edits)
        yield candidate._replace(manual_steps=(MEASURE.format(victim.ref.name, resources),))


def correct_object(ref: Ref, diagnosis: Diagnosis) -> Iterator[Candidate]:
    obj, for_a_pod = diagnosis.state.snapshot.get(*ref[:3]), partial(meant_for_a_pod, nodes=diagnosis.nodes)
    if isinstance(obj, ResourceQuota):  # A quota may well exceed any node.
        yield from corrections(ref, {("spec", "hard"): obj.spec.hard}, meant_bytes)
    elif isinstance(obj, RuntimeClass):
        yield from corrections(ref, {("overhead", "podFixed"): obj.overhead.pod_fixed}, for_a_pod)
    elif isinstance(obj, LimitRange):
        maps: dict[Path, Quantities] = {
            ("spec", "limits", index, field): values
            for index, item in enumerate(obj.spec.limits)
            for field, values in (
                ("min", item.min),
                ("max", item.max),
                ("default", item.default),
                ("defaultRequest", item.default_request),
            )
            if item.type != "PersistentVolumeClaim"
        }
        yield from corrections(ref, maps, for_a_pod)


def correct_refusing_object(diagnosis: Diagnosis) -> Iterable[Candidate]:
    denial = diagnosis.shortage.denial
    return correct_object(denial.owner, diagnosis) if denial and denial.owner else ()
