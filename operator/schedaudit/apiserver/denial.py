"""A `Denial` is the API server's refusal to create a pod."""

from enum import Enum, auto
from typing import NamedTuple

from schedaudit.cluster.meta import Ref


class Denier(Enum):
    LIMIT_RANGE = auto()
    QUOTA = auto()
    OTHER = auto()


class Denial(NamedTuple):
    denier: Denier
    message: str
    """The message uses the API server's own words."""
    owner: Ref | None = None
    """This object causes the denial. None means that the pod's own spec is invalid."""
    field: str = ""
    resource: str = ""


class DeniedError(Exception):
    def __init__(self, denial: Denial) -> None:
        super().__init__(denial.message)
        self.denial = denial


class UnknownError(Exception):
    """The pod refers to a kind that the snapshot lacks."""
