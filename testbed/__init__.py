"""The testbed runs a real Kubernetes control plane on loopback for the tests, the demo and the benchmarks."""

from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.errors import ApiError, ControlPlaneError, ProgramUnavailable
from testbed.nodes import node
from testbed.processes import Process, Supervisor, free_port
from testbed.scenario import RECORDINGS, Scenario
from testbed.waiting import wait_until

__all__ = [
    "RECORDINGS",
    "ApiError",
    "Client",
    "ControlPlane",
    "ControlPlaneError",
    "Json",
    "Process",
    "ProgramUnavailable",
    "Scenario",
    "Supervisor",
    "free_port",
    "node",
    "wait_until",
]
