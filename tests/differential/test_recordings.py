"""These tests compare `audit` and `explain` with recordings of a real control plane."""

import gzip
import importlib
import json

import pytest
import ryaml

from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.engine.audit import audit
from schedaudit.engine.explain import explain
from testbed import RECORDINGS
from testbed.differential.outcome import moment_of, snapshot_of
from testbed.differential.scheduler.compare import nonzero_scores

COMMON_TRIGGERS = {Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT}


def recorded(folder):
    return pytest.mark.parametrize("path", sorted((RECORDINGS / folder).iterdir()), ids=lambda path: path.name)


def unzipped(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def name_of(ref):
    return f"{ref.kind}/{ref.namespace or ''}/{ref.name}"


def audited(cluster, *triggers):
    return audit(snapshot_of(cluster["items"]), PolicySpec(triggers=list(triggers)), moment_of(cluster["items"]))


def shortages(result, victim):
    return [f for f in result.findings if name_of(f.victim) == victim and f.verdict is not Verdict.POTENTIAL]


@recorded("answers")
def test_a_recorded_seed_shows_no_difference(path):
    comparer = importlib.import_module(f"testbed.differential.{path.name.partition('-')[0]}.compare")
    outcome = comparer.compare(unzipped(path))
    assert outcome.differences == []
    assert outcome.counts.total() > 0


@recorded("cases")
def test_an_incident_gets_its_recorded_verdicts_and_culprits(path):
    case = json.loads((path / "expected.json").read_text())
    result = audited(ryaml.loads((path / "cluster.yaml").read_text()), *Trigger)
    healthy = {expected["victim"] for expected in case["expect"] if expected["verdict"] == "Clean"}

    blocking = {name_of(finding.victim) for finding in result.findings if finding.verdict is Verdict.BLOCKING}
    assert blocking == case["observed"]["now"].keys()
    assert result.skipped == []
    for victim in healthy:
        assert [
            f.summary for f in shortages(result, victim) if f.certain and COMMON_TRIGGERS.intersection(f.triggers)
        ] == []
    for expected in case["expect"]:
        if expected["victim"] in healthy:
            continue
        findings = [f for f in shortages(result, expected["victim"]) if expected["trigger"] in f.triggers]
        assert [(f.verdict, f.certain) for f in findings] == [(expected["verdict"], True)]
        culprits = {name_of(culprit) for culprit in findings[0].culprits}
        assert culprits >= set(expected.get("culprits", ()))
        assert culprits.isdisjoint(healthy)


@recorded("probes")
def test_explain_matches_the_recorded_scheduler(path):
    def answer(nodes, message, scores):
        # The real ImageLocality depends on the order in which the scheduler saw the nodes.
        return (
            sorted(nodes),
            message,
            {key: n for key, n in nonzero_scores(scores).items() if "ImageLocality" not in key},
        )

    real = unzipped(path / "expected.json.gz")
    result = explain(snapshot_of(unzipped(path / "cluster.json.gz")["items"]), PolicySpec(), None)
    assert {e.subject.name: answer(e.feasible_nodes, e.scheduler_message, e.scores) for e in result.explanations} == {
        name: answer(probe["feasibleNodes"], probe["message"], probe["scores"]) for name, probe in real.items()
    }


def test_stuck_rollouts_are_predicted_and_no_other_is_called_certain():
    trials = [trial for path in sorted((RECORDINGS / "rollouts").iterdir()) for trial in unzipped(path)]
    uncertain = 0
    for trial in trials:
        findings = shortages(audited(trial["cluster"], Trigger.ROLLOUT), trial["victim"])
        certainties = [finding.certain for finding in findings if Trigger.ROLLOUT in finding.triggers]
        assert certainties if trial["stuck"] else not any(certainties), trial["victim"]
        uncertain += bool(certainties) and not any(certainties)
    assert uncertain <= len(trials) / 10
