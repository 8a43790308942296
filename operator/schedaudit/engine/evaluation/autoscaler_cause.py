"""This module decides whether the root cause of a shortage lies with a node autoscaler."""

from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.advice import NodeAdvisor, Prospect
from schedaudit.diagnosis.root_cause.suspect import Tier
from schedaudit.engine.evaluation.candidates import Explained
from schedaudit.fixes.units import correct_request
from schedaudit.rules import RULES
from schedaudit.rules.nodes.autoscaler_blocked import AutoscalerBlocked
from schedaudit.scheduler.filters.base import Cause


def with_autoscaler(root: Explained, prospect: Prospect, advisor: NodeAdvisor) -> Explained:
    """Something broken, or someone else's configuration, remains the root cause even if a new node would hide it."""
    diagnosis = root.diagnosis
    shortage, suspect, obstacle = diagnosis.shortage, diagnosis.suspect, prospect.obstacle
    # A pod that tolerates no present node, such as those of a system pool, was never meant to run on them.
    is_kept_off = suspect and suspect.cause is Cause.TAINT and not (suspect.is_stray or diagnosis.usable.any())
    if shortage.denial or (suspect and suspect.tier < (Tier.CONFIGURATION if is_kept_off else Tier.CAPACITY)):
        return root
    if not diagnosis.fits_no_empty_node:
        # A maximum size is not to blame if a rollout or a drain needs a spare node.
        is_growing = shortage.case.trigger in (Trigger.NOW, Trigger.SCALE) and not shortage.old_pods
        obstacle = obstacle if prospect.new_nodes.failure or is_growing else None
    elif not prospect.new_nodes.count and not any(correct_request(diagnosis)):
        obstacle = advisor.refusal_by_pool(shortage, with_taints=not diagnosis.usable.any())
    return Explained(RULES[AutoscalerBlocked.name], diagnosis.behind(obstacle)) if obstacle else root
