"""Findings, as `audit` and `check` print them and as an AuditReport holds them."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.trigger import Trigger

FIX_SEARCH_CUT = (
    "The search for fixes hit its work limit. "
    "An audit of this namespace alone (`-n NAMESPACE`), with the default triggers, may get further."
)


class Verdict(StrEnum):
    BLOCKING = "Blocking"
    LATENT = "Latent"
    POTENTIAL = "Potential"

    @property
    def severity(self) -> int:
        """Higher is worse."""
        return {Verdict.BLOCKING: 3, Verdict.LATENT: 2, Verdict.POTENTIAL: 1}[self]


class Location(Model):
    """Where an object was read."""

    file: str
    """The file's name."""
    line: int | None = None
    """The line on which the object starts."""


class Culprit(ObjectRef):
    """The owner of an obstacle whose removal would help to open a node."""

    field: str = ""
    """The field of the culprit that is in the way."""
    nodes: int = 0
    """How many nodes it closes to the victim."""
    detail: str = ""
    """What it does, as a phrase that follows its name: "repels app=web per kubernetes.io/hostname"."""
    label: str = ""
    """The label, taint, port or resource through which it is in the way."""
    location: Location | None = None
    """Where the culprit was read, if from a file."""


class RefusingNodes(Model):
    """Nodes that give the victim's next pod the same answer."""

    reason: str
    """The scheduler's reason; several are joined by commas. "fits" where the nodes refuse nothing."""
    count: int
    """How many nodes."""
    names: list[str] = Field(default_factory=list)
    """The first few of them."""
    detail: str = ""
    """What the scheduler withholds: which taint, whose pod, how much is left."""


class Patch(ObjectRef):
    """A change to one object."""

    patch: list[dict[str, Any]]
    """The change, as RFC 6902 operations."""
    snippet: str = ""
    """The same change as YAML that merges into the object's source."""
    command: str = ""
    """A kubectl command that applies it."""
    managed_by: str = ""
    """The tool or operator that manages the object, and would revert a live patch."""


class Fix(Model):
    """Patches after which the same rehearsal passes, with no new Blocking or Latent finding anywhere."""

    summary: str
    """What the fix does."""
    patches: list[Patch]
    """The changes to make."""
    gives_up: str = ""
    """What no longer holds afterwards."""
    manual_steps: list[str] = Field(default_factory=list)
    """What a person must do besides."""


class NewNodes(Model):
    """Whether more nodes would cure a shortage."""

    cures: bool
    """Whether more nodes of a known shape, within their group's ceiling, end the shortage."""
    count: int = 0
    """How many nodes it takes. Where they do not cure, only the group's ceiling is in the way."""
    shape: str = ""
    """The node group or shape to add."""
    autoscaled: bool = False
    """Whether an autoscaler should have added them."""


class Waived(Model):
    """The waiver that covers a finding."""

    reason: str
    """Why the finding is accepted."""
    expires: datetime | None = None
    """When the waiver ends."""


