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


def _node(dice, number):
    labels = {HOSTNAME: f"n{number}", ZONE: dice.choice("abc"), "pool": dice.choice("xxy")}
    taints = [{"key": "dedicated", "effect": "NoSchedule"}] if dice.random() < 0.12 else []
    status = {"allocatable": {"cpu": dice.choice([2, 4, 4, 8]), "memory": "16Gi", "pods": dice.choice([5, 110, 110])}}
    metadata = {"name": f"n{number}", "labels": labels}
    return {"kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status}


def _pod_spec(dice, name):
    def selector():
        return {"matchLabels": {"name": name} if dice.random() < 0.6 else {"group": dice.choice("pqr")}}

    def rule():
        keys = {"matchLabelKeys": ["pod-template-hash"]} if dice.random() < 0.15 else {}
        return {"labelSelector": selector(), "topologyKey": dice.choice([HOSTNAME, HOSTNAME, ZONE]), **keys}

    container = {"name": "main", "resources": {"requests": {"cpu": dice.choice(["100m", "500m", "1", "1500m"])}}}
    spec = {"containers": [container], "affinity": {}}
    if dice.random() < 0.3:
        spec["affinity"]["podAntiAffinity"] = {REQUIRED: [rule()]}
    if dice.random() < 0.08:
        spec["affinity"]["podAffinity"] = {REQUIRED: [rule()]}
    if dice.random() < 0.3:
        spreads = {spread["topologyKey"]: spread for spread in (rule() for _ in range(dice.choice([1, 1, 2])))}
        spec["topologySpreadConstraints"] = [
            {**spread, "maxSkew": dice.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
            for spread in spreads.values()
        ]
    if dice.random() < 0.1:
        container["ports"] = [{"containerPort": 80, "hostPort": 80}]
    if dice.random() < 0.15:
        spec["nodeSelector"] = {"pool": "x"}
    if dice.random() < 0.2:
        spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
    if dice.random() < 0.1:
        spec["priorityClassName"] = "high"
    return spec


def _workload(dice, number):
    name, kind = f"w{number}", dice.choice(["Deployment"] * 7 + ["StatefulSet"] * 2 + ["DaemonSet"])
    template = {"metadata": {"labels": {"name": name, "group": dice.choice("pqr")}}, "spec": _pod_spec(dice, name)}
    spec = {"replicas": dice.randint(1, 4), "selector": {"matchLabels": {"name": name}}, "template": template}
    surge, unavailable = dice.choice([("25%", "25%"), (1, 0), (0, 1), (2, 0), (1, 1)])
    rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    if kind == "Deployment":
        spec["strategy"] = {"type": "Recreate"} if dice.random() < 0.1 else rolling
    elif kind == "DaemonSet" and not (surge and unavailable):
        spec["updateStrategy"] = rolling
    elif kind == "StatefulSet":
        spec["podManagementPolicy"] = dice.choice(["OrderedReady", "Parallel"])
    yield {"kind": kind, "metadata": {"name": name, "uid": name}, "spec": spec}
    if kind != "DaemonSet" and dice.random() < 0.3:
        scaled = {"scaleTargetRef": {"kind": kind, "name": name}, "maxReplicas": spec["replicas"] + dice.randint(1, 3)}
        yield {"kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": scaled}
    if kind != "DaemonSet" and dice.random() < 0.15:
        budget = {"selector": spec["selector"], "maxUnavailable": dice.choice([0, 1, 1])}
        yield {"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": budget}


def _pods(objects, dice):
    with AuditCache().placement(Snapshot.of(decoded(objects))) as placement:
        state = SimulationState(placement, Profiles(), new_model)
        for workload in list(state.workloads):
            now_case([workload]).start(state)
            while options := list(next_steps(Decisions(state, Branching.ANY))):
                dice.choice(options)()
        for pod in (pod for model in state.models.values() for pod in model.pods):
            written = encode(pod)
            written["metadata"] |= {"uid": pod.name, "creationTimestamp": "2030-01-01T00:00:00Z"}
            if pod in placement.node_of:
                written["spec"]["nodeName"] = placement.nodes.names[placement.node_of[pod]]
            written["status"]["phase"] = "Running" if pod in placement.node_of else "Pending"
            yield written


def random_cluster(seed):
    """As plain objects. Some nodes are relabelled or tainted after their pods were placed."""
    dice = random.Random(seed)
    nodes = [_node(dice, number) for number in range(dice.choice([2, 3, 4, 5, 6, 9]))]
    objects = [*nodes, {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100}]
    objects += [obj for number in range(dice.randint(1, 5)) for obj in _workload(dice, number)]
    if dice.random() < 0.15:
        hard = {"requests.cpu": dice.choice([4, 6, 8])}
        objects.append({"kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})
    objects += list(_pods(objects, dice))
    if dice.random() < 0.2:
        dice.choice(nodes)["spec"]["taints"] = [{"key": "late", "effect": "NoSchedule"}]
    if dice.random() < 0.1:
        dice.choice(nodes)["metadata"]["labels"]["pool"] = "y"
    return objects
