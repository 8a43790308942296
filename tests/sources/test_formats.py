"""These tests check that every format and encoding of a cluster gives the same snapshot."""

import codecs
import gzip
import json
from itertools import groupby

import pytest
import yaml

from schedaudit.sources.files import read_files
from schedaudit.sources.parsing import streams
from tests.sources.helpers import DEPLOYMENT, INCIDENT, ITEMS, as_list, contents, read, warnings, write

TEXT = INCIDENT.read_text()
EXPECTED = contents(read_files([str(INCIDENT)]))
LOG = (
    "==== START logs for container main of pod default/a ====\n"
    '{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "only-in-a-log"}}\n---\n\t]] no newline'
    "==== END logs for container main of pod default/a ====\n"
)


TRAILER = "Cluster info dumped to standard output\n"
WARNING = "Warning: v1 Endpoints is deprecated in v1.33+; use: discovery.k8s.io/v1 EndpointSlice\n"


def with_floats(value):
    return json.loads(json.dumps(value), parse_int=float)


def dump(value, **options):
    return yaml.dump(value, Dumper=yaml.CSafeDumper, **options)


def typed_lists():
    for (api_version, kind), items in groupby(ITEMS, lambda item: (item["apiVersion"], item["kind"])):
        bare = [{key: value for key, value in item.items() if key not in ("apiVersion", "kind")} for item in items]
        yield as_list(bare, f"{kind}List", api_version)


def backwards(value):
    return dict(reversed(value.items()))


FORMS = {
    "compact JSON": lambda: json.dumps(as_list(ITEMS), separators=(",", ":")),
    "kubectl's JSON": lambda: json.dumps(as_list(ITEMS), indent=4, sort_keys=True),
    "JSON with its keys backwards": lambda: json.dumps(backwards(as_list([backwards(item) for item in ITEMS]))),
    "JSON Lists one after another": lambda: json.dumps(as_list(ITEMS[:5])) + json.dumps(as_list(ITEMS[5:])),
    "an object to a line": lambda: "\n".join(map(json.dumps, ITEMS)),
    "a bare array": lambda: json.dumps(ITEMS, indent=2),
    "a List in a List": lambda: json.dumps(as_list([as_list(ITEMS[:5]), *ITEMS[5:]])),
    "JSON between YAML's separators": lambda: "".join(f"---\n{json.dumps(item)}\n" for item in ITEMS),
    "cluster-info dump": lambda: LOG.join(json.dumps(typed, indent=4) + "\n" for typed in typed_lists()) + LOG,
    "typed lists that give their kind last": lambda: "".join(json.dumps(t, sort_keys=True) for t in typed_lists()),
    "cluster-info dump as YAML": lambda: f"{LOG}---\n".join(map(dump, typed_lists())),
    "a comment above a dump, and its trailer": lambda: f"# Monday\n\n{FORMS['cluster-info dump']()}{TRAILER}",
    "a YAML dump's trailer": lambda: FORMS["cluster-info dump as YAML"]() + TRAILER,
    "kubectl's warning above JSON": lambda: WARNING + json.dumps(as_list(ITEMS)),
    "kubectl's warning above YAML": lambda: WARNING + TEXT,
    "whole numbers as floats in JSON": lambda: json.dumps(with_floats(as_list(ITEMS))),
    "whole numbers as floats in YAML": lambda: dump(with_floats(as_list(ITEMS))),
    "YAML documents": lambda: "# head\n---\n---\n# empty\n...\n" + "--- # next\n".join(map(dump, ITEMS)) + "---\n",
    "YAML Lists with separators": lambda: dump(as_list(ITEMS[:5])) + "---\n" + dump(as_list(ITEMS[5:])),
    "YAML Lists appended with >>": lambda: dump(as_list(ITEMS[:5])) + dump(as_list(ITEMS[5:])),
    "documents joined by cat": lambda: "".join(map(dump, ITEMS)),
    "indented items": lambda: "items: # all\n\n" + "".join(f"  {line}" for line in dump(ITEMS).splitlines(True)),
    "items in flow style": lambda: "items:\n" + "".join(f"- {json.dumps(item, indent=2)}\n" for item in ITEMS),
    "a bare YAML sequence": lambda: dump(ITEMS),
    "flow style": lambda: dump(as_list(ITEMS), default_flow_style=True),
    "a directive": lambda: "%YAML 1.1\n---\n" + TEXT,
    "CRLF": lambda: TEXT.replace("\n", "\r\n"),
    "no final newline": lambda: dump(ITEMS[0]) + "---\n" + dump({"items": ITEMS[1:]}).rstrip(),
    "a byte-order mark": lambda: codecs.BOM_UTF8 + TEXT.encode(),
    "PowerShell's UTF-16": lambda: TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 JSON with no mark": lambda: json.dumps(as_list(ITEMS)).encode("utf-16-be"),
    "UTF-32": lambda: TEXT.encode("utf-32"),
    "a comment in Windows-1252": lambda: TEXT.replace("  kind: Node", "  kind: Node # née").encode("cp1252"),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "gzip of UTF-16, in two members": lambda: b"".join(
        map(gzip.compress, (TEXT[:99].encode("utf-16"), TEXT[99:].encode("utf-16-le")))
    ),
}


