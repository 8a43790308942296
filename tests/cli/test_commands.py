"""These tests run the commands."""

import json
import os
import pty
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from schedaudit.rules import RULES
from testbed import RECORDINGS, Scenario
from tests import builders as b
from tests.sources.helpers import DEPLOYMENT, INCIDENT, ITEMS, as_list, write
from tests.stuck_builders import gated, with_pod

COMMAND = os.path.join(os.path.dirname(sys.executable), "schedaudit")
LATENT = RECORDINGS / "cases" / "surge-rounds-to-zero" / "cluster.yaml"
CLUSTER, CHANGE, ONE_PER_NODE = "examples/cluster.json", "examples/user-service.yaml", "examples/one-per-node.yaml"


def verdicts(done):
    findings = json.loads(done.stdout)["findings"]
    return [(f["victim"]["name"], f["verdict"]) for f in findings if f["verdict"] != "Potential"]


def test_the_incident_is_printed_as_plain_text(run):
    done = run("audit", "-f", INCIDENT)
    assert (done.returncode, done.stderr) == (1, "")
    for part in ("user-service", "gateway", "billing", "ledger", "app=platform-core", "0/12 nodes", "kubectl patch"):
        assert part in done.stdout
    assert "judged 4 of 4 workloads" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["-f", LATENT], 1),
        (["-f", LATENT, "--fail-on", "Blocking"], 0),
        (["-f", LATENT, "--triggers", "now,restart"], 0),
        (["-f", INCIDENT, "--fail-on", "never"], 0),
        (["-f", INCIDENT, "--policy", "examples/policy.yaml", "--triggers", "now"], 0),
    ],
)
def test_the_exit_status_follows_the_unwaived_verdicts(words, status, run):
    assert run("audit", "--no-fixes", *words).returncode == status


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["audit"], "there is no kubeconfig"),
        (["audit", "-f", "absent.yaml"], "cannot read absent.yaml"),
        (["audit", "-f", "-"], "there are no Kubernetes objects in <stdin>"),
        (["audit", "-f", INCIDENT, "--triggers", "reboot"], "there is no trigger 'reboot'"),
        (["audit", "-f", INCIDENT, "--triggers", "scenario"], "there is no trigger 'scenario'"),
        (["audit", "-f", INCIDENT, "--context", "a"], "one or the other"),
        (["explain", "deploy/user-servise", "-f", INCIDENT], "did you mean deployment/user-service?"),
        (["explain", "deploy/gateway", "-n", "shop", "-f", INCIDENT], "it is in: default"),
        (["audit", "deploy/user-servise", "-f", INCIDENT], "did you mean deployment/user-service?"),
        (["audit", "deploy/gateway", "-n", "shop", "-f", INCIDENT], "it is in: default"),
        (["audit", "-f", INCIDENT, "--policy", "-"], "must hold one AuditPolicy"),
        (["check", CHANGE, "--zones", "2"], "--zones needs --nodes"),
        (["snapshot", "absent/a.json", "-f", INCIDENT], "cannot write absent/a.json"),
        (["rules", "nonsense"], "there is no rule 'nonsense'"),
    ],
)
def test_what_cannot_run_gives_one_line_and_status_2(words, message, run):
    done = run(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--policy", {"rules": {"include": ["nonsense"]}}, "nonsense"),
        ("--policy", {"autoscaler": {"nodeGroups": [{"name": "a", "allocatable": {"cpu": "lots"}}]}}, "not a quantity"),
        ("--policy", {"workloads": {"kinds": ["deployment"]}}, "did you mean Deployment?"),
        ("--scheduler-config", {"kind": "KubeSchedulerConfiguration", "profiles": 3}, "profiles"),
    ],
)
def test_settings_that_the_core_refuses_give_status_2(option, content, message, run, tmp_path):
    done = run("audit", "-f", INCIDENT, option, write(tmp_path, content))
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("words", [["deploy/web"], ["deployment", "web"], ["web-v1-0"], ["rs/web-v1"]])
def test_an_audit_of_one_workload_judges_no_other(words, run):
    stuck = [obj for name in ("web", "db") for obj in b.running(b.deployment(name, cpu=100), None)]
    done = run("audit", *words, "-f", "-", "-o", "json", stdin=json.dumps([*b.nodes(1), *stuck]))
    assert (done.returncode, verdicts(done), json.loads(done.stdout)["workloads"]) == (1, [("web", "Blocking")], 1)


