"""This module lists what a scenario costs even if it completes, and the actions of the run that is shown."""

from collections.abc import Collection
from typing import Any

from schedaudit.api.base import ObjectRef
from schedaudit.api.scenario_result import DeletedData, LostPod, Outage, Replay
from schedaudit.cluster.meta import Ref
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.scenario.harm import Harm, HarmKind


def losses_and_replay(exploration: Exploration, in_scope: Collection[Ref]) -> dict[str, Any]:
    """Return these fields of a ScenarioResult."""
    journal = exploration.shown.journal
    # A replacement is never ready before a node's other evictions have been tried, whatever the scheduler does.
    outages = [played.journal.outages for played in exploration.played if played.evicts_at_once]
    first = {ref: outage for each in reversed(outages) for ref, outage in each.items()}
    return {
        "order": journal.order_in(),
        "outages": [
            Outage(
                subject=ObjectRef.of(ref),
                pods=pods,
                occasion=occasion,
                in_every_run=all(ref in each for each in outages),
            )
            for ref, (pods, occasion) in sorted(first.items())
            if ref in in_scope and not _ends_without_pods(exploration.hurt.get(ref), pods)
        ],
        "lost_pods": [
            LostPod(subject=ObjectRef.of(ref), node=node)
            for ref, node in sorted(journal.lost_pods.items())
            if ref in in_scope
        ],
        "deleted_data": [
            DeletedData(subject=ObjectRef.of(ref), pods=pods, volumes=volumes)
            for ref, (pods, volumes) in sorted(journal.deleted_data.items())
            if ref in in_scope
        ],
        "replay": Replay(nodes=list(journal.nodes.values()), actions=[entry.to_action() for entry in journal.entries]),
    }


def _ends_without_pods(harm: Harm | None, pods: int) -> bool:
    """Such a workload has a finding, and its loss does not pass."""
    return harm is not None and harm.kind in (HarmKind.SHORT, HarmKind.STRANDED) and harm.missing >= pods
