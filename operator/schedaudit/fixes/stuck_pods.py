"""This candidate deletes Pending pods, so that their controller creates them again from today's objects."""

from collections.abc import Sequence

from schedaudit.cluster.pod import Pod
from schedaudit.fixes.candidate import Candidate, FixKind, kubectl
from schedaudit.snapshot.snapshot import Deletion
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


def delete(pods: Sequence[Pod]) -> Candidate:
    names = [pod.name for pod in pods]
    return Candidate(
        FixKind.DELETE_POD,
        f"Delete the Pending pod{'s' if names[1:] else ''} {listing(names)}",
        [],
        commands=(kubectl("delete", "pod", *names, f"--namespace={pods[0].namespace}"),),
        effects=tuple(Deletion(pod.ref) for pod in pods),
    )


def then_delete_pending(candidate: Candidate, victim: Workload) -> Candidate:
    """Add the deletion to a change of what admission does, which has no effect on the pods that exist."""
    pending = [pod for pod in victim.pods if not pod.node and not pod.terminating]
    return candidate.joined(delete(pending)) if pending and victim.controller else candidate
