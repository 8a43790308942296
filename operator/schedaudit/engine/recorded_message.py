"""This module compares the message that kube-scheduler recorded on a pod with the model's reasons."""

import re

from schedaudit.api.explanation import Disagreement
from schedaudit.scheduler.filtering import Feasibility

_FIT_ERROR = re.compile(r"0/\d+ nodes are available: (.*?)(?:\.+ |\.*$)", re.DOTALL)
_NODE_COUNT = re.compile(r"(?:^|, )\d+ ")
# A dump need not show the scheduler's version, so the wordings of different versions count as one reason.
_WORDINGS = {
    "taint": re.compile(r"node\(s\) had (untolerated )?taint"),
    "volume affinity": re.compile(r"volume node affinity conflict|PersistentVolume's node affinity"),
    "ReadWriteOncePod": re.compile("ReadWriteOncePod"),
    "allocation error": re.compile('running "DynamicResources" filter plugin|allocation of its claims ends in an'),
}
_ONLY_IN_SOME_VERSIONS = "node(s) didn't satisfy plugin(s)"


def disagreement(recorded_message: str, feasibility: Feasibility) -> Disagreement | None:
    """Return how the model differs, or None if it gives the same reasons. Node counts drift, and are not compared."""
    fit_error = _FIT_ERROR.match(recorded_message)
    recorded = _by_meaning(_NODE_COUNT.split(fit_error[1]) if fit_error else [recorded_message])
    if feasibility.feasible.any():
        return Disagreement(only_recorded=list(recorded.values()))
    modelled = _by_meaning([feasibility.rejection.reason] if feasibility.rejection else list(feasibility.reasons()))
    if recorded.keys() == modelled.keys():
        return None
    return Disagreement(
        only_recorded=[reason for meaning, reason in recorded.items() if meaning not in modelled],
        only_modelled=[reason for meaning, reason in modelled.items() if meaning not in recorded],
    )


def _by_meaning(reasons: list[str]) -> dict[str, str]:
    return {
        next((meaning for meaning, wording in _WORDINGS.items() if wording.search(reason)), reason): reason
        for reason in reasons
        if reason and not reason.startswith(_ONLY_IN_SOME_VERSIONS)
    }
