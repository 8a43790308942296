"""These tests call `schedaudit.load`, `audit` and `explain`."""

import subprocess
import sys

import pytest

import schedaudit
from schedaudit.api.policy import PolicySpec
from testbed import RECORDINGS
from tests import builders as b
from tests.sources.helpers import DEPLOYMENT, INCIDENT, write

SMALL = RECORDINGS / "cases" / "surge-rounds-to-zero" / "cluster.yaml"


@pytest.mark.parametrize(
    "imports",
    [
        "from schedaudit import audit, load; import schedaudit.engine.audit as run",
        "import schedaudit.engine.audit as run; from schedaudit import audit, load",
    ],
)
def test_audit_is_still_the_public_function_whatever_is_imported_first(imports):
    script = f"{imports}; import schedaudit; s = load({str(SMALL)!r})\n"
    script += "print(audit(s).judged, schedaudit.audit(s).judged, audit is not run.audit)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 1 True\n"


def test_arguments_override_a_copy_of_the_policy():
    policy, steps = PolicySpec(), []
    result = schedaudit.audit(
        schedaudit.load(SMALL), policy=policy, triggers=["drain"], progress=lambda *step: steps.append(step)
    )
    assert (result.triggers, policy) == (["now", "drain"], PolicySpec())
    assert steps
    assert all(done <= total for done, total in steps)


def test_progress_is_not_complete_until_the_last_zone_has_been_lost():
    steps = []
    snapshot = b.snapshot_of(b.nodes(3, zones="abc"), b.running(b.deployment("web"), "n1"))
    schedaudit.audit(snapshot, triggers=["zone-loss"], progress=lambda *step: steps.append(step))
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_a_name_in_two_namespaces_needs_a_namespace(tmp_path):
    twin = DEPLOYMENT.replace("name: web", "name: gateway")
    snapshot = schedaudit.load(INCIDENT, write(tmp_path, twin), namespace="shop")
    with pytest.raises(schedaudit.SourceError, match="choose one with -n: default, shop"):
        schedaudit.explain(snapshot, "deployments.apps/gateway")
    with pytest.raises(schedaudit.SourceError, match="choose one with -n: default, shop"):
        schedaudit.audit(snapshot, subject="deploy/gateway")
    assert schedaudit.audit(snapshot, subject="deploy/gateway", namespace="shop").workloads == 1
    [explanation] = schedaudit.explain(snapshot, "deploy/gateway", namespace="shop").explanations
    assert explanation.subject.namespace == "shop"
