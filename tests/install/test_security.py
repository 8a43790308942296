"""SECURITY.md must list exactly what the manifests grant."""

import re

import pytest

from tests.install.helpers import ROOT, render_component, render_kustomization

TEXT = (ROOT / "SECURITY.md").read_text()
READ, ALWAYS, WEBHOOK = "What audits read", "Every installation", "With the admission webhook"
SELF_SIGNED = f"{WEBHOOK}, but without cert-manager"


def documented(heading):
    table = re.search(rf"^### {heading}\n\n(?:<!--.*?-->\n\n)?(.*?)\n\n", TEXT, re.MULTILINE | re.DOTALL)[1]
    rows = [[cell.strip() for cell in row.replace("`", "").split("|")[1:5]] for row in table.splitlines()[2:]]
    return {
        (scope, resource, name, verb)
        for scope, resources, name, verbs in rows
        for resource in resources.split(", ")
        for verb in verbs.split(", ")
    }


def granted(objects):
    scopes = {"ClusterRoleBinding": "Cluster", "RoleBinding": "Namespace"}
    return {
        (scopes[kind], f"{resource}.{group}".rstrip("."), name, verb)
        for (kind, _), binding in objects.items()
        if kind in scopes
        for rule in objects[binding["roleRef"]["kind"], binding["roleRef"]["name"]]["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


@pytest.mark.parametrize(
    ("folder", "headings"),
    [("", [ALWAYS]), ("admission-cert-manager", [ALWAYS, WEBHOOK]), ("admission", [ALWAYS, WEBHOOK, SELF_SIGNED])],
)
def test_the_tables_list_exactly_the_permissions_of_the_service_account(folder, headings):
    assert set().union(*map(documented, [READ, *headings])) == granted(render_kustomization(folder))


def test_the_table_for_openreports_lists_exactly_what_the_component_adds():
    assert documented("With OpenReports") == granted(render_component("openreports")) - granted(render_kustomization())


def test_the_table_of_ports_lists_exactly_those_of_the_pod():
    [container] = render_kustomization("admission")["Deployment", "schedaudit"]["spec"]["template"]["spec"][
        "containers"
    ]
    listed = re.findall(r"^\| (\d+) \|", TEXT, re.MULTILINE)
    assert set(map(int, listed)) == {port["containerPort"] for port in container["ports"]}
