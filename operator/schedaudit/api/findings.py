"""These models describe findings, as `audit` and `check` print them and as an AuditReport holds them."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref

HIDDEN = "(hidden)"
FIX_WITHHELD = "A fix that involves another namespace is hidden: ask the cluster's administrators."
FIX_SEARCH_CUT = (
    "The search for fixes hit its work limit. "
    "An audit of one workload (`schedaudit audit KIND/NAME`), with only this finding's triggers, has the most budget."
)
FIX_SEARCH_RUNS = "The search for fixes is still running."
PROOF_CUT = "the search for a proof hit its work limit, so the shortage may be certain"
FURTHER_PROOF_CUT = "the search for a proof hit its work limit, so the triggers leave out {}, which may also cause it"


def finding_id(victim: Ref, rule: str) -> str:
    return hashlib.sha256("\0".join((victim.group, *victim[:3], rule)).encode()).hexdigest()[:16]


class Verdict(StrEnum):
    BLOCKING = "Blocking"
    LATENT = "Latent"
    POTENTIAL = "Potential"

    @property
    def severity(self) -> int:
        """A higher number is worse."""
        return {Verdict.BLOCKING: 3, Verdict.LATENT: 2, Verdict.POTENTIAL: 1}[self]


class Location(Model):
    """An object was read from this place in a file."""

    file: str
    """The file's name."""
    line: int | None = None
    """The line on which the object starts."""


class Culprit(ObjectRef):
    """A culprit owns an obstacle whose removal would help the victim's pod to fit on a node."""

    field: str = ""
    """The field of the culprit that causes the conflict."""
    nodes: int = 0
    """The number of nodes that it rules out for the victim."""
    node_names: list[str] = Field(default_factory=list)
    """The names of up to 20 of those nodes."""
    detail: str = ""
    """What it does, as a phrase that follows its name: "repels app=web per kubernetes.io/hostname"."""
    label: str = ""
    """The label, taint, port or resource that causes the conflict."""
    location: Location | None = None
    """Where the culprit was read, if from a file."""


class RefusingNodes(Model):
    """These nodes refuse the victim's next pod for the same reason."""

    reason: str
    """The scheduler's reason; several are joined by commas. "fits" where the nodes refuse nothing."""
    count: int
    """The number of nodes."""
    names: list[str] = Field(default_factory=list)
    """The names of the first few nodes."""
    detail: str = ""
    """The details that the scheduler omits, such as the taint, the conflicting pod or the free capacity."""
    clauses: SkipJsonSchema[dict[str, tuple[str, str]]] = Field(default_factory=dict, exclude=True)
    """This maps each clause of `detail` to its obstacle's name and detail, so that no culprit is repeated."""


class Patch(ObjectRef):
    """A patch changes one object."""

    patch: list[dict[str, Any]]
    """The change, as RFC 6902 operations."""
    snippet: str = ""
    """The same change as YAML that merges into the object's source."""
    command: str = ""
    """A kubectl command that applies it."""
    managed_by: str = ""
    """The tool or operator that manages the object, and would revert a live patch."""


class Fix(Model):
    """After these patches, commands and steps, the simulation no longer shows the shortage."""

    summary: str
    """What the fix does."""
    patches: list[Patch]
    """The changes to make to objects. There are none if the fix is a command or a repair."""
    commands: list[str] = Field(default_factory=list)
    """The commands to run after the patches, such as `kubectl uncordon`."""
    last_resort: bool = False
    """Whether the fix gives up replicas, autoscaling range or a placement rule. Such fixes come last."""
    gives_up: str = ""
    """What no longer holds afterwards."""
    manual_steps: list[str] = Field(default_factory=list)
    """The steps that a person must take in addition."""
    quoted_commands: list[str] = Field(default_factory=list)
    """The commands with which some manual steps end. Unlike `commands`, the fix does not depend on them."""
    scenario_patch: list[dict[str, Any]] = Field(default_factory=list)
    """If the fix changes a scenario's plan, these are the RFC 6902 operations on the scenario's spec."""
    for_tenant: SkipJsonSchema["Fix | None"] = Field(default=None, exclude=True)
    """This is the same fix in words that a tenant may read. Without it, the fix is withheld from tenants."""


class RejectedFix(Model):
    """This obvious change was tried, and is not offered."""

    summary: str
    """What the change would do."""
    reason: str
    """Why it is not offered, as a clause: "it would leave shop/worker short on a rollout"."""


class StalledRollout(Model):
    """The victim's rollout cannot finish, and pods of earlier revisions still serve."""

    updated: int
    """How many pods of the new revision have a node."""
    wanted: int
    """How many pods the workload wants."""
    old_serving: int
    """How many pods of earlier revisions are ready."""


