"""These tests check that bad input is rejected with its file, line, object and field."""

import gzip
import json

import pytest
import yaml

from schedaudit.errors import SourceError
from schedaudit.sources.files import read_files
from schedaudit.sources.parsing import streams
from schedaudit.sources.parsing.tokens import MIB, OBJECT_TOO_LARGE, TOO_DEEP
from tests.sources.helpers import DEPLOYMENT, INCIDENT, ITEMS, as_list, error_of

BAD_CPU = DEPLOYMENT.replace("500m", "500x")
WEB = "Deployment default/web: spec"
CPU = f'{WEB}.template.spec.containers[0].resources.requests.cpu: "500x" is not a quantity'
HELM = "this is an unrendered Helm template"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


def as_item(text):
    return "- " + text.replace("\n", "\n  ").rstrip(" ")


CASES = {
    "a bad quantity": (BAD_CPU, f"input.yaml:18: {CPU}"),
    "in a later document": (f"# one\n{DEPLOYMENT}---\n\n{BAD_CPU}", f"input.yaml:39: {CPU}"),
    "in an item": (f"items:\n{as_item(DEPLOYMENT)}{as_item(BAD_CPU)}kind: List\n", f"input.yaml:37: {CPU}"),
    "in JSON": (json.dumps(as_list([yaml.safe_load(BAD_CPU)]), indent="\t"), f"input.yaml:32: {CPU}"),
    "a resource with dots": (DEPLOYMENT + "            nvidia.com/gpu: one\n", "input.yaml:19: Deployment"),
    "a boolean label": (
        DEPLOYMENT.replace("matchLabels: {app: web}", "matchLabels:\n      app: yes"),
        f"input.yaml:9: {WEB}.selector.matchLabels.app: true is not a string; put it in quotes",
    ),
    "a bad operator": (
        DEPLOYMENT.replace("matchLabels: {app: web}", "matchExpressions:\n    - {key: a, operator: Equals}"),
        f'input.yaml:9: {WEB}.selector.matchExpressions[0].operator: "Equals" is not a valid value',
    ),
    "no name": (DEPLOYMENT.replace("name: web", "namespace: a"), "input.yaml:3: Deployment a/(unnamed): metadata.name"),
    "no kind": (DEPLOYMENT.replace("kind: Deployment\n", ""), "input.yaml:1: this object has no kind"),
    "bad indentation": (DEPLOYMENT.replace("  selector", "   selector"), "input.yaml:7: not valid YAML"),
    "a tab": (DEPLOYMENT.replace("  name: web", "\tname: web"), "input.yaml:4: not valid YAML: the line is indented"),
    "a no-break space": (
        DEPLOYMENT.replace(": apps", ":\xa0apps"),
        "input.yaml:1: not valid YAML: the line holds a no",
    ),
    "a fence": (f"```yaml\n{DEPLOYMENT}```\n", "input.yaml:1: not valid YAML: remove the Markdown fence"),
    "a C comment": ('// dumped\n{"kind": "Pod"}\n', "input.yaml:1: not valid YAML: kubectl accepts no such comment"),
    "a conflict": (DEPLOYMENT + "<<<<<<< HEAD\na: 1\n", "input.yaml:19: not valid YAML: a merge conflict"),
    "a misindented item": ("items:\n  - {kind: A}\n - {kind: B}\n", "input.yaml:3: not valid YAML"),
    "an unknown alias": (DEPLOYMENT.replace("500m", "*cpu"), "input.yaml:18: not valid YAML: *cpu refers to no"),
    "an alias of itself": ("kind: &a [*a]\n", "input.yaml:1: not valid YAML: *a refers to no"),
    "cut-off JSON": (json.dumps(as_list(ITEMS), indent=1)[:5000], "it may have been cut off"),
    "JSON cut off between items": (json.dumps(as_list(ITEMS))[:-2], "it may have been cut off"),
    "broken JSON": ('{"kind": "Node",\n "spec": {"a": 1]\n}', "input.yaml:2: not valid JSON"),
    "cut-off gzip": (gzip.compress(INCIDENT.read_bytes())[:900], "input.yaml is a damaged or cut-off gzip file"),
    "an image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is this a text file?"),
    "nothing": ("", "there are no Kubernetes objects in input.yaml"),
    "kubectl's table": ("NAME   READY\nweb-1  1/1\n", "there are no Kubernetes objects in input.yaml"),
    "a Helm value": (DEPLOYMENT.replace("replicas: 2", "replicas: {{ .Values.n }}"), f"input.yaml:6: {HELM}"),
    "a Helm condition": (f"{{{{- if .Values.on }}}}\n{DEPLOYMENT}{{{{- end }}}}\n", f"input.yaml:1: {HELM}"),
    "a quoted Helm name": (DEPLOYMENT.replace("name: web", 'name: "{{ .Release.Name }}"'), f"input.yaml:4: {HELM}"),
    "a Helm suffix": (DEPLOYMENT.replace("name: web", "name: web-{{ .Release.Name }}"), f"input.yaml:4: {HELM}"),
    "a variable as a quantity": (
        DEPLOYMENT.replace("500m", "${CPU}"),
        "input.yaml:18: ${CPU} is a variable; fill it in",
    ),
    "a variable in flow style": (DEPLOYMENT.replace("{app: web}", "{app: ${A}}"), "input.yaml:8: ${A} is a variable"),
    "half a replica": (DEPLOYMENT.replace("replicas: 2", "replicas: 2.5"), f"input.yaml:6: {WEB}.replicas: expected"),
    "deep aliases": ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)), TOO_DEEP),
    "a billion laughs": (LAUGHS, "aliases expand beyond the limit of 32 MiB"),
    "deep YAML": ("a: " + "[" * 900_000, TOO_DEEP),
    "deep block YAML": ("a:\n" + "- " * 100_000, TOO_DEEP),
    "deep YAML that is complete": ("a: " + "[" * 2000 + "]" * 2000, TOO_DEEP),
    "deep JSON": ('{"a":' + "[" * 900_000, TOO_DEEP),
    "nested Lists": ('{"items":[' * 20 + "]}" * 20, "Lists are nested deeper than the limit"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_error_names_the_cause(case, tmp_path):
    content, message = CASES[case]
    assert message in error_of(tmp_path, content)


@pytest.mark.parametrize(
    ("start", "filler"), [(b'{"a":"', b"x"), (b"a: ", b"x"), (b"a: |\n", b" " + b"x" * 98 + b"\n")]
)
def test_an_endless_object_is_refused(start, filler, tmp_path):
    bomb = gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 2000
    assert OBJECT_TOO_LARGE in error_of(tmp_path, bomb)


def test_an_endless_input_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_INPUT_BYTES", 3 * MIB)
    assert "is larger than the limit" in error_of(tmp_path, gzip.compress(b"{}" + b" " * 4 * MIB))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"cannot read .*absent\.yaml: No such file"):
        read_files([str(tmp_path / "absent.yaml")])
