from collections.abc import Iterator, Sequence

import numpy as np

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.graph import Conflict
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.fixes import pod_affinity, rollout_strategy
from schedaudit.rules.base import Rule, is_now
from schedaudit.rules.pod_affinity.repelled_label import RETRY_NOTE
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD
from schedaudit.text import domain


class SelfRepulsion(Rule):
    name = "self-repulsion"
    title = "Its own pods keep the next one out"
    finds = (
        "A workload whose required anti-affinity allows one pod to a node or zone, and that wants more pods than "
        "there are of those: now, at its autoscaler's maximum, or for the extra pod of a rollout. "
        "It is Potential where every one is in use, so that none can be lost."
    )
    hurts = (
        "With three replicas or fewer, the default maxUnavailable of 25% rounds down to none, so a rollout "
        "needs a node to spare. Old pods keep the rule even after the template drops it."
    )
    example = "Three replicas, one to a node, run on three nodes. The next release waits for a fourth."
    way_out = "Allow one unavailable pod, limit the rule to one revision with matchLabelKeys, or make it a preference."

    causes = (Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY)
    fix_generators = (
        pod_affinity.repel_one_revision,
        pod_affinity.prefer_anti_affinity,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        name, closed = diagnosis.victim.ref.name, diagnosis.closed_by(*self.causes)
        term = next(r.subject for r in diagnosis.refusals(*self.causes) if (r.nodes & diagnosis.usable).any())
        place = domain(term.topology_key)
        if not diagnosis.led_by(Cause.ANTI_AFFINITY):
            return f"{name}'s old pods still repel {term.pods} per {place}, and close {closed} to their successor"
        return f"{name} allows one pod per {place}, and its own pods close {closed}: {diagnosis.why_one_more()}"

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if is_now(diagnosis) and not diagnosis.led_by(Cause.ANTI_AFFINITY):
            yield RETRY_NOTE

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        placement = context.state.placement
        for victim in context.suspected_of(Conflict.REPELS_ITSELF):
            shape = context.shape(victim)
            for index, term in enumerate(shape.anti_affinity if victim.ref not in context.short else ()):
                if victim.is_daemon or not placement.selects(term.pods, shape):
                    continue
                name, key, wanted = victim.ref.name, term.topology_key, context.state.peek(victim).wanted
                by_domain = placement.nodes.topology(key).sum(context.reach(shape))
                # A node without the key is in no domain, and takes any number.
                if wanted < 2 or by_domain[-1] or (placement.nodes.size and np.count_nonzero(by_domain) != wanted):
                    continue
                summary = f"{name} allows one pod per {domain(key)} and uses all {wanted}, so it has none to spare"
                if not placement.nodes.size:
                    needed = wanted + (context.state.peek(victim).surge_and_unavailable()[1] == 0)
                    to_roll_out = f" and {needed} to roll out" if needed > wanted else ""
                    summary = f"{name} allows one pod per {domain(key)}, so it needs {wanted} to run{to_roll_out}"
                field = victim.field(f"spec.{ANTI_AFFINITY_FIELD}[{index}]")
                blame = Blame(victim.ref, field, int(by_domain.sum()), str(term.pods), f"repels {term.pods} per {key}")
                yield StaticFinding(victim, summary, [blame])
                break
