"""Build the operator's image, and run the operator from it against a local control plane."""

import argparse
import json
import shutil
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from testbed import ControlPlane, ProgramUnavailable, Scenario, wait_until
from testbed.operator import NAMESPACE, install

_ROOT = Path(__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m testbed.image", description=__doc__)
    parser.add_argument("--tag", default=f"schedaudit:{version('schedaudit')}", help="the image's name")
    parser.add_argument("--base", help="the base image, in place of the Dockerfile's")
    parser.add_argument("--builder", choices=["buildah", "docker"], help="by default, the first that is installed")
    parser.add_argument("--build-only", action="store_true", help="do not test the image")
    parser.add_argument("build_flags", nargs="*", help="after --, further flags for the build")
    options = parser.parse_args()

    builder = next(filter(shutil.which, [options.builder] if options.builder else ["buildah", "docker"]), None)
    if builder is None:
        sys.exit(f"Building the image needs {options.builder or 'buildah or docker'}, which is not on PATH.")
    base = [f"--build-arg=BASE={options.base}"] if options.base else []
    try:
        subprocess.run([builder, "build", f"--tag={options.tag}", *base, *options.build_flags, _ROOT], check=True)
        if not options.build_only:
            _test_image(builder, options.tag)
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{error.cmd[0]} {error.cmd[1]}` failed with the exit status {error.returncode}.")
    except ProgramUnavailable as error:
        sys.exit(str(error))


def _test_image(builder: str, image: str) -> None:
    with ControlPlane() as control_plane, _container(builder, image, _credentials(control_plane)) as run:
        flags = [f"--namespace={NAMESPACE}", "--kubeconfig=/credentials/kubeconfig"]
        operator = control_plane.spawn("operator", [*run, "operator", *flags])
        Scenario.load("shared-label-repelled").run(control_plane)

        def has_reported_the_victim() -> bool:
            reports = control_plane.client.list("AuditReport")
            return any(each["metadata"]["name"].startswith("deployment-user-service-") for each in reports)

        try:
            wait_until(lambda: not operator.running or has_reported_the_victim(), "user-service's report", timeout=120)
        finally:
            print(operator.output())
        if not operator.running:
            sys.exit(f"The operator in {image} exited.")
        print(control_plane.kubectl("get", "auditreports", "-A"))
        operator.kill()
    print(f"The operator in {image} reported the incident.")


def _credentials(control_plane: ControlPlane) -> Path:
    """Install the manifests, and return a world-readable folder that holds the ServiceAccount's kubeconfig."""
    config = json.loads(install(control_plane).read_text())
    authority = b64encode(control_plane.certificate.read_bytes()).decode()
    config["clusters"][0]["cluster"] = {"server": control_plane.url, "certificate-authority-data": authority}
    folder = control_plane.folder / "credentials"
    folder.mkdir()
    (folder / "kubeconfig").write_text(json.dumps(config))
    for path in (folder, folder / "kubeconfig"):
        path.chmod(0o755)
    return folder


@contextmanager
def _container(builder: str, image: str, credentials: Path) -> Iterator[list[str]]:
    """Yield the command that runs the image's entry point on this machine's network."""
    name = credentials.parent.name.lower().replace("_", "x")
    flags = ["--network=host", f"--volume={credentials}:/credentials:ro"]
    if builder == "docker":
        run = ["docker", "run", f"--name={name}", "--read-only", "--tmpfs=/tmp", "--cap-drop=ALL", *flags, image]
        remove = ["docker", "rm", "--force", name]
    else:
        subprocess.run(["buildah", "from", "--pull-never", f"--name={name}", image], check=True)
        run, remove = ["buildah", "run", *flags, name, "--", "schedaudit"], ["buildah", "rm", name]
    try:
        yield run
    finally:
        subprocess.run(remove, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
