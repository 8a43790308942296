from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.eviction import needs_scale
from schedaudit.cluster.meta import Owner
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.evictions import (
    Budget,
    RefusedEviction,
    budget_of_manifests,
    never_allow,
    refused_evictions,
    selected_replicas,
)
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.root_cause.node_conditions import some_names
from schedaudit.fixes import budgets as budget_fixes
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule, SharedCause, StaticFinding
from schedaudit.simulation.core.eviction import drained_pods, may_evict, pdbs_in
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count, listing


class BudgetBlocksDrain(Rule):
    name = "budget-blocks-drain"
    title = "A PodDisruptionBudget allows no eviction"
    description = (
        "The Eviction API refuses a pod, because its PodDisruptionBudget allows no disruption, cannot be counted or "
        "is used up by unhealthy pods, or because two budgets select it. The finding is Blocking if the pod's node is "
        "cordoned or marked for removal, Latent under the drain trigger, and otherwise Potential."
    )
    impact = "Node upgrades hang or time out, and an autoscaler can never remove the node."
    example = "A chart sets minAvailable: 1, and is installed with one replica."
    remediation = "Set maxUnavailable to 1, add a replica, or let only one PodDisruptionBudget select each pod."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        state, table = context.state, context.state.placement.nodes
        if table.size == 1:
            return  # Nobody drains the only node.
        draining = table.memo.get(
            BudgetBlocksDrain, lambda: {n for n, node in enumerate(table.nodes) if node.is_being_drained}
        )
        by_victim: dict[Workload | None, list[RefusedEviction]] = {}
        for each in refused_evictions(
            range(table.size) if Trigger.DRAIN in context.triggers else sorted(draining), state
        ):
            by_victim.setdefault(state.workloads.of(each.pod), []).append(each)
        for victim in context.subjects if by_victim else ():
            refused = by_victim.get(victim, [])
            now = [each for each in refused if each.node in draining and each.pod.node]
            stays = refused and never_allow(refused[0].budgets)
            # If it is short, then its missing pods are the reason, and they have a finding of their own.
            if (now or (refused and Trigger.DRAIN in context.triggers)) and (stays or victim.ref not in context.short):
                yield _in_a_drain(victim, now or refused, bool(now), state)

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        state, subjects = context.state, set(context.subjects)
        if state.placement.nodes.size == 1:
            return  # Nobody drains the only node.
        selecting: dict[Workload, list[Budget]] = {}
        for namespace in sorted({workload.ref.namespace for workload in subjects}):
            for pdb, pods in pdbs_in(state.snapshot.scope(namespace)):
                budget = budget_of_manifests(pdb, pods, context)
                for workload in budget.workloads:
                    if workload in subjects and selected_replicas(workload, pods, context):
                        selecting.setdefault(workload, []).append(budget)
        for victim, budgets in selecting.items():
            overlapping = [each for each in budgets if state.placement.selects(each.pods, context.shape(victim))]
            holding = overlapping if overlapping[1:] else [each for each in budgets if each.never_allows][:1]
            if holding:
                clause, culprits = _explained(victim, holding)
                yield StaticFinding(
                    victim, f"{clause}, so a drain of any of its nodes hangs", culprits, advice=_advice(holding)
                )


def holding_up(victim: Workload, budgets: list[Budget], state: SimulationState) -> StaticFinding:
    """Describe the budgets that refuse the victim's eviction. The caller adds which drain they hold up."""
    clause, culprits = _explained(victim, budgets)
    names = listing(each.pdb.name for each in budgets)
    shared = (
        f"the PodDisruptionBudgets {names} overlap"
        if budgets[1:]
        else f"the PodDisruptionBudget {names} {culprits[0].detail}"
    )
    return StaticFinding(
        victim,
        clause,
        culprits,
        # An operator may move its pod when it sees the cordon, and a Job ends by itself.
        is_certain=never_allow(budgets) and not any(map(_operator_of, budgets)) and not victim.is_like(Job, CronJob),
        cause=SharedCause((BudgetBlocksDrain.name, *(each.pdb.ref for each in budgets)), shared),
        advice=_advice(budgets),
        candidates=list(_candidates(victim, budgets, state)),
    )