class NewNodes(Model):
    """This says whether more nodes would end a shortage."""

    cures: bool
    """Whether more nodes of a known type end the shortage, within their node group's maximum size."""
    count: int = 0
    """The number of nodes needed, or 0 if unknown. If `cures` is false, a node group's maximum size prevents them."""
    shape: str = ""
    """The node group or type of node to add."""
    autoscaled: bool = False
    """Whether an autoscaler should have added them."""
    failure: str = ""
    """What the autoscaler reports as the reason why it cannot add them."""


class Waived(Model):
    """This waiver covers a finding."""

    reason: str
    """Why the finding is accepted."""
    expires: datetime | None = None
    """When the waiver ends."""


class Finding(Model):
    """A finding describes one shortage or risk of one victim, under one rule.

    In its text, an object from a namespace other than the victim's is written as `namespace/name`.
    """

    id: str
    """A hash of the victim's group, kind, namespace and name, and the rule."""
    rule: str
    """The rule that names its root cause; see `schedaudit rules`."""
    symptom_rules: list[str] = Field(default_factory=list)
    """Other rules that describe how the shortage shows. Waivers and rule filters match these too."""
    verdict: Verdict
    """Blocking means short of pods now, Latent means short after a trigger, and Potential means only at risk."""
    certain: bool
    """Whether the victim is short whichever nodes the scheduler picks and whichever pods go first."""
    triggers: list[Trigger]
    """The triggers that certainly leave the victim short or, if there is none, those that may."""
    victim: ObjectRef
    """The workload that is, or would be, short."""
    missing_pods: int = 0
    """How many of its wanted pods are, or would be, left without a node."""
    refused_evictions: int = 0
    """How many of its pods a drain waits for in vain. Such a finding does not say that the victim is short."""
    culprits: list[Culprit] = Field(default_factory=list)
    """The root cause, followed by the culprits that rule out most nodes. There are at most ten."""
    more_culprits: int = 0
    """How many further culprits are not listed."""
    summary: str
    """The finding in one sentence."""
    cause_id: str = ""
    """A hash of the root cause. Findings with the same root cause share it."""
    cause: str = ""
    """The root cause, as a clause that suits all its victims: "the zone us-east-1c is down"."""
    stalled_rollout: StalledRollout | None = None
    """This is set if the shortage is a rollout that is stuck while old pods serve."""
    timeline: list[str] = Field(default_factory=list)
    """For a Latent finding, the steps that lead from the trigger to the shortage."""
    scheduler_message: str | None = None
    """What kube-scheduler says, or would say, of the pod."""
    refusal: str | None = None
    """What the API server says, or would say, if it refuses to create the pod."""
    occasion: str = ""
    """The case of the trigger that leaves the victim short, such as "node-3 is drained"."""
    nodes: list[RefusingNodes] = Field(default_factory=list)
    """All nodes, grouped by why they refuse."""
    assumptions: list[str] = Field(default_factory=list)
    """What was inferred, not read, about the victim's next pod."""
    new_nodes: NewNodes | None = None
    """Whether more nodes would end the shortage."""
    fixes: list[Fix] = Field(default_factory=list)
    """Verified fixes. Undoing the root cause comes first, then workarounds, then last resorts."""
    rejected_fixes: list[RejectedFix] = Field(default_factory=list)
    """The obvious fixes that were tried and failed."""
    advice: list[str] = Field(default_factory=list)
    """What else may help, unverified."""
    quoted_commands: list[str] = Field(default_factory=list)
    """The commands with which some of the advice ends."""
    managed_by: list[ObjectRef] = Field(default_factory=list)
    """The victim's owners."""
    waived: Waived | None = None
    """This is set if a waiver covers the finding, which then causes no event, alert or exit status."""
    location: Location | None = None
    """Where the victim was read, if from a file."""
    scenario: str = ""
    """In the operator's reports: the name of the policy's scenario that has this finding. It is a part of the id."""
    change: Literal["added", "worsened"] | None = None
    """In the output of `check`: what the change does to this finding."""
    for_tenant: SkipJsonSchema["Finding | None"] = Field(default=None, exclude=True)
    """With `hideOtherNamespaces`, this holds the summary, culprits, occasion, nodes and advice for a tenant."""
    is_fix_search_cut: SkipJsonSchema[bool] = Field(default=False, exclude=True)

    @property
    def rank(self) -> tuple[bool, int, bool, int]:
        """Sorting by this puts the worst finding first."""
        return self.waived is not None, -self.verdict.severity, not self.certain, -self.missing_pods

    @property
    def is_about_drain(self) -> bool:
        """This is true if the victim holds up a drain, which is another problem than being short."""
        return self.refused_evictions > 0

    @property
    def symptom_ids(self) -> list[str]:
        """The finding has these ids under its symptom rules, and an earlier version may have stored them."""
        return [finding_id(self.victim.ref, rule) for rule in self.symptom_rules if not self.scenario]

    @property
    def recommended_fix(self) -> Fix | None:
        """This is the fix to show where there is room for only one. A last resort is never shown that way."""
        return next((fix for fix in self.fixes if not fix.last_resort), None)

    def with_fixes(self, fixes: list[Fix], is_search_cut: bool, rejected: Iterable[RejectedFix] = ()) -> Self:
        advice = self.advice + [FIX_SEARCH_CUT] * is_search_cut
        found = {"fixes": fixes, "rejected_fixes": list(rejected), "is_fix_search_cut": is_search_cut}
        return self.model_copy(update=found | {"advice": advice})


