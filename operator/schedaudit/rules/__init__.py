"""Each rule has its own file in the folder of its topic, where this module finds it."""

from importlib import import_module
from pkgutil import walk_packages

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.rules.base import Rule

# A shortage belongs to the first of these rules that explains it, so conflicts of configuration come before capacity.
# The last one takes whatever is left. A rule that reports only static findings is not listed.
PRECEDENCE = (
    "quota-exceeded",
    "limit-range",
    "creation-refused",
    "preempted",
    "node-name",
    "no-matching-node",
    "unusable-claim",
    "missing-topology-key",
    "exclusive-volume",
    "circular-affinity",
    "no-partner",
    "contradictory-affinity",
    "host-port-clash",
    "repelled-label",
    "self-repulsion",
    "spread-counts-others",
    "unsatisfiable-spread",
    "partner-out-of-reach",
    "volume-out-of-reach",
    "attach-limit",
    "untolerated-taint",
    "no-node-in-service",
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


def rule_for(diagnosis: Diagnosis) -> Rule:
    return next(RULES[name] for name in PRECEDENCE if RULES[name].explains(diagnosis))
