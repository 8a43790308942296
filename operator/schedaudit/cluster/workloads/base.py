"""A workload kind describes itself to the rest of the program through the members of `Controller`."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from schedaudit.cluster.interning import share_values
from schedaudit.cluster.meta import ApiStruct, Condition, Resource
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.selectors import Labels, LabelSelector

Count = Annotated[int, Meta(ge=0, lt=2**31)]
CountOrPercent = Count | Annotated[str, Meta(pattern=r"^\d{1,9}%$")]

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
_NO_REPLICA_SET = "ReplicaSetCreateError"
NEXT_REVISION = "next"
"""This stands for the hash of a revision that a rollout would create."""
UNSEEN_REVISION = "new"
"""This stands for the hash of the current template until a controller has computed it."""


def resolve(value: CountOrPercent, total: int, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    hundredths = int(value[:-1]) * total
    return -(-hundredths // 100) if round_up else hundredths // 100


class RollingUpdate(ApiStruct):
    max_surge: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    partition: Count | None = None


class Strategy(ApiStruct):
    type: Literal["", "RollingUpdate", "Recreate", "OnDelete"] = ""
    rolling_update: RollingUpdate | None = None

    @property
    def partition(self) -> int:
        return (self.rolling_update and self.rolling_update.partition) or 0

    def max_surge(self, default: CountOrPercent) -> CountOrPercent:
        written = self.rolling_update.max_surge if self.rolling_update else None
        return default if written is None else written

    def max_unavailable(self, default: CountOrPercent) -> CountOrPercent:
        written = self.rolling_update.max_unavailable if self.rolling_update else None
        return default if written is None else written


class ControllerStatus(ApiStruct):
    observed_generation: int = 0
    replicas: int = 0
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


class Controller(Resource, kw_only=True):
    """A subclass is named after its kind. It extends the built-in kind whose controller behaves most like its own."""

    group: ClassVar[str] = "apps"
    version: ClassVar[str] = "v1"
    plural: ClassVar[str] = ""
    """Set this if the resource name is not the kind in lower case with an "s"."""
    short_name: ClassVar[str] = ""
    template_field: ClassVar[str] = "spec.template"
    editable_fields: ClassVar[tuple[str, ...]] = ()
    """A fix may edit these fields of `spec`."""
    child_kind: ClassVar[str] = ""
    """Objects of this kind that it owns belong to the same workload."""
    history_resource: ClassVar[str] = ""
    """This resource of apps/v1 holds its earlier templates."""
    revision_labels: ClassVar[tuple[str, ...]] = ()
    """These labels tell the pods of its revisions apart. The first holds the hash of the template."""

    previous_template: PodTemplate | None = field(default=None, name="$previousTemplate")
    """This is set if a change has replaced the template and no controller has acted on it yet."""

    @property
    def template(self) -> PodTemplate:
        return self.spec.template  # type: ignore[attr-defined,no-any-return]

    @property
    def rollout_gap(self) -> str:
        """This says which part of its rollout the simulation leaves out, if any."""
        return ""

    @property
    def template_source(self) -> tuple[str, str] | None:
        """If it borrows its template, this is the kind and name of the object in its namespace that holds it."""
        return None

    @property
    def selector(self) -> LabelSelector | None:
        return getattr(self.spec, "selector", None)  # type: ignore[attr-defined]

    @property
    def strategy(self) -> Strategy:
        """The simulation reads the update strategy only from here, so a kind may keep it in any field."""
        return Strategy()

    @property
    def stated_pods(self) -> int:
        """This is the number of pods that the spec asks for at one time, if it states one."""
        return 1

    @property
    def is_suspended(self) -> bool:
        """This is true if its owner has told the controller to start no pods."""
        return False

    @property
    def replaces_pending_pods(self) -> bool:
        """This is true if a change of the template replaces the pods that are Pending."""
        return False

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        """Return the labels that the controller adds to a pod of the `revision`, or else of the `current` one."""
        return dict.fromkeys(self.revision_labels, revision or current)

    def has_observed(self, pod_labels: Labels) -> bool:
        """Return False if the status shows that a pod with these labels is of an earlier revision."""
        return True


class HasStatus(Controller, kw_only=True):
    """The status of such a kind reports on its own pods."""

    status: ControllerStatus = field(default_factory=ControllerStatus)

    def trim(self) -> None:
        if conditions := self.status.conditions:
            wanted = ("ReplicaFailure", *JOB_ENDINGS)
            self.status.conditions = tuple(
                c for c in conditions if (c.status == "True" and c.type in wanted) or c.reason == _NO_REPLICA_SET
            )

    @property
    def creation_failure(self) -> str | None:
        """This is why the API server refuses its pods or its ReplicaSet, if the status says so."""
        return next((c.message for c in self.status.conditions if c.reason in ("FailedCreate", _NO_REPLICA_SET)), None)


class ReplicatedSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector | None = None
    replicas: Count | None = None

    @property
    def wanted(self) -> int:
        return 1 if self.replicas is None else self.replicas


class Replicated(HasStatus):
    """Such a kind keeps a number of replicas running, which a HorizontalPodAutoscaler can change."""

    spec: ReplicatedSpec = field(default_factory=ReplicatedSpec)

    @property
    def stated_pods(self) -> int:
        return self.spec.wanted

    @property
    def is_suspended(self) -> bool:
        return self.spec.replicas == 0


def share_labels(controller: Controller) -> None:
    """Share the template's labels with the controller's own labels and its selector, which often repeat them."""
    labels, selector = controller.template.metadata.labels, controller.selector
    if controller.labels == labels:
        controller.metadata.labels = labels
    if selector and selector.match_labels == labels:
        selector.match_labels = labels
    elif selector:
        share_values(selector.match_labels)
