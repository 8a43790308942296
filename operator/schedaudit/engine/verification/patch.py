"""This module turns edits into a patch that is valid for the real object, of which the snapshot has only a part.

Only the edited fields are written, and a map or list is created only if the object has none.
"""

import json
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jsonpatch
import msgspec

from schedaudit.api.findings import Patch
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Resource
from schedaudit.cluster.workloads.base import Controller
from schedaudit.fixes.candidate import APPEND, Edit, Path
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.encode import encode

Operation = dict[str, Any]
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ports": "containerPort",
    "webhooks": "name",
    "topologySpreadConstraints": "topologyKey",
}
"""A strategic merge patch merges these lists item by item, and replaces any other list."""
_IDENTIFYING_KEYS = ("name", "containerPort", "topologyKey", "key")
_BYTES_PER_WORK, _WORK_OF_AN_EDIT = 18, 10


class EditedObject:
    """This holds one object before and after its edits."""

    def __init__(self, current: Resource, edits: Sequence[Edit]) -> None:
        self.current = current
        self.edits = edits
        self._before, self._after = encode(current), encode(current)
        self._operations: list[Operation] = []
        guarded: set[str] = set()
        for edit in edits:
            operations = [op for op in _guards(self._after, edit.path) if repr(op) not in guarded]
            guarded.update(map(repr, operations))
            operations += _operation(self._after, edit.path, edit.value)
            self._operations += operations
            jsonpatch.apply_patch(self._after, json.loads(json.dumps(operations)), in_place=True)
        self.changes_nothing = self._before == self._after
        encoded = msgspec.json.encode(self._after)
        self.work = len(encoded) // _BYTES_PER_WORK + _WORK_OF_AN_EDIT * len(edits)
        """This estimates what its patch costs to build, in the units of `Placement.work`."""
        wanted = Decoder().decode(current.kind, encoded, current.origin)
        assert isinstance(wanted, Resource)
        self.wanted = wanted
        both = [each.template for each in (current, wanted) if isinstance(each, Controller)]
        self.templates = both if both and both[0] != both[1] else []
        """These are the old and the new pod template, if the edits change it."""

    @property
    def quotes_other_namespaces(self) -> bool:
        """A patch of pod affinity repeats whole terms, which may name other namespaces and their labels."""
        namespace, affinities = self.current.namespace, [template.spec.affinity for template in self.templates]
        terms = [Term.of(term, namespace) for each in affinities if each for term in each.pod_terms()]
        return any(term.pods.crosses_namespace(namespace) for term in terms) and affinities[0] != affinities[1]

    def patch(self) -> Patch:
        ref, text = self.current.ref, json.dumps(self._operations, separators=(",", ":"))
        words = [
            "kubectl",
            "patch",
            f"{ref.kind.lower()}/{ref.name}",
            *([f"--namespace={ref.namespace}"] if ref.namespace else []),
        ]
        return Patch.of(
            ref,
            patch=self._operations,
            snippet=_as_yaml(json.dumps(_merging(self._before, self._after))),
            command=shlex.join([*words, "--type=json", "--patch", text]),
            managed_by=manager_of(self.current),
        )


def _pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def _guards(document: Any, path: Path) -> list[Operation]:
    """Return tests that each list along the path still has the same item at the position."""
    guards = []
    for depth, step in enumerate(path, 1):
        if isinstance(step, str) and (step == APPEND or step not in document):
            break
        document = document[step]
        for key in [key for key in _IDENTIFYING_KEYS if key in document][:1] if isinstance(step, int) else ():
            guards.append({"op": "test", "path": _pointer((*path[:depth], key)), "value": document[key]})
    return guards


def _operation(document: Any, path: Path, value: Any) -> list[Operation]:
    for depth, step in enumerate(path, 1):
        if isinstance(step, str) and (step == APPEND or step not in document):
            if value is None:
                return []
            for inner in reversed(path[depth:]):
                value = [value] if inner == APPEND else {inner: value}
            return [{"op": "add", "path": _pointer(path[:depth]), "value": value}]
        document = document[step]
    if value is None:
        return [{"op": "remove", "path": _pointer(path)}]
    return [{"op": "replace", "path": _pointer(path), "value": value}]


def _merging(before: Any, after: Any, field: str = "") -> Any:
    """Return the difference as a strategic merge patch. It includes no defaults, so it also suits the source file."""
    if isinstance(before, dict) and isinstance(after, dict):
        differing = (key for key in before | after if before.get(key) != after.get(key))
        return {key: _merging(before.get(key), after.get(key), key) for key in differing}
    key = _MERGE_KEYS.get(field)
    if key is None or not (before and after):
        return after
    identities = [item.get(key) for item in after]
    if identities != [item.get(key) for item in before] or len(set(identities)) < len(identities):
        return [*after, {"$patch": "replace"}]
    return [{key: new.get(key)} | _merging(old, new) for old, new in zip(before, after, strict=True) if old != new]


@lru_cache(maxsize=256)
def _as_yaml(text: str) -> str:
    import yaml  # It is slow to import, and most audits have no fix to show.

    return yaml.dump(json.loads(text), Dumper=yaml.CSafeDumper, sort_keys=False, width=1000)


def manager_of(obj: Resource) -> str:
    """Name the tool that would revert a live patch, if any. If there are several, the one nearest the source wins."""
    labels = obj.labels
    tool = labels.get("app.kubernetes.io/managed-by", "")
    marks = (
        ("the Flux HelmRelease", labels.get("helm.toolkit.fluxcd.io/name")),
        ("the Flux Kustomization", labels.get("kustomize.toolkit.fluxcd.io/name")),
        ("the Argo CD application", obj.annotation("argocd.argoproj.io/tracking-id").partition(":")[0]),
        ("the Argo CD application", labels.get("argocd.argoproj.io/instance")),
        ("the Helm release", obj.annotation("meta.helm.sh/release-name")),
    )
    if labels.get("addonmanager.kubernetes.io/mode") == "Reconcile":
        tool = "the cluster's add-on manager"
    return next((f"{manager} {name}" for manager, name in marks if name), tool)
