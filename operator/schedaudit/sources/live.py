"""This module builds a snapshot from a live cluster."""

from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import quote

from schedaudit.api.policy import PolicySpec, with_operator_defaults
from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, collection_path
from schedaudit.kube.own_kinds import POLICIES
from schedaudit.snapshot.decode import DecodeError, Decoder, gc_paused
from schedaudit.snapshot.repeated_warnings import KeyedWarning, grouped
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Snapshot
from schedaudit.sources.policy import parse_policy_spec
from schedaudit.text import listing

_LIST_ATTEMPTS = 3


def read_cluster(kubeconfig: str | None, context: str | None) -> Snapshot:
    """Read all namespaces of a cluster, because a pod in any of them can block another."""
    decoder = Decoder()
    objects: list[ClusterObject] = []
    warnings: list[str] = []
    unreadable: dict[str, str] = {}
    forbidden: dict[str, ApiError] = {}
    with closing(Connection.open(kubeconfig, context)) as connection, gc_paused():
        version = connection.server_version()
        taken_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        for kind in KINDS.values():
            try:
                objects += _list(connection, kind, decoder, warnings)
            except ApiError as error:
                if error.status == HTTPStatus.NOT_FOUND:
                    # Where a CRD is not installed, there are no such objects.
                    unreadable |= {} if kind.optional else {kind.name: f"{version} does not serve {kind.api_version}"}
                elif kind.optional and error.status != HTTPStatus.UNAUTHORIZED:
                    unreadable[kind.name] = str(error)
                elif error.status == HTTPStatus.FORBIDDEN:
                    forbidden[f"{kind.plural}.{kind.group}".rstrip(".")] = error
                else:
                    raise
        if forbidden:
            raise SourceError(
                f"an audit needs permission to list, in all namespaces: {', '.join(forbidden)}; "
                f"{next(iter(forbidden.values()))}"
            )
        coverage = Coverage(
            unreadable=unreadable,
            version=version,
            taken_at=taken_at,
            warnings=tuple(warnings),
            cluster=connection.description,
        )
        return Snapshot.of(objects, coverage)


def _list(connection: Connection, kind: Kind, decoder: Decoder, warnings: list[str]) -> list[ClusterObject]:
    """List and decode a kind. Start again if the continue token expires between two pages."""
    attempts = 0
    while True:
        objects, undecodable = [], []
        try:
            for page in connection.pages(kind):
                for item in page.items or ():
                    try:
                        objects.append(decoder.decode(kind.name, item))
                    except DecodeError as error:
                        undecodable.append(KeyedWarning((error.field, error.problem), f"ignored {error}"))
        except ApiError as error:
            attempts += 1
            if error.status != HTTPStatus.GONE or attempts == _LIST_ATTEMPTS:
                raise
        else:
            warnings += grouped(undecodable)
            return objects


def read_cluster_policy(name: str, kubeconfig: str | None, context: str | None) -> PolicySpec:
    """Read one of the cluster's AuditPolicies, with the defaults that the operator gives it."""
    path = collection_path(POLICIES)
    with closing(Connection.open(kubeconfig, context)) as connection:
        try:
            body = connection.request("GET", f"{path}/{quote(name, safe='')}").json()
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            raise SourceError(f"the cluster has no AuditPolicy {name}{_other_policies(connection, path)}") from error
    try:
        return with_operator_defaults(parse_policy_spec(body.get("spec") or {}))
    except SourceError as error:
        raise SourceError(f"the AuditPolicy {name} is not valid: {error}") from error


def _other_policies(connection: Connection, path: str) -> str:
    try:
        names = [each["metadata"]["name"] for each in connection.request("GET", path).json()["items"]]
    except ApiError as error:
        return ", and lacks the CRD" if error.status == HTTPStatus.NOT_FOUND else ""
    return f"; it has {listing(names, 10) or 'none'}"
