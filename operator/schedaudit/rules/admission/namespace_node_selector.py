from collections.abc import Iterator

from schedaudit.apiserver.denial import Denial
from schedaudit.apiserver.pod_node_selector import SELECTOR_FIELD, NamespaceSelector
from schedaudit.cluster.annotations import NAMESPACE_NODE_SELECTOR
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.pod_shape import NodeRule
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import stuck_pods
from schedaudit.fixes.candidate import Candidate, FixKind, annotated, in_pod, kubectl
from schedaudit.rules.admission.common import refuses
from schedaudit.rules.base import Rule


def _selector(diagnosis: Diagnosis) -> NamespaceSelector | None:
    subject = diagnosis.suspect and diagnosis.suspect.subject
    subject = subject.subject if isinstance(subject, Denial) else subject
    return subject if isinstance(subject, NamespaceSelector) else None


class NamespaceNodeSelector(Rule):
    name = "namespace-node-selector"
    title = "The namespace adds a node selector that the pod cannot meet"
    description = (
        "The PodNodeSelector plugin adds the namespace's selector to each pod, and refuses a pod that contradicts it. "
        "The plugin is off by default, so the finding is certain only if the namespace's pods show that it is on."
    )
    impact = (
        "The selector is in no manifest. A DaemonSet does not know of it, so its pods for other nodes stay Pending."
    )
    example = "A namespace is confined to role=app, and an agent in it is meant for every node."
    remediation = (
        "Move the workload to another namespace, remove the annotation, or give the workload the same selector."
    )

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return _selector(diagnosis) is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        selector = _selector(diagnosis)
        assert selector is not None
        nodes = diagnosis.nodes.excluded_by(NodeRule(tuple(selector.labels.items())))
        detail = f"confines its pods to nodes with {selector}"
        own = Culprit(selector.namespace, SELECTOR_FIELD, 0, str(selector), detail).ruling_out(nodes, diagnosis.nodes)
        return [own] if diagnosis.shortage.denial else minimal_culprits(diagnosis, own=[own])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name = diagnosis.victim.ref.name
        if diagnosis.shortage.denial:
            effect = f"{name}'s own node selector contradicts that, so the API server {refuses(diagnosis)} its pods"
        elif diagnosis.victim.is_daemon:
            effect = f"{name} also creates pods for the other nodes"
        else:
            effect = f"{name} {'does not fit on them' if diagnosis.targeted.any() else 'can use no such node'}"
        return f"the namespace {culprits[0].owner.name} {culprits[0].detail}, and {effect}"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        selector, victim = _selector(diagnosis), diagnosis.victim
        assert selector is not None
        namespace = diagnosis.state.snapshot.table(Namespace)[victim.ref.namespace]
        removal = Candidate(
            FixKind.CHANGE_ADMISSION,
            f"Remove the node selector from the namespace {namespace.name}",
            [],
            f"Every pod in {namespace.name} may then run on nodes without {selector}. If that must not happen, "
            f"move {victim.ref.name} to another namespace instead.",
            commands=(kubectl("annotate", "namespace", namespace.name, f"{NAMESPACE_NODE_SELECTOR}-"),),
            effects=(annotated(namespace, NAMESPACE_NODE_SELECTOR, None),),
        )
        yield stuck_pods.then_delete_pending(removal, victim)
        yield Candidate(
            FixKind.LOOSEN,
            f"Give {victim.ref.name} the namespace's node selector {selector}",
            [in_pod(victim, ("spec", "nodeSelector", key), value) for key, value in selector.labels.items()],
            f"{victim.ref.name} then runs only on nodes with {selector}.",
        )
