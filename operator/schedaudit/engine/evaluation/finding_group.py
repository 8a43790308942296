"""A finding group holds a finding while an audit works on it."""

from dataclasses import dataclass, field

from schedaudit.api.findings import Finding
from schedaudit.fixes.candidate import Candidate
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.workload import Workload


@dataclass
class FindingGroup:
    """A group holds a finding and the shortages behind it. A static finding has none."""

    victim: Workload
    finding: Finding
    occurrences: list[tuple[Shortage, Finding]] = field(default_factory=list)
    symptoms: set[str] = field(default_factory=set)
    """These rules describe the symptoms of its occurrences."""
    doubted: set[Shortage] = field(default_factory=set)
    """Something that the snapshot cannot show might end these shortages, so they are not certain."""
    candidates: list[Candidate] | None = None
    """These are the candidate fixes, or None if none were collected."""
