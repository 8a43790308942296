"""These tests check that YAML means what it means to kubectl, whichever version of ryaml is installed."""

import json
import subprocess

import pytest
import ryaml
from hypothesis import given, settings
from hypothesis import strategies as st

from schedaudit.errors import ParseError
from schedaudit.sources.parsing.yaml_to_json import convert_like_kubectl, yaml_to_json
from testbed import binaries
from tests.sources.helpers import INCIDENT, read

UNQUOTED = """
y n Y yes No ON off oN true TRUE tRue ~ null Null 0644 0o644 0x1F 0X1f 0b11 -0x1 08 00 -0 +1 1_000 1__0 _1 1e3 1E+3
1.5e3 1e999 1e-3 .5 +.5 1. 3.0 0.10 1.2.3 2024-01-01 2024-01-01T10:00:00Z 1:30 = << 500m 1Gi 12e34567 -- . 00.5
1_0.5 0x 9223372036854775807 "yes" '0644' !!str_1 a&b a!b a*b
1e+09 1E9 -1e3 1.e3 .5e3 -.5 1.0e+9 0o7 -0o7 190:20:30 1:30.5 2024-1-1 2024-01-01T10:00:00+02:00 10.0.0.1 yEs
1e1_ 0be828e96c
"""
WORDS = UNQUOTED.split()
STRUCTURES = [
    "{a: 1, a: 2}",
    "! 4",
    "2024-01-01 10:00:00",
    '{"a":1e+09}',
    "{on: 1, 010: 2, 1.5: 3, n: 4}",
    "{b: &b {x: 1, z: 1}, c: {<<: *b, x: 2}}",
    "{b: &b {x: 1, z: 1}, c: {x: 2, <<: *b}}",
    "{a: &a {x: 1}, b: &b {x: 2, z: 2}, c: {<<: [*a, *b]}}",
    "{'<<': {x: 1}}",
    "[&a yes, *a, !!int '3', ! 4]",
    ">-\n    folded\n    yes",
]


def ours(text):
    return json.loads(yaml_to_json(text, "input", 1, {}))


@pytest.mark.controlplane
def test_values_are_those_of_the_real_kubectl():
    texts = [f"v: {value.replace('str_', 'str ')}" for value in WORDS + STRUCTURES]
    head = "apiVersion: example.com/v1\nkind: Probe\nmetadata: {name: a}\nspec:\n"
    manifest = head + "".join(f"- {text}\n" for text in texts)
    command = [binaries.fetch("kubectl"), "label", "--local", "--kubeconfig=/dev/null", "-f", "-", "a=b", "-o", "json"]
    real = json.loads(subprocess.run(command, input=manifest, capture_output=True, text=True, check=True).stdout)
    assert {text: sorted_keys(ours(text)) for text in texts} == {
        text: sorted_keys(value) for text, value in zip(texts, real["spec"], strict=True)
    }


def sorted_keys(value):
    return json.dumps(value, sort_keys=True)


PLACES = ["k: {}", "- {}", "k: [{}, a]", "{}: v", "k:\n  {} # note\n", '{{"k":{}}}', "k:\t{}\r\n", "{{a: b,{} : v}}"]
SCALARS = st.text("0179_.:xobeE+-yn", min_size=1)


def outcome(parse, text):
    try:
        return sorted_keys(parse(text))
    except ParseError:
        return "malformed"


def assert_both_parsers_agree(text):
    assert outcome(ours, text) == outcome(lambda text: json.loads(convert_like_kubectl(text, "input", 1, {})), text), (
        text
    )


@pytest.mark.parametrize("place", PLACES)
def test_ryaml_changes_no_known_scalar(place):
    for word in [*WORDS, "9e17", "9e-9", "11777919070991190971", ".inf", "-.Inf", ".NaN"]:
        assert_both_parsers_agree(place.format(word))


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(SCALARS, st.sampled_from(PLACES))
def test_ryaml_changes_no_random_scalar(scalar, place):
    assert_both_parsers_agree(place.format(scalar))


@pytest.mark.parametrize("written", ["1e+09", "1E9", "1.0e+9", "1000000000.0", "1_000_000_000", "0x3B9ACA00"])
def test_a_whole_number_in_any_notation_is_an_integer(written, tmp_path):
    text = f"apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {{name: high}}\nvalue: {written}\n"
    assert read(tmp_path, text).get("PriorityClass", "", "high").value == 10**9


def test_a_dump_takes_the_fast_parser(monkeypatch, tmp_path):
    parsed, loads = [], ryaml.loads
    monkeypatch.setattr(ryaml, "loads", lambda text: parsed.append(text) or loads(text))
    objects = list(read(tmp_path, INCIDENT.read_text()).objects())
    assert sum(text.startswith("- apiVersion") for text in parsed) == len(objects)
