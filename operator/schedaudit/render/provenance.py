"""This module says which cluster, files, namespaces and time a page covers."""

from collections.abc import Sequence
from datetime import UTC, datetime

from schedaudit.api.policy import PolicySpec
from schedaudit.api.report import ReportsResult
from schedaudit.render.phrases import Note
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import listing

_NAMES_SHOWN = 10


def provenance(
    snapshot: Snapshot, files: Sequence[str] | None, spec: PolicySpec, namespace: str | None, **further: str
) -> list[Note]:
    """`further` holds the labels and texts of a command's other inputs."""
    coverage = snapshot.coverage
    return _notes(
        {
            "Cluster": coverage.cluster,
            "Files": paths_text(files or ()),
            "Kubernetes": coverage.version,
            **further,
            "Namespaces": namespace or _namespaces(spec, coverage.namespaces),
            "Cluster read": coverage.taken_at.replace("T", " ").replace("Z", " UTC"),
        }
    )


def reports_provenance(result: ReportsResult, cluster: str, name: str) -> list[Note]:
    return _notes(
        {
            "Cluster": cluster,
            "Policies": listing(result.policies, _NAMES_SHOWN),
            "Report": name,
            "Namespaces": result.namespace or "all",
            "Last audit": _time(result.last_audit_time) if result.last_audit_time else "",
        }
    )


def paths_text(paths: Sequence[str]) -> str:
    return listing(("standard input" if path == "-" else path for path in paths), _NAMES_SHOWN)


def _namespaces(spec: PolicySpec, dumped: frozenset[str] | None) -> str:
    scope = spec.namespaces
    parts = [listing(scope.include or sorted(dumped or ()), _NAMES_SHOWN) or "all"]
    parts += [f"except {listing(scope.exclude, _NAMES_SHOWN)}"] * bool(scope.exclude)
    parts += ["if they match the policy's selector"] * bool(scope.selector)
    return ", ".join(parts)


def _notes(texts: dict[str, str]) -> list[Note]:
    return [Note(label, text) for label, text in (texts | {"Page made": _time(datetime.now(UTC))}).items() if text]


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
