"""These tests compare `audit` and `explain` with recordings of a real control plane."""

import gzip
import importlib
import json
import re
from datetime import timedelta

import pytest
import ryaml

from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.engine.audit import audit
from schedaudit.engine.check import check
from schedaudit.engine.explain import explain
from schedaudit.sources.files import read_files
from testbed import RECORDINGS, Scenario
from testbed.differential.outcome import moment_of, snapshot_of
from testbed.differential.scheduler.compare import nonzero_scores

COMMON_TRIGGERS = {Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT}


def recorded(folder):
    return pytest.mark.parametrize("path", sorted((RECORDINGS / folder).iterdir()), ids=lambda path: path.name)


def unzipped(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def name_of(ref):
    return f"{ref.kind}/{ref.namespace or ''}/{ref.name}"


def audited(cluster, *triggers, age=0):
    now = moment_of(cluster["items"]) + timedelta(minutes=age)
    return audit(snapshot_of(cluster["items"]), PolicySpec(triggers=list(triggers)), now)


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
    result = audited(ryaml.loads((path / "cluster.yaml").read_text()), *Trigger, age=Scenario.load(path.name).age)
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
        assert [f.verdict for f in findings] == [expected["verdict"]]
        assert findings[0].certain or not expected.get("certain", True)
        first_fix = "".join(fix.model_dump_json() for fix in findings[0].fixes[:1])
        for part, text in {
            "summary": findings[0].summary,
            "finding": findings[0].model_dump_json(),
            "fix": first_fix,
        }.items():
            assert re.search(expected.get(part, ""), text, re.IGNORECASE)
            assert not re.search(expected.get(f"{part}Not", "(?!)"), text, re.IGNORECASE)
        culprits = {name_of(culprit) for culprit in findings[0].culprits}
        assert culprits >= set(expected.get("culprits", ()))
        assert culprits.isdisjoint(healthy)


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("cases/*/change.yaml")), ids=lambda path: path.parent.name)
def test_check_foresees_an_incident(path):
    before, changes = read_files([str(path.with_name("before.yaml"))]), read_files([str(path)])
    now = moment_of(ryaml.loads(path.with_name("before.yaml").read_text())["items"]) + timedelta(hours=3)
    result = check(before, changes.objects(), PolicySpec(triggers=list(Trigger)), now)

    (expected,) = json.loads(path.with_name("expected.json").read_text())["expect"]
    assert [finding.verdict for finding in shortages(result, expected["victim"])] == [expected["verdict"]]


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
