"""This module runs etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback."""

import json
import os
import secrets
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from testbed import binaries, contents
from testbed.client import Client, Json
from testbed.errors import ControlPlaneError
from testbed.kubelet import Kubelet
from testbed.processes import Process, Supervisor, free_port
from testbed.waiting import wait_until

_LOOPBACK = "127.0.0.1"
_QPS = 5000


class ControlPlane:
    """This context manager runs a control plane that ends with the block or this process. It never touches ~/.kube.

    With `audit_log`, the requests of service accounts are recorded for `audit_events()`. `controllers` is the
    controller manager's flag of that name, or False for none.
    """

    api_server: Process
    scheduler: Process
    controller_manager: Process
    client: Client
    kubeconfig: Path

    def __init__(
        self,
        version: str | None = None,
        *,
        scheduler: bool = True,
        scheduler_flags: Sequence[str] = (),
        controllers: str | bool = "*,-node-lifecycle-controller",
        kubelet: bool = True,
        audit_log: bool = False,
        api_server_flags: Sequence[str] = (),
    ) -> None:
        self.version = binaries.release(version)
        self._with_scheduler, self._controllers, self._with_kubelet = scheduler, controllers, kubelet
        self._scheduler_flags = scheduler_flags
        self._audit_log, self._api_server_flags = audit_log, api_server_flags
        self._token = secrets.token_hex(16)
        self.kubelet: Kubelet | None = None

    def __enter__(self) -> Self:
        self._supervisor = Supervisor()
        self.folder = self._supervisor.folder
        self.certificate = self.folder / "apiserver.crt"
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.kubelet:
            self.kubelet.stop()
        self._supervisor.close()

    def kubectl(self, *words: str | Path, stdin: str = "", check: bool = True) -> str:
        """Return kubectl's standard output. With `check=False` it may fail, and its standard error is appended."""
        command = [binaries.fetch("kubectl"), f"--cache-dir={self.folder / 'kubectl'}", *words]
        # kubectl's own wait can miss a deletion, and hang, when a StatefulSet replaces the pod within milliseconds.
        deletes_pods = words[:1] == ("delete",) and str(words[1]).partition("/")[0] in ("pod", "pods")
        command += ["--wait=false"] if deletes_pods else []
        env = {**os.environ, "KUBECONFIG": str(self.kubeconfig), "KUBERC": "off"}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=300)
        if check and done.returncode:
            raise ControlPlaneError(f"kubectl {' '.join(map(str, words))}: {done.stderr.strip()}")
        if deletes_pods:
            self.settle(quiet=0)
        return done.stdout if check else done.stdout + done.stderr

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        """Return a kubeconfig that holds only the token of an existing ServiceAccount."""
        path = self.client.resource("ServiceAccount").path(namespace, name, "token")
        token = self.client.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        return self._write_kubeconfig(f"{namespace}.{name}", token, namespace)

    def spawn(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], object] | None = None,
    ) -> Process:
        """Start a program that ends with the control plane. It gets the admin's KUBECONFIG unless `env` sets one."""
        env = {"KUBECONFIG": str(self.kubeconfig), **(env or {})}
        process = self._supervisor.process(name, command, env=env, ready=ready)
        process.start()
        return process

    def dump(self, kinds: Iterable[str] = contents.SCHEDULING_KINDS) -> Json:
        """Return what `kubectl get KINDS -A -o json` prints. By default, all kinds that affect scheduling are
        listed."""
        return contents.dump(self.client, kinds)

    def settle(self, quiet: float = 1.2, timeout: float = 120) -> None:
        """Wait until the controllers, the scheduler and the kubelet have nothing left to do.

        The scheduler may wait five minutes before it retries a pod. `scheduler.restart()` makes it retry them all.
        """
        contents.settle(self.client, quiet, timeout)

    def keep(self) -> None:
        """Make `reset()` keep every object that exists now."""
        self._kept = contents.inventory(self.client)

    def reset(self) -> None:
        """Start any component that was killed, and delete every object created since the start or `keep()`."""
        for component in self._components:
            component.start()
        contents.empty(self.client, self._kept)

    def configure_scheduler(self, config: Json) -> None:
        """Restart the scheduler with these fields of a KubeSchedulerConfiguration."""
        self._write_scheduler_config(config)
        self.scheduler.restart()

    def scheduler_metrics(self) -> str:
        return str(self._scheduler_client.request("GET", "/metrics", accept="text/plain"))

    def audit_events(self) -> list[Json]:
        """Return one audit.k8s.io Event for each request of a ServiceAccount."""
        return [json.loads(line) for line in (self.folder / "audit.log").read_text().split("\n")[:-1]]

    def _start(self) -> None:
        port = free_port()
        self.url = f"https://{_LOOPBACK}:{port}"
        self.client = Client(self.url, self.certificate, self._token)
        self.kubeconfig = self._write_kubeconfig("admin", self._token, "default")
        etcd, etcd_url = self._etcd()
        self.api_server = self._api_server(port, etcd_url)
        self.scheduler = self._scheduler()
        self.controller_manager = self._controller_manager()
        clients = [self.scheduler] * self._with_scheduler + [self.controller_manager] * bool(self._controllers)
        self._components = [etcd, self.api_server, *clients]
        etcd.start()
        self.api_server.start()
        for component in clients:
            component.launch()
        for component in clients:
            component.start()
        wait_until(lambda: self.client.get("Service", "kubernetes"), "the API server's own objects")
        self.keep()
        if self._with_kubelet:
            self.kubelet = Kubelet(self.client)
            self.kubelet.start()

    def _etcd(self) -> tuple[Process, str]:
        url, peer = f"http://{_LOOPBACK}:{free_port()}", f"http://{_LOOPBACK}:{free_port()}"
        command: list[str | Path] = [
            binaries.fetch("etcd"),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
        ]
        return self._supervisor.process("etcd", command), url

    def _api_server(self, port: int, etcd_url: str) -> Process:
        key = self.folder / "service-accounts.key"
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        # No node controller removes the not-ready taint, and without controllers no namespace gets a ServiceAccount.
        disabled = "TaintNodesByCondition" + ("" if self._controllers else ",ServiceAccount")
        flags = [
            f"--etcd-servers={etcd_url}",
            f"--cert-dir={self.folder}",
            f"--advertise-address={_LOOPBACK}",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.url}",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--disable-admission-plugins={disabled}",
            "--allow-privileged",
            *(self._audit_flags() if self._audit_log else ()),
            *self._api_server_flags,
        ]
        return self._component("kube-apiserver", port, flags, lambda: self.certificate.exists() and self.client.ready())

    def _audit_flags(self) -> list[str]:
        rules = [{"level": "Metadata", "userGroups": ["system:serviceaccounts"], "omitStages": ["RequestReceived"]}]
        policy = self._write("audit-policy", {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
        return [f"--audit-policy-file={policy}", f"--audit-log-path={self.folder / 'audit.log'}"]

    def _scheduler(self) -> Process:
        port = free_port()
        self._scheduler_client = Client(f"https://{_LOOPBACK}:{port}", self.certificate, "")
        flags = [
            f"--config={self._write_scheduler_config({})}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.folder / 'apiserver.key'}",
            "--authorization-always-allow-paths=/readyz,/metrics",
            *self._scheduler_flags,
        ]
        return self._component("kube-scheduler", port, flags, self._scheduler_client.ready)

    def _write_scheduler_config(self, config: Json) -> Path:
        defaults = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": _QPS, "burst": _QPS},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
        }
        return self._write("scheduler", defaults | config)

    def _controller_manager(self) -> Process:
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={self._controllers},-serviceaccount-token-controller",
            f"--root-ca-file={self.certificate}",
            f"--kube-api-qps={_QPS}",
            f"--kube-api-burst={_QPS}",
            "--pvclaimbinder-sync-period=1s",  # A PVC seen before its volume waits this long, not 15 s.
            f"--flex-volume-plugin-dir={self.folder / 'flex'}",
            "--leader-elect=false",
        ]
        return self._component(
            "kube-controller-manager", 0, flags, lambda: self.client.get("ServiceAccount", "default")
        )

    def _component(self, name: str, port: int, flags: Sequence[str], ready: Callable[[], object]) -> Process:
        program = binaries.kubernetes_server(name, self.version)
        command = [str(program), f"--bind-address={_LOOPBACK}", f"--secure-port={port}", *flags]
        # Inside a pod, these would point a component at the cluster around it. GOGC trades memory for CPU.
        env = {"KUBERNETES_SERVICE_HOST": "", "KUBERNETES_SERVICE_PORT": "", "GOGC": "300"}
        return self._supervisor.process(name, command, env=env, ready=ready)

    def _write_kubeconfig(self, user: str, token: str, namespace: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": user, "namespace": namespace}}],
            "current-context": "testbed",
        }
        return self._write(f"{user}.kubeconfig", config)

    def _write(self, name: str, content: Json) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(content))
        return path