@pytest.mark.parametrize("chunk_bytes", [streams.CHUNK_BYTES, 257])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(form, chunk_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    snapshot = read(tmp_path, FORMS[form]())
    assert len(EXPECTED) == len(ITEMS)
    assert contents(snapshot) == EXPECTED
    assert snapshot.coverage.warnings == ()


@pytest.mark.parametrize("chunk_bytes", [streams.CHUNK_BYTES, 257])
@pytest.mark.parametrize(
    ("form", "start"), [("kubectl's JSON", "{"), ("CRLF", "- apiVersion"), ("YAML documents", "apiVersion")]
)
def test_each_object_knows_its_line(form, start, chunk_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    lines = FORMS[form]().splitlines()
    origins = {obj.origin.line for obj in read(tmp_path, FORMS[form]()).objects()}
    assert len(origins) == len(ITEMS)
    assert all(lines[line - 1].strip().startswith(start) for line in origins)


def test_a_folder_of_mixed_files_is_read(tmp_path):
    write(tmp_path, as_list(ITEMS[:5]), "nodes.JSON")
    write(tmp_path, gzip.compress(dump(as_list(ITEMS[5:])).encode()), "deep/er/rest.yml.gz")
    write(tmp_path, "replicaCount: 2\n", "values.yaml")
    write(tmp_path, '{"name": "app", "items": ["a", 1]}', "package.json")
    write(tmp_path, '{"a": /* not JSON */ ]', "tsconfig.json")
    write(tmp_path, DEPLOYMENT, "README.md")
    write(tmp_path, DEPLOYMENT, ".git/stale.yaml")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    snapshot = read_files([str(tmp_path)])
    assert contents(snapshot) == EXPECTED
    [warning] = snapshot.coverage.warnings
    assert "tsconfig.json:1: not valid JSON" in warning


def test_anchors_and_merge_keys_reach_across_items(tmp_path):
    text = """\
kind: List
items:
- &node {apiVersion: v1, kind: Node, metadata: {name: a, labels: &labels {pool: x}}}
- <<: *node
  metadata: {name: b, labels: {<<: *labels, zone: z}}
"""
    assert [node.labels for node in read(tmp_path, text).all("Node")] == [{"pool": "x"}, {"pool": "x", "zone": "z"}]


def test_nulls_numbers_and_a_missing_namespace_are_accepted(tmp_path):
    text = DEPLOYMENT.replace("500m", "0.5") + "      tolerations:\n      nodeSelector: ~\n"
    [deployment] = read_files([write(tmp_path, text)], "shop").objects()
    assert deployment.namespace == "shop"
    assert deployment.template.spec.containers[0].resources.requests == {"cpu": 0.5}


def test_json_with_a_trailing_comma_is_read_as_yaml(tmp_path):
    snapshot = read(tmp_path, '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a",},}')
    assert [obj.name for obj in snapshot.objects()] == ["a"]


@pytest.mark.parametrize(
    "other",
    [
        "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: a}, spec: {selector: 3}}",
        "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: a}, spec: {tasks: []}}",
        "{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: a}}",
        "{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, reason: FailedCreate}",
        "{apiVersion: v1, kind: Event, metadata: {name: a}, reason: Pulled}",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {status: 3, tpl: '{{ .Values.x }}'}}",
        "{apiVersion: v1, kind: Endpoints, metadata: {name: a}}",
        "{apiVersion: v1, kind: PodList, items: null}",
        "Pulled: example.com/chart:1\nDigest: sha256:0",
    ],
)
def test_objects_that_do_not_affect_scheduling_are_ignored_silently(other, tmp_path):
    snapshot = read(tmp_path, f"{other}\n---\n{DEPLOYMENT}")
    assert [obj.name for obj in snapshot.objects()] == ["web"]
    assert snapshot.coverage.warnings == ()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("apps/v1", "extensions/v1beta1", "did you mean a Deployment of apps/v1?"),
        ("Deployment", "deployment", "did you mean a Deployment of apps/v1?"),
        ("Deployment", "Deploymnet", "did you mean a Deployment of apps/v1?"),
        ("apps/v1\nkind: Deployment", "serving.example.com/v1\nkind: Server", "the controller is not modelled"),
    ],
)
def test_an_ignored_workload_gets_a_warning(old, new, message, tmp_path):
    [warning] = warnings(tmp_path, DEPLOYMENT.replace(old, new))
    assert message in warning
    assert "input.yaml:1" in warning


def test_repeated_warnings_are_one_line_with_a_count(tmp_path):
    names = [DEPLOYMENT.replace("name: web", f"name: web-{number}") for number in range(30)]
    retired = [each.replace("apps/v1", "extensions/v1beta1") for each in names]
    found = warnings(tmp_path, "---\n".join([*retired, *(each + "  replica: 3\n" for each in names)]))
    assert [each.rpartition("? ")[2] for each in found] == ["(the first of 30 like this)"] * 2


def test_the_later_of_two_different_manifests_wins(tmp_path):
    text = f"{DEPLOYMENT}---\n{DEPLOYMENT}---\n{DEPLOYMENT.replace('replicas: 2', 'replicas: 5')}"
    assert read(tmp_path, text).get("Deployment", "default", "web").spec.replicas == 5
    assert warnings(tmp_path, text) == [
        "input.yaml:39: Deployment default/web replaces the different one at input.yaml:20"
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_manifest_is_applied_to_its_dumped_object(order, tmp_path):
    paths = [str(INCIDENT), write(tmp_path, DEPLOYMENT.replace("name: web", "name: gateway"))]
    gateway = read_files(paths[::order]).get("Deployment", "default", "gateway")
    assert (gateway.spec.replicas, gateway.is_live) == (2, True)
