"""This module calls the Eviction API, and tells which pods a drain leaves alone."""

from testbed.client import Client, Json
from testbed.errors import ApiError


def is_daemon_pod(pod: Json) -> bool:
    """Return whether a DaemonSet owns the pod, in which case neither a drain nor a lost zone evicts it."""
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def evict(client: Client, pod: Json, *, dry_run: bool = False) -> bool:
    """Return whether the eviction was allowed. A budget refuses with 429, and two budgets on one pod with 500."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}}
    try:
        client.request(
            "POST", client.resource("Pod").path(namespace, name, "eviction"), body, {"dryRun": "All"} if dry_run else {}
        )
    except ApiError as error:
        if error.status not in (404, 429, 500):
            raise
        return error.status == 404
    return True
