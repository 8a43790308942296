from collections.abc import Iterator
from functools import reduce

from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.namespace_objects import NAMESPACE_NAME
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, kubectl
from schedaudit.rules.admission.common import RefusalRule, denial_of, refuses
from schedaudit.rules.base import SharedCause, is_now
from schedaudit.simulation.core.webhooks import RequiredWebhook
from schedaudit.snapshot.snapshot import Deletion
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


def _webhook(diagnosis: Diagnosis) -> RequiredWebhook:
    required: RequiredWebhook = denial_of(diagnosis).subject
    return required


def _guards_itself(diagnosis: Diagnosis) -> bool:
    required, snapshot = _webhook(diagnosis), diagnosis.state.snapshot
    return any(required.guards(shapes_of(server, snapshot)[0], snapshot) for server in required.servers)


def _is_unserved(diagnosis: Diagnosis) -> bool:
    required = _webhook(diagnosis)
    return required.is_traced and not diagnosis.state.webhooks.has_endpoint(required, is_reported=True)


def _awaits_creation(server: Workload, diagnosis: Diagnosis) -> bool:
    """Return whether the webhook's workload wants pods and has none, not even a Pending one."""
    model = diagnosis.state.peek(server)
    return bool(model.wanted) and not model.bound() and not model.pending


def _state_of(server: Workload, diagnosis: Diagnosis) -> str:
    model = diagnosis.state.peek(server)
    if not model.wanted:
        return "is scaled to zero"
    if _awaits_creation(server, diagnosis):
        return "has no pod"
    return "has no ready pod" if model.bound() else "has no pod on a node"


class WebhookUnavailable(RefusalRule):
    name = "webhook-unavailable"
    title = "A webhook that must approve the pod cannot be called"
    description = (
        "A webhook with the failure policy Fail covers the pod, and its Service is missing or selects no ready pod. If "
        "the webhook also covers its own pods, it cannot come back once the last one has gone."
    )
    impact = "No pod can be created anywhere in the webhook's scope. Running pods hide this until they are replaced."
    example = "A policy engine is scaled to zero and back, and must approve its own pods."
    remediation = "Bring back the webhook's pods, and exempt their namespace. Delete a configuration that is left over."
    denier = Denier.WEBHOOK

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        required, (configuration,) = _webhook(diagnosis), super().culprits(diagnosis)
        detail = "refuses pods while its webhook cannot be called"
        if _guards_itself(diagnosis):
            detail += ", including the webhook's own"
        servers = [
            Culprit(
                server.ref,
                "spec.replicas" if isinstance(server.obj, Replicated) else "spec",
                configuration.nodes,
                configuration.label,
                f"serves the webhook {required.webhook.name}, and {_state_of(server, diagnosis)}",
            )
            for server in (required.servers if _is_unserved(diagnosis) else ())
        ]
        return [*servers, configuration._replace(detail=detail)]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        required = _webhook(diagnosis)
        name = required.webhook.name
        if culprits[1:]:
            clause = f"{diagnosis.audience.name(culprits[0].owner)} {culprits[0].detail}"
            if _guards_itself(diagnosis) and _awaits_creation(required.servers[0], diagnosis):
                clause += ", which it would have to approve itself"
        elif _is_unserved(diagnosis):
            clause = (
                f"the Service of the webhook {name} {'selects no workload' if required.service else 'does not exist'}"
            )
        else:
            clause = f"the API server cannot call the webhook {name}"
        return SharedCause((self.name, required.configuration.ref), clause)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        refusal = f"so the API server {refuses(diagnosis)} {diagnosis.victim.ref.name}'s next pod"
        if not is_now(diagnosis) and diagnosis.victim in _webhook(diagnosis).servers:
            return (
                f"{diagnosis.victim.ref.name} serves a webhook that must approve its own pods, and none "
                f"would be left, {refusal}"
            )
        return f"{self.cause(diagnosis, culprits).clause}, {refusal}"

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        required = _webhook(diagnosis)
        if not _is_unserved(diagnosis):
            yield (
                "The refusal says why the call fails. A certificate, a NetworkPolicy or a firewall is the usual cause."
            )
        for server in required.servers if _is_unserved(diagnosis) else ():
            if diagnosis.state.peek(server).pods and not diagnosis.audience.hides(server.ref):
                name = diagnosis.audience.name(server.ref)
                yield (
                    f"No patch can make the pods of {name} ready. Its own finding, or their events and "
                    f"logs, say why they are not."
                )

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        required = _webhook(diagnosis)
        ref, path, name = required.configuration.ref, ("webhooks", required.position), required.webhook.name
        alike = [
            each for each in diagnosis.state.webhooks.required if each.servers and each.servers == required.servers
        ]
        if any(diagnosis.audience.hides(server.ref) for server in required.servers):
            return  # Each of these fixes concerns the webhook's namespace.
        parts = [_exempt_own_namespace(alike)] if _guards_itself(diagnosis) else []
        for server in required.servers[:1]:
            if isinstance(server.obj, Replicated) and not server.obj.spec.wanted:
                summary = f"Scale {diagnosis.audience.name(server.ref)} back up to 1 replica"
                parts.append(Candidate(FixKind.CORRECT, summary, [Edit(server.ref, ("spec", "replicas"), 1)]))
        if parts:
            yield reduce(Candidate.joined, parts)
        elif _is_unserved(diagnosis) and not required.servers:
            yield Candidate(
                FixKind.CORRECT,
                f"Delete the {ref.kind} {ref.name}, whose webhook nothing serves",
                [],
                "Do this only if the webhook's software was uninstalled. Otherwise install it again.",
                commands=(kubectl("delete", ref.kind.lower(), ref.name),),
                effects=(Deletion(ref),),
            )
        edits = [Edit(each.configuration.ref, ("webhooks", each.position, "failurePolicy"), "Ignore") for each in alike]
        yield Candidate(
            FixKind.DROP,
            f"Let pods be created while the webhook {name} cannot be called",
            edits or [Edit(ref, (*path, "failurePolicy"), "Ignore")],
            "Until the webhook is back, pods are admitted without its checks and changes.",
        )


def _exempt_own_namespace(webhooks: list[RequiredWebhook]) -> Candidate:
    namespace = webhooks[0].servers[0].ref.namespace
    exemption = {"key": NAMESPACE_NAME, "operator": "NotIn", "values": [namespace]}
    path = "namespaceSelector", "matchExpressions", APPEND
    return Candidate(
        FixKind.CORRECT,
        f"Exempt the webhook's own namespace from {listing(each.webhook.name for each in webhooks)}",
        [Edit(each.configuration.ref, ("webhooks", each.position, *path), exemption) for each in webhooks],
        "The webhook no longer checks the pods of that namespace.",
    )
