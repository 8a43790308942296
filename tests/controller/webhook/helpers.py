"""This module installs the admission overlay and points its Service at operators on loopback."""

import copy
import json

from testbed import Scenario, free_port, wait_until
from testbed.operator import NAMESPACE, OperatorProcess
from testbed.scenario import run_steps
from tests.install.helpers import render_kustomization

INCIDENT = Scenario.load("shared-label-repelled")
WEBHOOK = ("ValidatingWebhookConfiguration", "schedaudit")


def user_service(name="user-service", *, repelled=True, kind="Deployment", namespace="default", **spec):
    """Return the example's victim, which fits if it does not have the repelled label."""
    workload = copy.deepcopy(INCIDENT.steps[1]["apply"][0])
    labels = {"name": name} | ({"app": "platform-core"} if repelled else {})
    workload["spec"] |= {"selector": {"matchLabels": {"name": name}}, **spec}
    workload["spec"]["template"]["metadata"]["labels"] = labels
    return workload | {"kind": kind, "metadata": {"name": name, "namespace": namespace}}


class Cluster:
    def __init__(self, control_plane):
        self.control_plane, self.client, self.replicas = control_plane, control_plane.client, []
        INCIDENT.create_nodes(control_plane)
        run_steps(control_plane, INCIDENT.steps[:1])
        objects = render_kustomization("admission")
        del objects["Deployment", "schedaudit"]
        objects["ConfigMap", "schedaudit-default-policy"]["data"]["spec"] = "suggestFixes: false"
        # The API server still checks the certificate against the Service's name.
        objects["Service", "schedaudit-admission"]["spec"] = {"type": "ExternalName", "externalName": "127.0.0.1"}
        objects[WEBHOOK]["webhooks"][0]["clientConfig"]["service"]["port"] = free_port()
        self.client.apply(*objects.values())

    def start(self, env=None):
        port, kubeconfig = free_port(), self.control_plane.service_account_kubeconfig(NAMESPACE, "schedaudit")
        replica = OperatorProcess(
            self.control_plane, kubeconfig, "--watch-timeout=2s", f"--admission-address=127.0.0.1:{port}", env=env
        )
        replica.port = port
        self.replicas.append(replica)
        self.route_to(replica)

    def stop(self):
        for replica in self.replicas:
            replica.process.kill()

    def route_to(self, replica):
        port = {"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": replica.port}
        self.client.patch(*WEBHOOK, [port])

    def apply(self, workload, *flags):
        """Apply the workload and return kubectl's output."""
        return self.control_plane.kubectl("apply", "-f", "-", *flags, stdin=json.dumps(workload), check=False)

    def try_out(self, workload, *flags):
        """Apply the workload as a dry run. Retry if the simulation times out, as it can on a busy machine."""

        def in_time():
            printed = self.apply(workload, "--dry-run=server", *flags)
            return "the simulation timed out" not in printed and printed

        return wait_until(in_time, "a simulation that ends in time")

    def wait_for(self, text, workload=None):
        """Repeat a dry run until kubectl's output contains `text`, and return that output."""
        printed = []

        def holds():
            printed[:] = [self.try_out(workload or user_service())]
            return text in printed[0]

        try:
            wait_until(holds, text)
        except TimeoutError:
            raise AssertionError(f"no {text!r} in {printed}\n{self.replicas[-1].process.output()[-1500:]}") from None
        return printed[0]

    def set_policy(self, **spec):
        spec["suggestFixes"] = False  # Admission offers no fixes, and the search for them slows every audit.
        wait_until(lambda: self.client.get("AuditPolicy", "default"), "the default policy")
        policy = self.client.patch("AuditPolicy", "default", [{"op": "replace", "path": "/spec", "value": spec}])

        def observed():
            status = self.client.get("AuditPolicy", "default").get("status", {})
            return status.get("observedGeneration") == policy["metadata"]["generation"]

        wait_until(observed, "the policy to be observed")
