"""Seeded small, tight clusters whose pods stand where a random scheduler left them."""

import json
import random

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.cluster.podspec import REQUIRED
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.scheduler.profiles import Profiles
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.decisions import Branching, Decisions
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import next_steps
from schedaudit.simulation.triggers.now import now_case
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Snapshot


def decoded(objects):
    decoder = Decoder()
    return [decoder.decode(obj["kind"], json.dumps(obj)) for obj in objects]


def _node(rng, number):
    labels = {HOSTNAME: f"n{number}", ZONE: rng.choice("abc"), "pool": rng.choice("xxy")}
    taints = [{"key": "dedicated", "effect": "NoSchedule"}] if rng.random() < 0.12 else []
    status = {"allocatable": {"cpu": rng.choice([2, 4, 4, 8]), "memory": "16Gi", "pods": rng.choice([5, 110, 110])}}
    metadata = {"name": f"n{number}", "labels": labels}
    return {"kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status}


def _pod_spec(rng, name):
    def selector():
        return {"matchLabels": {"name": name} if rng.random() < 0.6 else {"group": rng.choice("pqr")}}

    def rule():
        keys = {"matchLabelKeys": ["pod-template-hash"]} if rng.random() < 0.15 else {}
        return {"labelSelector": selector(), "topologyKey": rng.choice([HOSTNAME, HOSTNAME, ZONE]), **keys}

    container = {"name": "main", "resources": {"requests": {"cpu": rng.choice(["100m", "500m", "1", "1500m"])}}}
    spec = {"containers": [container], "affinity": {}}
    if rng.random() < 0.3:
        spec["affinity"]["podAntiAffinity"] = {REQUIRED: [rule()]}
    if rng.random() < 0.08:
        spec["affinity"]["podAffinity"] = {REQUIRED: [rule()]}
    if rng.random() < 0.3:
        spreads = {spread["topologyKey"]: spread for spread in (rule() for _ in range(rng.choice([1, 1, 2])))}
        spec["topologySpreadConstraints"] = [
            {**spread, "maxSkew": rng.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
            for spread in spreads.values()
        ]
    if rng.random() < 0.1:
        container["ports"] = [{"containerPort": 80, "hostPort": 80}]
    if rng.random() < 0.15:
        spec["nodeSelector"] = {"pool": "x"}
    if rng.random() < 0.2:
        spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
    if rng.random() < 0.1:
        spec["priorityClassName"] = "high"
    return spec


def _workload(rng, number):
    name, kind = f"w{number}", rng.choice(["Deployment"] * 7 + ["StatefulSet"] * 2 + ["DaemonSet"])
    template = {"metadata": {"labels": {"name": name, "group": rng.choice("pqr")}}, "spec": _pod_spec(rng, name)}
    spec = {"replicas": rng.randint(1, 4), "selector": {"matchLabels": {"name": name}}, "template": template}
    surge, unavailable = rng.choice([("25%", "25%"), (1, 0), (0, 1), (2, 0), (1, 1)])
    rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    if kind == "Deployment":
        spec["strategy"] = {"type": "Recreate"} if rng.random() < 0.1 else rolling
    elif kind == "DaemonSet" and not (surge and unavailable):
        spec["updateStrategy"] = rolling
    elif kind == "StatefulSet":
        spec["podManagementPolicy"] = rng.choice(["OrderedReady", "Parallel"])
    yield {"kind": kind, "metadata": {"name": name, "uid": name}, "spec": spec}
    if kind != "DaemonSet" and rng.random() < 0.3:
        scaled = {"scaleTargetRef": {"kind": kind, "name": name}, "maxReplicas": spec["replicas"] + rng.randint(1, 3)}
        yield {"kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": scaled}
    if kind != "DaemonSet" and rng.random() < 0.15:
        budget = {"selector": spec["selector"], "maxUnavailable": rng.choice([0, 1, 1])}
        yield {"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": budget}


def _pods(objects, rng):
    with AuditCache().placement(Snapshot.of(decoded(objects))) as placement:
        state = SimulationState(placement, Profiles(), new_model)
        for workload in list(state.workloads):
            now_case([workload]).start(state)
            while options := list(next_steps(Decisions(state, Branching.ANY))):
                rng.choice(options)()
        for pod in (pod for model in state.models.values() for pod in model.pods):
            written = encode(pod)
            written["metadata"] |= {"uid": pod.name, "creationTimestamp": "2030-01-01T00:00:00Z"}
            if pod in placement.node_of:
                written["spec"]["nodeName"] = placement.nodes.names[placement.node_of[pod]]
            written["status"]["phase"] = "Running" if pod in placement.node_of else "Pending"
            yield written


def random_cluster(seed):
    """As plain objects. Some nodes are relabelled or tainted after their pods were placed."""
    rng = random.Random(seed)
    nodes = [_node(rng, number) for number in range(rng.choice([2, 3, 4, 5, 6, 9]))]
    objects = [*nodes, {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100}]
    objects += [obj for number in range(rng.randint(1, 5)) for obj in _workload(rng, number)]
    if rng.random() < 0.15:
        hard = {"requests.cpu": rng.choice([4, 6, 8])}
        objects.append({"kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})
    objects += list(_pods(objects, rng))
    if rng.random() < 0.2:
        rng.choice(nodes)["spec"]["taints"] = [{"key": "late", "effect": "NoSchedule"}]
    if rng.random() < 0.1:
        rng.choice(nodes)["metadata"]["labels"]["pool"] = "y"
    return objects
