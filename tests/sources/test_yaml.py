"""YAML means what it means to kubectl."""

import json
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from schedaudit.sources.parsing.yaml_to_json import parse_exactly, yaml_to_json
from testbed import binaries

UNQUOTED = """
y n Y yes No ON off oN true TRUE tRue ~ null Null 0644 0o644 0x1F 0X1f 0b11 -0x1 08 00 -0 +1 1_000 1__0 _1 1e3 1E+3
1.5e3 1e999 1e-3 .5 +.5 1. 3.0 0.10 1.2.3 2024-01-01 2024-01-01T10:00:00Z 1:30 = << 500m 1Gi 12e34567 -- . 00.5
1_0.5 0x 9223372036854775807 "yes" '0644' !!str_1 a&b a!b a*b
"""
WORDS = UNQUOTED.split()
STRUCTURES = [
    "{a: 1, a: 2}",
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


SCALARS = st.sampled_from(WORDS).filter(lambda word: "!!" not in word) | st.text("0179_.xobeE+-yn", min_size=1).filter(
    lambda word: word.strip("-")
)


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(SCALARS, st.sampled_from(["k: {}", "- {}", "k: [{}, a]", "{}: v"]))
@example("9e17", "{}: v")
@example("9e-9", "{}: v")
@example("11777919070991190971", "k: {}")
def test_the_quick_parser_never_changes_a_value(scalar, frame):
    text = frame.format(scalar)
    if not text.startswith("<<"):
        assert sorted_keys(ours(text)) == sorted_keys(parse_exactly(text, "input", 1, {}))
