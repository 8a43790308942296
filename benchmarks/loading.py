"""Start a real control plane that holds a generated cluster.

The objects are written straight into its etcd, as a restore would. That is far quicker than creating them,
and keeps their uids and statuses.
"""

import os
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import msgspec
import urllib3

from benchmarks.generator.parts import Json
from schedaudit.cluster.kinds import KINDS
from testbed import ControlPlane, ControlPlaneError, wait_until

TIMEOUT_SECONDS = 1800
_PER_TRANSACTION = 128  # etcd allows no more.
_FOLDERS = {"Node": "minions", "Service": "services/specs"}
_json = msgspec.json.encode


@contextmanager
def control_plane_with(objects: Iterable[Json]) -> Iterator[ControlPlane]:
    """Yield a control plane with these objects. Only etcd and the API server run, so nothing changes by itself."""
    # No controller lowers a quota's usage here, so every new pod would raise it permanently.
    flags = ["--disable-admission-plugins=ResourceQuota"]
    os.environ.setdefault("GOMEMLIMIT", "6GiB")  # Otherwise the API server takes over 8 GB at 5,000 nodes.
    with ControlPlane(scheduler=False, controllers=False, kubelet=False, api_server_flags=flags) as control_plane:
        control_plane.api_server.kill()
        etcd = next(
            flag.partition("=")[2] for flag in control_plane.api_server.command if flag.startswith("--etcd-servers=")
        )
        _restore(iter(objects), etcd)
        control_plane.api_server.launch()
        wait_until(control_plane.client.ready, "the API server", TIMEOUT_SECONDS)
        yield control_plane


def as_new(pod: Json) -> Json:
    """Return the pod as its controller would send it to be created."""
    metadata = {key: value for key, value in pod["metadata"].items() if key not in ("uid", "creationTimestamp")}
    return pod | {"metadata": metadata, "status": {}}


def _restore(objects: Iterator[Json], etcd: str) -> None:
    while batch := list(islice(objects, _PER_TRANSACTION)):
        puts = [{"requestPut": {"key": _text(_key(obj).encode()), "value": _text(_json(obj))}} for obj in batch]
        answer = urllib3.request("POST", f"{etcd}/v3/kv/txn", body=_json({"success": puts}), timeout=120)
        if answer.status != 200:
            raise ControlPlaneError(f"etcd refused a write: {answer.data.decode()}")


def _key(obj: Json) -> str:
    kind, metadata = obj["kind"], obj["metadata"]
    parts = _FOLDERS.get(kind, KINDS[kind].plural), metadata.get("namespace"), metadata["name"]
    return "/registry/" + "/".join(filter(None, parts))


def _text(data: bytes) -> str:
    return b64encode(data).decode()