def test_naming_a_workload_that_the_policy_leaves_out_gives_status_2(run, tmp_path):
    policy = write(tmp_path, {"namespaces": {"exclude": ["default"]}})
    done = run("audit", "deploy/gateway", "-f", INCIDENT, "--policy", policy)
    assert (done.returncode, done.stderr) == (2, "schedaudit: the policy does not include Deployment default/gateway\n")


def test_judging_no_workload_gives_status_2(run):
    done = run("audit", "-f", INCIDENT, "-n", "typo")
    assert (done.returncode, "could judge no workload" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "words", [["audit", "-f", INCIDENT, "-f", "-"], ["check", CHANGE, "-", "-f", CLUSTER]], ids=["audit", "check"]
)
@pytest.mark.parametrize(("method", "status"), [("summary", 2), ("static_findings", 1)])
def test_a_rule_that_fails_never_gives_status_0(words, method, status, run, monkeypatch):
    monkeypatch.setattr(RULES["repelled-label"], method, None)
    unrelated = DEPLOYMENT.replace("500m", "1m")
    assert run(*words, "--no-fixes", "--fail-on=blocking", stdin=unrelated).returncode == status
    done = run(*words, "--no-fixes", "--fail-on=never", stdin=unrelated)
    assert (done.returncode, "findings may be missing" in done.stderr, "TypeError" in done.stderr) == (2, True, True)


def test_a_namespace_limits_the_victims_but_not_the_pods_that_block_them(run):
    large = DEPLOYMENT.replace("500m", "6")  # It fits only an empty big node, and `default` has pods on them all.
    done = run("audit", "-f", CLUSTER, "-f", "-", "-n", "shop", "-o", "json", "--no-fixes", stdin=large)
    assert (verdicts(done), json.loads(done.stdout)["workloads"]) == ([("web", "Blocking")], 1)


@pytest.mark.parametrize("left_out", [{"Node"}, {"Pod"}, {"Pod", "ReplicaSet"}])
def test_a_partial_dump_gives_a_warning_and_no_false_finding(left_out, run):
    healthy = [
        item for item in ITEMS if item["kind"] not in left_out and "user-service" not in item["metadata"]["name"]
    ]
    text = run("audit", "--no-fixes", "-f", "-", stdin=json.dumps(as_list(healthy))).stdout
    assert "Blocking" not in text
    assert "No findings." not in text
    assert "Warning: " in text or "Skipped: " in text


def test_a_misspelled_field_is_reported(run):
    done = run("check", "-", "--nodes", 2, stdin=DEPLOYMENT + "      nodeSelektor: {a: b}\n")
    assert (done.returncode, done.stdout.count("did you mean nodeSelector?")) == (0, 1)


def test_a_scheduler_configuration_changes_the_scores(run, tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    configuration = write(tmp_path, {"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [packing]}]})

    def fit_scores(*words):
        done = run("explain", "deployment", "web", "-f", CLUSTER, "-f", "-", "-o", "json", *words, stdin=DEPLOYMENT)
        scores = json.loads(done.stdout)["explanations"][0]["scores"]
        return [scores[node]["NodeResourcesFit"] for node in ("small-1", "small-2")]

    spreading, packed = fit_scores(), fit_scores("--scheduler-config", configuration)
    assert spreading[0] > spreading[1]
    assert packed[0] < packed[1]


def test_explain_with_no_name_takes_every_unscheduled_pod(run):
    done = run("explain", "-f", INCIDENT)
    assert (done.returncode, done.stdout.count("Pod default/user-service-")) == (0, 2)
    assert "0/12 nodes are available" in done.stdout


def test_check_reports_the_change_at_its_line(run):
    done = run("check", CHANGE, "-f", CLUSTER, "-o", "sarif", "--no-fixes")
    [error] = [entry for entry in json.loads(done.stdout)["runs"][0]["results"] if entry["level"] == "error"]
    assert done.returncode == 1
    assert error["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": CHANGE},
        "region": {"startLine": 3},
    }


def test_check_without_a_cluster_gives_the_fewest_nodes(run):
    done = run("check", ONE_PER_NODE, "--nodes", 3, "-o", "json")
    assert verdicts(done) == [("web", "Latent")]
    assert json.loads(done.stdout)["fewestNodes"] == {"toRun": 3, "toRollOut": 4}


def test_a_change_that_touches_no_workload_passes(run):
    assert (
        run("check", "-", "-f", INCIDENT, stdin="{apiVersion: v1, kind: Secret, metadata: {name: a}}").returncode == 0
    )


def test_the_graph_around_a_workload_holds_its_culprits(run):
    done = run("graph", "deploy/user-service", "-f", INCIDENT, "-o", "dot")
    assert all(part in done.stdout for part in ("digraph", "user-service", "app=platform-core", "gateway"))


def test_the_cluster_and_its_snapshot_give_the_same_findings(run, control_plane, tmp_path):
    Scenario.load("shared-label-repelled").run(control_plane)
    live = run("audit", "-o", "json", KUBECONFIG=str(control_plane.kubeconfig))
    assert run("snapshot", tmp_path / "saved.json.gz", "--kubeconfig", control_plane.kubeconfig).returncode == 0
    saved = run("audit", "-o", "json", "-f", tmp_path / "saved.json.gz")

    def without_locations(done):
        return json.loads(done.stdout, object_hook=lambda fields: fields | {"location": None})

    assert ("user-service", "Blocking") in verdicts(live)
    assert without_locations(saved) == without_locations(live)


def on_a_terminal(*command, **environment):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **environment}):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):
            while True:
                shown += terminal.read(65536)
    return shown


