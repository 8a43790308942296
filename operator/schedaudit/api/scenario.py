"""These models describe a Scenario: a list of changes to a cluster, such as a node upgrade."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from schedaudit.api.base import Settings
from schedaudit.api.selector import LabelSelector
from schedaudit.api.validation import NamespacePattern, Quantity, cel

ProcedureName = Literal[
    "kubectl",
    "eks",
    "eks-minimal",
    "gke",
    "gke-blue-green",
    "aks",
    "aks-blue-green",
    "kops",
    "cluster-api",
    "karpenter",
]
WhenBlocked = Literal["wait", "fail", "force"]
_ACTIONS = ("replaceNodes", "removeNodes", "failNodes", "addNodes", "scale", "apply")
_ONE_ACTION = f"a step must have exactly one of {', '.join(_ACTIONS)}"
_NAMES_OR_SELECTOR = "give either names or a selector"
_NO_PROGRESS = "maxSurge and maxUnavailable cannot both be 0, since no node could then be replaced"
_NULL_DROPPED = "labels is empty; kubectl apply drops null values, so list the labels to remove in removeLabels"
_RESOURCE = "cpu|memory|pods|ephemeral-storage|(hugepages|attachable-volumes)-.+|.+/.+"
_RESOURCES = "use cpu, memory, pods, ephemeral-storage, hugepages-SIZE, or a name with a domain"
_MOST_NODES = 5000


def _integer_or_text(pattern: str, message: str) -> tuple[object, ...]:
    """Return annotations for a whole number, or for a text that matches."""

    def check(value: object) -> object:
        if isinstance(value, bool) or not isinstance(value, int | str) or not re.fullmatch(pattern, str(value)):
            raise ValueError(f"{value!r} is not {message}")
        return int(value) if str(value).isdecimal() else value

    return BeforeValidator(check), Field(json_schema_extra={"pattern": pattern, "minimum": 0})


def _as_text(value: object) -> object:
    """YAML reads an unquoted true or 3 as something other than text, and 1.10 cannot be told from 1.1."""
    if isinstance(value, bool | int | float):
        raise ValueError(f"a label's value must be text, so put quotes around {str(value).lower()}")
    return value


NodeCount = Annotated[int | str, *_integer_or_text("^[0-9]{1,6}%?$", "a number of nodes, or a percentage such as 25%")]
ScaleTarget = Annotated[
    int | str, *_integer_or_text("^(max|[0-9]{1,6}%?)$", "max, a number, or a percentage such as 150%")
]


class Taint(Settings):
    """New nodes carry this taint."""

    key: str
    """key is the taint's key."""
    value: str = ""
    """value is the taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"
    """effect is the taint's effect."""


class NodeChanges(Settings):
    """A new node is a copy of an old one, with a new name and hostname, and with these changes."""

    labels: dict[str, Annotated[str | None, BeforeValidator(_as_text)]] = Field(
        default_factory=dict, json_schema_extra=cel("size(self) > 0", _NULL_DROPPED)
    )
    """labels are set on the new node. The value null removes a label."""
    remove_labels: list[str] = Field(default_factory=list, max_length=100)
    """removeLabels lists labels to remove. Use it in an AuditPolicy, since `kubectl apply` drops null values."""
    taints: list[Taint] | None = Field(default=None, max_length=100)
    """taints replaces the list of taints."""
    allocatable: dict[str, Quantity] = Field(default_factory=dict)
    """allocatable sets these resources, and leaves the others as they are."""

    @field_validator("allocatable")
    @classmethod
    def _names_resources(cls, amounts: dict[str, int | str]) -> dict[str, int | str]:
        if unknown := [name for name in amounts if not re.fullmatch(_RESOURCE, name)]:
            raise ValueError(f"there is no resource {unknown[0]}; {_RESOURCES}")
        return amounts


class NodeSelection(Settings):
    """These nodes are chosen by name or by label."""

    model_config = ConfigDict(json_schema_extra=cel("has(self.names) != has(self.selector)", _NAMES_OR_SELECTOR))

    names: list[str] = Field(default_factory=list, max_length=_MOST_NODES)
    """names lists the nodes."""
    selector: LabelSelector | None = None
    """selector must match the labels of the nodes. An empty selector matches every node."""

    @model_validator(mode="after")
    def _has_names_or_selector(self) -> Self:
        if bool(self.names) == (self.selector is not None):
            raise ValueError(_NAMES_OR_SELECTOR)
        return self


