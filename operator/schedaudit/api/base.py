"""These are the base classes of the public models."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from schedaudit.cluster.meta import Ref


class Model(BaseModel):
    """Fields are snake case in Python and camel case in JSON. Their docstrings become the descriptions in the CRDs."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,  # Most commands use few of the models, and start-up time counts.
    )

    def to_wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


class Settings(Model):
    """People write these models by hand, so an unknown field is an error."""

    model_config = ConfigDict(extra="forbid")


class ObjectRef(Model):
    """An ObjectRef identifies a Kubernetes object."""

    kind: str
    """kind is the object's kind."""
    namespace: str = ""
    """namespace is the object's namespace. It is empty for a cluster-scoped object."""
    name: str
    """name is the object's name."""
    group: str = ""
    """group is the object's API group. It is empty for the core group."""

    @classmethod
    def of(cls, ref: Ref, **fields: Any) -> Self:
        return cls(kind=ref.kind, namespace=ref.namespace, name=ref.name, group=ref.group, **fields)

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)
