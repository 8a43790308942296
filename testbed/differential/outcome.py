"""What the comparisons have in common."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from testbed.client import Json


@dataclass
class Outcome:
    """`counts` counts what was compared. Each of the `differences` says where schedaudit is wrong."""

    counts: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.counts + other.counts, self.differences + other.differences)


def snapshot_of(objects: Iterable[Json], version: str = "") -> Snapshot:
    decoder = Decoder()
    decoded = (decoder.decode(obj["kind"], msgspec.json.encode(obj)) for obj in objects)
    return Snapshot.of(decoded, Coverage(version=version))


def moment_of(objects: Iterable[Json]) -> datetime:
    """When they were dumped, near enough: no pod has been Pending for long."""
    return max(datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) for obj in objects)
