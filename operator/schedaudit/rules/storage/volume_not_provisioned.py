from collections.abc import Iterator
from itertools import islice

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import SELECTED_NODE, CSINode, PersistentVolumeClaim, StorageClass
from schedaudit.diagnosis.csi_drivers import seems_installed
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes.candidate import kubectl
from schedaudit.rules.base import Rule, SharedCause, StaticFinding
from schedaudit.scheduler.state.csi_migration import driver_of, is_csi
from schedaudit.text import with_command


class VolumeNotProvisioned(Rule):
    name = "volume-not-provisioned"
    title = "The provisioner of the pod's StorageClass creates no volume"
    description = (
        "The scheduler has chosen a node, and the PersistentVolumeClaim has had no volume for ten minutes. For a new "
        "claim, the class names a CSI driver that has neither a CSIDriver object nor a node."
    )
    impact = "The scheduler waits for the volume, gives up and starts again, so the pod always seems about to start."
    example = "The default class of an EKS cluster uses the EBS driver, whose add-on nobody has installed."
    remediation = "Install or repair the provisioner, or use a class whose provisioner runs."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled():
            pods = (pod for pod, _ in context.unstarted_pods(victim) if not pod.node)
            stuck = [(pod, *found) for pod in pods for found in islice(_unprovisioned(pod, context), 1)]
            for pod, claim, storage_class in stuck[:1]:
                driver, is_installed = driver_of(storage_class), seems_installed(storage_class, context.state)
                state = "creates no volume" if is_installed else "does not seem to be installed"
                detail = f"uses the provisioner {driver}, which {state}"
                command = kubectl("describe", "pvc", claim.name, f"--namespace={claim.namespace}")
                step = (
                    with_command("The claim's events give the provisioner's error", command)
                    if is_installed
                    else f"Install {driver}, or use another class."
                )
                culprits = [Culprit(storage_class.ref, "provisioner", 0, driver, detail)]
                if claim.is_live:
                    culprits.append(Culprit(claim.ref, "spec.storageClassName", 0, claim.name, "has no volume"))
                clause = f"the StorageClass {storage_class.name} {detail}"
                yield StaticFinding(
                    victim,
                    f"{clause}, so {victim.ref.name} waits for its PersistentVolumeClaim {claim.name}",
                    culprits,
                    missing=len(stuck),
                    scheduler_message=pod.waiting.message if pod.waiting and pod.is_refused else None,
                    trigger=Trigger.NOW,
                    cause=SharedCause((self.name, driver), clause),
                    advice=[f"No patch can help, since the provisioner is software outside the workload. {step}"],
                )


def _unprovisioned(pod: Pod, context: LintContext) -> Iterator[tuple[PersistentVolumeClaim, StorageClass]]:
    state, storage = context.state, context.state.placement.storage
    for claim in (use.claim for use in storage.claims(pod) if use.claim and not storage.is_bound(use.claim)):
        if (storage_class := storage.class_of(claim)) and storage_class.provisions:
            is_late = bool(claim.annotation(SELECTED_NODE)) and context.is_overdue(pod)
            # Every kubelet creates a CSINode, so their presence shows that the snapshot would hold a driver's objects.
            is_knowable = is_csi(driver_of(storage_class)) and bool(state.snapshot.table(CSINode))
            if is_late or (is_knowable and not seems_installed(storage_class, state)):
                yield claim, storage_class
