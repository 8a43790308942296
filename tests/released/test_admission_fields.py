"""A snapshot file of version 0.1.0 lacks what admission reads, which is then unknown and never empty."""

import json

import pytest

from tests import builders as b
from tests import stuck_builders as s
from tests.released.helpers import read, run

WEB = b.deployment("web", 2, repels=[b.term("web")], serviceAccountName="web", **s.RESTRICTED)
AS_IT_WAS_SAVED = b.deployment("web", 2, repels=[b.term("web")])


@pytest.fixture
def saved(tmp_path):
    items = b.flat(b.nodes(2), s.enforcing("restricted"), b.running(AS_IT_WAS_SAVED, "n1", "n2"))
    path = tmp_path / "snapshot.json"
    path.write_text(json.dumps(read("stored/snapshots/conflicts.json") | {"items": items}))
    return path


def test_pod_security_is_not_judged_and_the_result_says_so(saved):
    result = json.loads(run("audit", "-f", saved, "-o", "json").stdout)
    assert [finding["rule"] for finding in result["findings"]] == ["self-repulsion"]
    assert any("Pod Security was not judged" in warning for warning in result["warnings"])


def test_saving_it_again_keeps_the_fields_unknown(saved):
    again = saved.with_name("again.json")
    again.write_text(run("snapshot", "-f", saved).stdout)
    assert run("audit", "-f", again).stdout.endswith(run("audit", "-f", saved).stdout.partition("\n")[2])


@pytest.mark.parametrize(("manifest", "rules"), [(WEB, []), (b.changed(WEB, spec={"replicas": 3}), ["self-repulsion"])])
def test_the_fields_of_a_manifest_that_the_snapshot_lacks_start_no_rollout(saved, manifest, rules):
    checked = run("check", "-", "-f", saved, "-o", "json", stdin=json.dumps(manifest))
    assert [finding["rule"] for finding in json.loads(checked.stdout)["findings"]] == rules
