"""This module warns about what a snapshot lacks."""

from collections.abc import Collection, Iterator

from schedaudit.apiserver.pod_security import ENFORCE
from schedaudit.autoscaler.node_templates import startup_keys
from schedaudit.cluster.clock import LASTING_TIME
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.bootstrap import marks_start
from schedaudit.scheduler.features import version_warnings
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.skip_reasons import may_be_partial
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import listing

NO_NODES = "the snapshot holds no nodes, so only its relations to other workloads were judged"
CROWDED = (
    "the other nodes lack room for its pods; which pods are left over depends on the order in which they move, "
    "so a workload with pods there may go short even if no finding says so"
)
TIES_CUT = (
    "the search of the scheduler's other tie-breaks hit its work limit, so a shortage that only an unlikely choice "
    "of nodes causes may be missing"
)


def nodes_left_out(placement: Placement) -> list[str]:
    """Return the nodes on which pods run but that a dump leaves out."""
    return unlisted_nodes(placement) if may_be_partial(placement.snapshot) else []


def unlisted_nodes(placement: Placement) -> list[str]:
    """Return the nodes on which pods run but that the snapshot lacks. In a complete one, they have been deleted."""
    snapshot, known = placement.snapshot, placement.nodes.index
    if not known:
        return []

    def unlisted_in(namespace: str) -> list[str]:
        pods = snapshot.table(Pod, namespace).values()
        return [pod.node for pod in pods if pod.node not in known and pod.phase == "Running"]

    return sorted(
        {name for names in snapshot.by_namespace(unlisted_nodes, unlisted_in).values() for name in names} - {""}
    )


def lacks_nodes_or_pods(snapshot: Snapshot) -> bool:
    """Any finding may depend on a node or a pod that could not be read."""
    return not snapshot.coverage.unreadable.keys().isdisjoint(("Node", "Pod"))


def broken_nodes(state: SimulationState) -> Iterator[str]:
    """Name the nodes that have long been down or starting. They may leave no workload short, and so give no finding."""
    table, startup = state.placement.nodes, startup_keys(state.snapshot)
    marked = (nodes for taint, nodes in table.tainted.items() if taint.is_outage or marks_start(taint, startup))
    numbers = sorted({number for nodes in marked for number in nodes})
    if names := [table.names[n] for n in numbers if state.clock.is_older(table.nodes[n].unready_since, LASTING_TIME)]:
        yield (
            f"for over 15 minutes, {listing(names)} {'have' if names[1:] else 'has'} been down or under a startup taint"
        )


def warnings_about(snapshot: Snapshot, has_nodes: bool, left_out: list[str]) -> Iterator[str]:
    coverage = snapshot.coverage
    yield from coverage.warnings
    yield from version_warnings(snapshot)
    if not has_nodes:
        yield "there are no nodes, so no pod was placed and nothing was simulated; add nodes, or try `check --nodes N`"
    if left_out:
        yield f"pods run on nodes that the snapshot lacks ({listing(left_out)}), so no finding is certain"
    if coverage.namespaces is not None:
        known = f"only the pods of {listing(sorted(coverage.namespaces))}" if coverage.namespaces else "no pods"
        yield f"{known} are known, so nodes may be fuller than they seem; dump with --all-namespaces"
    if not coverage.has_admission_fields and any(ENFORCE in each.labels for each in snapshot.every(Namespace)):
        yield (
            "version 0.1.0 saved this snapshot without security contexts, so Pod Security was not judged; take it again"
        )
    by_reason: dict[str, list[str]] = {}
    for kind, reason in sorted(coverage.unreadable.items()):
        by_reason.setdefault(reason, []).append(kind)
    for reason, kinds in by_reason.items():
        what = f"{listing(kinds, len(kinds))} objects"
        yield f"{what} could not be read ({reason}), so what depends on them is not certain or was not judged"


def placeholders(workloads: Collection[Ref]) -> Iterator[str]:
    for ref in workloads:
        yield f"{ref} has a negative priority, so it is taken to be a placeholder that may be short or preempted"


def unjudged_preemptors(workloads: Collection[Ref]) -> Iterator[str]:
    if workloads:
        yield (
            f"pods of {listing(map(str, workloads))} have a higher priority, and whether they would preempt these "
            "was not fully judged; an audit of the whole cluster says why"
        )


def unsearched_places(places: Collection[str]) -> Iterator[str]:
    if places:
        yield f"for the pods of {listing(places)}, {TIES_CUT}"


def crowded_zones(zones: Collection[str]) -> Iterator[str]:
    """One order of the displaced pods is simulated, and a victim is reported for only a few zones."""
    if zones:
        named = f"any of the zones {listing(sorted(zones), len(zones))}" if len(zones) > 1 else f"the zone {min(zones)}"
        yield f"if {named} is lost, {CROWDED}"
