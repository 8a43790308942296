"""These tests read a real API server, and the output of the real kubectl and Helm."""

import json
import os
import subprocess
from contextlib import closing

import pytest

from schedaudit.cluster.kinds import KINDS
from schedaudit.errors import SourceError
from schedaudit.kube import connection
from schedaudit.sources.files import read_files
from schedaudit.sources.live import read_cluster
from testbed import Scenario, binaries, free_port
from tests.sources.helpers import DEPLOYMENT, contents, read, write

DUMPED = ("Node", "Pod", "Deployment", "ReplicaSet", "Service")


@pytest.fixture(scope="module")
def cluster(module_control_plane):
    Scenario.load("shared-label-repelled").run(module_control_plane)
    return module_control_plane


def dumped(snapshot):
    return {ref: body for ref, body in contents(snapshot).items() if ref.kind in DUMPED}


def kubeconfig(cluster, folder, name="config", *, server=None, user=None, **top):
    config = json.loads(cluster.kubeconfig.read_text()) | top
    config["clusters"][0]["cluster"]["server"] = server or cluster.url
    config["users"][0]["user"] = user or config["users"][0]["user"]
    return write(folder, config, name)


def account(cluster, name, kinds):
    cluster.kubectl("create", "serviceaccount", name)
    rules = [{"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["list"]} for kind in kinds]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}}
    cluster.client.create(role | {"rules": rules})
    cluster.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount=default:{name}")
    return str(cluster.service_account_kubeconfig("default", name))


def test_small_pages_add_up_to_the_cluster(cluster, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "PAGE_SIZE", 5)
    snapshot = read_cluster(str(cluster.kubeconfig), None)
    assert len(list(snapshot.all("Pod"))) == 13
    assert dumped(snapshot) == dumped(read(tmp_path, cluster.dump()))
    assert snapshot.coverage.version == json.loads(cluster.kubectl("get", "--raw", "/version"))["gitVersion"]
    assert all(map(snapshot.covers, KINDS))


@pytest.mark.parametrize(
    ("words", "namespaces"),
    [
        (f"get {','.join(DUMPED)},ns -A -o yaml", None),
        (f"get {','.join(DUMPED)},ns -A -o json --show-managed-fields", None),
        (f"get {','.join(DUMPED)},ns -A -o kyaml", None),
        (f"get {','.join(DUMPED)} -o yaml", {"default"}),
        ("cluster-info dump", {"default"}),
        ("cluster-info dump -o yaml", {"default"}),
        ("cluster-info dump --all-namespaces", None),
    ],
)
def test_what_kubectl_prints_reads_as_the_cluster_does(words, namespaces, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECTL_KYAML", "true")
    snapshot = read(tmp_path, cluster.kubectl(*words.split()))
    assert dumped(snapshot) == dumped(read_cluster(str(cluster.kubeconfig), None))
    assert (snapshot.coverage.namespaces, snapshot.coverage.warnings) == (namespaces, ())


def test_the_output_directory_of_cluster_info_dump_is_read(cluster, tmp_path):
    cluster.kubectl("cluster-info", "dump", "--all-namespaces", f"--output-directory={tmp_path}")
    assert dumped(read_files([str(tmp_path)])) == dumped(read_cluster(str(cluster.kubeconfig), None))


def test_helm_and_kustomize_output_is_read_and_unrendered_input_is_reported(cluster, tmp_path):
    def helm(*words):
        environment = os.environ | {"HOME": str(tmp_path), "KUBECONFIG": str(cluster.kubeconfig)}
        return subprocess.check_output([binaries.fetch("helm"), *words], cwd=tmp_path, env=environment, text=True)

    helm("create", "chart")
    rendered = read(tmp_path, helm("template", "r", "chart"))
    assert ([obj.name for obj in rendered.all("Deployment")], rendered.coverage.warnings) == (["r-chart"], ())
    with pytest.raises(SourceError, match=r"the Helm chart .*chart was not judged: .* run: helm template .*chart "):
        read_files([str(tmp_path / "chart")])
    write(tmp_path, DEPLOYMENT, "base/web.yaml")
    write(tmp_path, "namePrefix: prod-\nresources: [web.yaml]\n", "base/kustomization.yaml")
    assert read(tmp_path, cluster.kubectl("kustomize", tmp_path / "base")).get("Deployment", "default", "prod-web")
    assert "kustomize build" in read_files([str(tmp_path / "base")]).coverage.warnings[0]


def test_every_missing_permission_is_named_at_once(cluster):
    config = account(cluster, "narrow", [kind for kind in KINDS.values() if kind.name not in ("Node", "Job")])
    with pytest.raises(SourceError, match=r"permission to list, in all namespaces: nodes, jobs\.batch; .*narrow"):
        read_cluster(config, None)


def test_an_optional_kind_that_is_forbidden_is_noted(cluster):
    config = account(cluster, "eventless", [kind for kind in KINDS.values() if kind.name != "Event"])
    assert list(read_cluster(config, None).coverage.unreadable) == ["Event"]


def test_the_first_kubeconfig_chooses_the_context(cluster, tmp_path, monkeypatch):
    second = kubeconfig(cluster, tmp_path, "second", **{"current-context": "absent"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), str(cluster.kubeconfig), second]))
    assert read_cluster(None, None).get("Node", "", "small-1")


def test_a_credential_plugin_is_asked(cluster, tmp_path):
    token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    user = {"exec": {"apiVersion": version, "command": "echo", "args": [answer]}}
    assert read_cluster(kubeconfig(cluster, tmp_path, user=user), None).get("Node", "", "small-1")


@pytest.mark.parametrize(
    ("changes", "context", "message"),
    [
        (
            {"server": "https://127.0.0.1:{port}"},
            None,
            r"cannot reach the cluster at https://127.*: Connection refused$",
        ),
        (
            {"server": "https://me:secret@127.0.0.1:{port}"},
            None,
            r"^cannot reach the cluster at https://127(?!.*secret)",
        ),
        ({"user": {"token": "stale"}}, None, "does not accept the credentials"),
        (
            {"user": {"exec": {"apiVersion": "v1", "command": "no-such-plugin"}}},
            None,
            "plugin .* failed.*no-such-plugin",
        ),
        ({}, "prod", "has no context 'prod'; --context can be: "),
        ({"current-context": ""}, None, "has no current context"),
        ({"user": {"token": "a", "as-groups": ["admins"]}}, None, "need a user to impersonate"),
        ({"user": {"token": "a", "as": "a", "as-groups": "admins"}}, None, "must be lists"),
        ({"contexts": 3}, None, "is unusable"),
    ],
)
def test_a_cluster_that_cannot_be_read_gives_the_cause(changes, context, message, cluster, tmp_path):
    if "server" in changes:
        changes = {"server": changes["server"].format(port=free_port())}
    with pytest.raises(SourceError, match=message):
        read_cluster(kubeconfig(cluster, tmp_path, **changes), context)


def test_impersonation_is_sent_as_kubectl_sends_it(cluster, tmp_path):
    admin = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]
    posing = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/team": ["x", "y"]}}
    config = kubeconfig(cluster, tmp_path, user=admin | posing)
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    with closing(connection.Connection.open(config)) as opened:
        ours = opened.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review).json()
    theirs = json.loads(cluster.kubectl("auth", "whoami", "--kubeconfig", config, "-o", "json"))
    assert ours["status"] == theirs["status"]
    assert ours["status"]["userInfo"]["groups"][:2] == ["a", "b"]
    with pytest.raises(SourceError, match='User "zoë" cannot list'):
        read_cluster(config, None)


def test_a_socks_proxy_is_refused(tmp_path):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1", "proxy-url": "socks5://127.0.0.1:1"}}],
    }
    with pytest.raises(SourceError, match="names a SOCKS proxy, and only HTTP proxies are supported"):
        read_cluster(write(tmp_path, config), None)


def test_a_missing_kubeconfig_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"there is no kubeconfig at .*absent"):
        read_cluster(str(tmp_path / "absent"), None)
