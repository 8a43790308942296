"""All comparisons share this result type and these helpers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from schedaudit.cluster.kinds import KINDS
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from testbed.client import Json


@dataclass
class Outcome:
    """`counts` says how much was compared. Each of the `differences` describes a wrong answer of schedaudit."""

    counts: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.counts + other.counts, self.differences + other.differences)


def snapshot_of(objects: Iterable[Json], version: str = "") -> Snapshot:
    decoder = Decoder()
    decoded = (decoder.decode(obj["kind"], msgspec.json.encode(obj)) for obj in objects if obj["kind"] in KINDS)
    return Snapshot.of(decoded, Coverage(version=version))


def moment_of(objects: Iterable[Json]) -> datetime:
    """Return roughly when the objects were dumped, so that no pod appears to have been Pending for long."""
    return max(datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) for obj in objects)
