"""This module matches stored findings with current ones whose ids differ, so that a problem is announced only once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref

_T = TypeVar("_T")


def match_rule_changes(ended: Iterable[tuple[Ref, _T]], new: Iterable[Finding]) -> tuple[dict[str, _T], list[_T]]:
    """Pair new findings, in order, with ended ones on the same victim. Return the pairs by id, and the unpaired rest.

    If one finding appears on a victim as another disappears, it is the same problem under a different rule.
    """
    by_victim: dict[Ref, list[_T]] = {}
    for victim, record in ended:
        by_victim.setdefault(victim, []).append(record)
    matched = {f.id: records.pop(0) for f in new if (records := by_victim.get(f.victim.ref))}
    return matched, [record for records in by_victim.values() for record in records]


class LegacyRecord(NamedTuple):
    """Version 0.1.0 stored this finding. It has no cause id, and its rule may name a symptom."""

    victim: Ref
    severity: int
    """This is the severity that was announced, or 0 if none was."""


class Migration(NamedTuple):
    """A current finding takes over the state of the legacy records that reported the same shortage."""

    finding: Finding
    legacy_ids: list[str]
    """The record that was announced with the worst verdict comes first."""
    is_split_off: bool
    """This is true if a worse finding also takes over the first record. This one then keeps its own verdict."""


def match_legacy_records(
    records: Mapping[str, LegacyRecord], findings: Sequence[Finding]
) -> tuple[list[Migration], set[str]]:
    """Return the migrations, and the ids of the records that current findings replace.

    One record can become several findings, and several records can become one. The id of a record can also belong to
    a milder finding now, so an equal id alone does not decide which finding continues the record.
    """
    current = [finding for finding in findings if records and finding.cause_id]
    migrations, replaced = [], set[str]()
    for finding in sorted(current, key=lambda finding: (-finding.verdict.severity, not finding.certain)):
        severities = {
            key: min(records[key].severity, finding.verdict.severity) if key in replaced else records[key].severity
            for key in (finding.id, *finding.symptom_ids)
            if key in records
        }
        if keys := sorted(severities, key=lambda key: (-severities[key], key in replaced)):
            migrations.append(Migration(finding, keys, is_split_off=keys[0] in replaced))
            replaced.update(keys)
    # A shortage can absorb its victim's Potential finding, which must not look resolved.
    short = {finding.victim.ref for finding in current if finding.verdict is not Verdict.POTENTIAL}
    absorbed = {
        key for key, (victim, severity) in records.items() if victim in short and severity == Verdict.POTENTIAL.severity
    }
    return migrations, replaced | absorbed
