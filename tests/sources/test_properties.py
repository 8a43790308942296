"""These tests check properties of quantities, selectors and the readers on random input."""

import json
import math
from fractions import Fraction

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from schedaudit.cluster.quantity import format_thousandths, milli_units
from schedaudit.cluster.selectors import LabelSelector, Requirement
from schedaudit.errors import SourceError
from schedaudit.snapshot.decode import DecodeError, Decoder
from schedaudit.sources.parsing.json_stream import read_json
from schedaudit.sources.parsing.tokens import Document
from schedaudit.sources.parsing.yaml_stream import read_yaml
from tests.sources.helpers import DEPLOYMENT, ITEMS, as_list, read

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

SUFFIXES = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "E": 10**18, "Ki": 2**10, "Gi": 2**30, "e3": 1000}
KEYS, VALUES = st.sampled_from("abc"), st.sampled_from(["", "x", "y"])
LABELS = st.dictionaries(KEYS, VALUES)
VALUE_LISTS = st.lists(VALUES, min_size=1).map(tuple)
REQUIREMENTS = st.builds(Requirement, KEYS, st.sampled_from(["In", "NotIn"]), VALUE_LISTS) | st.builds(
    Requirement, KEYS, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())
)
SYNTAX_FRAGMENTS = st.sampled_from(
    ["items", "- a", "---", "\n- b\n", '"},{"', "\\", "==== START logs for ", "#", "]}", "é"]
)
TEXT = st.lists(SYNTAX_FRAGMENTS | st.sampled_from(["a", " ", "\n"]), max_size=4).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(TEXT, JSON, max_size=3), min_size=1, max_size=4)


@quick
@given(st.integers(0, 10**6), st.integers(0, 9999), st.sampled_from(list(SUFFIXES)))
def test_a_quantity_is_exact_and_rounded_up(whole, fraction, suffix):
    exact = (whole + Fraction(fraction, 10_000)) * SUFFIXES[suffix]
    assert milli_units(f"{whole}.{fraction:04}{suffix}") == math.ceil(exact * 1000)


@quick
@given(st.integers(0, 10**6), st.sampled_from([1, 1000, 1024_000, 10**9]), st.booleans())
def test_a_formatted_quantity_reads_back(amount, factor, binary):
    assert milli_units(format_thousandths(amount * factor, binary)) == amount * factor


@quick
@given(st.text("019.+-eEmKiG ", max_size=6))
def test_the_decoder_lets_through_only_quantities_that_parse(text):
    node = json.dumps({"metadata": {"name": "a"}, "status": {"allocatable": {"cpu": text}}})
    try:
        decoded = Decoder().decode("Node", node)
    except DecodeError as error:
        assert error.field == "status.allocatable.cpu"
    else:
        assert decoded.allocatable["cpu"] <= milli_units(text)


@quick
@given(LABELS, st.lists(REQUIREMENTS, max_size=3), LABELS)
def test_a_selector_is_the_conjunction_of_its_parts(wanted, requirements, labels):
    def holds(requirement):
        present = requirement.key in labels
        among = present and labels[requirement.key] in requirement.values
        return {"In": among, "NotIn": not among, "Exists": present, "DoesNotExist": not present}[requirement.operator]

    selector = LabelSelector(wanted, tuple(requirements)).compile()
    assert selector.matches(labels) == (wanted.items() <= labels.items() and all(map(holds, requirements)))
    assert selector == LabelSelector(dict(reversed(wanted.items())), tuple(reversed(requirements))).compile()


def values_in(reader, text, size):
    data = text.encode()
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    return [json.loads(token.data) for token in reader("input", chunks) if isinstance(token, Document)]


@quick
@given(OBJECTS, st.integers(1, 40), st.sampled_from([None, 2]), st.booleans())
def test_json_is_cut_into_its_items_wherever_the_chunks_end(items, size, indent, escaped):
    text = json.dumps({"before": 1.5e3, "items": items, "after": -10}, indent=indent, ensure_ascii=escaped)
    assert values_in(read_json, text, size) == items


@quick
@given(OBJECTS, st.integers(1, 40), st.sampled_from([None, "|", '"']), st.sampled_from(["\n", "\r\n"]))
def test_yaml_is_cut_into_its_items_wherever_the_chunks_end(items, size, style, newline):
    text = yaml.dump({"apiVersion": "v1", "items": items, "kind": "List"}, default_style=style, line_break=newline)
    assert values_in(read_yaml, text, size) == items


@pytest.mark.parametrize("text", [DEPLOYMENT, json.dumps(as_list(ITEMS[-2:]), indent=1)], ids=["YAML", "JSON"])
@quick
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(text, data, tmp_path_factory):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, start + 40))
    junk = data.draw(st.lists(st.sampled_from([*'{}[]:,"-*&!\n\t 1', "null", "\0", "<<: ", "items:\n"]), max_size=3))
    folder = tmp_path_factory.getbasetemp()
    try:
        snapshot = read(folder, text[:start] + "".join(junk) + text[end:], "damaged")
    except SourceError as error:
        assert "damaged" in str(error)
    else:
        assert all(obj.name for obj in snapshot.objects())
