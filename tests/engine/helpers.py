"""Audits that must not hide a failing rule, and the cases of the rule tables."""

from dataclasses import dataclass, field

from schedaudit.cluster.podspec import REQUIRED
from schedaudit.snapshot.snapshot import Coverage
from tests import builders

POD = "spec.template.spec"
ANTI_AFFINITY = f"{POD}.affinity.podAntiAffinity.{REQUIRED}[0]"
AFFINITY = f"{POD}.affinity.podAffinity.{REQUIRED}[0]"
ALL_TRIGGERS = ["restart", "rollout", "scale", "drain", "zone-loss"]


def audited(*objects, **policy):
    result = builders.audit_of(*objects, **policy)
    notes = [*result.warnings, *(skipped.reason for skipped in result.skipped)]
    assert not [note for note in notes if "failed" in note and "rule" in note]
    return result


def incidents(*objects, **policy):
    """The Blocking and Latent findings of a cluster that can be judged whole."""
    result = audited(*objects, **policy)
    assert result.judged == result.workloads, result.skipped
    return [finding for finding in result.findings if finding.verdict != "Potential"]


def outline(findings):
    return [f"{finding.victim.name}: {finding.verdict} {finding.rule}" for finding in findings]


def as_files(*objects, **coverage):
    """The coverage that these objects have when they are read from files."""
    return Coverage(frozenset(obj["kind"] for obj in builders.flat(objects)), **coverage)


@dataclass
class Fires:
    """`web` has one finding under the rule. `expected` is like "Latent on rollout, scale", with a "?" if uncertain."""

    rule: str
    objects: list
    expected: str
    summary: str
    culprits: dict[str, str] | list[tuple[str, str]]
    """Each one's name and field, in order. A list is for names that repeat."""
    policy: dict = field(default_factory=dict)


@dataclass
class DoesNotFire:
    """A look-alike. Nothing has a finding under the rule, and nothing is short unless `but` names the rule."""

    rule: str
    why: str
    objects: list
    but: str = ""
    policy: dict = field(default_factory=dict)
