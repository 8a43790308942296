"""This module installs manifests/, and runs the operator as a local process with its ServiceAccount's token."""

import sys
from collections.abc import Mapping
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from testbed.control_plane import ControlPlane
from testbed.processes import free_port
from testbed.waiting import wait_until

NAMESPACE = "schedaudit"
MANIFESTS = Path(__file__).parent.parent / "manifests"


def install(control_plane: ControlPlane) -> Path:
    """Apply the manifests, and return a kubeconfig that holds only the ServiceAccount's token."""
    control_plane.kubectl("apply", "--kustomize", MANIFESTS)
    control_plane.kubectl("wait", "--for=condition=Established", "crd", "--selector=app.kubernetes.io/name=schedaudit")
    return control_plane.service_account_kubeconfig(NAMESPACE, "schedaudit")


class OperatorProcess:
    """This starts `schedaudit operator` without waiting, because no real kubelet runs the Deployment's pods."""

    def __init__(
        self, control_plane: ControlPlane, kubeconfig: Path, *flags: str, env: Mapping[str, str] | None = None
    ) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        command = [
            str(Path(sys.executable).with_name("schedaudit")),
            "operator",
            f"--namespace={NAMESPACE}",
            f"--health-address={self.address}",
            f"--metrics-address={self.address}",
            *flags,
        ]
        self.process = control_plane.spawn("operator", command, env={"KUBECONFIG": str(kubeconfig), **(env or {})})

    def get(self, path: str) -> tuple[int, str]:
        """Return the status and body of a health or metrics endpoint. The status is 0 if nothing answers."""
        try:
            response = urllib3.request("GET", f"http://{self.address}{path}", retries=False, timeout=10)
        except urllib3.exceptions.HTTPError as error:
            return 0, str(error)
        return response.status, response.data.decode()

    def wait_until_ready(self, timeout: float = 120) -> None:
        wait_until(lambda: not self.process.running or self.get("/readyz")[0] == 200, "the operator", timeout)
        if not self.process.running:
            raise ChildProcessError(f"the operator exited:\n{self.process.output()[-2000:]}")

    def metric(self, name: str, **labels: str) -> float:
        """Return the sum of the series that have these labels."""
        status, text = self.get("/metrics")
        families = text_string_to_metric_families(text if status == 200 else "")
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