class ReplaceNodes(NodeSelection):
    """Each node is drained and deleted, and a new node takes its place."""

    procedure: ProcedureName | None = None
    """procedure gives a provider's defaults for maxSurge, maxUnavailable, cordon, order and whenBlocked."""
    max_surge: NodeCount | None = None
    """maxSurge is how many new nodes are added before their old ones are drained. A percentage rounds up."""
    max_unavailable: NodeCount | None = None
    """maxUnavailable is how many old nodes are deleted before their new ones come. A percentage rounds down."""
    cordon: Literal["batch", "all"] | None = None
    """cordon is batch if a node is cordoned just before its drain, and all if every old node is at the start."""
    order: Literal["any", "name", "listed"] | None = None
    """order is any if it is not known, name for the string order of the names, and listed for the order of `names`."""
    when_blocked: WhenBlocked | None = None
    """whenBlocked says what follows a drain that cannot finish: it waits for ever, fails, or deletes pods by force."""
    changes: NodeChanges = Field(default_factory=NodeChanges, alias="with")
    """with says how the new nodes differ from the old ones."""

    @model_validator(mode="after")
    def _can_progress(self) -> Self:
        if all(
            value is not None and not int(str(value).rstrip("%")) for value in (self.max_surge, self.max_unavailable)
        ):
            raise ValueError(_NO_PROGRESS)
        if self.order == "listed" and not self.names:
            raise ValueError("order: listed needs names, in place of a selector")
        return self


class AddNodes(Settings):
    """New nodes join the cluster."""

    like: str
    """like names the node of which they are copies."""
    count: int = Field(default=1, ge=1, le=_MOST_NODES)
    """count is the number of nodes."""
    changes: NodeChanges = Field(default_factory=NodeChanges, alias="with")
    """with says how they differ from that node."""


class Scale(Settings):
    """Workloads are scaled, all at the same time."""

    namespaces: list[NamespacePattern] = Field(default_factory=list, max_length=50)
    """namespaces lists names, or patterns with * and ?. If it is empty, all namespaces are included."""
    selector: LabelSelector | None = None
    """selector must match the labels of the workload object."""
    to: ScaleTarget = "max"
    """to is max for the maximum of each workload's autoscaler, a number of replicas, or a percentage of them."""


class Apply(Settings):
    """Manifests are applied, as by `kubectl apply`."""

    files: list[str] = Field(min_length=1)
    """files lists files and folders. In a Scenario file, a relative path starts at that file's folder."""
    namespace: str = ""
    """namespace applies to the manifests that name none."""


class ClusterStep(Settings):
    """A step has exactly one of these fields."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    replace_nodes: ReplaceNodes | None = None
    """replaceNodes replaces nodes, as an upgrade does."""
    remove_nodes: NodeSelection | None = None
    """removeNodes cordons all the nodes, and then drains and deletes each in turn."""
    fail_nodes: NodeSelection | None = None
    """failNodes makes the nodes unreachable, without a drain."""
    add_nodes: AddNodes | None = None
    """addNodes adds copies of a node."""
    scale: Scale | None = None
    """scale changes the replicas of workloads."""

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(_ONE_ACTION)
        return self


class Step(ClusterStep):
    """Outside a cluster, a step can also read files."""

    apply: Apply | None = None
    """apply applies manifests."""


class ScenarioSpec(Settings):
    """The steps are played in order. Controllers and the scheduler come to rest after each action."""

    steps: list[Step] = Field(min_length=1, max_length=100)


class NamedScenario(Settings):
    """The operator plays this scenario on the policy's schedule, and on request."""

    name: Annotated[str, Field(max_length=63, pattern="^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
    """name identifies the scenario in the status, in reports, in metrics and in alerts."""
    steps: list[ClusterStep] = Field(min_length=1, max_length=20)
    """steps are played in order."""

    @property
    def spec(self) -> ScenarioSpec:
        return ScenarioSpec(steps=[Step(**dict(step)) for step in self.steps])
