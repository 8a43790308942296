"""Each rule has its own file in the folder of its topic, where this module finds it."""

from importlib import import_module
from pkgutil import walk_packages

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.suspect import RootCause
from schedaudit.rules.base import Rule

# The first of these rules that explains a shortage is its symptom, and the last one takes whatever is left. Waivers
# match symptoms, so the order must not change. A rule that only names root causes or static findings is not listed.
PRECEDENCE = (
    "quota-exceeded",
    "limit-range",
    "creation-refused",
    "preempted",
    "node-name",
    "no-matching-node",
    "unusable-claim",
    "unusable-device-claim",
    "missing-topology-key",
    "exclusive-volume",
    "circular-affinity",
    "no-partner",
    "contradictory-affinity",
    "host-port-clash",
    "repelled-label",
    "rollout-anti-affinity",
    "self-repulsion",
    "spread-counts-others",
    "unsatisfiable-spread",
    "partner-out-of-reach",
    "volume-out-of-reach",
    "attach-limit",
    "devices-in-use",
    "node-lacks-feature",
    "untolerated-taint",
    "no-node-in-service",
    "no-matching-device",
    "request-too-large",
    "pod-slots",
    "fragmentation",
    "room-reserved",
)


def _find_rules() -> dict[str, Rule]:
    """Return the rules in order of precedence, followed by the others by verdict and name."""
    modules = [import_module(found.name) for found in walk_packages(__path__, f"{__name__}.")]
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    found = {each.name: each() for each in classes if issubclass(each, Rule) and hasattr(each, "name")}
    by_verdict = sorted(found, key=lambda name: (-found[name].static_verdict.severity, name))
    return {name: found[name] for name in (*PRECEDENCE, *by_verdict)}


RULES = _find_rules()


def symptom_of(diagnosis: Diagnosis) -> Rule:
    if diagnosis.is_crowded_out:  # It does not matter that a few nodes with room refuse it for other reasons.
        return RULES["pod-slots" if diagnosis.deciding_request[0] == "pods" else "room-reserved"]
    return next(RULES[name] for name in PRECEDENCE if RULES[name].explains(diagnosis))


def rule_for(diagnosis: Diagnosis, symptom: Rule, root: RootCause | None) -> tuple[Rule, Diagnosis]:
    """Return the rule that names the root cause, with the evidence from which it is to write the finding."""
    if root is not None:
        focused = diagnosis.about(root)
        if rule := next((rule for rule in (symptom, *RULES.values()) if rule.names_root_cause(focused)), None):
            return rule, focused
    return symptom, diagnosis
