"""This benchmark times one scheduling decision, in schedaudit's core and in kube-scheduler."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figures import Figure, WrongResult
from benchmarks.generator import workloads
from benchmarks.generator.cluster import objects
from benchmarks.generator.cluster_spec import ClusterSpec
from benchmarks.generator.parts import Json, Plan
from benchmarks.generator.plan import plan_of
from benchmarks.loading import TIMEOUT_SECONDS, as_new, control_plane_with
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.scoring import Ranking
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.snapshot import Snapshot
from testbed import ControlPlane, wait_until

_WORKLOADS = 100
_METRIC = "scheduler_scheduling_algorithm_duration_seconds"


def decision(spec: ClusterSpec) -> Iterator[Figure]:
    """Remove all pods of some Deployments, and let both schedulers place the replacements."""
    plan = plan_of(replace(spec, padded=False))
    plan.apps = [app for app in plan.apps if len(app.nodes) == app.replicas]
    deployments = [app for app in plan.apps if app.kind == "Deployment" and app.cpu]
    emptied = Random(spec.seed).sample(deployments, min(_WORKLOADS, len(deployments) // 4))
    for app in emptied:
        app.nodes = []
    pods = [as_new(obj) for app in emptied for obj in workloads.objects_of(app, False) if obj["kind"] == "Pod"]
    ours, theirs = (
        _in_the_core(_without_pending_pods(plan), pods),
        _in_kube_scheduler(_without_pending_pods(plan), pods),
    )
    yield Figure(
        f"one decision, {spec.nodes:,} nodes, mean over the {len(pods):,} pods of {len(emptied)} workloads",
        f"{ours * 1e6:,.0f} µs: {theirs / ours:.1f} times as fast",
        f"kube-scheduler's {_METRIC}: {theirs * 1e6:,.0f} µs",
        "20 times as fast",
        theirs / ours >= 20,
    )


def _without_pending_pods(plan: Plan) -> Iterator[Json]:
    return (obj for obj in objects(plan, padded=False) if obj["kind"] != "Pod" or "nodeName" in obj["spec"])


def _in_the_core(cluster: Iterable[Json], new_pods: list[Json]) -> float:
    decoder, profiles = Decoder(), Profiles(None)
    snapshot = Snapshot.of(decoder.decode(obj["kind"], msgspec.json.encode(obj)) for obj in cluster)
    pods = [decoder.decode("Pod", msgspec.json.encode(pod)) for pod in new_pods]
    placement = Placement(snapshot)
    with placement.undo.fork():
        started = time.perf_counter()
        for pod in pods:
            assert isinstance(pod, Pod)
            best = Ranking(Feasibility.of(pod, placement, profiles.of(pod.shape))).best
            if len(best):
                placement.add(pod, int(best[0]))
        return (time.perf_counter() - started) / len(pods)


def _in_kube_scheduler(cluster: Iterable[Json], new_pods: list[Json]) -> float:
    with control_plane_with(cluster) as control_plane:
        control_plane.scheduler.start()
        for pod in new_pods:
            control_plane.client.create(pod)
            time.sleep(0.02)  # Creating pods must not compete for CPU with placing them.
        wait_until(lambda: _metric(control_plane, "count") >= len(new_pods), "kube-scheduler", TIMEOUT_SECONDS)
        return _metric(control_plane, "sum") / _metric(control_plane, "count")


def _metric(control_plane: ControlPlane, part: str) -> float:
    for family in text_string_to_metric_families(control_plane.scheduler_metrics()):
        for sample in family.samples:
            if sample.name == f"{_METRIC}_{part}":
                return sample.value
    raise WrongResult(f"kube-scheduler has no metric {_METRIC}")
