"""A large cluster has 150,000 pods, so a `Pod` holds only what distinguishes it from others of its shape."""

from typing import ClassVar

from msgspec import Struct

from schedaudit.cluster.meta import Origin, Owner, Ref
from schedaudit.cluster.pod_shape import PodShape


class Waiting(Struct, frozen=True, gc=False):
    """This holds what the scheduler has reported about a pod that it has not bound."""

    reason: str = ""
    message: str = ""
    nominated_node: str = ""


class Termination(Struct, frozen=True, gc=False):
    deadline: str
    """This is the deletionTimestamp, which includes the grace period."""
    finalizers: tuple[str, ...] = ()


class Pod(Struct, frozen=True, cache_hash=True, gc=False):
    kind: ClassVar[str] = "Pod"

    name: str
    shape: PodShape
    owner: Owner | None = None
    node: str = ""
    uid: str = ""
    phase: str = ""
    created: str = ""
    """Times are RFC 3339 in UTC, and so sort as text."""
    started: str = ""
    ready: bool = False
    terminating: bool = False
    preempted: bool = False
    deletion_cost: int = 0
    waiting: Waiting | None = None
    failure: str = ""
    """This is the kubelet's reason, if the pod has failed."""
    annotations: tuple[tuple[str, str], ...] = ()
    origin: Origin | None = None
    termination: Termination | None = None
    """This is set for a terminating pod, if the snapshot shows when it should have gone."""

    @property
    def namespace(self) -> str:
        return self.shape.namespace

    @property
    def labels(self) -> dict[str, str]:
        return self.shape.labels

    @property
    def ref(self) -> Ref:
        return Ref("Pod", self.shape.namespace, self.name)

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_live(self) -> bool:
        """This is true if the API server has admitted the pod, and false for a manifest."""
        return bool(self.phase or self.owner or self.uid)  # After a fork, reading the uid copies its memory page.

    @property
    def is_refused(self) -> bool:
        """This is true if a scheduler has reported that it cannot place the pod."""
        return bool(self.waiting and self.waiting.reason) and not (self.shape.spec.scheduling_gates or self.terminating)

    @property
    def is_static(self) -> bool:
        return self.owner is not None and self.owner.kind == "Node"

    def annotation(self, key: str) -> str:
        return dict(self.annotations).get(key, "")
