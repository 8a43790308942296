"""These helpers render and install the manifests with kustomize and with Helm."""

import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from testbed import binaries

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "manifests"
CHART = MANIFESTS / "chart"


def _run(program, *words, kubeconfig=os.devnull):
    env = {**os.environ, "KUBECONFIG": str(kubeconfig)}
    if kubeconfig != os.devnull:
        env["KUBECACHEDIR"] = str(kubeconfig.parent / "helm")
    done = subprocess.run([binaries.fetch(program), *words], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def helm(control_plane, *words):
    return _run("helm", *words, "--namespace=ops", kubeconfig=control_plane.kubeconfig)


def render_kustomization(folder=""):
    return _by_name(_run("kubectl", "kustomize", MANIFESTS / folder))


def render_component(name):
    """Render an overlay that adds this component to the default installation."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {"resources": MANIFESTS, "components": MANIFESTS / name}
        overlay = {field: [os.path.relpath(path, folder)] for field, path in paths.items()}
        Path(folder, "kustomization.yaml").write_text(yaml.safe_dump(overlay))
        return render_kustomization(folder)


def render_chart(*values, namespace="schedaudit"):
    flags = [f"--set={value}" for value in values]
    return _by_name(_run("helm", "template", CHART, f"--namespace={namespace}", "--kube-version=1.34.0", *flags))


def _by_name(text):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj}
