"""schedaudit finds Kubernetes scheduling conflicts, names the culprit and offers a verified fix.

snapshot = schedaudit.load("cluster.yaml")
for finding in schedaudit.audit(snapshot).findings:
    print(finding.summary)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["SourceError", "audit", "capacity", "explain", "load", "simulate"]

if TYPE_CHECKING:
    from schedaudit.errors import SourceError
    from schedaudit.library import audit, capacity, explain, load, simulate
else:

    def __getattr__(name: str) -> Any:
        """Load the library on first use, so that `schedaudit --help` need not."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("schedaudit.library"), name)
