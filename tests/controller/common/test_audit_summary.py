from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.audit_summary import summarise
from schedaudit.snapshot.snapshot import Snapshot
from tests.builders import NOW
from tests.render.helpers import finding, ref, result


def test_one_namespace_cannot_use_up_the_reports():
    noisy = [finding(f"a{n}", victim=ref(f"a{n}", "noisy"), missing_pods=9 - n) for n in range(5)]
    quiet = finding("b", victim=ref("b", "quiet"), verdict="Latent", triggers=["rollout"])
    spec = PolicySpec(reports={"maxCount": 3})
    summary = summarise("default", spec, Snapshot.of(), result(quiet, *noisy), NOW, frozenset())
    assert ([victim.name for victim in summary.drafts], summary.counts.omitted_reports) == (["a0", "a1", "b"], 3)
