"""These candidates let a drain evict the pods that a PodDisruptionBudget holds."""

from collections.abc import Iterator, Sequence

import msgspec

from schedaudit.apiserver.eviction import BudgetStatus
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, kubectl
from schedaudit.snapshot.snapshot import Deletion
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count, listing

_REPLACES = "schedaudit.io/replaces"


def allow_eviction(status: BudgetStatus, victim: Workload, pods: int) -> Iterator[Candidate]:
    """`pods` is the number of pods that the budget selects when all are healthy."""
    pdb, name, kind = status.pdb, victim.ref.name, FixKind.ALLOW_EVICTION
    if isinstance(victim.obj, Pod):
        kind, loss = FixKind.LOSE_POD, f"A drain then deletes the pod {name} for good, since it has no controller."
    elif pods == 1:
        loss = f"During a drain, {name} is down until its pod has been replaced."
    else:
        loss = f"During a drain, {name} may run one pod short."
    # maxUnavailable follows the replicas. Where they cannot be counted, only a fixed minAvailable works.
    for field, other, value in (("maxUnavailable", "minAvailable", 1), ("minAvailable", "maxUnavailable", pods - 1)):
        edits = [Edit(pdb.ref, ("spec", other), None), Edit(pdb.ref, ("spec", field), value)]
        if field == "minAvailable" or (not status.without_scale and isinstance(victim.obj, Replicated)):
            yield Candidate(kind, f"Set the PodDisruptionBudget {pdb.name} to {field} {value}", edits, loss)


def narrow_selector(status: BudgetStatus, workloads: Sequence[Workload]) -> Iterator[Candidate]:
    """Keep the budget to the one workload among its `workloads` whose replicas can be counted."""
    pdb, counted = status.pdb, [each for each in workloads if each.ref not in status.without_scale]
    if len(counted) == 1 and (selector := counted[0].selector):
        others = listing(ref.name for ref in status.without_scale)
        yield Candidate(
            FixKind.CORRECT,
            f"Let the PodDisruptionBudget {pdb.name} select only {counted[0].ref.name}: {selector.compile()}",
            [Edit(pdb.ref, ("spec", "selector"), msgspec.to_builtins(selector))],
            f"The budget no longer protects the pods of {others}.",
        )
    if all(ref.kind in ("Job", "CronJob") for ref in status.without_scale) and counted:
        without_jobs = {"key": "job-name", "operator": "DoesNotExist"}
        yield Candidate(
            FixKind.CORRECT,
            f"Let the PodDisruptionBudget {pdb.name} leave out the pods of Jobs",
            [Edit(pdb.ref, ("spec", "selector", "matchExpressions", APPEND), without_jobs)],
            "The budget no longer protects those pods.",
        )


def evict_unhealthy_pods(pdb: PodDisruptionBudget) -> Candidate:
    return Candidate(
        FixKind.CORRECT,
        f"Let the PodDisruptionBudget {pdb.name} always allow the eviction of pods that are not ready",
        [Edit(pdb.ref, ("spec", "unhealthyPodEvictionPolicy"), "AlwaysAllow")],
        "A pod that is still starting may be evicted before it has become ready.",
    )


def add_replica(victim: Workload, replicas: int) -> Iterator[Candidate]:
    obj, bounds, name, more = victim.obj, victim.replica_range, victim.ref.name, replicas + 1
    if not isinstance(obj, Replicated):
        return
    caveat = (
        f"Check that {name} can run {more} replicas."
        if replicas == 1
        else f"{name} reserves capacity for one more pod."
    )
    if bounds is None:
        edits = [Edit(obj.ref, ("spec", "replicas"), more)]
        yield Candidate(FixKind.MORE_REPLICAS, f"Raise {name}'s replicas to {more}", edits, caveat)
    elif more <= bounds.most:
        summary = f"Raise {bounds.fields[0]} of {name}'s {bounds.owner.kind} to {more}"
        yield Candidate(FixKind.MORE_REPLICAS, summary, [Edit(bounds.owner, ("spec", bounds.fields[0]), more)], caveat)


def delete_budget(pdb: PodDisruptionBudget, others: Sequence[BudgetStatus]) -> Candidate:
    kept, names, namespace = others[0], [each.pdb.name for each in others], f"--namespace={pdb.namespace}"
    # When a pod changes, the disruption controller updates only one of its budgets, at random, so the status of the
    # others may be out of date. Any change to a budget makes the controller compute its status again.
    refresh = kubectl("annotate", "poddisruptionbudget", *names, namespace, "--overwrite", f"{_REPLACES}={pdb.name}")
    return Candidate(
        FixKind.CORRECT,
        f"Delete the PodDisruptionBudget {pdb.name}, all of whose pods {listing(names)} also selects",
        [],
        f"{kept.pdb.name} then lets {count(kept.disruptions_allowed, 'pod')} be down at once. "
        f"Remove {pdb.name} from its source too, or it will come back. "
        f"The annotation only makes Kubernetes bring the status of {listing(names)} up to date.",
        commands=(kubectl("delete", "poddisruptionbudget", pdb.name, namespace), refresh),
        effects=(Deletion(pdb.ref),),
    )
