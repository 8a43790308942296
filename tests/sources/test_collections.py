"""These tests read folders and archives that also hold other files, as support bundles and repositories do."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml

import schedaudit
from schedaudit.errors import SourceError
from schedaudit.sources.files import read_files, read_manifests
from schedaudit.sources.parsing import streams
from tests import builders as b
from tests.sources.helpers import DEPLOYMENT, INCIDENT, ITEMS, as_list, contents, write

EXPECTED = contents(read_files([str(INCIDENT)]))
CLUSTER = json.dumps(as_list(ITEMS))
REDACTED = "  status:\n    ip: ***HIDDEN***\n"
FOREIGN = {
    "logs/web.log": "panic: {\n",
    "definitions.json": json.dumps({"items": [{"metadata": {"name": "a", "uid": "1"}, "spec": {}}]}),
    "services.json": json.dumps([{"metadata": {"name": "a"}, "spec": {"port": 80}}]),
    "values.yaml": "kind: DaemonSet\nreplicas: 2\n",
    "metrics.yaml": "apiVersion: metrics.k8s.io/v1beta1\nkind: PodMetrics\ncontainers: [{name: a}]\n",
    "nodes.longhorn.io.yaml": f"- apiVersion: longhorn.io/v1beta1\n  kind: Node\n{REDACTED}",
    "owned.yaml": f"- apiVersion: a.io/v1\n  kind: A\n  owners:\n  - apiVersion: v1\n    kind: Pod\n{REDACTED}",
    "events.json": '{"kind": "EventList", "apiVersion": "v1", "items": [{"metadata"',
    "deep.json": '{"a":' + "[" * 5000,
    "playbook.yml": "- hosts: {{ hosts }}\n",
}


def folder(root, files):
    for name, content in files.items():
        write(root / "bundle", content, name)
    return root / "bundle"


def tar(root, files, suffix=".tar"):
    with tarfile.open(path := root / f"bundle{suffix}", "w" if suffix == ".tar" else "w:gz") as archive:
        archive.add(folder(root, files), ".")
    return path


def zipped(root, files):
    with zipfile.ZipFile(path := root / "bundle.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


PACKINGS = {"folder": folder, "tar": tar, "tar.gz": lambda *both: tar(*both, ".tar.gz"), "zip": zipped}


@pytest.mark.parametrize("packing", PACKINGS)
def test_other_files_are_passed_over_in_one_line(packing, tmp_path):
    path = PACKINGS[packing](
        tmp_path, FOREIGN | {"a/cluster.json.gz": gzip.compress(CLUSTER.encode()), "._a.json": "x"}
    )
    snapshot = read_files([str(path)], is_strict=True)
    assert (contents(snapshot), snapshot.coverage.unreadable) == (EXPECTED, {})
    assert {obj.origin.file for obj in snapshot.objects()} == {f"{path}/a/cluster.json.gz"}
    [line] = snapshot.coverage.warnings
    assert line.startswith(f"passed over 10 files in {path} with nothing about scheduling; 4 could not be parsed")


def test_valid_files_that_are_passed_over_cause_no_warning(tmp_path):
    coverage = read_files([str(folder(tmp_path, {"README.md": "", "all.json": CLUSTER}))]).coverage
    assert (coverage.warnings, coverage.passed_over[:18]) == ((), "passed over 1 file")


def bare(kind):
    items = (item for item in ITEMS if item["kind"] == kind)
    return [{key: value for key, value in item.items() if key not in ("apiVersion", "kind")} for item in items]


KINDS = {item["kind"] for item in ITEMS}
LAYOUTS = {
    "an older troubleshoot": lambda: {f"cluster-resources/{kind.lower()}/events.json": bare(kind) for kind in KINDS},
    "an older Sonobuoy": lambda: {f"resources/ns/jobs/{kind}.json": bare(kind) for kind in KINDS},
    "a dump in a text file": lambda: {
        "dump.txt": "\n".join([json.dumps(as_list([], "NodeList")), CLUSTER, "Cluster info dumped to standard output"])
    },
    "Kubernetes before 1.16": lambda: {"all.json": CLUSTER.replace("apps/v1", "extensions/v1beta1")},
    "Rancher's quoted nulls": lambda: {
        "all.json": CLUSTER.replace('"containers":', '"volumes": "null", "containers":')
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layouts_of_bundles_give_the_same_objects(layout, tmp_path):
    snapshot = read_files([str(folder(tmp_path, LAYOUTS[layout]()))])
    assert (contents(snapshot), snapshot.coverage.warnings) == (EXPECTED, ())


BROKEN = {
    "bad YAML": (DEPLOYMENT.replace("  selector", "   selector"), {"Deployment"}),
    "a bad quantity": (DEPLOYMENT.replace("500m", "500x"), {"Deployment"}),
    "no kind": (DEPLOYMENT.replace("kind: Deployment\n", ""), {"Deployment"}),
    "after another broken object": (f"apiVersion: a.io/v1\nkind: A\nip: *x\n---\n{DEPLOYMENT}", {"Deployment"}),
    "a cut-off typed List": (json.dumps(as_list(bare("Pod"), "PodList"))[:900], {"Pod"}),
    "a redacted item": (yaml.dump(as_list([b.node("x")])).replace("name: x", "name: ***HIDDEN***"), {"Node"}),
    "cut-off gzip": (gzip.compress(DEPLOYMENT.encode())[:30], {"Pod"}),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_with_a_needed_kind_is_named_or_refused(case, tmp_path):
    content, kinds = BROKEN[case]
    path = str(folder(tmp_path, {"all.json": CLUSTER, "broken.yaml": content}))
    unreadable = read_files([path]).coverage.unreadable
    assert unreadable.keys() == kinds
    assert all("broken.yaml" in reason for reason in unreadable.values())
    with pytest.raises(SourceError, match=r"broken\.yaml"):
        read_files([path], is_strict=True)
    with pytest.raises(SourceError, match=r"broken\.yaml"):
        read_files([f"{path}/all.json", f"{path}/broken.yaml"])


@pytest.mark.parametrize(
    ("victim", "broken", "is_certain"),
    [
        ({"cpu": 99}, {}, True),
        ({"cpu": 99}, {"a.yaml": "apiVersion: v1\nkind: Node\n]"}, False),
        ({"cpu": 99}, {"cluster-resources/nodes-errors.json": '["forbidden"]'}, False),
        ({"cpu": 99}, {"a.yaml": "apiVersion: v1\nkind: Service\n]"}, True),
        ({"cpu": 99}, {"a.yaml": "apiVersion: apps/v1\nkind: StatefulSet\n]"}, True),
        ({"seeks": [b.term("db")]}, {}, True),
        ({"seeks": [b.term("db")]}, {"a.yaml": "apiVersion: apps/v1\nkind: StatefulSet\n]"}, False),
    ],
)
def test_only_what_depends_on_a_broken_file_is_uncertain(victim, broken, is_certain, tmp_path):
    path = folder(tmp_path, {"all.json": as_list(b.flat(b.nodes(2), b.deployment("web", **victim)))} | broken)
    result = schedaudit.audit(schedaudit.load(path))
    assert [each.certain for each in result.findings if each.verdict == "Blocking"] == [is_certain]
    assert [name for name in broken if name in " ".join(result.warnings)] == list(broken)


@pytest.mark.parametrize(("inside", "path"), [(".", "."), ("cluster-resources", "."), ("cluster-resources/pods", "..")])
def test_a_support_bundle_is_recognised_from_any_working_directory(inside, path, tmp_path, monkeypatch):
    pods = {"items": [{key: value for key, value in b.pod("web").items() if key not in ("kind", "apiVersion")}]}
    files = {"cluster-resources/nodes-errors.json": '["forbidden"]', "cluster-resources/pods/default.json": pods}
    monkeypatch.chdir(folder(tmp_path, files) / inside)
    snapshot = read_files([path])
    assert (list(snapshot.coverage.unreadable), [pod.name for pod in snapshot.all("Pod")]) == (["Node"], ["web"])


@pytest.mark.parametrize("packing", ["tar", "tar.gz", "zip"])
def test_an_archive_that_is_cut_off_anywhere_is_refused(packing, tmp_path):
    path = PACKINGS[packing](tmp_path, {"a.yaml": DEPLOYMENT, "b.log": "x" * 700, "c.yaml": DEPLOYMENT})
    whole = path.read_bytes()
    for size in range(0, len(whole.rstrip(b"\0")), 128):
        path.write_bytes(whole[:size])
        with pytest.raises(SourceError, match="is a damaged, cut-off or encrypted archive"):
            read_files([str(path)])


@pytest.mark.parametrize(("packing", "suffix"), [("tar.gz", "log"), ("tar.gz", "json"), ("zip", "json")])
def test_the_files_of_an_archive_share_the_size_limit(packing, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_INPUT_BYTES", 100_000)
    path = PACKINGS[packing](tmp_path, {f"{number}.{suffix}": " " * 30_000 for number in range(4)})
    with pytest.raises(SourceError, match=f"^{path} is larger than the limit"):
        read_files([str(path)])


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    link, member = tarfile.TarInfo("link.yaml"), tarfile.TarInfo("../web.yaml")
    link.type, link.linkname, member.size = tarfile.SYMTYPE, str(INCIDENT), len(DEPLOYMENT)
    with tarfile.open(path := tmp_path / "a.tar", "w") as archive:
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(DEPLOYMENT.encode()))
    assert [obj.name for obj in read_files([str(path)]).objects()] == ["web"]


def test_a_folder_with_only_an_archive_says_to_name_it(tmp_path):
    zipped(tmp_path, {"a.yaml": DEPLOYMENT})
    with pytest.raises(SourceError, match=r"an archive such as .*bundle\.zip is read only if it is named"):
        read_files([str(tmp_path)])


def test_a_file_of_values_counts_when_the_folder_is_given_as_a_dot(tmp_path, monkeypatch):
    def digest(folder):
        [application] = read_manifests([folder], "default").unrendered
        return application.digest

    spec = {"source": {"helm": {"valueFiles": ["prod/values.yaml"]}}}
    write(tmp_path, {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": spec})
    write(tmp_path, "replicas: 2", "prod/values.yaml")
    monkeypatch.chdir(tmp_path)
    before = digest(str(tmp_path))
    assert digest(".") == before
    write(tmp_path, "replicas: 500", "prod/values.yaml")
    assert digest(".") != before


@pytest.mark.parametrize("order", ["dump old new", "old dump new", "old new dump", "dump old new again"])
def test_the_later_of_two_manifests_wins_with_a_warning_wherever_the_dump_stands(order, tmp_path):
    dumped = DEPLOYMENT.replace("  name: web\n", "  name: web\n  uid: u1\n")
    old, new = (DEPLOYMENT.replace("replicas: 2", f"replicas: {replicas}") for replicas in (3, 4))
    texts = {"dump": dumped, "again": dumped, "old": old, "new": new}
    snapshot = read_files([write(tmp_path, texts[name], f"{name}.yaml") for name in order.split()])
    [web], [warning] = snapshot.objects(), snapshot.coverage.warnings
    assert (web.spec.replicas, web.is_live) == (4, True)
    assert f"new.yaml:1: Deployment default/web replaces the different one at {tmp_path}/old.yaml:1" in warning
