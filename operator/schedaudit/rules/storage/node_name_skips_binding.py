from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import HOSTNAME, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import SELECTED_NODE, ClaimRef, PersistentVolume, PersistentVolumeClaim
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes import stuck_pods
from schedaudit.fixes.candidate import Candidate, FixKind, in_pod
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.scheduler.state.pod_index import CLAIM
from schedaudit.snapshot.workload import Workload


class NodeNameSkipsBinding(Rule):
    name = "node-name-skips-binding"
    title = "A pod with nodeName has a claim that waits for the scheduler"
    description = "The pod sets nodeName, and its unbound PersistentVolumeClaim has a class with WaitForFirstConsumer."
    impact = (
        "Only the scheduler starts the binding of such a claim, and it never sees the pod. The pod stays "
        "Pending on its node."
    )
    example = "A Deployment is pinned to the node that has the local disk for its claim."
    remediation = "Select the node by its hostname label instead."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled():
            pods = [
                (pod, claim)
                for pod, _ in context.unstarted_pods(victim)
                for claim in _never_bound(pod, victim, context)[:1]
            ]
            for pod, claim in pods[:1]:
                node = pod.node or pod.shape.spec.node_name
                culprits = [
                    Culprit(
                        victim.ref,
                        victim.field("spec.nodeName"),
                        0,
                        node,
                        "sets nodeName, and so bypasses the scheduler",
                    ),
                    Culprit(
                        claim.ref,
                        "spec.storageClassName",
                        0,
                        claim.name,
                        "is bound only once the scheduler chooses a node",
                    ),
                ]
                summary = (
                    f"{victim.ref.name} {culprits[0].detail}, but its PersistentVolumeClaim {claim.name} "
                    f"{culprits[1].detail}"
                )
                candidates = [_select_by_label(victim, node, context)]
                yield StaticFinding(
                    victim,
                    summary,
                    culprits,
                    missing=len(pods),
                    trigger=Trigger.NOW,
                    is_certain=True,
                    candidates=candidates,
                )


def _never_bound(pod: Pod, victim: Workload, context: LintContext) -> list[PersistentVolumeClaim]:
    placement, storage = context.state.placement, context.state.placement.storage
    template = victim.template_of(pod)
    has_bypassed = bool(pod.shape.spec.node_name or (template.spec.node_name if template else pod.node))

    def waits(claim: PersistentVolumeClaim) -> bool:
        storage_class = storage.class_of(claim)
        if (
            claim.spec.volume_name
            or claim.annotation(SELECTED_NODE)
            or not (storage_class and storage_class.waits_for_consumer)
        ):
            return False
        reserved = (volume.spec.claim_ref for volume in context.state.snapshot.every(PersistentVolume))
        users = (user for user, _ in placement.index.holding((CLAIM, (claim.namespace, claim.name))))
        is_scheduled = any(not user.node and not user.shape.spec.node_name for user in users)
        return not is_scheduled and ClaimRef(claim.namespace, claim.name) not in reserved

    return [use.claim for use in storage.claims(pod) if use.claim and waits(use.claim)] if has_bypassed else []


def _select_by_label(victim: Workload, node: str, context: LintContext) -> Candidate:
    hostname = context.state.snapshot.table(Node)[node].labels.get(HOSTNAME, node)
    edits = [in_pod(victim, ("spec", "nodeName"), None), in_pod(victim, ("spec", "nodeSelector", HOSTNAME), hostname)]
    candidate = Candidate(
        FixKind.CORRECT, f"Let {victim.ref.name} select {node} by {HOSTNAME} instead of nodeName", edits
    )
    stuck = [pod for pod in victim.pods if pod.phase == "Pending" and not pod.terminating]
    is_replaced = not stuck or (victim.controller and victim.controller.replaces_pending_pods)
    return candidate if is_replaced else candidate.joined(stuck_pods.delete(stuck))