def _in_a_drain(
    victim: Workload, refused: list[RefusedEviction], is_now: bool, state: SimulationState
) -> StaticFinding:
    table, first = state.placement.nodes, refused[0]
    found = holding_up(victim, first.budgets, state)
    nodes = some_names(table, table.mask(each.node for each in refused))
    effect = f"the drain of {nodes} cannot finish" if is_now else f"a drain of {nodes} would hang"
    # A cordon alone is no drain. A drain would have taken the pods that it may evict.
    is_only_cordoned = is_now and any(may_evict(pod, state) for pod in drained_pods(state, first.node))
    return found._replace(
        summary=f"{found.summary}, so {effect}",
        trigger=Trigger.NOW if is_now else Trigger.DRAIN,
        is_certain=found.is_certain and not is_only_cordoned,
        occasion="" if is_now else f"{table.names[first.node]} is drained",
        refused_evictions=len(refused) if is_now else sum(each.node == first.node for each in refused),
    )


def _operator_of(budget: Budget) -> Owner | None:
    return next(iter(budget.pdb.metadata.owner_references), None)


def _explained(victim: Workload, budgets: list[Budget]) -> tuple[str, list[Culprit]]:
    """Return a clause that says why the victim's pods cannot be evicted, and the culprits."""
    name, status, pdb = victim.ref.name, budgets[0].status, budgets[0].pdb
    if budgets[1:]:
        under = f"{name} is selected by the PodDisruptionBudgets {listing(each.pdb.name for each in budgets)}"
        culprits = [
            Culprit(each.pdb.ref, "spec.selector", 0, "", "overlaps another PodDisruptionBudget") for each in budgets
        ]
        return f"{under}, which makes every eviction fail", culprits
    spec = pdb.spec
    field, value = (
        ("minAvailable", spec.min_available)
        if spec.max_unavailable is None
        else ("maxUnavailable", spec.max_unavailable)
    )
    culprit = Culprit(pdb.ref, f"spec.{field}", 0, f"{field}={value}", "allows no disruption")
    if status.without_scale:
        others = listing(f"the {ref.kind} {ref.name}" for ref in status.without_scale)
        why = f"its {field} is counted in replicas, and it selects pods of {others}, which has no replica count"
        culprit = culprit._replace(field="spec.selector", detail=f"selects pods of {others}, and so cannot be counted")
    elif value is None:
        why, culprit = "it sets neither minAvailable nor maxUnavailable", culprit._replace(field="spec", label="")
    elif not status.expected:
        why = f"its {field} is counted in replicas, and its pods have no controller"
    elif not budgets[0].never_allows:
        why = f"it needs {count(status.desired, 'healthy pod')}, and has {status.healthy}"
        culprit = culprit._replace(detail="is used up by pods that are missing or not ready")
    else:
        why = f"{field} {value} of {count(status.expected, 'pod')}"
        selected = budgets[0].at_best.healthy
        if needs_scale(pdb) and selected < status.expected:
            why += f", of which it selects {selected}"
    return f"the PodDisruptionBudget {pdb.name} lets no pod of {name} be evicted ({why})", [culprit]


def _advice(budgets: list[Budget]) -> list[str]:
    advice = [
        f"The {owner.kind} {owner.name} owns the budget {budget.pdb.name} and would undo a patch, so none is offered. "
        "Its operator may move the pod by itself if there is a standby. Otherwise add an instance, or turn the budget "
        f"off in the {owner.kind}."
        for budget in budgets
        if (owner := _operator_of(budget))
    ]
    if not never_allow(budgets):
        advice.append(
            "The budget is sound. It allows evictions again once its pods are ready, so find out why they are not."
        )
    return advice


def _candidates(victim: Workload, budgets: list[Budget], state: SimulationState) -> Iterator[Candidate]:
    budget = budgets[0]
    if budgets[1:]:
        # The strictest budget that allows an eviction stays, because it may be what protects a quorum.
        for each in sorted(budgets, key=lambda each: (not each.never_allows, -each.at_best.disruptions_allowed)):
            others = [other for other in budgets if other is not each and set(other.workloads) >= set(each.workloads)]
            if others and not _operator_of(each):
                yield budget_fixes.delete_budget(each.pdb, [other.at_best for other in others])
    elif _operator_of(budget):
        return
    elif not budget.never_allows:
        yield budget_fixes.evict_unhealthy_pods(budget.pdb)
    else:
        yield from budget_fixes.narrow_selector(budget.status, budget.workloads) if budget.status.without_scale else ()
        ending = (each for each in budget.workloads if each is not victim and each.is_like(Job, CronJob))
        lasting = budget.at_best.healthy - sum(len(state.peek(each).pods) for each in ending)
        yield from budget_fixes.allow_eviction(budget.status, victim, max(lasting, 1))
        if isinstance(budget.pdb.spec.min_available, int):
            yield from budget_fixes.add_replica(victim, state.peek(victim).wanted)
