from collections.abc import Iterator

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.pod_security import ENFORCE, SecurityPolicy
from schedaudit.apiserver.pod_security_standards import LEVELS, Violation
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, in_pod, kubectl, path_of, written
from schedaudit.rules.admission.common import RefusalRule, denial_of, refuses
from schedaudit.rules.base import SharedCause
from schedaudit.text import listing


def _violations(diagnosis: Diagnosis, level: str = "") -> list[Violation]:
    policy: SecurityPolicy = denial_of(diagnosis).subject
    snapshot, annotations = diagnosis.state.snapshot, written(diagnosis.victim).metadata.annotations
    if not snapshot.coverage.has_admission_fields:
        return []
    spec = diagnosis.model.admitted().spec if diagnosis.victim.obj else diagnosis.shape.spec
    return policy._replace(level=level or policy.level).check(spec, annotations, snapshot)


class PodSecurity(RefusalRule):
    name = "pod-security"
    title = "The namespace's Pod Security level forbids the next pod"
    description = "The pod violates the baseline or restricted level that its namespace enforces."
    impact = (
        "The workload is accepted but its pods are not. A new level does not affect running pods, so the first one "
        "that is replaced does not come back."
    )
    example = "A log agent mounts a hostPath, in a namespace that enforces the baseline level."
    remediation = "State the missing restrictions, or run the workload in a namespace with a level that allows it."
    denier = Denier.POD_SECURITY

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        denial, victim, nodes = denial_of(diagnosis), diagnosis.victim, diagnosis.placement.node_count
        assert denial.owner is not None
        level = denial.subject.level
        found = [Culprit(denial.owner, denial.field, nodes, f"{ENFORCE}={level}", f"enforces the {level} level")]
        if violations := _violations(diagnosis):
            detail = f"violates it: {listing((each.reason for each in violations), 6)}"
            found.append(
                Culprit(victim.ref, victim.field(f"spec.{violations[0].field}"), nodes, violations[0].reason, detail)
            )
        return found

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        level, namespace = denial_of(diagnosis).subject.level, culprits[0].owner
        return SharedCause(
            (self.name, namespace), f"the namespace {namespace.name} enforces the {level} Pod Security level"
        )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        reasons = listing((each.reason for each in _violations(diagnosis)), 6)
        refusal = f"{refuses(diagnosis)} {diagnosis.victim.ref.name}'s next pod"
        return f"{self.cause(diagnosis, culprits).clause}, which {refusal}" + (
            reasons and f" for these violations: {reasons}"
        )

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if stated := [each for each in _violations(diagnosis) if not each.remedy]:
            yield f"If {diagnosis.victim.ref.name} can do without it, change its pod first: {stated[0].detail}."

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        victim, violations = diagnosis.victim, _violations(diagnosis)
        own = {field for field, _ in written(victim).spec.all_containers()} | {"securityContext"}
        settings = {field: value for each in violations for field, value in each.remedy.items()}
        if violations and all(each.remedy for each in violations) and all(f.partition(".")[0] in own for f in settings):
            yield Candidate(
                FixKind.CORRECT,
                f"Give {victim.ref.name} the security context that the restricted level asks for",
                [in_pod(victim, path_of(f"spec.{field}"), value) for field, value in settings.items()],
                "Its containers then run without capabilities, and start only if their user is numeric and not root.",
            )
        namespace = diagnosis.state.snapshot.table(Namespace).get(victim.ref.namespace)
        enforced = denial_of(diagnosis).subject.level
        lower = LEVELS[LEVELS.index(enforced) + 1 :] if enforced in LEVELS else ()
        level = next((each for each in lower if violations and not _violations(diagnosis, each)), None)
        if namespace and level:
            yield Candidate(
                # A pod that passes the baseline level needs no access to its node, so it can usually be restricted.
                FixKind.DROP if level == "baseline" else FixKind.CHANGE_ADMISSION,
                f"Lower the Pod Security level of the namespace {namespace.name} to {level}",
                [],
                f"Every pod in {namespace.name} may then do what that level allows. If the namespace is shared, "
                f"move {victim.ref.name} to one of its own instead.",
                commands=(kubectl("label", "namespace", namespace.name, f"{ENFORCE}={level}", "--overwrite"),),
                effects=(
                    replace(
                        namespace, metadata=replace(namespace.metadata, labels=namespace.labels | {ENFORCE: level})
                    ),
                ),
            )
