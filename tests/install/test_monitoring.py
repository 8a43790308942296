import json
import subprocess

import pytest
import yaml

from tests.install.helpers import MANIFESTS

RULES = yaml.safe_load((MANIFESTS / "monitoring" / "rules.yaml").read_text())["spec"]
DASHBOARD = json.loads((MANIFESTS / "monitoring" / "dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]

HEALTHY = {
    'schedaudit_leader{instance="a"}': "1x120",
    'schedaudit_leader{instance="b"}': "0x120",
    'schedaudit_mirror_ready{instance="b"}': "1x120",
    'schedaudit_policy_ready{policy="p"}': "1x120",
    'schedaudit_failing_receivers{policy="p"}': "0x120",
    'schedaudit_last_audit_timestamp_seconds{policy="p"}': "0+60x120",
    'schedaudit_findings{policy="p", rule="r", verdict="Latent"}': "3x120",
    'schedaudit_scenario_outcome{policy="p", scenario="s", outcome="Fails"}': "0x120",
    'schedaudit_scenario_outcome{policy="p", scenario="s", outcome="Completes"}': "1x120",
    'schedaudit_admission_reviews_total{outcome="clean"}': "0+1x120",
    'schedaudit_admission_reviews_total{outcome="exempt"}': "0+9x120",
}
PROBLEMS = {
    "SchedauditBlockingFindings": {'schedaudit_findings{policy="p", rule="r", verdict="Blocking"}': "2x120"},
    "SchedauditScenarioFails": {'schedaudit_scenario_outcome{policy="p", scenario="s", outcome="Fails"}': "1x120"},
    "SchedauditNoLeader": {'schedaudit_leader{instance="a"}': "0x120"},
    "SchedauditNoPolicy": {'schedaudit_policy_ready{policy="p"}': "1 stale"},
    "SchedauditPolicyNotReady": {'schedaudit_policy_ready{policy="p"}': "0x120"},
    "SchedauditMirrorStale": {'schedaudit_mirror_ready{instance="b"}': "0x120"},
    "SchedauditAuditOverdue": {'schedaudit_last_audit_timestamp_seconds{policy="p"}': "0x120"},
    "SchedauditReceiverFailing": {'schedaudit_failing_receivers{policy="p"}': "1x120"},
    "SchedauditAdmissionUnchecked": {'schedaudit_admission_reviews_total{outcome="unchecked"}': "0+2x120"},
}


@pytest.fixture
def promtool(program, tmp_path):
    def run(verb, content):
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
        (tmp_path / "input.yaml").write_text(yaml.safe_dump(content))
        command = [program("promtool"), verb, "rules", "input.yaml"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_rules_pass_promtool(promtool):
    promtool("check", RULES)


def test_each_alert_fires_only_on_its_own_problem(promtool):
    def case(series, *firing):
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "100m", "exp_samples": samples}],
        }

    assert set(PROBLEMS) == {rule["alert"] for rule in RULES["groups"][0]["rules"]}
    cases = [case(HEALTHY), *(case(HEALTHY | problem, name) for name, problem in PROBLEMS.items())]
    promtool("test", {"rule_files": ["rules.yaml"], "tests": cases})


def test_the_dashboards_queries_are_valid(promtool):
    rules = [{"record": f"q{n}", "expr": q.replace("$__rate_interval", "5m")} for n, q in enumerate(QUERIES)]
    promtool("check", {"groups": [{"name": "dashboard", "rules": rules}]})
