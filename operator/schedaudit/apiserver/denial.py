"""The API server's refusal to create a pod."""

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
    """In the API server's words."""
    owner: Ref | None = None
    """The object that refuses; None where the fault is in the pod's own spec."""
    field: str = ""
    resource: str = ""


class DeniedError(Exception):
    def __init__(self, denial: Denial) -> None:
        super().__init__(denial.message)
        self.denial = denial


class UnknownError(Exception):
    """The pod refers to a kind that the snapshot lacks."""