@pytest.mark.parametrize(("environment", "colored"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_color_unless_told_otherwise(environment, colored):
    shown = on_a_terminal(COMMAND, "audit", "--no-fixes", "-f", INCIDENT, **environment)
    assert (b"Blocking" in shown, b"\x1b[1;31m" in shown) == (True, colored)


@pytest.mark.parametrize(("done", "shown"), [(1, b"25%"), (4, b"Fixing")])
def test_a_long_run_shows_a_bar_on_a_terminal_that_is_never_full(done, shown):
    work = f"with p.progress_bar('Auditing', 'Fixing') as bar: bar({done}, 4); time.sleep(2)"
    screen = on_a_terminal(sys.executable, "-c", f"import time, schedaudit.cli.output as p\n{work}")
    assert (shown in screen, b"100%" in screen) == (True, False)


def test_an_audit_of_files_loads_neither_kopf_nor_the_client():
    imports = on_a_terminal(COMMAND, "audit", "-f", LATENT, PYTHONPROFILEIMPORTTIME="1").decode()
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert loaded & {"msgspec", "kopf", "kubernetes", "aiohttp", "apprise"} == {"msgspec"}


def test_the_version_and_completions_are_printed(run):
    assert run("--version").stdout == f"schedaudit {version('schedaudit')}\n"
    completed = run(_SCHEDAUDIT_COMPLETE="complete_bash", COMP_WORDS="schedaudit audit --tri", COMP_CWORD="2")
    assert completed.stdout.split() == ["--triggers"]


def test_check_refuses_a_selector_that_misses_its_own_template(run):
    web = b.changed(b.deployment("web"), spec={"selector": {"matchLabels": {"app": "other"}}})
    done = run("check", "-", "--nodes=3", stdin=json.dumps(web))
    assert (done.returncode, done.stdout) == (2, "")
    assert ":1: Deployment default/web: spec.selector does not match the template's labels" in done.stderr


def test_pending_pods_that_only_await_a_retry_are_named(run):
    def closing(place):
        web = b.running(b.deployment("web"), place, age=-(10**8))
        return run("audit", "-f", "-", stdin=json.dumps([*b.nodes(2), *web])).stdout

    assert re.search(r"Waiting: the pod now fits.*\n  Deployment default/web \(1 pod\)", closing(None))
    assert "aiting" not in closing("n1")


@pytest.mark.parametrize("output", ["text", "markdown", "html", "sarif", "json"])
def test_every_output_names_the_waiting_pods_and_they_do_not_fail_the_audit(run, output):
    queued = with_pod(b.running(b.job("train"), None), "train-0", gated("kueue.x-k8s.io/admission"))
    done = run(
        "audit", "-f", "-", "-o", output, stdin=json.dumps({"kind": "List", "items": b.flat(b.nodes(1), queued)})
    )
    assert (done.returncode, "train" in done.stdout, "has the scheduling gate" in done.stdout) == (0, True, True)


def test_a_refused_pod_fails_an_audit_that_has_no_nodes(run):
    pod = b.changed(b.pod("web"), metadata={"creationTimestamp": "2020-01-01T00:00:00Z"})
    done = run("audit", "-f", "-", stdin=json.dumps(pod))
    assert (done.returncode, "no node fits" in done.stdout) == (1, True)
