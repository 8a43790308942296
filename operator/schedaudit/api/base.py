"""What every public model shares."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from schedaudit.cluster.meta import Ref


class Model(BaseModel):
    """Snake case in Python, camel case on the wire. An attribute's docstring is its description in the CRDs."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,  # Most commands use few of the models, and start-up time counts.
    )

    def to_wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


class Settings(Model):
    """A model that people write by hand, where an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid")


class ObjectRef(Model):
    """A Kubernetes object."""

    kind: str
    """The object's kind."""
    namespace: str = ""
    """The object's namespace; empty for a cluster-scoped object."""
    name: str
    """The object's name."""
    group: str = ""
    """The object's API group; empty for the core group."""

    @classmethod
    def of(cls, ref: Ref, **fields: Any) -> Self:
        return cls(kind=ref.kind, namespace=ref.namespace, name=ref.name, group=ref.group, **fields)

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)
