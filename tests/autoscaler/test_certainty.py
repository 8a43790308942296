"""A certain finding must survive whatever fills in the things that the snapshot cannot show.

Each test hides something from one audit, and gives it to a second one as plain facts. Machine types and templates
become declared node groups, so the second audit uses none of the code that reasons about unknown nodes.
"""

import os
import random
from dataclasses import replace
from itertools import product

import pytest

from schedaudit.autoscaler.provisioner import Provisioner
from schedaudit.cluster.node import ZONE
from schedaudit.snapshot.snapshot import Coverage
from tests.autoscaler.helpers import CAPACITY_TYPE, EKS, GPU, INSTANCE_TYPE, KARPENTER, node_pool, yaml_status
from tests.builders import (
    changed,
    daemon_set,
    deployment,
    hpa,
    nodes,
    quota,
    requirement,
    spread,
    term,
    toleration,
    vpa,
)
from tests.device_builders import GPU_CLASS, gpus
from tests.engine.helpers import audited

FIRST = int(os.environ.get("CERTAINTY_FIRST", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CERTAINTY_SEEDS", 120)))
ARCH, AWS = "kubernetes.io/arch", "karpenter.k8s.aws"
CPUS, CATEGORY = f"{AWS}/instance-cpu", f"{AWS}/instance-category"
LABELS = {ZONE: "abc", ARCH: ["amd64", "arm64"], CAPACITY_TYPE: ["spot", "on-demand"], CATEGORY: "cmrg", "team": "xy"}
SIZES = {2: "large", 4: "xlarge", 16: "4xlarge", 64: "16xlarge", 192: "48xlarge"}
GIBIBYTES_PER_CORE = {"c": 2, "m": 4, "r": 8, "g": 4}
TAINT = {"key": "team", "effect": "NoSchedule"}


def random_requirement(draw):
    if draw.random() < 0.2:
        return requirement(CPUS, str(draw.choice([3, 4, 16, 63])), operator=draw.choice(["Gt", "Lt"]))
    key = draw.choice(list(LABELS))
    return requirement(key, *draw.sample(LABELS[key], draw.randint(1, 2)), operator=draw.choice(["In", "In", "NotIn"]))


def random_workloads(draw):
    """Each is a cluster's only workload, so that a new node is never wanted for two of them."""
    for _ in range(4):
        key = draw.choice(list(LABELS))
        options = {
            "node_affinity": [random_requirement(draw)],
            "tolerations": [toleration("team")],
            "limits": GPU,
            "repels": [term("web", draw.choice([key, "kubernetes.io/hostname"]))],
            "spreads": [spread("web", key, minDomains=draw.randint(1, 3))],
        }
        fields = {name: value for name, value in options.items() if draw.random() < 0.3}
        web = deployment(
            "web",
            draw.randint(1, 4),
            cpu=draw.choice([1, 3, 12, 50]),
            memory=draw.choice(["1Gi", "40Gi", "400Gi"]),
            **fields,
        )
        yield [web, [hpa("web", 6)] * (draw.random() < 0.3), [daemon_set("agent", cpu=1)] * (draw.random() < 0.3)]


def holds(wanted, labels):
    value, values = labels.get(wanted["key"]), wanted["values"]
    if wanted["operator"] in ("In", "NotIn"):
        return (value in values) == (wanted["operator"] == "In")
    return int(value) > int(values[0]) if wanted["operator"] == "Gt" else int(value) < int(values[0])


def machines(keys):
    """List every machine that a cloud could offer, with each value of these labels."""
    for cores, *values in product(SIZES, *(LABELS[key] for key in keys)):
        labels = dict(zip(keys, values, strict=True))
        series = labels[CATEGORY]
        labels |= {CPUS: str(cores), INSTANCE_TYPE: f"{series}7.{SIZES[cores]}", "kubernetes.io/os": "linux"}
        size = {"cpu": f"{cores * 1000 - 100}m", "memory": f"{cores * GIBIBYTES_PER_CORE[series] * 950}Mi"}
        yield {"labels": labels, "allocatable": size | (GPU if series == "g" else {})}


def declaring(groups, **more):
    named = [{"name": f"group-{number}", **group, **more} for number, group in enumerate(groups)]
    return {"autoscaler": {"detect": False, "nodeGroups": named}}


def machine_types(draw):
    requirements = [random_requirement(draw) for _ in range(draw.randint(0, 3))]
    taints, most = [TAINT] * (draw.random() < 0.3), draw.choice([None, None, 2])
    keys = [key for key in LABELS if key != "team" or any(each["key"] == key for each in requirements)]
    allowed = [each for each in machines(keys) if all(holds(wanted, each["labels"]) for wanted in requirements)]
    offered = [changed(each, labels=KARPENTER) for each in draw.sample(allowed, min(len(allowed), 1 if most else 12))]
    pool = node_pool(*requirements, taints=taints, provider=AWS, limits=most and {"nodes": most})
    return ([pool], {}), ([], declaring(offered, taints=taints, maxNodes=most))


def empty_group(draw):
    most, template = draw.randint(0, 4), draw.choice(list(machines(list(LABELS))))
    template["labels"]["eks.amazonaws.com/nodegroup"] = draw.choice(["batch", "other"])
    status = yaml_status(("eks-general-1", 2, 2), ("eks-batch-1", 0, most))
    return ([status], {}), ([], declaring([template], maxNodes=most))


def unread_kind(draw):
    kind, objects = draw.choice(
        [
            ("NodePool", [node_pool(random_requirement(draw))]),
            ("ConfigMap", [yaml_status(("eks-general-1", 2, 9), ("eks-batch-1", 0, 9))]),
            ("VerticalPodAutoscaler", [vpa("web", cpu="100m"), quota({"requests.cpu": 8})]),
            ("DeviceClass", [changed(GPU_CLASS, spec={"extendedResourceName": "nvidia.com/gpu"}), gpus("n1", 8)]),
            ("ResourceSlice", [changed(GPU_CLASS, spec={"extendedResourceName": "nvidia.com/gpu"}), gpus("n1", 8)]),
        ]
    )
    whole = Coverage(version="v1.36.0")
    unread = replace(whole, kinds=whole.kinds - {kind}, unreadable={kind: "forbidden"})
    return ([obj for obj in objects if obj["kind"] != kind], {"coverage": unread}), (objects, {"coverage": whole})


def shortages(cluster, objects, policy):
    findings = audited(cluster, objects, **policy).findings
    return [each for each in findings if each.victim.name == "web" and each.verdict != "Potential"]


def outcomes(unknown):
    """Yield, for each random workload, its name, the certain triggers, and those that are left once all is known."""
    for seed in SEEDS:
        draw = random.Random(seed)
        hidden, filled_in = unknown(draw)
        present = nodes(2, zones="ab", labels=EKS)
        for number, workload in enumerate(random_workloads(draw)):
            before, after = shortages([present, workload], *hidden), shortages([present, workload], *filled_in)
            certain = {trigger for each in before if each.certain for trigger in each.triggers}
            left = {trigger for each in after for trigger in each.triggers}
            yield f"seed {seed}, workload {number}", certain, left | certain if "now" in left else left


@pytest.mark.parametrize("unknown", [machine_types, empty_group, unread_kind])
def test_no_certain_finding_goes_away_when_the_unknowns_are_filled_in(unknown):
    every = list(outcomes(unknown))
    assert [name for name, certain, left in every if not certain <= left] == []
    with_certain, cured = sum(bool(certain) for _, certain, _ in every), sum(not left for *_, left in every)
    print(f"{unknown.__name__}: {with_certain} of {len(every)} workloads have a certain finding")
    assert min(with_certain, cured) > len(every) / 10


@pytest.mark.parametrize("unknown", [machine_types, empty_group, unread_kind])
def test_a_model_that_ignores_the_unknowns_is_noticed(unknown, monkeypatch):
    monkeypatch.setattr(Provisioner, "nodes_for", lambda *_: ())
    assert any(not certain <= left for _, certain, left in outcomes(unknown))
