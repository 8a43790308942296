"""This module lists what a shortage rests on that the snapshot cannot show, apart from node autoscalers."""

from collections.abc import Iterator

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.devices import DeviceClass
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.scheduler.devices.availability import Availability, is_plain, kinds_of_device
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing

_OF_VOLUMES = ("CSINode", "CSIStorageCapacity", "PersistentVolume", "PersistentVolumeClaim", "StorageClass")
_BY_SIZE = (Denier.QUOTA, Denier.LIMIT_RANGE)


def doubts_about(diagnosis: Diagnosis) -> Iterator[str]:
    """Each entry is an assumption without which the shortage might not occur."""
    snapshot, unmet = diagnosis.state.snapshot, [resource for resource, _ in diagnosis.unmet_requests]
    is_about_size = diagnosis.shortage.denial is not None and diagnosis.shortage.denial.denier in _BY_SIZE
    is_about_size |= "cpu" in unmet or "memory" in unmet
    if is_about_size and "VerticalPodAutoscaler" in snapshot.coverage.unreadable:
        yield "no VerticalPodAutoscaler, of which none could be read, lowers the pod's requests"
    incomplete = snapshot.coverage.unrendered.union(snapshot.coverage.unreadable)
    if kinds := sorted(kind for kind in incomplete if _may_help(kind, diagnosis)):
        names = ("workload" if kind in WORKLOAD_KINDS else kind for kind in kinds)
        yield f"no {listing(names, len(kinds))} that could not be read or rendered ends the shortage"
    known, shape = snapshot.coverage.namespaces, diagnosis.shape
    if shape.affinity and known is not None and shape.namespace not in known:
        yield f"no pod of the namespace {shape.namespace}, which the dump lacks, ends the shortage"
    extended = [resource for resource in unmet if "/" in resource]
    may_be_served = diagnosis.placement.supports(Feature.EXTENDED_RESOURCES_BY_DRA)
    if extended and may_be_served and not snapshot.covers(DeviceClass.__name__):
        yield f"no DeviceClass, of which the snapshot holds none, serves {listing(extended)}"
    for each in snapshot.table(DeviceClass).values():
        if (name := each.spec.extended_resource_name) in extended and name not in diagnosis.nodes.served:
            yield f"the feature gate DRAExtendedResource is off, so the DeviceClass {each.name} does not serve {name}"
    for refusal in diagnosis.refusals(Cause.DEVICE, Cause.DEVICE_CLAIM):
        if isinstance(refusal.subject, Availability):
            yield from _about_devices(refusal.subject, diagnosis)


def _may_help(kind: str, diagnosis: Diagnosis) -> bool:
    """Return whether an unknown object of this kind might end the shortage. Most kinds can only add obstacles."""
    victim, shape = diagnosis.victim, diagnosis.shape
    if kind in WORKLOAD_KINDS:
        is_unreadable = kind in diagnosis.state.snapshot.coverage.unreadable
        relatives = {victim.controller and victim.controller.child_kind, *(ref.kind for ref in victim.managed_by)}
        return bool(shape.affinity) or (is_unreadable and (victim.obj is None or kind in relatives))
    if kind in _OF_VOLUMES:
        return shape.demands.has_volumes
    return kind in ("LimitRange", "Namespace", "Node", "Pod", "PriorityClass")


def _about_devices(available: Availability, diagnosis: Diagnosis) -> Iterator[str]:
    outcomes = [outcome for node, outcome in available.outcomes.items() if diagnosis.usable[node]]
    if any(outcome.is_cut for outcome in outcomes):
        yield "the search for devices, which was given up, would have found none"
    if available.may_fail and any(outcome.taken for outcome in outcomes):
        yield "kube-scheduler tries a node on which the allocation fails, as it does unless the cluster is large"
    others = diagnosis.placement.devices.simulated_claims()
    claims = {*others, *available.open_claims}
    if others and not (len(kinds_of_device(claims)) == 1 and all(map(is_plain, claims)) and available.is_countable):
        yield "the pods that are placed first get the same devices as in the simulation"
