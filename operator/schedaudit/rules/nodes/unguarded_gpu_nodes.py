from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.requests import is_accelerator
from schedaudit.diagnosis.culprits import MOST_CULPRITS, Blame
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.rules.base import Rule
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Mask


class UnguardedGpuNodes(Rule):
    name = "unguarded-gpu-nodes"
    title = "Ordinary pods can fill the GPU nodes that it needs"
    finds = (
        "A workload that requests a GPU or another accelerator, where the nodes that have one carry no taint "
        "and the cluster also has ordinary nodes."
    )
    hurts = "Ordinary pods favour the large, empty GPU nodes. Once they take the CPU or memory, the GPUs stand idle."
    example = "A training job waits for CPU on a node with four free GPUs, which web servers have filled."
    way_out = "Taint the GPU nodes, and give the workloads that need them a toleration."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        nodes = context.state.placement.nodes
        for victim in context.subjects:
            shape = context.shape(victim)
            for resource in shape.demands.requests:
                if not is_accelerator(resource) or victim.is_daemon:
                    continue
                able = context.able(shape)
                exposed = np.flatnonzero(able & _unguarded(resource, nodes)).tolist()
                if exposed:
                    detail = f"offers {resource}, and has no taint"
                    blames = [
                        Blame(nodes.nodes[n].ref, "spec.taints", 1, resource, detail) for n in exposed[:MOST_CULPRITS]
                    ]
                    share = f"{len(exposed)} of its {able.sum()} nodes" if able.sum() > 1 else "its only node"
                    summary = (
                        f"{victim.ref.name} needs {resource}, and no taint keeps ordinary pods from filling {share}"
                    )
                    yield StaticFinding(victim, summary, blames, len(exposed) - len(blames))


def _unguarded(resource: str, nodes: NodeTable) -> Mask:
    """None, where ordinary pods have nowhere else to go."""
    untainted, offers = ~nodes.untolerated(()), nodes.allocatable(resource) > 0
    return untainted & offers if (untainted & ~offers).any() else nodes.nowhere
