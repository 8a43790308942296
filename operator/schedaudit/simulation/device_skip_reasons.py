"""This module says why the devices that a pod needs cannot be judged."""

from collections.abc import Iterator

from schedaudit.cluster.clock import STARTING_TIME
from schedaudit.cluster.devices import Device, DeviceClaim, ResourceSlice
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import ResourceQuota
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.devices import cel
from schedaudit.scheduler.devices.allocator import suits
from schedaudit.scheduler.devices.claims import DeviceUse
from schedaudit.scheduler.devices.pools import PublishedDevice
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.dynamic_resources import unusable_claims
from schedaudit.scheduler.state.pod_index import DEVICE_USERS
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import Snapshot

_QUOTA_SUFFIXES = (".deviceclass.resource.k8s.io/devices", "count/resourceclaims.resource.k8s.io")


def device_skip_reason(pod: Pod, state: SimulationState) -> str:
    uses = state.placement.devices.uses(pod)
    return next(filter(None, _reasons(pod, uses, state)), "") if uses else ""


def _reasons(pod: Pod, uses: list[DeviceUse], state: SimulationState) -> Iterator[str]:
    snapshot, placement = state.snapshot, state.placement
    if not placement.supports(Feature.DYNAMIC_RESOURCES):
        yield "it uses ResourceClaims, which are modelled from Kubernetes 1.34 on"
    if any(use.source and not use.source.name for use in uses):
        yield "it uses ResourceClaims, whose names the snapshot lacks"
    for missing in filter(None, (each.missing for each in unusable_claims(pod, placement))):
        if not snapshot.covers(missing.kind) and not _shows_missing_claim(pod, missing, state):
            yield f"it uses the {missing.kind} {missing.name}, which the snapshot lacks"
        return
    needs_slices = any(not use.resource or not placement.nodes.all_offer(use.resource) for use in uses)
    if needs_slices and not snapshot.covers("ResourceSlice"):
        yield "it uses devices, and the snapshot holds no ResourceSlices"
    if needs_slices and not snapshot.covers("ResourceClaim") and _has_running_claims(state):
        yield "it uses devices, and the snapshot holds no ResourceClaims, which show the devices in use"
    for claim in filter(None, (use.spec for use in uses)):
        yield from _unmodelled_parts(claim, state)
    limited = (name for quota in snapshot.table(ResourceQuota, pod.namespace).values() for name in quota.spec.hard)
    if not all(use.claim for use in uses) and any(name.endswith(_QUOTA_SUFFIXES) for name in limited):
        yield "a ResourceQuota limits its ResourceClaims, which is not modelled"


def _shows_missing_claim(pod: Pod, missing: Ref, state: SimulationState) -> bool:
    """The scheduler says nothing about a pod until its claims exist, and names a DeviceClass that is missing."""
    if missing.kind in state.snapshot.coverage.unreadable:
        return False
    workload = state.workloads.of(pod)
    pending = [each for each in (workload.pods if workload else [pod]) if each.uid and not each.node]
    if missing.kind == "DeviceClass":
        said = f"device class {missing.name} does not exist"
        return any(each.waiting and said in each.waiting.message for each in pending)
    unheard = (each for each in pending if not each.waiting or not each.waiting.reason)
    return state.snapshot.covers("ResourceSlice") and any(
        state.clock.is_older(p.created, STARTING_TIME) for p in unheard
    )


def _has_running_claims(state: SimulationState) -> bool:
    placement = state.placement
    return any(
        pod.node
        and any(
            not use.resource or not placement.nodes.listed(use.resource)[node] for use in placement.devices.uses(pod)
        )
        for pod, node in placement.index.holding(DEVICE_USERS)
    )


def _unmodelled_parts(claim: DeviceClaim, state: SimulationState) -> Iterator[str]:
    classes = state.placement.devices.classes
    if not all(request.alternatives for request in claim.requests):
        yield "its claim is written for an API version before resource.k8s.io/v1beta2"
    if any(each.capacity for each in claim.alternatives) or any(each.distinct_attribute for each in claim.constraints):
        yield "its claim uses consumable capacity, which is not modelled"
    requests = [each for each in claim.alternatives if each.device_class_name in classes]
    for request in requests:
        selectors = (*classes[request.device_class_name].spec.selectors, *request.selectors)
        yield from (cel.why_unsupported(selector.cel.expression) for selector in selectors)
    for driver, device in state.memo.get(_unusual_devices, lambda: _unusual_devices(state.snapshot)):
        if device.basic is not None:
            yield "the ResourceSlices are written for an API version before resource.k8s.io/v1beta2"
        if any(suits(PublishedDevice((driver, ""), device, device), request, classes) for request in requests):
            yield "it may get a device that several claims can share, which is not modelled"


def _unusual_devices(snapshot: Snapshot) -> list[tuple[str, Device]]:
    """Find one device of each driver that the model cannot allocate."""
    specs = (each.spec for each in snapshot.table(ResourceSlice).values())
    found = {s.driver: d for s in specs for d in s.devices if d.allow_multiple_allocations or d.basic is not None}
    return list(found.items())
