"""These tests run `simulate`, `capacity` and `explain node` as a user would."""

import json

import pytest

import schedaudit
from tests.docs.manual import ROOT

SHOP = ("-f", "examples/shop.json")
WITHOUT_SSD = ("--replace", "pool=general", "--procedure", "eks", "--with-label", "disk-", *SHOP)
ZONE = "topology.kubernetes.io/zone"


def result_of(run, *words, **options):
    return json.loads(run("simulate", *words, *SHOP, "--no-fixes", "-o", "json", **options).stdout)


@pytest.mark.parametrize(
    ("words", "step"),
    [
        (["--remove", "general-a2", "general-b2"], "Cordon, drain and delete general-a2 and general-b2"),
        (["--remove", "node/general-b2,general-a2"], "Cordon, drain and delete general-b2 and general-a2"),
        (["--remove", "general-a2", "--remove", "general-b2"], "Cordon, drain and delete general-a2 and general-b2"),
        (["--fail", f"{ZONE}=a"], "general-a1 and general-a2 become unreachable"),
        (["--fail", f"{ZONE} in (a, b),!disk"], "general-a2 and general-b2 become unreachable"),
        (["--fail", f"{ZONE}!=a", "--fail", "disk==ssd"], "general-b1 and general-c1 become unreachable"),
        (
            [
                "--replace",
                "general-a2",
                "--max-surge",
                "0",
                "--with-taint",
                "a=b:NoSchedule",
                "--with-allocatable",
                "cpu=8",
            ],
            "Replace general-a2: maxSurge 0, maxUnavailable 1, cordon batch, order any; the new nodes "
            "have 8 cpu and the taint a=b:NoSchedule",
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_flags_stand_for_a_step(run, words, step):
    assert result_of(run, *words)["steps"] == [step]


@pytest.mark.parametrize(
    ("words", "scenario", "message"),
    [
        (
            ["--replace", "pool=generl"],
            "",
            "the selector pool=generl matches no node; the label pool has the value general",
        ),
        (["--replace", "all", "--procedure", "eksctl"], "", "--procedure: 'eksctl' is not one of 'kubectl', 'eks'"),
        (
            ["--replace", "all", "--max-surge", "0", "--max-unavailable", "0%"],
            "",
            "maxSurge and maxUnavailable cannot both be 0",
        ),
        (["--replace", "all", "--max-surge", "-1"], "", "--max-surge: '-1' is not a number of nodes"),
        (["--replace", "all", "--with-label", "disk"], "", "--with-label: 'disk' is not KEY=VALUE"),
        (["--replace", "all", "--with-allocatable", "cpu=lots"], "", "--with-allocatable: 'lots' is not a quantity"),
        (["--remove", "general-a1", "--procedure", "eks"], "", "--procedure goes with --replace"),
        (["--remove", "general-a1", "--fail", "general-a2"], "", "give only one of"),
        (["--remove", "general-a1", "pool=general"], "", "either names of nodes or a label selector"),
        (["--fail", "pool=(a"], "", "is not a label selector"),
        ([], "", "give one Scenario file"),
        (
            ["-"],
            "steps:\n- replaceNodes:\n    selector: {}\n    maxSurg: 1",
            ":4: steps[0].replaceNodes.maxSurg: there is no such field; did you mean maxSurge?",
        ),
        (["-"], "steps: [{replaceNodes: {procedure: eks}}]", "give either names or a selector"),
        (["-"], "steps: [{replaceNodes: {selector: {}}, scale: {}}]", "a step must have exactly one of"),
        (["-"], "steps: [{addNodes: {like: general-a1, with: {labels: {spot: true}}}}]", "put quotes around true"),
        (["-"], "steps: [{apply: {files: [absent.yaml]}}]", "absent.yaml"),
        (["-"], "steps: []", "steps: List should have at least 1 item"),
        (["--replace", "all", "--with-allocatable", "cpus=2"], "", "--with-allocatable: there is no resource cpus"),
        (["--replace", "all", "-n", "shpo"], "", "there is no namespace shpo; did you mean shop?"),
        (["-"], "steps: [{removeNodes: {selector: {matchLabels: }}}]", "selector.matchLabels: Input should be"),
        (
            ["-"],
            "steps: [{removeNodes: {names: [general-a2]}}, {failNodes: {names: [general-a2]}}]",
            "step 2 of the scenario: an earlier step has removed the node general-a2",
        ),
        (["examples/policy.yaml"], "", "must hold one Scenario"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_gets_a_clear_error(run, words, scenario, message):
    done = run("simulate", *words, *SHOP, stdin=scenario)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_exit_status_follows_the_findings_and_the_outcome(run):
    statuses = [
        run("simulate", *WITHOUT_SSD, "--no-fixes", *more).returncode
        for more in ([], ["--fail-on", "blocking"], ["-n", "default"])
    ]
    assert statuses == [1, 0, 1]
    assert run("simulate", "--remove", "general-a2", *SHOP).returncode == 0


@pytest.mark.parametrize("output", ["text", "json", "markdown", "html", "sarif"])
def test_every_format_gives_the_outcome(run, output):
    assert (
        "the PodDisruptionBudget db allows no eviction"
        in run("simulate", *WITHOUT_SSD, "--no-fixes", "-o", output).stdout.partition("Fails at node")[2][:300]
    )


def test_manifests_are_found_beside_the_scenario_and_null_removes_a_label(run, tmp_path):
    (tmp_path / "web.yaml").write_text((ROOT / "examples" / "one-per-node.yaml").read_text())
    steps = [
        {"apply": {"files": ["web.yaml"]}},
        {"replaceNodes": {"selector": {}, "maxSurge": None, "with": {"labels": {"disk": None}}}},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"kind": "Scenario", "spec": {"steps": steps}}))
    result = result_of(run, tmp_path / "plan.json")
    assert (result["outcome"], result["workloads"], result["stop"]["step"]) == ("Fails", 6, 2)


def test_a_policys_scenario_is_played_by_its_name(run, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("scenarios: [{name: less, steps: [{removeNodes: {names: [general-a2]}}]}]")
    assert result_of(run, "less", "--policy", policy)["steps"] == ["Cordon, drain and delete general-a2"]
    assert "one of the policy's scenarios: less" in run("simulate", "--policy", policy, *SHOP).stderr


def test_the_python_api():
    snapshot = schedaudit.load(ROOT / "examples" / "shop.json")
    seen = []
    result = schedaudit.simulate(
        snapshot, {"steps": [{"removeNodes": {"names": ["general-a1"]}}]}, progress=lambda *each: seen.append(each)
    )
    assert (result.outcome, result.stop.victim.name) == ("Fails", "db")
    assert seen[-1][0] == seen[-1][1] > 1
    assert schedaudit.capacity(snapshot, "deployment/web").more > 0
    assert schedaudit.explain(snapshot, "node/general-a1").node.outcome == "Fails"


def test_a_saved_snapshot_keeps_what_drains_read(run):
    saved = run("snapshot", *SHOP).stdout
    done = run("simulate", "--replace", "all", "-f", "-", "-o", "json", stdin=saved)
    assert [each["volumes"] for each in json.loads(done.stdout)["deletedData"]] == [["store"]]
