"""This module runs the rules that report findings by themselves, without a refused pod to diagnose."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.engine.evaluation import finding_builder
from schedaudit.engine.evaluation.finding_group import FindingGroup
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.snapshot.workload import Workload

Detector = Callable[[LintContext], Iterable[StaticFinding]]


def groups_from(
    rule: Rule, detect: Detector, context: LintContext, policy: PolicySpec, may_be_certain: bool
) -> list[FindingGroup]:
    """Return the first finding of each victim, with its version for tenants if the policy asks for one."""
    tenants, snapshot = replace(context, is_for_tenants=True), context.state.snapshot
    shown = {found.victim: found for found in reversed(list(detect(tenants)))} if policy.hide_other_namespaces else {}
    groups: dict[Workload, FindingGroup] = {}
    for found in detect(context):
        if found.victim in groups:
            continue
        finding = finding_builder.from_static_finding(rule, found, context.audience(found.victim), snapshot)
        finding.certain = found.is_certain and may_be_certain
        group = groups[found.victim] = FindingGroup(found.victim, finding)
        if local := shown.get(found.victim):
            finding.for_tenant = finding_builder.from_static_finding(
                rule, local, tenants.audience(found.victim), snapshot
            )
        if found.trigger and policy.suggest_fixes:
            group.candidates = [
                each._replace(is_local=bool(local and each in local.candidates)) for each in found.candidates
            ]
        # Version 0.1.0 could report such a shortage only under this rule, and its waivers still apply.
        if (
            found.trigger is Trigger.NOW
            and found.missing
            and rule.name != UnexplainedPending.name
            and any(pod.is_refused for pod in found.victim.pods)
        ):
            finding.symptom_rules = [UnexplainedPending.name]
    return list(groups.values())