class Skipped(Model):
    """A workload, or one of its triggers, could not be judged."""

    subject: ObjectRef
    """The workload."""
    reason: str
    """Why it could not be judged."""
    trigger: Trigger | None = None
    """This is set if only this trigger was skipped, and the workload was otherwise judged."""


class WaitingPods(Model):
    """Some pods of a workload are not running, for a reason that is deliberate, expected to pass, or not judged."""

    subject: ObjectRef
    """The workload."""
    pods: int
    """How many of its pods wait for this reason."""
    reason: str
    """What they wait for."""


class Failure(Model):
    """A rule raised an error while it explained the shortage of `subject` or looked for static findings."""

    message: str
    subject: ObjectRef | None = None
    rule: str = ""


class Unrendered(Model):
    """Another tool or an operator turns this into workloads, so they were not judged."""

    kind: str
    """An object's kind and group, or "Helm chart", "kustomization", "template", or "manifest" if it has variables."""
    name: str
    location: Location
    command: str = ""
    """A command that renders and checks it. Words in capitals must be filled in. It is empty if there is none."""
    digest: SkipJsonSchema[str] = Field(default="", exclude=True)
    """It is unchanged if this is unchanged. It is empty if it depends on files that were not read."""
    kinds: SkipJsonSchema[frozenset[str]] = Field(default=frozenset({"Deployment"}), exclude=True)
    """It may give objects of these kinds. Deployment stands for any workload."""
    alters_workloads: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """It makes no workloads of its own, but may change those that were read."""
    value_sources: SkipJsonSchema[frozenset[str]] = Field(default=frozenset(), exclude=True)
    """It takes values from the files whose paths end in these, or the ConfigMaps and Secrets of these names."""
    subject: SkipJsonSchema[Ref | None] = Field(default=None, exclude=True)
    """This is the object that it gives, if that is known."""

    @property
    def kind_without_group(self) -> str:
        return self.kind.partition(".")[0]


class AuditResult(Model):
    """This is the result of one audit. The worst finding comes first."""

    findings: list[Finding] = Field(default_factory=list)
    skipped: list[Skipped] = Field(default_factory=list)
    waiting: list[WaitingPods] = Field(default_factory=list)
    """These are all the Pending, refused or stuck pods in scope that no finding and nothing in `skipped` covers."""
    judged: int = 0
    """How many workloads were judged."""
    workloads: int = 0
    """How many workloads were in scope."""
    nodes: int = 0
    """How many nodes the snapshot holds."""
    triggers: list[Trigger] = Field(default_factory=list)
    """The triggers that were simulated."""
    warnings: list[str] = Field(default_factory=list)
    """These problems limit the whole result, such as a partial dump, a misspelled field or a failed rule."""
    passed_over: str = ""
    """This counts the files of folders and archives that have nothing about scheduling, unless a warning does."""
    warning_subjects: dict[str, ObjectRef] = Field(default_factory=dict, exclude=True)
    """This maps each warning that is about one workload to that workload."""
    awaiting_retry: list[ObjectRef] = Field(default_factory=list)
    """These workloads have no Blocking finding, but have an unschedulable pod that would now fit."""
    failures: list[Failure] = Field(default_factory=list, exclude=True)
    """These rules raised errors, which `skipped` and `warnings` also report."""
    valid_until: datetime | None = Field(default=None, exclude=True)
    """The result may change at this time, because a waiver expires or an autoscaler is overdue."""


class FewestNodes(Model):
    """The manifests need at least this many identical nodes. A value is null if no number is enough."""

    to_run: int | None
    to_roll_out: int | None


class CheckResult(AuditResult):
    """This is the result of a check. `findings` holds only what the change adds or worsens."""

    mended: list[Finding] = Field(default_factory=list)
    """The findings that the change resolves."""
    remaining: list[Finding] = Field(default_factory=list)
    """The changed workloads' Blocking and Latent findings that the change neither resolves nor worsens."""
    changed_workloads: int = 0
    """How many workloads the change holds, with each chart or the like as one. With a base, only changed ones."""
    changed_judged: int = 0
    """How many of them were judged."""
    unjudged_reasons: list[str] = Field(default_factory=list, exclude=True)
    """These say why the change's own workloads were skipped."""
    unrendered: list[Unrendered] = Field(default_factory=list)
    """The parts of the change that were not judged because another tool must render them."""
    deleted: list[ObjectRef] = Field(default_factory=list)
    """The objects that the base has and the change lacks."""
    fewest_nodes: FewestNodes | None = None
    """This is set if `--nodes` generated the nodes."""
