"""From a live cluster to a snapshot."""

from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus

from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.decode_errors import DecodeError
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Snapshot
from schedaudit.sources.gc_pause import collector_paused

_LIST_ATTEMPTS = 3


def read_cluster(kubeconfig: str | None, context: str | None) -> Snapshot:
    """Always reads all namespaces, since any pod can be in another's way."""
    with closing(Connection.open(kubeconfig, context)) as connection:
        return _read(connection, Decoder())


def _read(connection: Connection, decoder: Decoder) -> Snapshot:
    version = connection.server_version()
    taken_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    objects: list[ClusterObject] = []
    warnings: list[str] = []
    unreadable: dict[str, str] = {}
    forbidden: dict[str, ApiError] = {}
    with collector_paused():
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
        coverage = Coverage(unreadable=unreadable, version=version, taken_at=taken_at, warnings=tuple(warnings))
        return Snapshot.of(objects, coverage)


def _list(connection: Connection, kind: Kind, decoder: Decoder, warnings: list[str]) -> list[ClusterObject]:
    """A list that the server lets expire between two pages is begun again."""
    attempts = 0
    while True:
        objects, faults = [], []
        try:
            for page in connection.pages(kind):
                for item in page.items:
                    try:
                        objects.append(decoder.decode(kind.name, item))
                    except DecodeError as error:
                        faults.append(f"passed over {error}")
        except ApiError as error:
            attempts += 1
            if error.status != HTTPStatus.GONE or attempts == _LIST_ATTEMPTS:
                raise
        else:
            warnings += faults
            return objects
