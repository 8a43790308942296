"""This filter refuses the nodes on which a pod's ResourceClaims cannot be allocated or used."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schedaudit.cluster.devices import DeviceClaim, DeviceClass, ExactRequest
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.devices.availability import Availability
from schedaudit.scheduler.devices.claims import DeviceUse
from schedaudit.scheduler.devices.pools import DeviceId
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal, Stage
from schedaudit.scheduler.filters.dependency import ANY_POD, Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import DEVICE_USERS
from schedaudit.text import count, listing

_CANNOT_ALLOCATE = "cannot allocate all claims"
_PODS_WITH_DEVICES = Dependency(
    is_local=False, condition=lambda shape: shape.demands.may_use_devices, keys=(DEVICE_USERS,)
)


class UnusableClaim(NamedTuple):
    use: DeviceUse
    reason: str
    detail: str
    missing: Ref | None = None
    """The claim needs this object, which does not exist."""


def unusable_claims(pod: Pod, placement: Placement) -> Iterator[UnusableClaim]:
    devices = placement.devices
    for use in devices.uses(pod):
        named = f"the {use.source.kind} {use.source.name}" if use.source else use.resource
        if use.spec is None:
            assert use.source is not None
            reason = f'pod "{pod.namespace}/{pod.name}": ResourceClaim not created yet'
            if use.is_shared:
                reason = f'could not find ResourceClaim "{pod.namespace}/{use.source.name}"'
            yield UnusableClaim(use, reason, f"uses {named}, which does not exist", use.source)
        elif use.claim and use.claim.metadata.deletion_timestamp:
            detail = f"uses the ResourceClaim {use.claim.name}, which is being deleted"
            yield UnusableClaim(use, f'resourceclaim "{use.claim.name}" is being deleted', detail)
        elif not devices.allocation(use):
            for request in use.spec.requests:
                for each in (each for each in request.alternatives if each.device_class_name not in devices.classes):
                    name = each.device_class_name
                    reason = f"request {request.name_of(each)}: device class {name} does not exist"
                    detail = f"uses {named}, whose DeviceClass {name} does not exist"
                    yield UnusableClaim(use, reason, detail, Ref("DeviceClass", "", name, DeviceClass.group))


class DynamicResources(Filter):
    """A refusal's subject is an UnusableClaim, the DeviceUse of an allocated claim, or an Availability.

    Preemption never frees a device for a pod, so every refusal is unresolvable.
    """

    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        if not pod.shape.demands.may_use_devices or not placement.supports(Feature.DYNAMIC_RESOURCES):
            return
        nodes, devices = placement.nodes, placement.devices
        if unusable := next(unusable_claims(pod, placement), None):
            yield self.static_refusal(Cause.DEVICE_CLAIM, unusable.reason, nodes.everywhere, unusable, Stage.REJECT)
        if unusable or not (uses := devices.uses(pod)):
            return
        available = Availability(uses, placement)
        yield self.static_refusal(Cause.NO_DEVICE, _CANNOT_ALLOCATE, available.unsuitable, available)
        yield Refusal(self, Cause.DEVICE, _CANNOT_ALLOCATE, available.in_use, available, _PODS_WITH_DEVICES, True)
        for use in uses:
            if allocation := devices.allocation(use):
                elsewhere = nodes.union(~nodes.matching(selector) for selector in allocation.selectors)
                reason = "resourceclaim not available on the node"
                yield Refusal(self, Cause.DEVICE, reason, elsewhere & ~available.failing, use, _PODS_WITH_DEVICES, True)
        if available.may_fail:
            reason = "the allocation of its claims ends in an error"
            yield Refusal(self, Cause.DEVICE_CLAIM, reason, available.failing, available, ANY_POD, True, is_error=True)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        subject, cause = refusal.subject, refusal.cause
        if isinstance(subject, UnusableClaim):
            named = subject.missing or subject.use.source
            yield Obstacle(cause, None, subject.use.field, named.name if named else "", subject.detail)
        elif isinstance(subject, DeviceUse):
            name = subject.claim.name if subject.claim else ""
            detail = f"keeps the ResourceClaim {name} allocated on other nodes"
            for user in placement.devices.users(subject.key):
                yield Obstacle(cause, user, "resourceClaims", name, detail)
            if subject.claim and not placement.devices.users(subject.key):
                yield Obstacle(cause, subject.claim.ref, "status.allocation", name, "is allocated on other nodes")
        elif cause is Cause.DEVICE:
            yield from _holders(subject, placement, node)
        else:
            use = placement.devices.unallocated(subject.uses, node)[:1] or subject.uses
            label = listing(each.device_class_name for claim in subject.open_claims for each in claim.alternatives)
            detail = f"needs {describe_claims(subject.open_claims)}, which the node does not have"
            if cause is Cause.DEVICE_CLAIM:
                error = subject.outcomes[node if subject.failing[node] else int(subject.failing.argmax())].error
                detail = f"has a claim that cannot be allocated, because {error}"
            yield Obstacle(cause, None, use[0].field, label, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        available = next((each.subject for each in refusals if isinstance(each.subject, Availability)), None)
        if available is None:
            return
        most = available.most_pods()
        capacity.limit_slots(most)
        if len(available.open_claims) < len(available.uses) or any(use.is_shared for use in available.uses):
            capacity.limit_unpredictably()
        if not available.is_countable:
            capacity.limit_unpredictably(each for each in refusals if each.is_error)


def describe_claims(claims: Iterable[DeviceClaim]) -> str:
    """Return a phrase such as "2 devices of the class gpu"."""

    def describe(request: ExactRequest) -> str:
        devices = "all devices" if request.takes_all else count(request.count, "device")
        return f"{devices} of the class {request.device_class_name}"

    return listing(" or ".join(map(describe, request.alternatives)) for claim in claims for request in claim.requests)


def _holders(available: Availability, placement: Placement, node: int) -> Iterator[Obstacle]:
    devices = placement.devices
    held: dict[Pod | Ref, dict[DeviceId, str]] = {}
    for request in (each for claim in available.open_claims for each in claim.alternatives):
        suitable = available.suitable(request, node)
        # A partition is also kept from the pod by the other partitions that draw on its counters.
        counters = {(each.id.pool, name) for each in suitable for name in each.counters}
        pools = devices.pools[node] if counters else ()
        rivals = [d for pool in pools for d in pool.all_devices if any((pool.id, n) in counters for n in d.counters)]
        for device in (*suitable, *rivals):
            for key in devices.holders(device.id):
                pinned = [key] if isinstance(key, Ref) and not devices.users(key) else []
                for holder in list[Pod | Ref]((*devices.users(key), *pinned)):
                    held.setdefault(holder, {}).setdefault(device.id, request.device_class_name)
    for holder, classes in held.items():
        label, number = Counter(classes.values()).most_common(1)[0]
        field, detail = "status.allocation", f"holds {count(number, 'device')} of the class {label}"
        if isinstance(holder, Pod):
            field = "resourceClaims" if holder.shape.spec.resource_claims else "containers[0].resources"
            detail += " per pod" if holder.owner else ""
        yield Obstacle(Cause.DEVICE, holder, field, label, detail)
    if not held:
        detail = "has claims for which the search for devices was given up"
        yield Obstacle(Cause.DEVICE, None, available.uses[0].field, "", detail)
