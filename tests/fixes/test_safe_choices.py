"""Where several changes would end an incident, the first fix is the one that does no harm later."""

import pytest

from tests import builders as b
from tests import stuck_builders as s
from tests.engine.helpers import audited

DRAINING = [b.node("n1", cordoned=True), b.node("n2"), b.node("n3")]
MEMBERS = b.running(b.stateful_set("web", 5), "n1", "n2", "n2", "n3", "n3")
MIGRATION = b.running(b.job("migrate", labels={"app": "web"}), "n2")
PATIENT_JOB = b.running(b.changed(b.job("web"), spec={"podReplacementPolicy": "Failed"}), "n9")
CASES = {
    "the stricter of two budgets stays": (
        [DRAINING, MEMBERS, b.budget("web", "quorum", maxUnavailable=1), b.budget("web", "loose", minAvailable=1)],
        ["Delete the PodDisruptionBudget loose, all of whose pods quorum also selects"],
    ),
    "a budget that never allows an eviction goes": (
        [DRAINING, MEMBERS, b.budget("web", "quorum", maxUnavailable=1), b.budget("web", "frozen", maxUnavailable=0)],
        ["Delete the PodDisruptionBudget frozen, all of whose pods quorum also selects"],
    ),
    "a Job's pod is not counted on": (
        [DRAINING, MEMBERS, MIGRATION, b.budget("web", maxUnavailable=1)],
        [
            "Let the PodDisruptionBudget budget leave out the pods of Jobs",
            "Set the PodDisruptionBudget budget to minAvailable 4",
        ],
    ),
    "a namespace's security is lowered only as a last resort": (
        [DRAINING, s.enforcing("restricted"), b.deployment("web", securityContext={"runAsUser": 0})],
        ["last resort: Lower the Pod Security level of the namespace default to baseline"],
    ),
    "the Job controller's finalizer does not hold a pod": (
        [
            b.nodes(1),
            s.unready_node("n9", 120),
            s.with_pod(PATIENT_JOB, "web-0", s.terminating(110, "batch.kubernetes.io/job-tracking")),
        ],
        [
            "Bring back or replace n9",
            "Mark n9 as out of service, so that Kubernetes removes the pods and detaches their volumes",
            "Delete the Node n9",
        ],
    ),
}


@pytest.mark.parametrize(("objects", "fixes"), CASES.values(), ids=list(CASES))
def test_the_fixes_and_their_order(objects, fixes):
    result = audited(objects, suggest_fixes=True)
    (finding,) = (each for each in result.findings if (each.victim.name, each.verdict) == ("web", "Blocking"))
    assert ["last resort: " * fix.last_resort + fix.summary for fix in finding.fixes] == fixes
