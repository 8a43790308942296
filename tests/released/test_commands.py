"""Exit statuses, environment variables and console scripts."""

import shlex
import subprocess
import sys

import pytest

from schedaudit.rules import RULES
from tests.released.helpers import HERE, PROJECT, read, run

STATUSES = read("data/exit_statuses.yaml")


@pytest.mark.parametrize("line", STATUSES)
def test_exit_status(line):
    done = run(*shlex.split(line), stdin=(HERE / "inputs/conflicts.yaml").read_text())
    assert done.returncode == STATUSES[line], done.stderr
    assert done.stderr if done.returncode == 2 else done.stdout


@pytest.mark.parametrize(("threshold", "status"), [("never", 2), ("latent", 1)])
def test_a_rule_that_fails_gives_2_unless_other_findings_give_1(threshold, status, monkeypatch):
    monkeypatch.setattr(RULES["request-too-large"], "summary", None)
    assert run("audit", "-f", "inputs/conflicts.yaml", "--no-fixes", "--fail-on", threshold).returncode == status


def test_the_colour_variables():
    def is_coloured(**environment):
        return "\x1b[" in run("audit", "-f", "inputs/conflicts.yaml", "--no-fixes", **environment).stdout

    assert is_coloured(FORCE_COLOR="1")
    assert not is_coloured()
    assert not is_coloured(FORCE_COLOR="1", NO_COLOR="1")


def test_the_debug_variable_lets_an_error_through():
    with pytest.raises(Exception, match="no-such-file"):
        run("audit", "-f", "no-such-file", SCHEDAUDIT_DEBUG="1")


def test_the_kubeconfig_variable_is_read(tmp_path):
    (path := tmp_path / "named-by-variable").write_text("{")
    done = run("audit", KUBECONFIG=str(path))
    assert (done.returncode, path.name in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("script", "words", "status", "printed"),
    [
        ("schedaudit", "audit -f inputs/conflicts.yaml --no-fixes", 1, "too-large"),
        ("kubectl-schedaudit", "--help", 0, "kubectl schedaudit"),
        ("kubectl_complete-schedaudit", "expl", 0, "explain"),
    ],
)
def test_a_console_script_runs_as_a_process(script, words, status, printed):
    module, _, name = PROJECT["scripts"][script].partition(":")
    code = f"import sys, {module} as module; sys.argv[0] = {script!r}; sys.exit(module.{name}())"
    done = subprocess.run([sys.executable, "-c", code, *words.split()], cwd=HERE, capture_output=True, text=True)
    assert (done.returncode, printed in done.stdout) == (status, True), done.stderr
