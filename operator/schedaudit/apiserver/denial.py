"""A `Denial` is the API server's refusal to create a pod."""

from enum import Enum, auto
from typing import Any, NamedTuple

from schedaudit.cluster.meta import Ref


class Denier(Enum):
    LIMIT_RANGE = auto()
    QUOTA = auto()
    POD_SECURITY = auto()
    SERVICE_ACCOUNT = auto()
    NAMESPACE_SELECTOR = auto()
    WEBHOOK = auto()
    CLAIM = auto()
    """A ResourceQuota or a LimitRange refuses a PersistentVolumeClaim that the pod needs."""
    MISSING_QUOTA = auto()
    """The API server admits the pod's PriorityClass only where a ResourceQuota has that scope."""
    OTHER = auto()


class Denial(NamedTuple):
    denier: Denier
    message: str
    """The message uses the API server's own words."""
    owner: Ref | None = None
    """This object causes the denial. None means that the pod's own spec is invalid."""
    field: str = ""
    resource: str = ""
    subject: Any = None
    """The rule for this denier reads its further evidence from here."""
    is_guess: bool = False
    """The denial depends on something that the snapshot does not show, so its finding cannot be certain."""


class DeniedError(Exception):
    def __init__(self, denial: Denial) -> None:
        super().__init__(denial.message)
        self.denial = denial


class UnknownError(Exception):
    """The result of admission is unknown, because the pod refers to an object that the snapshot may have left out."""
