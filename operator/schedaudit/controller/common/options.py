"""These types hold the command-line options of the operator."""

from dataclasses import dataclass
from typing import NamedTuple, Self


class Address(NamedTuple):
    host: str
    """An empty host means every interface."""
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, colon, port = text.rpartition(":")
        if not (colon and port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError(f"{text!r} is not HOST:PORT or :PORT")
        return cls(host.strip("[]"), int(port))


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
