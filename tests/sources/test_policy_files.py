"""These tests read policy files and scheduler configurations."""

import pytest

from schedaudit.errors import SourceError
from schedaudit.sources.policy import kind_warnings, parse_policy_spec, read_policy, read_scheduler_configuration
from tests.sources.helpers import DEPLOYMENT, write

POLICY = "apiVersion: schedaudit.io/v1alpha1\nkind: AuditPolicy\nmetadata: {name: a}\nspec:\n"


@pytest.mark.parametrize(
    "text",
    [
        POLICY + "  triggers: [drain]\n",
        f"{DEPLOYMENT}---\n{POLICY}  triggers: [drain]\n  waivers:\n  namespaces: {{include: null}}\n",
        "triggers: [drain]\n",
        '{"kind": "List", "items": [{"kind": "AuditPolicy", "spec": {"triggers": ["drain"]}}]}',
    ],
)
def test_a_policy_is_found(text, tmp_path):
    assert read_policy(write(tmp_path, text)).triggers == ["drain"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POLICY + "  rules: {}\n  trigers: []\n", ":6: spec.trigers: there is no such field; did you mean triggers?"),
        (POLICY + "  triggers:\n  - now\n  - reboot\n", ":7: spec.triggers[1]: Input should be 'now'"),
        ("waivers:\n- name: a\n", ":2: waivers[0].reason: Field required"),
        (POLICY + "  include: [a]\n", "spec.include: this field belongs elsewhere"),
        (DEPLOYMENT, "must hold one AuditPolicy, and holds none; it has the kind 'Deployment'"),
        (f"{POLICY}---\n{POLICY}", "must hold one AuditPolicy, and holds 2"),
    ],
)
def test_a_bad_policy_is_refused_with_its_line(text, message, tmp_path):
    with pytest.raises(SourceError) as caught:
        read_policy(write(tmp_path, text))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("kinds", "warnings"),
    [
        (["deployment", "Deploymnet", "Statefulset", "Jobs", "sts"], 5),
        (["Deployment", "Pod", "Rollout", "DeploymentConfig", "CloneSet", "TFJob", "ReplicationController"], 0),
    ],
)
def test_a_misspelled_kind_gets_a_warning_and_a_third_party_kind_does_not(kinds, warnings):
    assert len(kind_warnings(parse_policy_spec({"workloads": {"kinds": kinds}}))) == warnings


def test_a_scheduler_configuration_must_say_that_it_is_one(tmp_path):
    configuration = {"kind": "KubeSchedulerConfiguration", "profiles": [{"schedulerName": "packer"}]}
    assert read_scheduler_configuration(write(tmp_path, configuration)) == configuration
    with pytest.raises(SourceError, match="must hold one KubeSchedulerConfiguration"):
        read_scheduler_configuration(write(tmp_path, "profiles: []"))
