"""Compare the nodes, the message and the allocated devices with the scheduler's recorded answers."""

from collections import Counter

from schedaudit.api.explanation import Explanation
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.pod import Pod
from schedaudit.engine.explain import explain
from schedaudit.scheduler.state.placement import Placement
from testbed.client import Json
from testbed.differential.devices.generate import NAMESPACE
from testbed.differential.outcome import Outcome, snapshot_of

_ERROR = 'running "DynamicResources" filter plugin'


def objects(recording: Json) -> list[Json]:
    return [*recording["cluster"], *recording["steps"][-1]["before"]]


def compare(recording: Json) -> Outcome:
    outcome, policy = Outcome(), PolicySpec(scheduler_configuration=recording["configuration"])
    for real in recording["steps"]:
        name = real["pod"]["metadata"]["name"]
        snapshot = snapshot_of([*recording["cluster"], *real["before"], real["pod"]], recording["version"])
        result, placement = explain(snapshot, policy, None), Placement(snapshot)
        pod, node = snapshot.table(Pod, NAMESPACE)[name], placement.nodes.index.get(real["chosenNode"])
        # The scheduler meets a node's pools and slices in no fixed order.
        is_fixed = node is not None and _has_one_slice(node, placement, recording["cluster"])
        if not result.explanations:
            difference: str | None = f"not explained: {result.skipped}"
        else:
            difference = _difference(real, result.explanations[0])
        if node is not None and is_fixed:
            difference = difference or _allocation_difference(real, pod, node, placement)
        if difference:
            outcome.differences.append(f"seed {recording['seed']}, {name}: {difference}")
        outcome.counts.update(
            {
                "pods": 1,
                "agreed": not difference,
                "placed": node is not None,
                "compared device by device": is_fixed,
                "with a claim that was already allocated": any(
                    map(placement.devices.allocation, placement.devices.uses(pod))
                ),
                "ended in an error": _ERROR in (real["message"] or ""),
            }
        )
    return outcome


def summary(counts: Counter[str]) -> str:
    shares = ", ".join(f"{count} {what}" for what, count in counts.items() if what not in ("pods", "agreed"))
    return f"{counts['agreed']} of {counts['pods']} pods agree on nodes, message and devices ({shares})"


def _has_one_slice(node: int, placement: Placement, cluster: list[Json]) -> bool:
    pools = {pool.id for pool in placement.devices.pools.get(node, ())}
    specs = (obj["spec"] for obj in cluster if obj["kind"] == "ResourceSlice")
    return (
        sum((spec["driver"], spec["pool"]["name"]) in pools and spec["pool"]["generation"] > 1 for spec in specs) == 1
    )


def _difference(real: Json, mine: Explanation) -> str | None:
    if sorted(mine.feasible_nodes) != real["feasibleNodes"]:
        return (
            f"fits {sorted(mine.feasible_nodes)} ({mine.scheduler_message}), really {real['feasibleNodes']} "
            f"({real['message']})"
        )
    if _ERROR in (real["message"] or ""):  # The rest of the message names whichever node failed first.
        is_same = "ends in an error" in (mine.scheduler_message or "")
    else:
        is_same = mine.scheduler_message == real["message"]
    return None if is_same else f"says {mine.scheduler_message!r}, really {real['message']!r}"


def _allocation_difference(real: Json, pod: Pod, node: int, placement: Placement) -> str | None:
    devices = placement.devices
    devices.allocate(pod, node)
    placement.add(pod, node)
    keys = {use.key for use in devices.uses(pod)}
    published = (each.id for pools in devices.pools.values() for pool in pools for each in pool.devices)
    mine = {(*each.pool, each.name) for each in published if keys.intersection(devices.holders(each))}
    results = (each for claim in real["claims"] for each in claim["status"]["allocation"]["devices"]["results"])
    theirs = {(each["driver"], each["pool"], each["device"]) for each in results if not each.get("adminAccess")}
    return None if mine == theirs else f"allocates {sorted(mine)}, really {sorted(theirs)}"
