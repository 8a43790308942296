from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.devices.availability import Availability
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class DevicesInUse(Rule):
    name = "devices-in-use"
    title = "Other pods hold the devices that a pod claims"
    description = (
        "The nodes have suitable devices, but other ResourceClaims hold them, or a claim that the pod shares is "
        "allocated on a node that cannot take the pod."
    )
    impact = "Preemption never frees a device, whatever the pod's priority. A rollout needs a spare one for its surge."
    example = "A Deployment has one pod on each GPU, and its next rollout waits for a GPU that is never freed."
    remediation = "Let an old pod stop first, add devices, or stop the workload that holds them."
    causes = (Cause.DEVICE,)
    fix_generators = (replicas.run_fewer_pods,)
    is_queueing = True

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, held = diagnosis.victim.ref, diagnosis.led_by(Cause.DEVICE)
        holders = {diagnosis.owner_of(obstacle) for obstacle in held}
        others = [culprit.owner for culprit in culprits if culprit.owner in holders - {victim}]
        refusals = diagnosis.refusals(Cause.DEVICE)
        if not any(
            (each.nodes & diagnosis.usable).any() for each in refusals if isinstance(each.subject, Availability)
        ):
            free = diagnosis.targeted & ~diagnosis.refused(Cause.DEVICE)
            return (
                f"{victim.name} uses the ResourceClaim {held[0].label}, which is tied to the nodes of its devices, "
                f"and {phrases.why_refused(diagnosis, free)}"
            )
        devices = f"the devices of the class {listing(obstacle.label for obstacle in held)}"
        if others:
            return f"{diagnosis.audience.clause(others, 'holds', 'hold')} {devices} that {victim.name} needs"
        return f"{victim.name}'s own pods hold {devices}: {phrases.why_one_more(diagnosis)}"
