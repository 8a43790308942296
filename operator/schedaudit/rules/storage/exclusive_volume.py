from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class ExclusiveVolume(Rule):
    name = "exclusive-volume"
    title = "Another pod is using a single-pod volume"
    description = (
        "The pod needs a ReadWriteOncePod PersistentVolumeClaim, or an inline disk, that another pod is using."
    )
    impact = "A rolling update starts the new pod first. It waits for the old pod to stop, which waits for it to start."
    example = "A Deployment with one replica and the default strategy mounts a ReadWriteOncePod volume."
    remediation = "Let the old pod stop first, run one replica, or give each pod its own PersistentVolumeClaim."

    causes = (Cause.EXCLUSIVE_VOLUME,)
    fix_generators = (replicas.run_fewer_pods,)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, main = diagnosis.victim.ref, culprits[0]
        if main.owner == victim:
            return f"a pod of {victim.name} {main.detail}: {phrases.why_one_more(diagnosis)}"
        return f"{diagnosis.audience.name(main.owner)} {main.detail}, which {victim.name} needs"
