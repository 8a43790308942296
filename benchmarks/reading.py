"""This module measures the memory that reading takes, for the forms of input that are hardest on a parser."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.commands import snapshot_cost
from benchmarks.figures import Figure
from benchmarks.generator.cluster_spec import ClusterSpec

_MIB = 1 << 20
_SIZES = (3, 30)
_MOST_PER_MEGABYTE = 20
_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "pod-NUMBER", "uid": "u-NUMBER", "labels": {"app": "web"}},
    "spec": {"containers": [{"name": "main", "image": "web", "resources": {"requests": {"cpu": "100m"}}}]},
}
_FLOW_POD = yaml.safe_dump(_POD, default_flow_style=True, width=_MIB).strip()
_NODE = "{apiVersion: v1, kind: Node, metadata: {name: a}, "
_FORMS = {
    "a JSON List of pods": ('{"kind": "List", "items": [', json.dumps(_POD), "]}"),
    "a YAML List of pods on one line": ("{kind: List, items: [", _FLOW_POD, "]}"),
    "short values on one line": (_NODE + "other: [", "ab", "]}"),
    "empty mappings on one line": (_NODE + "other: [", "{}", "]}"),
    "distinct keys on one line": (_NODE + "other: {", "kNUMBER: v", "}}"),
}


def memory(_: ClusterSpec) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "input")
        path.write_text(json.dumps(_POD))
        idle = snapshot_cost(path)
        for form, (start, member, end) in _FORMS.items():
            costs = []
            for size in _SIZES:
                path.write_text(start + ", ".join(_members(member, size * _MIB)) + end)
                costs.append(snapshot_cost(path))
            most = (costs[-1].megabytes - idle.megabytes) / (_SIZES[-1] * _MIB / 1e6)
            measured = f"{_SIZES[-1]} MiB: {costs[-1]}, which is {most:.1f} MB more for each MB of input"
            baseline = f"{_SIZES[0]} MiB: {costs[0]}; one pod: {idle.megabytes:,.0f} MB"
            target = f"at most {_MOST_PER_MEGABYTE} MB for each MB"
            yield Figure(f"reading {form}", measured, baseline, target, most <= _MOST_PER_MEGABYTE)


def _members(pattern: str, size: int) -> Iterator[str]:
    for number in count():
        member = pattern.replace("NUMBER", str(number))
        if (size := size - len(member) - 2) < 0:
            return
        yield member
