from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import rollout_strategy
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class ExclusiveVolume(Rule):
    name = "exclusive-volume"
    title = "A volume that only one pod may hold is held"
    finds = "A pod that needs a ReadWriteOncePod claim, or an inline disk, that another pod is using."
    hurts = "A rolling update starts the new pod first. It waits for the old one to go, which waits for it to start."
    example = "A Deployment of one replica mounts a ReadWriteOncePod claim, and keeps the default strategy."
    way_out = "Let the old pod stop first, keep to one replica, or give each pod a claim of its own."

    causes = (Cause.EXCLUSIVE_VOLUME,)
    fix_generators = (rollout_strategy.stop_old_pods_first, rollout_strategy.want_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, chief = diagnosis.victim.ref, culprits[0]
        if chief.owner == victim:
            return f"a pod of {victim.name} {chief.detail}: {diagnosis.why_one_more()}"
        return f"{chief.owner.seen_from(victim.namespace)} {chief.detail}, which {victim.name} needs"
