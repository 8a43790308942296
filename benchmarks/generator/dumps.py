"""This module writes generated clusters to files, which stay in the cache folder until the generator changes."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from benchmarks.generator.cluster import objects
from benchmarks.generator.cluster_spec import ClusterSpec
from benchmarks.generator.parts import InjectedConflict, Json
from benchmarks.generator.plan import plan_of
from testbed.binaries import cache_folder


@dataclass(frozen=True)
class Dump:
    path: Path
    injected: list[InjectedConflict]

    def missed(self, findings: Iterable[Json]) -> list[InjectedConflict]:
        """Return the injected conflicts that these findings of `audit -o json` miss."""
        found = {
            InjectedConflict(
                finding["victim"]["namespace"], finding["victim"]["name"], finding["rule"], finding["verdict"], name
            )
            for finding in findings
            for name in ("", *(culprit["name"] for culprit in finding["culprits"]))
        }
        return [conflict for conflict in self.injected if conflict not in found]


def dump_of(spec: ClusterSpec, folder: Path | None = None) -> Dump:
    folder = folder or cache_folder() / "dumps"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{spec}.{_generator_version()}.json"
    conflicts = path.with_suffix(".conflicts")
    if not path.exists():
        for outdated in folder.glob(f"{spec}.*"):
            outdated.unlink()
        plan = plan_of(spec)
        conflicts.write_bytes(msgspec.json.encode(plan.injected))
        _write_list(objects(plan, spec.padded), path)
    return Dump(path, msgspec.json.decode(conflicts.read_bytes(), type=list[InjectedConflict]))


def _generator_version() -> str:
    return sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).hexdigest()[:8]


def _write_list(items: Iterable[Json], path: Path) -> None:
    """Write compact JSON with the keys in kubectl's order. The file appears only once it is complete."""
    encode = msgspec.json.Encoder(order="sorted").encode
    with NamedTemporaryFile(dir=path.parent, prefix=f"{path.stem}.", delete=False) as file:
        separator = b'{"apiVersion":"v1","items":['
        for item in items:
            file.write(separator + encode(item))
            separator = b","
        file.write(b'],"kind":"List","metadata":{"resourceVersion":""}}\n')
    Path(file.name).replace(path)
