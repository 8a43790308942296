"""A check says what it could not judge, passes only if it judged something, and prunes what the base had."""

import json

import pytest
import yaml

from tests import builders as b
from tests.docs.manual import ROOT
from tests.sources.helpers import as_list, write

WEB = b.deployment("web")
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
CHART = {"shop/Chart.yaml": "name: shop\n", "shop/templates/web.yaml": "{{- include 'web' . }}\n"}


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop"}, "spec": spec}


RELEASE = custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", values={"replicas": 2})


@pytest.fixture
def check(run, tmp_path):
    """A change or a base is a dict of files or a list of objects. Without a cluster, there are three uniform nodes."""

    def saved(name, files):
        for path, content in (files if isinstance(files, dict) else {"all.yaml": files}).items():
            write(tmp_path / name, content if isinstance(content, str) else yaml.safe_dump_all(b.flat(content)), path)
        return tmp_path / name

    def checked(change, *words, base=None, cluster=None):
        where = ["-f", write(tmp_path, as_list(b.flat(cluster)))] if cluster else ["--nodes", "3"]
        return run("check", saved("new", change), *where, *(["--base", saved("old", base)] if base else []), *words)

    return checked


UNJUDGED = {
    "a HelmRelease": ([RELEASE], "helm template shop CHART --values VALUES | schedaudit check -"),
    "an Application": ([custom("argoproj.io/v1alpha1", "Application")], "argocd app manifests shop | schedaudit"),
    "Flux's Kustomization": ([custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization")], "flux build kustomization"),
    "a chart": (CHART, "new/shop | schedaudit check -"),
    "a chart of charts": ({"Chart.yaml": "dependencies: [{name: db}]"}, "helm template"),
    "a template": ({"a.yaml": "apiVersion: apps/v1\nkind: Deployment\nspec: {{ spec }}"}, "fill in the {{ }}"),
    "a templated HelmRelease": ({"a.yaml": yaml.dump(RELEASE) + "  a: {{ a }}"}, "fill in the {{ }}"),
    "an overlay": ({"kustomization.yaml": "resources: [../base]"}, "kustomize build"),
    "a variable as a number": ([b.deployment("db", "${N}")], "envsubst <"),
    "a variable in a selector": ([b.deployment("db", nodeSelector={"pool": "${POOL:=a}"})], "envsubst <"),
    "a known operator": ([custom("monitoring.coreos.com/v1", "Prometheus")], "the Prometheus shop ("),
    "another operator": ([custom("a.example.com/v1", "Db", main={"replicas": 3})], "controller is not modelled"),
    "a ReplicationController": ([custom("v1", "ReplicationController")], "controller is not modelled"),
    "a short name as the kind": ([b.deployment("db") | {"kind": "Deploy"}], "did you mean a Deployment of apps/v1?"),
    "a kind in full-width letters": ([b.deployment("db") | {"kind": "\uff24\uff45\uff50"}], "does not serve"),
    "a group that does not exist": ([b.deployment("db") | {"apiVersion": "apps.k8s.io/v1"}], "does not serve"),
    "a retired group": ([b.deployment("db") | {"apiVersion": "extensions/v1beta1"}], "does not serve"),
}


@pytest.mark.parametrize("case", UNJUDGED)
def test_what_is_not_judged_is_named_once_and_alone_does_not_pass(case, check):
    files, words = UNJUDGED[case]
    alone = check(files)
    assert (alone.returncode, alone.stdout.count(words)) == (2, 1)
    assert "could judge no workload of the change" in alone.stderr
    beside = check({"web.yaml": [WEB]})  # The first files are still in the folder.
    assert (beside.returncode, beside.stdout.count(words)) == (0, 1)
    assert "Only 1 of the change's 2 workloads could be judged." in beside.stdout


@pytest.mark.parametrize(
    "change",
    [
        [SETTINGS],
        [SETTINGS | {"data": {"run": "echo ${HOME}"}}],
        [custom("kyverno.io/v1", "ClusterPolicy", pattern={"containers": [{}]})],
        [custom("kafka.strimzi.io/v1", "KafkaTopic", replicas=3)],
        [custom("cluster.x-k8s.io/v1beta1", "MachineDeployment", replicas=3)],
        [custom("cert-manager.io/v1", "Certificate", dnsNames=["a"])],
    ],
    ids=lambda change: change[0]["kind"],
)
def test_a_change_that_makes_no_pods_passes_without_a_warning(change, check):
    done = check(change, "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["warnings"]) == (0, [])


def test_a_skipped_workload_does_not_pass_because_others_were_judged(check):
    cluster = [b.nodes(1), b.running(WEB, "n1")]
    done = check([b.stateful_set("db", storage_class="disks")], cluster=cluster)
    assert (done.returncode, "StatefulSet default/db: its PersistentVolumeClaim" in done.stderr) == (2, True)


def test_a_variable_in_an_image_leaves_the_workload_judged(check):
    done = check([b.deployment("web", 4, repels=[b.term("web")], containers=[{"name": "a", "image": "web:${TAG}"}])])
    assert (done.returncode, "judged with the variable ${TAG} as written" in done.stdout) == (1, True)
    assert "Would be 1 pod short." in done.stdout


def test_a_claim_with_a_variable_is_not_reported_as_missing(check):
    claim = b.resource("PersistentVolumeClaim", "data", spec={"resources": {"requests": {"storage": "${SIZE}"}}})
    done = check([claim, b.deployment("db", claims=["data"]), WEB], cluster=[b.nodes(1), b.bound_claim("other")])
    assert (done.returncode, "it mounts the PersistentVolumeClaim data" in done.stdout) == (0, True)


def test_a_kustomize_patch_is_not_taken_for_a_manifest(check):
    patch = b.resource("Deployment", "web", spec={"replicas": 1})
    listed = "resources: [a.yaml]\npatches: [{path: z.yaml}]"
    done = check(
        {"a.yaml": [b.deployment("web", 4, repels=[b.term("web")])], "z.yaml": [patch], "kustomization.yaml": listed}
    )
    assert (done.returncode, "replaces the different one" in done.stdout) == (1, False)


def test_a_forgotten_namespace_is_suggested(check):
    manifest = WEB | {"metadata": {"name": "web"}}
    shop, mall = (b.running(b.deployment("web", namespace=name), "n1") for name in ("shop", "mall"))
    assert "did you mean -n shop?" in check([manifest], cluster=[b.nodes(1), shop]).stdout
    assert "did you mean" not in check([manifest], "-n", "shop", cluster=[b.nodes(1), shop]).stdout
    assert "did you mean" not in check([manifest], cluster=[b.nodes(1), shop, mall]).stdout
    assert "did you mean" not in check([WEB], cluster=[b.nodes(1), shop]).stdout


def test_a_waiver_that_matches_no_workload_gets_a_warning(check, tmp_path):
    waivers = [{"reason": "r", "name": "w*"}, {"reason": "r", "namespace": "default", "name": "wbe"}]
    waivers.append({"reason": "r", "kind": "Job"})
    done = check([WEB], "--policy", write(tmp_path, {"waivers": waivers}, "policy.json"))
    assert (
        "spec.waivers[1] matches no workload: it has the namespace default, name wbe; likewise spec.waivers[2]\n"
        in done.stdout
    )


def findings(done):
    return {each["victim"]["name"]: each["verdict"] for each in json.loads(done.stdout)["findings"] if each["triggers"]}


NEEDS = {
    "a PriorityClass": (b.priority_class("high", 10), b.deployment("web", priorityClassName="high")),
    "a RuntimeClass": (
        b.resource("RuntimeClass", "gvisor", handler="a"),
        b.deployment("web", runtimeClassName="gvisor"),
    ),
    "a ServiceAccount": (b.resource("ServiceAccount", "web"), b.deployment("web", serviceAccountName="web")),
    "an affinity partner": (b.deployment("cache"), b.deployment("web", seeks=[b.term("cache")])),
}


@pytest.mark.parametrize("case", NEEDS)
def test_deleting_what_a_workload_needs_is_a_finding(case, check):
    needed, web = NEEDS[case]
    assert findings(check([needed, web], "-o", "json", base=[needed, web])) == {}
    assert findings(check([web], "-o", "json", base=[needed, web])) == {"web": "Blocking"}
    kept = b.changed(needed, metadata={"annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}})
    assert findings(check([web], "-o", "json", base=[kept, web])) == {}


@pytest.mark.parametrize("case", NEEDS)
def test_the_real_control_plane_agrees_with_a_prune(case, run, control_plane, tmp_path):
    needed, web = NEEDS[case]
    client, config = control_plane.client, ["--kubeconfig", control_plane.kubeconfig]
    client.apply(b.node("n1"), needed, web)
    control_plane.settle()
    old, new = write(tmp_path, as_list([needed, web]), "old.json"), write(tmp_path, web, "new.json")
    assert run("check", new, *config).returncode == 0
    assert findings(run("check", new, "--base", old, "-o", "json", *config)) == {"web": "Latent"}

    def placed():
        return [pod for pod in client.list("Pod", "default", labels="app=web") if pod["spec"].get("nodeName")]

    [before] = placed()
    control_plane.kubectl("delete", needed["kind"], needed["metadata"]["name"], "--cascade=foreground")
    control_plane.settle()
    client.delete("Pod", before["metadata"]["name"], grace=0)
    control_plane.settle()
    assert placed() == []


def test_a_deleted_workload_frees_its_room_and_its_quota(check):
    old, new = (b.deployment(name, cpu=3) for name in ("old", "new"))
    quota = b.changed(b.quota({"pods": 1}), status={"hard": {"pods": 1}, "used": {"pods": 1}})
    cluster, words = [b.nodes(1, cpu=4), b.running(old, "n1"), quota], ["-o", "json", "--triggers", "now"]
    assert findings(check([new], *words, cluster=cluster)) == {"new": "Blocking"}
    done = check([new], *words, base=[old], cluster=cluster)
    assert (findings(done), [each["name"] for each in json.loads(done.stdout)["deleted"]]) == ({}, ["old"])


def test_a_deleted_claim_stays_until_its_pod_goes(check):
    web, (claim, volume) = b.deployment("web", claims=["data"], recreate=True), b.bound_claim("data")
    done = check([web], "-o", "json", base=[claim, web], cluster=[b.nodes(1), claim, volume, b.running(web, "n1")])
    assert findings(done) == {"web": "Latent"}


def test_a_conflict_of_the_base_does_not_fail_a_check_on_uniform_nodes(check):
    crowded = b.deployment("db", 4, repels=[b.term("db")])
    assert check([crowded, WEB], base=[crowded]).returncode == 0


@pytest.mark.parametrize(
    ("base", "change", "status"),
    [
        ([RELEASE], [RELEASE, SETTINGS], 0),
        ([RELEASE, WEB], [b.changed(RELEASE, spec={"values": {"replicas": 9}}), WEB], 2),
        (CHART | {"web.yaml": [WEB]}, CHART | {"web.yaml": [WEB]}, 0),
        (CHART | {"web.yaml": [WEB]}, CHART | {"web.yaml": [WEB], "shop/values.yaml": "replicas: 9"}, 2),
        ({"web.yaml": [WEB]}, CHART, 2),
        ({"README.md": ""}, [WEB], 0),
    ],
)
def test_with_a_base_only_the_parts_that_changed_must_be_judged(base, change, status, check):
    assert check(change, base=base).returncode == status


def values_in(kind, replicas):
    return SETTINGS | {"kind": kind, "data": {"values.yaml": f"replicas: {replicas}"}}


FROM_SETTINGS = b.changed(RELEASE, spec={"valuesFrom": [{"kind": "ConfigMap", "name": "settings"}]})
APPLICATION = custom("argoproj.io/v1alpha1", "Application", source={"helm": {"valueFiles": ["../prod/values.yaml"]}})
GENERATOR = "resources: [a.yaml]\nconfigMapGenerator: [{name: settings, files: [values.yaml=mine.yaml]}]"
INDIRECT = {
    "values in a ConfigMap": (lambda n: [FROM_SETTINGS, values_in("ConfigMap", n)], 2),
    "values in a Secret": (lambda n: [FROM_SETTINGS, values_in("Secret", n)], 2),
    "a ConfigMap that no release reads": (lambda n: [RELEASE, values_in("ConfigMap", n)], 0),
    "a file of values": (lambda n: {"a.yaml": [APPLICATION], "prod/values.yaml": f"replicas: {n}"}, 2),
    "another file of values": (lambda n: {"a.yaml": [APPLICATION], "test/values.yaml": f"replicas: {n}"}, 0),
    "generated values": (lambda n: {"a.yaml": [RELEASE], "kustomization.yaml": GENERATOR, "mine.yaml": f"a: {n}"}, 2),
    "a workload that another environment's replaces": (
        lambda n: {"prod/web.yaml": [b.deployment("web", n)], "staging/web.yaml": [WEB]},
        2,
    ),
}


@pytest.mark.parametrize("case", INDIRECT)
def test_a_change_to_what_an_unjudged_workload_reads_does_not_pass(case, check):
    files, status = INDIRECT[case]
    assert check(files(2), base=files(2)).returncode == 0
    assert check(files(500), base=files(2)).returncode == status


def test_the_error_names_the_overlay_that_changed(check):
    def overlays(replicas):
        files = {"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": [WEB]}
        for name, count in (("dev", 1), ("prod", replicas)):
            files[f"{name}/kustomization.yaml"] = f"resources: [../base]\nreplicas: [{{name: web, count: {count}}}]"
        return files

    done = check(overlays(9), base=overlays(2))
    assert (done.returncode, done.stderr.endswith("new/prod | schedaudit check -\n")) == (2, True)


@pytest.mark.parametrize(("overlays", "namespace"), [([], "inner"), (["shop"], "shop"), (["shop", "mall"], "default")])
def test_a_kustomizations_namespace_applies_unless_overlays_disagree(overlays, namespace, check):
    files = {f"{name}/kustomization.yaml": f"namespace: {name}\nresources: [../base]" for name in overlays}
    files["base/kustomization.yaml"] = "namespace: inner\nresources: [a.yaml]"
    done = check(files | {"base/a.yaml": [b.deployment("web", 4, repels=[b.term("web")])]}, "-o", "json")
    [finding] = json.loads(done.stdout)["findings"]
    assert (finding["victim"]["namespace"], finding["missingPods"]) == (namespace, 1)


def test_an_empty_render_does_not_pass_because_of_another_file(run, tmp_path):
    done = run("check", write(tmp_path, "\n", "rendered.yaml"), write(tmp_path, SETTINGS), "--nodes", "1")
    assert (done.returncode, "there are no Kubernetes objects in" in done.stderr) == (2, True)


def test_deleting_a_namespace_names_what_goes_with_it(check):
    shop, web, legacy = b.resource("Namespace", "shop"), *(b.deployment(n, namespace="shop") for n in ("web", "old"))
    cluster = [b.nodes(1), shop, b.running(web, "n1"), b.running(legacy, "n1")]
    done = check([web], base=[shop, web], cluster=cluster)
    assert (done.returncode, "deletes the Namespace shop, but still has Deployment shop/web" in done.stderr) == (
        2,
        True,
    )
    done = check([SETTINGS], base=[shop, web], cluster=cluster)
    assert (done.returncode, "also deletes Deployment shop/old and Deployment shop/web" in done.stdout) == (0, True)


def test_a_change_that_repairs_a_broken_base_passes(check):
    done = check({"web.yaml": [WEB]}, base={"web.yaml": yaml.safe_dump(WEB) + "\tbroken"})
    assert (done.returncode, "the base could not all be read" in done.stdout) == (0, True)


def test_a_deletion_is_not_blamed_on_a_file_that_did_not_change(check):
    needed, web = NEEDS["a PriorityClass"]
    cluster, kept = [b.nodes(1), needed, b.running(web, "n1")], b.deployment("other")
    [entry] = json.loads(check([kept], "-o", "sarif", base=[kept, needed], cluster=cluster).stdout)["runs"][0][
        "results"
    ]
    assert "all.yaml" not in entry["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]


def test_a_partner_may_be_in_a_namespace_that_the_dump_lacks(run, tmp_path):
    lists = [
        {"apiVersion": "v1", "kind": f"{kind}List", "items": []} for kind in ("ReplicationController", "Pod", "Pod")
    ]
    dump = write(tmp_path, "\n".join(map(json.dumps, [as_list(b.flat(b.nodes(1))), *lists])), "dump.txt")
    done = run(
        "check", write(tmp_path, b.deployment("web", namespace="shop", seeks=[b.term("cache")])), "-f", dump, "-ojson"
    )
    result = json.loads(done.stdout)
    assert [each["certain"] for each in result["findings"]] == [False]
    assert "dump with --all-namespaces" in result["warnings"][0]


@pytest.mark.parametrize("text", ["", "Error from server (Forbidden): pods is forbidden\n"])
def test_a_dump_that_kubectl_failed_to_write_is_named(text, run, tmp_path):
    write(tmp_path, text, "shop/pods.json")
    write(tmp_path, as_list(b.flat([b.nodes(1), WEB])), "rest.json")
    [warning] = json.loads(run("audit", "-f", tmp_path, "-o", "json").stdout)["warnings"]
    assert warning.startswith("Pod objects could not be read") and "shop/pods.json" in warning


def test_the_clusters_policy_applies_as_it_does_in_the_operator(run, control_plane, tmp_path):
    config = ["--kubeconfig", control_plane.kubeconfig, "--cluster-policy"]
    control_plane.kubectl("apply", "--server-side", "-f", ROOT / "crds" / "auditpolicies.yaml")
    control_plane.kubectl("wait", "--for=condition=Established", "crd/auditpolicies.schedaudit.io")
    spec = {"triggers": ["drain"], "waivers": [{"name": "db", "reason": "known"}]}
    policy = {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditPolicy", "metadata": {"name": "team"}, "spec": spec}
    control_plane.kubectl("apply", "-f", "-", stdin=json.dumps(policy))
    control_plane.client.apply(b.node("n1"), b.deployment("web", 2))
    control_plane.settle()
    control_plane.client.apply(b.node("n2"), b.deployment("db", cpu=99))
    control_plane.settle()
    assert "all-in-one-place" in run("audit", *config[:2]).stdout
    done = run("audit", *config, "team", "-o", "json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["triggers"], len(result["findings"])) == (0, ["now", "drain"], 1)
    assert run("check", write(tmp_path, b.deployment("db", 2, cpu=99)), *config, "team").returncode == 0
    assert "the cluster has no AuditPolicy tema; it has team" in run("audit", *config, "tema").stderr
    assert "needs a name and a live cluster" in run("audit", *config, "team", "-f", "examples/cluster.json").stderr