class Finding(Model):
    """One shortage or hazard of one victim, under one rule.

    In all its text, an object from a namespace other than the victim's is written `namespace/name`.
    """

    id: str
    """A hash of the victim's group, kind, namespace and name, and the rule."""
    rule: str
    """The rule that explains it; see `schedaudit rules`."""
    verdict: Verdict
    """Blocking: short of pods now. Latent: short after a trigger. Potential: a hazard that leaves nothing short."""
    certain: bool
    """Whether the victim is short whichever nodes the scheduler picks and whichever pods go first."""
    triggers: list[Trigger]
    """The triggers that certainly leave the victim short or, if there is none, those that may."""
    victim: ObjectRef
    """The workload that is, or would be, short."""
    missing_pods: int = 0
    """How many of its wanted pods are, or would be, left without a node."""
    culprits: list[Culprit] = Field(default_factory=list)
    """The ten culprits that take most nodes."""
    more_culprits: int = 0
    """How many further culprits are not listed."""
    summary: str
    """The finding in one sentence."""
    scheduler_message: str | None = None
    """What kube-scheduler says, or would say, of the pod."""
    refusal: str | None = None
    """What the API server says, or would say, where it refuses to create the pod."""
    occasion: str = ""
    """The instance of the trigger that leaves the victim short: "node-3 is drained"."""
    nodes: list[RefusingNodes] = Field(default_factory=list)
    """All nodes, grouped by why they refuse."""
    assumptions: list[str] = Field(default_factory=list)
    """What was inferred, not read, about the victim's next pod."""
    new_nodes: NewNodes | None = None
    """Whether more nodes would cure it."""
    fixes: list[Fix] = Field(default_factory=list)
    """Verified fixes, least invasive first."""
    advice: list[str] = Field(default_factory=list)
    """What else may help, unverified."""
    managed_by: list[ObjectRef] = Field(default_factory=list)
    """The victim's owners."""
    waived: Waived | None = None
    """Set where a waiver covers the finding, which then raises no event, alert or exit status."""
    location: Location | None = None
    """Where the victim was read, if from a file."""
    change: Literal["added", "worsened"] | None = None
    """In the output of `check`: what the change does to this finding."""
    is_fix_search_cut: SkipJsonSchema[bool] = Field(default=False, exclude=True)

    def with_fixes(self, fixes: list[Fix], is_search_cut: bool) -> Self:
        advice = self.advice + [FIX_SEARCH_CUT] * is_search_cut
        return self.model_copy(update={"fixes": fixes, "advice": advice, "is_fix_search_cut": is_search_cut})


class Skipped(Model):
    """Something that could not be judged."""

    subject: ObjectRef
    """The workload."""
    reason: str
    """Why it could not be judged."""
    trigger: Trigger | None = None
    """Set where only this trigger was left out, and the workload was otherwise judged."""


class Failure(Model):
    """A rule raised: in explaining the shortage of `subject`, or in its search for hazards."""

    message: str
    subject: ObjectRef | None = None
    rule: str = ""


class AuditResult(Model):
    """The outcome of one audit. Findings come worst first."""

    findings: list[Finding] = Field(default_factory=list)
    skipped: list[Skipped] = Field(default_factory=list)
    judged: int = 0
    """How many workloads were judged."""
    workloads: int = 0
    """How many workloads were in scope."""
    nodes: int = 0
    """How many nodes the snapshot holds."""
    triggers: list[Trigger] = Field(default_factory=list)
    """The triggers that were rehearsed."""
    warnings: list[str] = Field(default_factory=list)
    """What limits the result as a whole: a partial dump, a misspelt field, a rule that failed."""
    warning_subjects: dict[str, ObjectRef] = Field(default_factory=dict, exclude=True)
    """This maps each warning that is about one workload to that workload."""
    awaiting_retry: list[ObjectRef] = Field(default_factory=list)
    """Workloads with no Blocking finding, one of whose pods the scheduler has refused and would now place."""
    failures: list[Failure] = Field(default_factory=list, exclude=True)
    """The rules that raised, of which `skipped` and `warnings` tell."""
    valid_until: datetime | None = Field(default=None, exclude=True)
    """When the result may change by the clock alone: a waiver expires, or an autoscaler's time is up."""


class FewestNodes(Model):
    """The least number of uniform nodes that some manifests need; null where no number would do."""

    to_run: int | None
    to_roll_out: int | None


class CheckResult(AuditResult):
    """The outcome of a check: `findings` holds only what the change adds or worsens."""

    mended: list[Finding] = Field(default_factory=list)
    """The findings that the change ends."""
    remaining: list[Finding] = Field(default_factory=list)
    """The changed workloads' Blocking and Latent findings that the change neither ends nor worsens."""
    fewest_nodes: FewestNodes | None = None
    """Set where the nodes were made up by `--nodes`."""
