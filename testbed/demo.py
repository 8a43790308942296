"""Reproduce the shared-label incident on a real control plane, with the operator running."""

import argparse
import json
import queue
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from rich.console import Console

from testbed import ControlPlane, ControlPlaneError, Json, Scenario, binaries, wait_until
from testbed.operator import NAMESPACE, OperatorProcess, install
from testbed.scenario import run_steps

VICTIM = "user-service"
console = Console(highlight=False, markup=False, soft_wrap=True)


class Demo:
    def __init__(self, control_plane: ControlPlane, alerts: "queue.Queue[Json]") -> None:
        self.control_plane = control_plane
        self.alerts = alerts
        self.scenario = Scenario.load("shared-label-repelled")

    def set_up(self, receiver_url: str) -> None:
        self.scenario.create_nodes(self.control_plane)
        say("Installing the operator, and running it under its ServiceAccount")
        show_command("apply", "-k", "manifests/")
        OperatorProcess(
            self.control_plane, install(self.control_plane), "--cluster-name=demo", "--log-format=text"
        ).wait_until_ready()
        wait_until(lambda: self.control_plane.client.get("AuditPolicy", "default"), "the default policy")
        self.control_plane.kubectl(
            "-n", NAMESPACE, "create", "secret", "generic", "hook", f"--from-literal=url={receiver_url}"
        )
        receiver = {"name": "demo", "type": "webhook", "urlFrom": {"name": "hook", "key": "url"}}
        spec = {"gracePeriod": "2s", "alerts": {"receivers": [receiver]}}
        self.kubectl("patch", "auditpolicy", "default", "--type=merge", "-p", json.dumps({"spec": spec}))

    def replay(self) -> None:
        say(f"The incident. {self.scenario.story}")
        run_steps(self.control_plane, self.scenario.steps)
        self.kubectl("get", "deployments")
        say("The scheduler's message does not name the workloads that are in the way")
        pending = self.control_plane.client.list("Pod", "default", fields="status.phase=Pending")
        console.print(pending[0]["status"]["conditions"][0]["message"])

        self.wait_for_event("SchedulingBlocked")
        say("schedaudit's report names them")
        self.kubectl("get", "auditreports", "-A")
        say("The victim and each culprit get an event")
        self.show_events(VICTIM)
        self.show_events("gateway")
        say("The digest goes out at 02:00, or on request")
        self.show_digest("first")

    def fix(self) -> None:
        say(f"Taking the label off {VICTIM}")
        patch = [{"op": "remove", "path": "/spec/template/metadata/labels/app"}]
        self.kubectl("patch", "deployment", VICTIM, "--type=json", "-p", json.dumps(patch))
        self.control_plane.kubectl("rollout", "status", f"deployment/{VICTIM}", "--timeout=120s")
        self.wait_for_event("SchedulingConflictResolved")
        wait_until(
            lambda: VICTIM not in self.control_plane.kubectl("get", "auditreports", "-o=name"), "the report to go"
        )
        self.kubectl("get", "deployments")
        say(f"The report on {VICTIM} is gone. The others warn about the anti-affinity among the core services")
        self.kubectl("get", "auditreports", "-A")
        self.show_events(VICTIM)
        self.show_digest("second")

    def kubectl(self, *words: str) -> None:
        show_command(*words)
        console.print(self.control_plane.kubectl(*words, check=False).rstrip())

    def wait_for_event(self, reason: str) -> None:
        fields = f"reason={reason},involvedObject.name={VICTIM}"
        wait_until(lambda: self.control_plane.client.list("Event", "default", fields=fields), f"the event {reason}")

    def show_events(self, deployment: str) -> None:
        show_command("describe", "deployment", deployment, then=" | grep schedaudit")
        lines = self.control_plane.kubectl("describe", "deployment", deployment).splitlines()
        console.print("\n".join(line for line in lines if "schedaudit" in line))

    def show_digest(self, request: str) -> None:
        self.kubectl("annotate", "--overwrite", "auditpolicy", "default", f"schedaudit.io/audit-now={request}")
        alert = wait_until(lambda: None if self.alerts.empty() else self.alerts.get(), "the digest")
        console.print("The webhook receives the findings as JSON, and this text with them:", style="dim")
        console.print("\n".join(f"  | {line}" for line in alert["text"].splitlines()))


def say(text: str) -> None:
    console.print(f"\n== {text}", style="bold")


def show_command(*words: str, then: str = "") -> None:
    console.print(f"$ kubectl {shlex.join(words)}{then}", style="cyan")


def shell_instructions(kubeconfig: Path) -> str:
    """Return shell commands that put kubectl and schedaudit on the PATH, and run both."""
    folders = (binaries.fetch("kubectl").parent, Path(sys.executable).parent)
    return "\n".join(
        [
            f"export KUBECONFIG={shlex.quote(str(kubeconfig))}",
            f'export PATH={":".join(shlex.quote(str(folder)) for folder in folders)}:"$PATH"',
            "kubectl get auditreports -A",
            f"schedaudit explain deployment/{VICTIM}",
            "schedaudit audit",
        ]
    )


@contextmanager
def webhook(alerts: "queue.Queue[Json]") -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alerts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """The demo prints the alert itself."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testbed.demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the cluster and the operator running until Ctrl-C")
    keep = parser.parse_args().keep
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    alerts: queue.Queue[Json] = queue.Queue()
    try:
        say("Starting etcd, the API server, the scheduler and the controller manager on loopback")
        with ControlPlane() as control_plane, webhook(alerts) as url:
            demo = Demo(control_plane, alerts)
            demo.set_up(url)
            demo.replay()
            demo.fix()
            if keep:
                say("The cluster keeps running until Ctrl-C. In another terminal:")
                console.print(shell_instructions(control_plane.kubeconfig))
                while True:
                    console.print(f"\n{alerts.get()['text']}")
    except KeyboardInterrupt:
        return 0 if keep else 130
    except (ControlPlaneError, ChildProcessError, TimeoutError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
