"""These tests run, validate or compare with the source everything that the README and the manual show."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
import yaml

from schedaudit.cli.main import app
from schedaudit.render.rules import rules_markdown
from schedaudit.rules import RULES
from schedaudit.sources.files import read_files
from schedaudit.sources.policy import read_policy, read_scenario
from testbed import Scenario, binaries
from tests.docs.manual import FENCED, PAGES, ROOT, blocks, commands, name_of, shows
from tests.sources.helpers import write

RUNS_SCHEDAUDIT = re.compile(r"(^|\| |&& )(\.venv/bin/|kubectl )?schedaudit ")
COMMANDS = {
    f"{name_of(page)}: {command}": (command, shown)
    for page in PAGES
    for command, shown in commands(page)
    if RUNS_SCHEDAUDIT.search(command)
}


@pytest.fixture(scope="module")
def cluster(module_control_plane):
    Scenario.load("shared-label-repelled").run(module_control_plane)
    return module_control_plane


@pytest.fixture(scope="module")
def shell(cluster, tmp_path_factory):
    """Return a function that runs a command line against the incident's cluster, beside the files that the manual
    names."""
    folder = tmp_path_factory.mktemp("reader")
    for name in ("examples", "tests", "manifests"):
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv").symlink_to(sys.prefix)
    manifest = (ROOT / "examples" / "one-per-node.yaml").read_text()
    for name in ("deploy", "charts/shop/templates", "overlays/production"):
        write(folder, manifest, f"{name}/web.yaml")
    write(folder, "{apiVersion: v2, name: shop, version: 1.0.0}", "charts/shop/Chart.yaml")
    write(folder, "resources: [web.yaml]", "overlays/production/kustomization.yaml")
    programs = [Path(sys.executable), binaries.fetch("kubectl"), binaries.fetch("helm")]
    environment = {
        "PATH": os.pathsep.join([*(str(program.parent) for program in programs), os.environ["PATH"]]),
        "HOME": str(folder),
        "KUBECONFIG": str(cluster.kubeconfig),
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
    }

    def run(line):
        command = [shutil.which("bash"), "-o", "pipefail", "-c", line]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, input="")
        assert (done.returncode in (0, 1), done.stderr) == (True, ""), line
        return done

    run("schedaudit snapshot cluster.json.gz")
    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_runs_and_prints_what_is_shown(name, shell):
    command, shown = COMMANDS[name]
    # The operator never ends by itself, so only its flags are tried.
    printed = shell(re.sub(r"schedaudit operator\b", r"\g<0> --help", command)).stdout
    assert shows(shown, printed), f"The manual shows:\n{shown}\nThe command prints:\n{printed}"


def test_the_actions_job_and_the_pre_commit_hook_run(shell):
    workflow, configuration = map(yaml.safe_load, blocks(ROOT / "docs" / "ci.md", "yaml"))
    steps = [step["run"] for step in workflow["jobs"]["check"]["steps"] if step.get("run", "").startswith("schedaudit")]
    assert [shell(step).returncode for step in steps] == [0, 0]
    assert '"version": "2.1.0"' in shell("cat schedaudit.sarif").stdout
    assert "judged" in shell("cat summary.md").stdout

    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    [used] = configuration["repos"][0]["hooks"]
    assert used["id"] == hook["id"]
    assert shell(f"{hook['entry']} {shlex.join(used['args'])}").returncode == 1
    assert shell(f"cd deploy && {hook['entry']} {shlex.join(hook['args'])}").returncode == 1


def test_the_recipe_for_deletions_runs(shell):
    [recipe] = blocks(ROOT / "docs" / "ci.md", "bash")
    steps = [
        "git init -q repository && cd repository && cp -r ../deploy ../cluster.json.gz ../examples/user-service.yaml .",
        "mv user-service.yaml deploy && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Add",
        "git update-ref refs/remotes/origin/main HEAD && rm deploy/user-service.yaml",
    ]
    printed = shell("{ " + "\n".join([*steps, recipe]) + "} 2>&1").stdout
    assert "The change deletes Deployment default/user-service" in printed


def test_the_python_example_runs():
    [code] = blocks(ROOT / "docs" / "cli.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert "Blocking user-service" in printed


def test_the_api_server_and_the_readers_accept_every_manifest(cluster, tmp_path):
    texts = [path.read_text() for path in (ROOT / "examples").glob("*.yaml")]
    texts += [text for page in PAGES for text in blocks(page, "yaml") if re.search(r"^kind: ", text, re.MULTILINE)]
    # Scenarios, and Kustomize's and the scheduler's configurations, are files, not objects of the API.
    manifests = [text for text in texts if ".config.k8s.io/" not in text and "kind: Scenario" not in text]
    scenarios = [read_scenario(str(write(tmp_path, text))) for text in texts if "kind: Scenario" in text]
    assert len(scenarios) == 2
    cluster.kubectl("apply", "--server-side", "-f", ROOT / "crds")
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    assert len(manifests) > 3
    for text in manifests:
        path = write(tmp_path, text)
        cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", path)
        assert read_files([path]).coverage.warnings == ()
        if "kind: AuditPolicy" in text:
            read_policy(path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_make_targets_exist(page):
    for target, _, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(#([^)]*))?\)", FENCED.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`|\$ )make ([a-z][\w-]*)", page.read_text(), re.MULTILINE)) <= set(targets)


def test_every_option_is_in_the_manual():
    described = set(re.findall(r"--[\w-]+", (ROOT / "docs" / "cli.md").read_text()))
    for name, command in typer.main.get_command(app).commands.items():
        options = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        assert name == "operator" or options <= described, name


def test_the_page_of_rules_is_not_stale():
    assert (ROOT / "docs" / "rules.md").read_text() == rules_markdown(list(RULES)), "run `make generate`"
