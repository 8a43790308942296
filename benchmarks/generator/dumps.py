"""Generated clusters as files, kept in the cache folder until the generator changes."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from benchmarks.generator.cluster import objects
from benchmarks.generator.parts import Json, Planted
from benchmarks.generator.plan import plan_of
from benchmarks.generator.recipe import Recipe
from testbed.binaries import cache_folder


@dataclass(frozen=True)
class Dump:
    path: Path
    planted: list[Planted]

    def undiscovered(self, findings: Iterable[Json]) -> list[Planted]:
        """The planted conflicts that these findings of `audit -o json` miss."""
        found = {
            Planted(
                finding["victim"]["namespace"], finding["victim"]["name"], finding["rule"], finding["verdict"], name
            )
            for finding in findings
            for name in ("", *(culprit["name"] for culprit in finding["culprits"]))
        }
        return [conflict for conflict in self.planted if conflict not in found]


def dump_of(recipe: Recipe, folder: Path | None = None) -> Dump:
    folder = folder or cache_folder() / "dumps"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{recipe}.{_generator_version()}.json"
    answers = path.with_suffix(".planted")
    if not path.exists():
        for outdated in folder.glob(f"{recipe}.*"):
            outdated.unlink()
        plan = plan_of(recipe)
        answers.write_bytes(msgspec.json.encode(plan.planted))
        _write_list(objects(plan, recipe.padded), path)
    return Dump(path, msgspec.json.decode(answers.read_bytes(), type=list[Planted]))


def _generator_version() -> str:
    return sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).hexdigest()[:8]


def _write_list(items: Iterable[Json], path: Path) -> None:
    """Compact, with keys in kubectl's order. The file appears only once it is whole."""
    encode = msgspec.json.Encoder(order="sorted").encode
    with NamedTemporaryFile(dir=path.parent, prefix=f"{path.stem}.", delete=False) as file:
        separator = b'{"apiVersion":"v1","items":['
        for item in items:
            file.write(separator + encode(item))
            separator = b","
        file.write(b'],"kind":"List","metadata":{"resourceVersion":""}}\n')
    Path(file.name).replace(path)
