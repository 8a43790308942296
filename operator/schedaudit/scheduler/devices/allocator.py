"""This module searches one node's pools for devices that satisfy all of a pod's unallocated claims together."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from schedaudit.cluster.devices import DeviceClaim, DeviceClass, DeviceRequest, ExactRequest
from schedaudit.scheduler.devices.pools import DeviceId, DevicePool, PublishedDevice
from schedaudit.scheduler.features import Feature

MOST_DEVICES_PER_CLAIM = 32
_MOST_STEPS = 20_000


class Taken(NamedTuple):
    claim: int
    request: DeviceRequest
    alternative: ExactRequest
    device: PublishedDevice


class Outcome(NamedTuple):
    taken: tuple[Taken, ...] | None = None
    """This is None if the claims cannot be allocated."""
    error: str = ""
    """If this is set, kube-scheduler gives up on the pod, whatever other nodes offer."""
    is_cut: bool = False
    """This is true if the search was given up."""


class _AbortError(Exception):
    pass


class _OutOfStepsError(Exception):
    pass


def suits(device: PublishedDevice, request: ExactRequest, classes: Mapping[str, DeviceClass]) -> bool | str:
    """Return whether the selectors of the class and of the request accept the device, or the error of one of them."""
    return device.meets((*classes[request.device_class_name].spec.selectors, *request.selectors))


def tolerates(request: ExactRequest, device: PublishedDevice) -> bool:
    taints = (taint for taint in device.device.taints if taint.effect != "None")
    return all(any(toleration.tolerates(taint) for toleration in request.tolerations) for taint in taints)


class Allocator:
    """The search is depth-first, in the order of kube-scheduler's, and the first complete answer wins."""

    def __init__(
        self,
        claims: Sequence[DeviceClaim],
        pools: Sequence[DevicePool],
        held: Collection[DeviceId],
        classes: Mapping[str, DeviceClass],
        supports: Callable[[Feature], bool],
    ) -> None:
        skips_broken_pools = supports(Feature.BROKEN_DEVICE_POOLS_SKIPPED)
        later = (each for claim in claims for request in claim.requests for each in request.alternatives[1:])
        self._has_fallback_bug = any(each.takes_all for each in later) and not supports(Feature.ALL_DEVICES_AS_FALLBACK)
        """This is true if the bug of kube-scheduler that `_meant_by` describes affects these claims."""
        self._claims, self._pools, self._held, self._classes = claims, pools, held, classes
        usable = (pool for pool in pools if not (skips_broken_pools and (pool.is_incomplete or pool.is_invalid)))
        self._devices = [device for pool in usable for device in pool.devices]
        self._by_id = {pool.id: pool for pool in pools}
        self._requests = [(number, request) for number, claim in enumerate(claims) for request in claim.requests]
        self._taken: list[Taken] = []
        self._steps = 0

    def allocate(self) -> Outcome:
        try:
            for claim in self._claims:
                fewest = sum(min(map(self._count, request.alternatives), default=0) for request in claim.requests)
                if fewest > MOST_DEVICES_PER_CLAIM:
                    raise _AbortError(f"it needs {fewest} devices, and a claim may have {MOST_DEVICES_PER_CLAIM}")
            return Outcome(tuple(self._taken) if self._from_request(0) else None)
        except _AbortError as error:
            return Outcome(error=str(error))
        except (_OutOfStepsError, RecursionError):
            return Outcome(is_cut=True)

    def _count(self, request: ExactRequest) -> int:
        return len(self._all_for(request)) if request.takes_all else request.count

    def _all_for(self, request: ExactRequest) -> list[PublishedDevice]:
        for pool in self._pools:
            if pool.is_incomplete or pool.is_invalid:
                raise _AbortError(f"it asks for all devices, but the pool {pool.id[1]} is incomplete or invalid")
        return [device for device in self._devices if self._suits(device, request)]

    def _suits(self, device: PublishedDevice, request: ExactRequest) -> bool:
        if isinstance(result := suits(device, request, self._classes), str):
            raise _AbortError(f"a selector fails on the device {device.id.name} of {device.driver} ({result})")
        return result

    def _from_request(self, position: int) -> bool:
        if position == len(self._requests):
            return True
        claim, request = self._requests[position]
        for alternative in request.alternatives:
            count = self._count(alternative)
            if not 0 < count <= MOST_DEVICES_PER_CLAIM - sum(each.claim == claim for each in self._taken):
                continue
            if (
                self._take_all(position, alternative)
                if alternative.takes_all
                else self._pick(position, alternative, count, 0)
            ):
                return True
        return False

    def _take_all(self, position: int, alternative: ExactRequest) -> bool:
        before, (wanted, remaining) = len(self._taken), self._meant_by(position, alternative)
        for choice in wanted:
            if not self._is_free(choice) or not self._is_allowed(choice):
                break
            if not self._meets_constraints(choice):
                name = choice.device.id.name
                raise _AbortError(f"it asks for all devices, but {name} breaks a matchAttribute constraint")
            self._taken.append(choice)
        else:
            if wanted and self._pick(position, self._requests[position][1].alternatives[0], remaining, 0):
                return True
        del self._taken[before:]
        return False

    def _meant_by(self, position: int, alternative: ExactRequest) -> tuple[list[Taken], int]:
        """Return the devices that an entry for all devices takes, and how many more to pick for the first entry.

        Before 1.36, kube-scheduler takes one device for a later entry, and then carries on with the first entry.
        """
        claim, request = self._requests[position]
        first, *later = request.alternatives

        def every(entry: ExactRequest) -> list[Taken]:
            return [Taken(claim, request, entry, device) for device in self._all_for(entry)]

        if alternative is first or not self._has_fallback_bug:
            return every(alternative), 0
        if not first.takes_all:
            return every(alternative)[:1], first.count - 1
        of_first = every(first)  # The second entry also reuses the first one's matches.
        start = of_first if alternative is later[0] else every(alternative)
        return [*(each._replace(alternative=alternative) for each in start[:1]), *of_first[1:]] if of_first else [], 0

    def _pick(self, position: int, alternative: ExactRequest, count: int, start: int) -> bool:
        """Take `count` more devices, from `start` on. The order of a request's devices does not matter."""
        if not count:
            return self._from_request(position + 1)
        failed: set[Hashable] = set()
        for index, choice in self._choices(position, alternative, start):
            if (kind := self._kind_of(choice.device)) not in failed:
                self._taken.append(choice)
                if self._pick(position, alternative, count - 1, index + 1):
                    return True
                self._taken.pop()
                failed.add(kind)
        return False

    def _choices(self, position: int, alternative: ExactRequest, start: int) -> Iterator[tuple[int, Taken]]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _OutOfStepsError
        for index, device in enumerate(self._devices[start:], start):
            if self._by_id[device.id.pool].is_invalid:
                raise _AbortError(f"the pool {device.id.pool[1]} of {device.driver} lists a device twice")
            choice = Taken(*self._requests[position], alternative, device)
            is_suitable = self._is_free(choice) and self._suits(device, alternative)
            if is_suitable and self._is_allowed(choice) and self._meets_constraints(choice):
                yield index, choice

    def _kind_of(self, device: PublishedDevice) -> Hashable:
        """Devices of one kind can stand in for each other, so only one of them needs to be tried."""
        if device.counters or self._has_fallback_bug:
            return device
        return (
            device.id in self._held,
            device.device.taints,
            tuple(each.claim for each in self._taken if each.device is device),
            *(suits(device, request, self._classes) for claim in self._claims for request in claim.alternatives),
            *(device.attribute(each.match_attribute) for claim in self._claims for each in claim.constraints),
        )

    def _is_free(self, choice: Taken) -> bool:
        takers = [each.claim for each in self._taken if each.device is choice.device]
        if choice.alternative.admin_access:
            return choice.claim not in takers
        return not takers and choice.device.id not in self._held

    def _is_allowed(self, choice: Taken) -> bool:
        device = choice.device
        if device.counters:
            pool, chosen = self._by_id[device.id.pool], {each.device for each in self._taken}
            users = (each for each in pool.all_devices if each.id in self._held or each in chosen)
            used = sum((each.counters for each in users), Counter(device.counters))
            if any(used[name] > pool.counters.get(name, 0) for name in device.counters):
                return False
        return tolerates(choice.alternative, device)

    def _meets_constraints(self, choice: Taken) -> bool:
        for constraint in self._claims[choice.claim].constraints:
            bound = [
                each.device.attribute(constraint.match_attribute)
                for each in (choice, *self._taken)
                if each.claim == choice.claim and constraint.covers(each.request, each.alternative)
            ]
            is_covered = constraint.covers(choice.request, choice.alternative)
            if is_covered and (bound[0] is None or len(set(bound)) > 1):
                return False
        return True
