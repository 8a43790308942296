"""Between whole audits of a large cluster, only what has changed is judged again."""

from datetime import timedelta

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.audit.run import audit, audit_changes
from schedaudit.controller.auditor import LARGE_CLUSTER_NODES, LONGEST_REST, Auditor
from schedaudit.controller.messages import Policy
from tests.builders import NOW, decoded, deployment, nodes, running, snapshot_of, term

GUARDED = [
    running(deployment("guard", 1, repels=[term("web", "topology.kubernetes.io/zone")]), "n1"),
    deployment("web", 1),
]
GIANT = deployment("giant", 1, cpu="1000")


def test_it_finds_what_a_whole_audit_finds_and_keeps_the_fixes_of_what_stays():
    policy, snapshot = PolicySpec(), snapshot_of(nodes(3, zones="a"), GUARDED)
    earlier = audit(snapshot, policy, NOW)
    changed = snapshot.apply(decoded(GIANT))
    quick = {finding.victim.name: finding for finding in audit_changes(changed, policy, NOW, earlier).findings}
    whole = {finding.victim.name: finding for finding in audit(changed, policy, NOW).findings}
    assert {name: (f.id, f.verdict) for name, f in quick.items()} == {n: (f.id, f.verdict) for n, f in whole.items()}
    assert quick["web"].fixes == next(f.fixes for f in earlier.findings if f.victim.name == "web") != []
    assert (bool(quick["giant"].fixes), bool(whole["giant"].fixes)) == (False, True)


@pytest.mark.parametrize(("size", "is_whole"), [(3, True), (LARGE_CLUSTER_NODES, False)])
def test_a_whole_audit_follows_a_partial_one(size, is_whole):
    auditor, policy, snapshot = Auditor(), Policy("default", "uid", 1, PolicySpec()), snapshot_of(nodes(size))
    auditor.run(policy, snapshot, {}, NOW)
    assert auditor.due == NOW + LONGEST_REST
    changed = snapshot.apply(decoded(GIANT))
    assert [victim.name for victim in auditor.run(policy, changed, {}, NOW).drafts] == ["giant"]
    assert (auditor.due == NOW + LONGEST_REST) == is_whole
    later = auditor.due + timedelta(seconds=1)
    auditor.run(policy, changed, {}, later)
    assert auditor.due == later + LONGEST_REST
