"""This module defines what all objects share: identity, metadata and origin.

Objects keep Kubernetes' layout and list positions, without the fields that do not affect scheduling.
Nothing changes an object after it is decoded.
"""

from typing import Any, ClassVar, NamedTuple

from msgspec import Struct, field
from msgspec.structs import force_setattr

_LONGEST_NAME = 253


class ApiStruct(Struct, rename="camel", omit_defaults=True, gc=False):
    """This is the base class for the parts of an API object."""


class Value(Struct, rename="camel", omit_defaults=True, frozen=True, gc=False):
    """This is the base class for the parts of an API object that must be hashable."""


class Marker(Value, frozen=True):
    """This stands for a field of which only the presence is read."""


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    def seen_from(self, namespace: str) -> str:
        """Return the name, with the object's namespace if it differs from this one."""
        return self.name if self.namespace in ("", namespace) else f"{self.namespace}/{self.name}"


class Origin(Value, frozen=True):
    """An object was read from this file and line."""

    file: str
    line: int | None = None


class Owner(Value, frozen=True):
    kind: str
    name: str
    api_version: str = ""
    uid: str = ""
    controller: bool = False

    def __post_init__(self) -> None:
        # The API server limits none of these fields, and they reach objects that all namespaces share.
        if len(self.kind) + len(self.name) + len(self.api_version) + len(self.uid) > _LONGEST_NAME:
            for name in ("kind", "name", "api_version", "uid"):
                force_setattr(self, name, getattr(self, name)[:_LONGEST_NAME])
        if self.api_version == "extensions/v1beta1":  # A reference outlives the upgrade that retired this group.
            force_setattr(self, "api_version", "apps/v1")

    def ref(self, namespace: str) -> Ref:
        return Ref(self.kind, namespace, self.name, self.api_version.rpartition("/")[0])


class Metadata(ApiStruct):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class Condition(ApiStruct):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class Resource(ApiStruct, kw_only=True):
    """This is the base class for every kind but Pod. The class's name is the kind."""

    group: ClassVar[str] = ""

    metadata: Metadata = field(default_factory=Metadata)
    origin: Origin | None = field(default=None, name="$origin")

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def ref(self) -> Ref:
        return Ref(type(self).__name__, self.metadata.namespace, self.metadata.name, self.group)

    @property
    def is_live(self) -> bool:
        """This is true if the object comes from a cluster rather than from a manifest."""
        return bool(self.metadata.uid)

    @property
    def creation_order(self) -> str:
        """This sorts objects from the oldest to the newest. An object that is yet to be created comes last."""
        return self.metadata.creation_timestamp or "~"

    def annotation(self, key: str) -> str:
        return str(self.metadata.annotations.get(key, ""))

    def trim(self) -> None:
        """Drop the decoded data that scheduling does not need. Only the decoder calls this."""
