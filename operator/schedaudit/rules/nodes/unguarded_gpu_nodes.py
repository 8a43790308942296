from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.requests import is_accelerator
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS, Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Mask


class UnguardedGpuNodes(Rule):
    name = "unguarded-gpu-nodes"
    title = "Ordinary pods can fill the GPU nodes that the workload needs"
    description = (
        "The workload requests a GPU or another accelerator, the nodes that have one are not tainted, and the cluster "
        "also has ordinary nodes."
    )
    impact = (
        "The scheduler prefers the large, empty GPU nodes. Once ordinary pods take their CPU or memory, the GPUs are "
        "idle."
    )
    example = "A training job waits for CPU on a node with four free GPUs, which web servers have filled."
    remediation = "Taint the GPU nodes, and give the workloads that need them a toleration."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        nodes = context.state.placement.nodes
        for victim in context.subjects:
            shape = context.shape(victim)
            for resource in shape.demands.requests:
                if not is_accelerator(resource) or victim.is_daemon:
                    continue
                fitting = context.fitting_nodes(shape)
                exposed = np.flatnonzero(fitting & _unguarded(resource, nodes)).tolist()
                if exposed:
                    detail = f"offers {resource}, and has no taint"
                    culprits = [
                        Culprit(nodes.nodes[n].ref, "spec.taints", 1, resource, detail) for n in exposed[:MOST_CULPRITS]
                    ]
                    share = f"{len(exposed)} of its {fitting.sum()} nodes" if fitting.sum() > 1 else "its only node"
                    summary = (
                        f"{victim.ref.name} needs {resource}, and no taint keeps ordinary pods from filling {share}"
                    )
                    yield StaticFinding(victim, summary, culprits, len(exposed) - len(culprits))


def _unguarded(resource: str, nodes: NodeTable) -> Mask:
    """Return the untainted nodes with the resource, or no nodes if ordinary pods have nowhere else to run."""
    untainted, offers = ~nodes.untolerated(()), nodes.listed(resource) > 0
    return untainted & offers if (untainted & ~offers).any() else nodes.nowhere
