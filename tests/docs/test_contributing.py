"""The worked examples of CONTRIBUTING.md are applied to a copy of the source, as a contributor would apply them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.docs.manual import ROOT, blocks

PAGE = ROOT / "CONTRIBUTING.md"


def files_in(language):
    """Return the blocks of a language, by the file that the comment in their first line names."""
    parts = (text.partition("\n") for text in blocks(PAGE, language))
    return [(comment.split()[1].rstrip(","), body) for comment, _, body in parts]


def patched(text, diff):
    last = None
    for line in diff.splitlines(keepends=True):
        mark, content = line[0], line[1:]
        if mark == "+":
            text = text.replace(last[1], content if last[0] == "-" else last[1] + content)
        else:
            assert text.count(content) == 1, content
        last = mark, content
    return text


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Return a function that runs the extended CLI, and returns its findings."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(ROOT / "operator" / "schedaudit", folder / "schedaudit")
    for name, text in files_in("python"):
        (package / name).write_text(text)
    for name, diff in files_in("diff"):
        (package / name).write_text(patched((package / name).read_text(), diff))
    for name, text in files_in("yaml"):
        (folder / name).write_text(text)

    def run(*words):
        command = [sys.executable, "-c", "from schedaudit.cli.main import main; main()", *words, "-o", "json"]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True)
        assert (done.returncode, done.stderr) == (1, b"")
        return json.loads(done.stdout)["findings"]

    return run


def test_the_workload_kind_is_simulated_and_gets_a_fix_in_its_own_field(extended):
    [finding] = extended("check", "web-app.yaml", "--nodes", "3")

    assert (finding["victim"]["kind"], finding["rule"]) == ("WebApp", "self-repulsion")
    assert (finding["triggers"], finding["certain"]) == (["rollout"], True)
    patches = [patch["patch"] for fix in finding["fixes"] for patch in fix["patches"]]
    assert [{"op": "replace", "path": "/spec/rollout/maxUnavailable", "value": 1}] in patches


def test_the_trigger_is_simulated_and_described(extended):
    [finding] = extended("check", ROOT / "examples" / "one-per-node.yaml", "--nodes", "4", "--triggers", "double")

    assert (finding["triggers"], finding["certain"], finding["missingPods"]) == (["double"], True, 2)
    assert finding["occasion"] == "it is doubled to 6 replicas"


def test_the_filter_refuses_nodes(extended):
    [finding] = extended("audit", "-f", "small.yaml")

    assert (finding["summary"], finding["missingPods"]) == ("web is refused by SmallNodes", 1)
    assert "1 node(s) had two pods" in finding["schedulerMessage"]
