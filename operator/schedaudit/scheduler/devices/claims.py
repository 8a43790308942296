"""This module tracks which claims each pod uses, and which devices the claims hold, as pods come and go."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from schedaudit.cluster.devices import (
    POD_CLAIM_NAME,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
)
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import NodeSelector
from schedaudit.memo import Memo
from schedaudit.scheduler.devices.allocator import Allocator, Outcome, Taken
from schedaudit.scheduler.devices.pools import DeviceId, DevicePool, PoolId, pools_by_node
from schedaudit.scheduler.state.pod_index import DEVICE_USERS

if TYPE_CHECKING:
    from schedaudit.scheduler.state.placement import Placement

_REMEMBERED_OUTCOMES = 50_000


class DeviceUse(NamedTuple):
    """This is one entry of a pod's `resourceClaims`, or an extended resource that a DeviceClass serves."""

    key: Hashable
    """It identifies the claim, and is its Ref if the claim exists."""
    field: str
    source: Ref | None
    """The entry names this claim or template."""
    spec: DeviceClaim | None
    """This is None if the source does not exist."""
    claim: ResourceClaim | None = None
    resource: str = ""

    @property
    def is_shared(self) -> bool:
        return self.source is not None and self.source.kind == "ResourceClaim"


class Allocation(NamedTuple):
    devices: tuple[DeviceId, ...]
    """Devices that are taken with admin access stay free for others, and are not listed."""
    selectors: tuple[NodeSelector, ...]
    """Only the nodes that match all of these can use the devices."""
    simulated_for: DeviceClaim | None = None


def _recorded(claim: ResourceClaim) -> Allocation | None:
    if not (result := claim.status.allocation):
        return None
    held = (each for each in result.devices.results if not each.admin_access)
    devices = tuple(DeviceId((each.driver, each.pool), each.device) for each in held)
    return Allocation(devices, (result.node_selector,) if result.node_selector else ())


