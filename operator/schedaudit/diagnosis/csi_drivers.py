"""This module finds out where a CSI driver is installed, and which DaemonSet installs it."""

from schedaudit.cluster.pod_volumes import Volume
from schedaudit.cluster.storage import CSIDriver, CSINode, PersistentVolume, StorageClass
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.scheduler.state.csi_migration import driver_of, is_csi
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload


def nodes_with(driver: str, snapshot: Snapshot) -> frozenset[str]:
    """Return the nodes on which the driver has registered."""

    def find() -> frozenset[str]:
        return frozenset(
            node.name for node in snapshot.every(CSINode) if any(each.name == driver for each in node.spec.drivers)
        )

    return snapshot.scope("").memo.get((nodes_with, driver), find)


def node_plugin_of(driver: str, state: SimulationState) -> Workload | None:
    """Find the DaemonSet that mounts the driver's socket folder, or else the one that runs on exactly its nodes."""

    def find() -> Workload | None:
        daemons = [each for each in map(state.workloads.get, (d.ref for d in state.snapshot.every(DaemonSet))) if each]
        named = [each for each in daemons if any(v.host_path and driver in v.host_path.path for v in _volumes(each))]
        registered = nodes_with(driver, state.snapshot)
        found = named or [
            each
            for each in daemons
            if "csi" in each.ref.name and registered and {p.node for p in each.pods if p.ready} == registered
        ]
        return max(found, key=lambda each: len(each.pods), default=None)

    return state.memo.get((node_plugin_of, driver), find)


def _volumes(workload: Workload) -> tuple[Volume, ...]:
    return workload.controller.template.spec.volumes if workload.controller else ()


def seems_installed(storage_class: StorageClass, state: SimulationState) -> bool:
    """Return whether anything in the cluster shows that the class's provisioner is, or was, installed."""
    snapshot, driver = state.snapshot, driver_of(storage_class)
    if driver in snapshot.table(CSIDriver) or nodes_with(driver, snapshot) or node_plugin_of(driver, state):
        return True
    return not is_csi(driver) and any(
        volume.class_name == storage_class.name for volume in snapshot.every(PersistentVolume)
    )
