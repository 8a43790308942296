"""This module tracks how much of each ResourceQuota is used as pods come and go."""

from collections import Counter
from collections.abc import Iterator

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.apiserver.limit_ranger import claim_denial
from schedaudit.apiserver.resource_quota import FINISHED_POD_USAGE, Quota, claim_usage, usage
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import LimitRange, ResourceQuota
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.requests import ResourceList
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.scheduler.state.undo import UndoLog
from schedaudit.scheduler.state.volumes import ClaimUse, Storage
from schedaudit.snapshot.snapshot import Scope, Snapshot


def _used_in(scope: Scope) -> dict[Quota, dict[str, int]]:
    quotas = [Quota(written) for _, written in sorted(scope.table(ResourceQuota).items())]
    pods = scope.table(Pod).values() if quotas else ()
    used: dict[Quota, dict[str, int]] = {quota: dict.fromkeys(quota.hard, 0) for quota in quotas}
    for (shape, finished), count in Counter((pod.shape, pod.finished) for pod in pods if pod.is_live).items():
        needs = FINISHED_POD_USAGE if finished else usage(shape.spec)
        for quota, sums in used.items():
            for name in sums if quota.counts(shape.spec) else ():
                sums[name] += count * needs.get(name, 0)
    for quota in (quota for quota in quotas if quota.limits_claims):
        for claim in (claim for claim in scope.table(PersistentVolumeClaim).values() if claim.is_live):
            used[quota] = _plus(used[quota], claim_usage(claim.spec.size, claim.class_name or ""))
    return used


def _plus(used: dict[str, int], needs: ResourceList) -> dict[str, int]:
    return {name: amount + needs.get(name, 0) for name, amount in used.items()}


class Quotas:
    def __init__(self, snapshot: Snapshot, undo: UndoLog) -> None:
        self._snapshot = snapshot
        self._undo = undo
        self._used: dict[Quota, dict[str, int]] = {}
        self._created_claims: dict[Ref, None] = {}

    def copy(self) -> "Quotas":
        """Return a copy that no later step changes."""
        copy = Quotas(self._snapshot, UndoLog())
        copy._used = dict(self._used)
        return copy

    def _at_start(self, namespace: str) -> dict[Quota, dict[str, int]]:
        scope = self._snapshot.scope(namespace)
        return scope.memo.get(Quotas, lambda: _used_in(scope)) if scope.table(ResourceQuota) else {}

    def used_in(self, namespace: str) -> list[dict[str, int]]:
        return [self._used.get(quota, at_start) for quota, at_start in self._at_start(namespace).items()]

    def counting(self, shape: PodShape) -> Iterator[tuple[Quota, dict[str, int]]]:
        for quota, at_start in self._at_start(shape.namespace).items():
            if quota.counts(shape.spec):
                yield quota, self._used.get(quota, at_start)

    def denial(self, shape: PodShape) -> Denial | None:
        return next(filter(None, (quota.denial(shape.spec, used) for quota, used in self.counting(shape))), None)

    def allowed(self, shape: PodShape, most: int) -> int:
        """Return how many more such pods the quotas admit, up to `most`."""
        counts = (quota.remaining_pods(shape.spec, used) for quota, used in self.counting(shape))
        return min([most, *(count for count in counts if count is not None)])

    def charge(self, shape: PodShape, sign: int) -> None:
        for quota, used in self.counting(shape):
            needs = usage(shape.spec)
            self._undo.put(self._used, quota, {name: sum_ + sign * needs.get(name, 0) for name, sum_ in used.items()})

    def of_claims(self, namespace: str) -> dict[Quota, dict[str, int]]:
        """Return the quotas that limit PersistentVolumeClaims, with their use."""
        return {q: self._used.get(q, at_start) for q, at_start in self._at_start(namespace).items() if q.limits_claims}

    def _new_claims(self, pod: Pod, storage: Storage) -> list[ClaimUse]:
        uses = storage.claims(pod)
        return [
            use for use in uses if use.claim and not use.claim.is_live and use.claim.ref not in self._created_claims
        ]

    def claim_denial(self, pod: Pod, storage: Storage) -> Denial | None:
        """Admit the pod's PersistentVolumeClaims that a manifest or a controller has yet to create."""
        if not pod.shape.demands.has_volumes:
            return None
        quotas, ranges = self.of_claims(pod.namespace), self._snapshot.table(LimitRange, pod.namespace)
        for claim in (use.claim for use in self._new_claims(pod, storage) if use.claim) if quotas or ranges else ():
            needs = claim_usage(claim.spec.size, storage.class_name(claim))
            denials = (quota.exceeded_by(needs, used) for quota, used in quotas.items())
            if denial := claim_denial(claim.spec.size, list(ranges.values())) or next(filter(None, denials), None):
                message = f'persistentvolumeclaims "{claim.name}" is forbidden: {denial.message}'
                return denial._replace(denier=Denier.CLAIM, message=message, subject=claim)
            quotas = {quota: _plus(used, needs) for quota, used in quotas.items()}
        return None

    def charge_claims(self, pod: Pod, storage: Storage) -> None:
        """An ephemeral volume's claim goes with its pod, and is not counted."""
        if not (pod.shape.demands.has_volumes and self.of_claims(pod.namespace)):
            return
        for use in self._new_claims(pod, storage):
            if use.claim and not use.is_ephemeral:
                self._undo.put(self._created_claims, use.claim.ref, None)
                for quota, used in self.of_claims(pod.namespace).items():
                    needs = claim_usage(use.claim.spec.size, storage.class_name(use.claim))
                    self._undo.put(self._used, quota, _plus(used, needs))
