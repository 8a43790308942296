from collections.abc import Iterator

import numpy as np

from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.graph import Conflict
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes import pod_affinity, replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, StaticFinding, is_now
from schedaudit.rules.pod_affinity.repelled_label import RETRY_NOTE
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD
from schedaudit.text import domain


class SelfRepulsion(Rule):
    name = "self-repulsion"
    title = "The workload's own anti-affinity blocks its next pod"
    description = (
        "A required anti-affinity allows one pod per node or zone, and the workload needs more pods than that: now, at "
        "its HorizontalPodAutoscaler's maxReplicas, or for the surge pod of a rollout. The finding is Potential if "
        "every node or zone is in use, so that none can be lost."
    )
    impact = (
        "With three replicas or fewer, the default maxUnavailable of 25% rounds down to zero, so a rollout needs a "
        "spare node. Old pods keep the rule even after the template drops it."
    )
    example = "Three replicas run on three nodes, one on each. The next rollout waits for a fourth node."
    remediation = "Allow one unavailable pod, limit the rule to one revision with matchLabelKeys, or make it preferred."

    causes = (Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY)
    fix_generators = (
        pod_affinity.repel_one_revision,
        pod_affinity.narrow_topology,
        pod_affinity.prefer_anti_affinity,
        replicas.run_fewer_pods,
    )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, ruled_out = diagnosis.victim.ref.name, phrases.nodes_refused(diagnosis, *self.causes)
        term = next(r.subject for r in diagnosis.refusals(*self.causes) if (r.nodes & diagnosis.usable).any())
        place = domain(term.topology_key)
        if not diagnosis.led_by(Cause.ANTI_AFFINITY):
            label = diagnosis.audience.label(diagnosis.led_by(*self.causes)[0])
            return f"{name}'s old pods still repel {label} per {place}, which rules out {ruled_out} for the new pod"
        return (
            f"{name} allows one pod per {place}, and its own pods "
            f"{'occupy' if place == 'node' else 'rule out'} {ruled_out}: {phrases.why_one_more(diagnosis)}"
        )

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
                label = context.audience(victim).selector(term.pods)
                culprit = Culprit(victim.ref, field, int(by_domain.sum()), label, f"repels {label} per {key}")
                yield StaticFinding(victim, summary, [culprit])
                break
