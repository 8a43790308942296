"""These tests check that a wheel, and an install from git, work outside the checkout."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from testbed import Scenario, binaries, wait_until
from tests.docs.manual import ROOT
from tests.sources.helpers import INCIDENT


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    """Make a repository of the working tree, so that uncommitted changes are tested too."""
    shutil.copytree(ROOT / "operator", folder / "operator", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        call(*git, *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def cluster(module_control_plane):
    Scenario.load("shared-label-repelled").run(module_control_plane)
    module_control_plane.kubectl("apply", "--server-side", "-f", ROOT / "crds")
    module_control_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return module_control_plane


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_install_runs_the_audit_the_plugin_and_the_operator(source, cluster, supervisor, tmp_path):
    site, scratch = tmp_path / "site", tmp_path / "source"
    scratch.mkdir()
    # The dependencies are this environment's; the next test shows that they are declared.
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, source(scratch))
    environment = {"PYTHONPATH": str(site), "PATH": str(site / "bin"), "KUBECONFIG": str(cluster.kubeconfig)}
    outside = {"cwd": tmp_path, "env": environment}

    found = call(sys.executable, "-c", "import schedaudit.cli.main as main; print(main.__file__)", **outside)
    assert found.startswith(str(site))
    assert (site / "schedaudit" / "py.typed").exists()
    page = call("schedaudit", "audit", "-f", INCIDENT, "-o", "html", "--fail-on=never", "--no-fixes", **outside)
    assert "app=platform-core" in page
    plugin = call(binaries.fetch("kubectl"), "schedaudit", "audit", "--fail-on=never", "--no-fixes", **outside)
    assert "Blocking  Deployment default/user-service" in plugin
    offered = call(binaries.fetch("kubectl"), "__complete", "schedaudit", "audit", "--tri", **outside)
    assert offered.split()[0] == "--triggers"
    undetected = environment | {"_TYPER_COMPLETE_TEST_DISABLE_SHELL_DETECTION": "1"}
    script = call("kubectl-schedaudit", "--show-completion", "bash", env=undetected)
    assert ("_SCHEDAUDIT_COMPLETE" in script, "kubectl" in script) == (True, False)

    policy = {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditPolicy", "metadata": {"name": source.__name__}}
    owner = cluster.client.create(policy | {"spec": {}})["metadata"]["uid"]
    cluster.kubectl("create", "namespace", source.__name__)
    command = [str(site / "bin" / "schedaudit"), "operator", "--namespace", source.__name__]
    supervisor.process("operator", command, env=environment).start()

    def reported():
        reports = cluster.client.list("AuditReport")
        return [report for report in reports if report["metadata"]["ownerReferences"][0]["uid"] == owner]

    assert any("user-service" in report["metadata"]["name"] for report in wait_until(reported, "a report", timeout=120))


def test_every_import_is_a_declared_dependency():
    def normal(name):
        return re.match(r"[\w.-]+", name).group().lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = set(map(normal, [*project["dependencies"], *project["optional-dependencies"]["cel"]]))
    imported = set()
    for path in (ROOT / "operator").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"schedaudit"}
    assert {module for module in foreign if not declared & set(map(normal, providers[module]))} == set()