class DeviceClaims:
    """A claim holds its devices for as long as a bound pod uses it."""

    def __init__(self, placement: "Placement") -> None:
        self._placement, snapshot = placement, placement.snapshot
        self.classes = snapshot.table(DeviceClass)
        self._allocations: dict[Hashable, Allocation] = {}
        self._users: dict[Hashable, list[Pod]] = {}
        self._held: dict[PoolId, dict[str, list[Hashable]]] = {}
        """This lists the claims that hold each device of a pool."""
        self._pinned: set[Hashable] = set()
        """These claims keep their devices whatever the bound pods do."""
        self._of_pod: dict[tuple[str, str], list[ResourceClaim]] = {}
        claims = list(snapshot.every(ResourceClaim))
        for claim in claims:
            owners = [owner.name for owner in claim.metadata.owner_references if owner.kind == "Pod"]
            for name in {*owners, *(each.name for each in claim.status.reserved_for if each.resource == "pods")}:
                self._of_pod.setdefault((claim.namespace, name), []).append(claim)
            if allocation := _recorded(claim):
                self._allocations[claim.ref] = allocation
        self._is_in_use = bool(claims or self.classes)
        for pod, _ in placement.index.holding(DEVICE_USERS) if self._is_in_use else ():
            self.note(pod, 1)
        for claim in claims:
            if claim.status.allocation and self._is_pinned(claim):
                if claim.ref not in self._users:
                    self._hold(claim.ref, 1)
                self._pinned.add(claim.ref)

    def retire(self) -> None:
        """Stop following the pods, because the placement is moving to another snapshot."""
        self._is_in_use = False

    def _is_pinned(self, claim: ResourceClaim) -> bool:
        pods, consumers = self._placement.snapshot.table(Pod, claim.namespace), claim.status.reserved_for
        known = (pods.get(each.name) if each.resource == "pods" else None for each in consumers)
        is_kept = any(pod is None or not (pod.finished or pod in self._placement.node_of) for pod in known)
        return is_kept or not (consumers or claim.ref in self._users)

    def _existing_claims(self, pod: Pod) -> list[ResourceClaim]:
        """A simulated pod has none, even if it has the name of a real one."""
        return self._of_pod.get((pod.namespace, pod.name), []) if pod.uid or pod.phase else []

    def uses(self, pod: Pod) -> list[DeviceUse]:
        snapshot, namespace, found = self._placement.snapshot, pod.namespace, list[DeviceUse]()
        made = {claim.annotation(POD_CLAIM_NAME): claim for claim in self._existing_claims(pod)}
        for index, entry in enumerate(pod.shape.spec.resource_claims):
            if name := entry.resource_claim_name:
                source, field = Ref("ResourceClaim", namespace, name, ResourceClaim.group), "resourceClaimName"
                claim, spec = snapshot.table(ResourceClaim, namespace).get(name), None
            else:
                name, field = entry.resource_claim_template_name, "resourceClaimTemplateName"
                source = Ref("ResourceClaimTemplate", namespace, name, ResourceClaim.group)
                template = snapshot.table(ResourceClaimTemplate, namespace).get(name)
                claim, spec = made.get(entry.name), template.spec.spec.devices if template else None
            key = claim.ref if claim else (pod.shape, pod.name, pod.uid, entry.name)
            spec = claim.spec.devices if claim else spec
            found.append(DeviceUse(key, f"resourceClaims[{index}].{field}", source, spec, claim))
        for resource, amount in pod.shape.demands.requests.items():
            if name := self._placement.nodes.served.get(resource, ""):
                spec = DeviceClaim((DeviceRequest(resource, ExactRequest(name, count=amount)),))
                key = pod.shape, pod.name, pod.uid, resource
                found.append(DeviceUse(key, "containers[0].resources", None, spec, resource=resource))
        return list({use.key: use for use in found}.values())

    def allocation(self, use: DeviceUse) -> Allocation | None:
        is_held = use.claim is not None and (use.key in self._users or use.key in self._pinned)
        return self._allocations.get(use.key) if is_held else None

    def users(self, key: Hashable) -> Sequence[Pod]:
        return self._users.get(key, ())

    def holders(self, device: DeviceId) -> Sequence[Hashable]:
        return self._held.get(device.pool, {}).get(device.name, ())

    def simulated_claims(self) -> set[DeviceClaim]:
        held = (self._allocations.get(key) for key in self._users)
        return {each.simulated_for for each in held if each and each.simulated_for}

    def note(self, pod: Pod, sign: int) -> None:
        """Record that the pod has been bound (1), or has left its node (-1)."""
        if not self._is_in_use:
            return
        for key in {*(use.key for use in self.uses(pod)), *(claim.ref for claim in self._existing_claims(pod))}:
            users = self._users.setdefault(key, [])
            if sign > 0:
                users.append(pod)
            else:
                users.remove(pod)
            if len(users) == (sign > 0) and key not in self._pinned:
                self._hold(key, sign)
            if not users:
                del self._users[key]

    def _hold(self, key: Hashable, sign: int) -> None:
        for device in self._allocations[key].devices if key in self._allocations else ():
            held = self._held.setdefault(device.pool, {})
            if sign > 0:
                held.setdefault(device.name, []).append(key)
            else:
                held[device.name].remove(key)
                if not held[device.name]:
                    del held[device.name]

    @property
    def pools(self) -> dict[int, tuple[DevicePool, ...]]:
        nodes, cluster = self._placement.nodes, self._placement.snapshot.scope("")
        return nodes.memo.get(pools_by_node, lambda: pools_by_node(nodes, cluster), cluster)

    def unallocated(self, uses: Iterable[DeviceUse], node: int) -> list[DeviceUse]:
        """List the claims that need devices on this node. A device plugin serves the resources that a node lists."""
        nodes = self._placement.nodes
        needed = (use for use in uses if not (use.resource and nodes.listed(use.resource)[node]))
        return [use for use in needed if use.spec and use.spec.requests and not self.allocation(use)]

    def outcome(self, claims: tuple[DeviceClaim, ...], node: int, if_all_were_free: bool = False) -> Outcome:
        pools, placement = self.pools.get(node, ()), self._placement
        held = () if if_all_were_free else tuple(frozenset(self._held.get(pool.id, ())) for pool in pools)

        def allocate() -> Outcome:
            taken = {DeviceId(pool.id, name) for pool, names in zip(pools, held, strict=False) for name in names}
            return Allocator(claims, pools, taken, self.classes, placement.supports).allocate()

        known = placement.snapshot.scope("").memo.get(Allocator, lambda: Memo(_REMEMBERED_OUTCOMES))
        return known.get((claims, pools, held), allocate)

    def allocate(self, pod: Pod, node: int) -> None:
        """Allocate the pod's claims, just before it is bound to the node."""
        wanted = [use for use in self.unallocated(self.uses(pod), node) if use.key not in self._users]
        claims = tuple(use.spec for use in wanted if use.spec)
        is_known = all(each.device_class_name in self.classes for claim in claims for each in claim.alternatives)
        taken = (self.outcome(claims, node).taken if claims and is_known else None) or ()
        for number, use in enumerate(wanted):
            own = [each for each in taken if each.claim == number]
            held = tuple(each.device.id for each in own if not each.alternative.admin_access)
            self._placement.undo.put(
                self._allocations, use.key, Allocation(held, self._node_selectors(own, node), use.spec)
            )

    def _node_selectors(self, taken: list[Taken], node: int) -> tuple[NodeSelector, ...]:
        """Return the selectors of the nodes that can use these devices."""
        reaches = [each.device.reach for each in taken]
        if not reaches or any(reach.node_name for reach in reaches):
            return (NodeSelector.naming(self._placement.nodes.names[node]),)
        return tuple(dict.fromkeys(reach.node_selector for reach in reaches if reach.node_selector))
