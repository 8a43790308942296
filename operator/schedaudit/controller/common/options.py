"""These types hold the command-line options of the operator."""

from dataclasses import dataclass
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    """An empty host means every interface."""
    port: int


@dataclass(frozen=True, kw_only=True)
class Options:
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    cluster_name: str | None
    health_address: Address | None
    metrics_address: Address | None
    admission_address: Address | None
    lease_seconds: int
    watch_seconds: int
    writes_per_second: float
    log_format: str
    log_level: str
    open_reports: str | None = None
    """This is the API group to which reports are copied, or "auto"."""
