"""This module describes a change under review and the reasons for which it is always admitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import msgspec

from schedaudit.cluster.kinds import Kind
from schedaudit.cluster.template_equality import canonical, same_template
from schedaudit.cluster.workloads import REVISION_LABELS
from schedaudit.cluster.workloads.base import RESTARTED_AT, Controller
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.controller.common.client import Body, Client, path_of
from schedaudit.snapshot.decode import Decoder

BREAK_GLASS = "schedaudit.io/break-glass"
_SYSTEM_USERS = ("system:kube-controller-manager", "system:serviceaccount:kube-system:")


@dataclass(frozen=True)
class Change:
    old: Body | None
    new: Body
    user: str
    is_dry_run: bool

    @property
    def break_glass_reason(self) -> str:
        return str(self.new["metadata"].get("annotations", {}).get(BREAK_GLASS) or "").strip()

    @property
    def log_fields(self) -> dict[str, object]:
        return {"object": str(self.decoded[1].ref), "user": self.user, "dryRun": self.is_dry_run}

    @cached_property
    def decoded(self) -> tuple[Controller | None, Controller]:
        decoder = Decoder()

        def decode(body: Body) -> Controller:
            workload = decoder.decode(body["kind"], msgspec.json.encode(body))
            assert isinstance(workload, Controller)
            return workload

        if self.old is None:
            return None, decode(self.new)
        return decode(self.old), decode(self.new | {"metadata": self.old["metadata"] | self.new["metadata"]})

    def is_exempt(self, own_namespace: str) -> bool:
        """Return whether the change is admitted without a review."""
        metadata = self.new["metadata"]
        if metadata["namespace"] in ("kube-system", own_namespace) or self.user.startswith(_SYSTEM_USERS):
            return True
        if "deletionTimestamp" in metadata:
            return True
        old, new = self.decoded
        return old is not None and canonical(old.spec) == canonical(new.spec)  # type: ignore[attr-defined]

    async def why_not_denied(self, client: Client) -> str:
        """Return the reason why the change must be admitted whatever findings it adds, or "" if there is none."""
        if self.break_glass_reason:
            return f"it carries {BREAK_GLASS}"
        old, new = self.decoded
        if self.old is None or old is None:
            return ""
        if _replica_count(self.new) < _replica_count(self.old):
            return "it scales down"
        if _scheduling_fields(old) == _scheduling_fields(new):
            return "it only replaces pods"
        return "it is a rollback" if await self._is_rollback(self.old, client) else ""

    async def _is_rollback(self, old: Body, client: Client) -> bool:
        """Compare whole templates, because a new release may repeat all the scheduling fields of an old one."""
        before, new = self.decoded
        plural = new.history_resource
        if not plural or new.template_source or (before and before.template_source):
            return False
        if (wanted := _revision(self.new)) == _revision(old):
            return False
        selector = old["spec"].get("selector", {}).get("matchLabels", {})
        labels = ",".join(f"{key}={value}" for key, value in selector.items())
        path = path_of(Kind("", "apps", "v1", plural, namespaced=True), old["metadata"]["namespace"])
        history = await client.get(f"{path}?{urlencode({'labelSelector': labels})}")
        own = [
            revision
            for revision in history["items"]
            if any(owner["uid"] == old["metadata"]["uid"] for owner in revision["metadata"].get("ownerReferences", []))
        ]
        # The API server gives a ReplicaSet's template defaults that a custom resource lacks.
        if isinstance(new, Rollout):
            replica_sets = (Decoder().decode("ReplicaSet", msgspec.json.encode(each)) for each in own)
            templates = (new.as_written(each.template) for each in replica_sets if isinstance(each, Controller))
            return any(same_template(template, new.template) for template in templates)
        return any(_revision(revision.get("data", revision)) == wanted for revision in own)


def _replica_count(workload: Body) -> int:
    spec = workload["spec"].get("jobTemplate", workload)["spec"]
    stopped = workload["spec"].get("suspend")
    return 0 if stopped else int(spec.get("replicas", spec.get("parallelism", 1)))


def _scheduling_fields(workload: Controller) -> Any:
    """Return the spec without the fields that start a rollout but do not affect the choice of nodes."""
    spec = canonical(workload.spec)  # type: ignore[attr-defined]
    template = spec.get("jobTemplate", {}).get("spec", spec).get("template", {})  # A Rollout may borrow its template.
    metadata, pod = template.pop("metadata", {}), template.get("spec", {})
    for container in (*pod.get("containers", ()), *pod.get("initContainers", ())):
        container.pop("image", None)
    return spec, metadata.get("labels")


def _revision(workload: Body) -> Any:
    """Return the pod template without the labels and annotations that controllers and kubectl add."""
    template = workload["spec"]["template"]
    metadata = template.get("metadata", {})
    labels = metadata.get("labels", {}) | dict.fromkeys(REVISION_LABELS, "")
    return labels, metadata.get("annotations", {}) | {RESTARTED_AT: ""}, template["spec"]
