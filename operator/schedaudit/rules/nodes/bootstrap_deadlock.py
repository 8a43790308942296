from collections.abc import Iterator

import numpy as np

from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.bootstrap import BlockedComponent, blocked_components
from schedaudit.diagnosis.culprits import node_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.root_cause.node_conditions import State, some_names
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.node_repair import back_in_service
from schedaudit.fixes.tolerations import add_tolerations
from schedaudit.rules.base import Rule, SharedCause, StaticFinding
from schedaudit.rules.nodes.common import affected_nodes, condition_of
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.text import listing


def _blocked(diagnosis: Diagnosis) -> BlockedComponent | None:
    condition = condition_of(diagnosis)
    if condition is None or condition.state not in (State.NOT_READY, State.ZONE_DOWN):
        return None
    found = [each for each in blocked_components(diagnosis.state) if (each.nodes & affected_nodes(diagnosis)).any()]
    return next((each for each in found if each.workload is diagnosis.victim), found[0] if found else None)


def _culprit(blocked: BlockedComponent) -> Culprit:
    workload, taints = blocked.workload, listing(map(str, blocked.taints))
    return Culprit(
        workload.ref,
        workload.field("spec.tolerations"),
        int(blocked.nodes.sum()),
        taints,
        f"does not tolerate {taints}",
    )


def _clause(blocked: BlockedComponent, table: NodeTable, audience: Audience) -> str:
    are = "is" if blocked.nodes.sum() == 1 else "are"
    waits = f"{some_names(table, blocked.nodes)} {are} not ready, waiting for {audience.name(blocked.workload.ref)}"
    return f"{waits}, which {_culprit(blocked).detail}"


class BootstrapDeadlock(Rule):
    name = "bootstrap-deadlock"
    title = "The component that would make nodes ready does not tolerate their taints"
    description = (
        "Nodes have been not ready, uninitialized or under a startup taint for 15 minutes, and the network plugin, "
        "cloud controller or agent that ends this cannot run on them. The finding is Potential while no pod needs them."
    )
    impact = "The nodes wait for the component, and the component waits for the nodes."
    example = "A cloud controller tolerates uninitialized nodes, but not nodes that are not ready."
    remediation = "Let the component tolerate the taints."

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return _blocked(diagnosis) is not None

    def _evidence(self, diagnosis: Diagnosis) -> BlockedComponent:
        blocked = _blocked(diagnosis)
        assert blocked is not None
        return blocked

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return [_culprit(self._evidence(diagnosis)), *node_culprits(diagnosis)]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        blocked = self._evidence(diagnosis)
        return SharedCause((self.name, blocked.workload.ref), _clause(blocked, diagnosis.nodes, diagnosis.audience))

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        blocked = self._evidence(diagnosis)
        is_own, them = blocked.workload is diagnosis.victim, "it" if blocked.nodes.sum() == 1 else "them"
        return self.cause(diagnosis, culprits).clause + (
            "" if is_own else f", and {diagnosis.victim.ref.name} needs {them}"
        )

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        blocked, condition = self._evidence(diagnosis), condition_of(diagnosis)
        assert condition is not None
        started = (condition.repaired(diagnosis.nodes.nodes[n]) for n in np.flatnonzero(blocked.nodes).tolist())
        name = diagnosis.audience.name(blocked.workload.ref)
        yield Candidate(
            FixKind.RESTORE_NODES,
            f"Let {name} tolerate {listing(map(str, blocked.taints))}",
            add_tolerations(blocked.workload, blocked.taints),
            f"This assumes that the nodes become ready once {name} runs.",
            effects=back_in_service(started, diagnosis.state),
        )

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for blocked in blocked_components(context.state):
            victim = blocked.workload
            if victim.ref not in context.short and victim in context.subjects:
                summary = _clause(blocked, context.state.placement.nodes, context.audience(victim))
                yield StaticFinding(victim, summary, [_culprit(blocked)])
