"""These cases cover device claims and kubelet features."""

from schedaudit.snapshot.snapshot import Coverage
from tests.builders import changed, deployment, node, nodes, running
from tests.device_builders import (
    DRIVER,
    GPU_CLASS,
    MODEL,
    OWN_GPU,
    SHARED_GPU,
    gpu_claim,
    gpu_request,
    gpu_template,
    gpus,
    holding_gpus,
)
from tests.engine.helpers import POD, DoesNotFire, Fires

TEMPLATE = f"{POD}.resourceClaims[0].resourceClaimTemplateName"
GPUS = [nodes(2), GPU_CLASS, gpus("n1"), gpus("n2")]
WEB = deployment("web", recreate=True, **OWN_GPU)
ON_1_36 = {"coverage": Coverage(version="v1.36.0")}
USER_NAMESPACE = deployment("web", hostNetwork=True, hostUsers=False)


def holder(name, *places, **fields):
    return holding_gpus(running(deployment(name, len(places), **OWN_GPU, **fields), *places))


def unmatched(template, why, cluster=GPUS, needs="1 device"):
    summary = f"web needs {needs} of the class gpu, but {why}"
    return Fires("no-matching-device", [cluster, template, WEB], "Blocking on now", summary, {"web": TEMPLATE})


CASES = [
    Fires(
        "unusable-device-claim",
        [GPUS, holder("web", "n1", recreate=True)],
        "Latent on restart, rollout",
        "web uses the ResourceClaimTemplate gpu, which does not exist",
        {"web": TEMPLATE},
    ),
    Fires(
        "unusable-device-claim",
        [GPUS, gpu_template(deviceClassName="tpu"), WEB],
        "Blocking on now",
        "web uses the ResourceClaimTemplate gpu, whose DeviceClass tpu does not exist",
        {"web": TEMPLATE},
    ),
    Fires(
        "unusable-device-claim",
        [GPUS, gpu_template(where=f'device.attributes["{DRIVER}"].mig'), WEB],
        "Blocking on now",
        "web has a claim that cannot be allocated, because a selector fails on the device gpu-0 of "
        "gpu.example.com (no such key: mig)",
        {"web": TEMPLATE},
    ),
    DoesNotFire(
        "unusable-device-claim",
        "the selector tests for the attribute",
        [GPUS, gpu_template(where=f'!has(device.attributes["{DRIVER}"].mig)'), WEB],
    ),
    unmatched(gpu_template(where=f'{MODEL} == "h100"'), f'none of them meets the selector {MODEL} == "h100"'),
    unmatched(gpu_template(count=2), "no node that it can use has more than 1", needs="2 devices"),
    unmatched(gpu_template(), "no ResourceSlice offers such a device on a node that it can use", [nodes(2), GPU_CLASS]),
    unmatched(
        gpu_template(),
        "the devices have taints that it does not tolerate",
        [nodes(1), GPU_CLASS, gpus("n1", taints=[{"key": "faulty", "effect": "NoSchedule"}])],
    ),
    DoesNotFire(
        "no-matching-device",
        "a later alternative matches",
        [GPUS, gpu_template(gpu_request(count=2), gpu_request()), WEB],
    ),
    Fires(
        "devices-in-use",
        [GPUS, gpu_template(), holder("trainer", "n1", "n2", recreate=True), WEB],
        "Blocking on now",
        "trainer holds the devices of the class gpu that web needs",
        {"trainer": f"{POD}.resourceClaims"},
    ),
    Fires(
        "devices-in-use",
        [GPUS, gpu_template(), holder("web", "n1", "n2")],
        "Latent on rollout",
        "web's own pods hold the devices of the class gpu: the rollout waits for a new pod before it stops an old one",
        {"web": f"{POD}.resourceClaims"},
    ),
    Fires(
        "devices-in-use",
        [node("n1", cpu=1), node("n2"), GPUS[1:], gpu_claim(on="n1"), deployment("web", cpu=2, **SHARED_GPU)],
        "Blocking on now",
        "web uses the ResourceClaim gpu, which is tied to the nodes of its devices, and n1 cannot take "
        "the pod (too little cpu left)",
        {"gpu": "status.allocation"},
    ),
    DoesNotFire(
        "devices-in-use",
        "an old pod frees its device first",
        [GPUS, gpu_template(), holder("web", "n1", "n2", unavailable=1)],
    ),
    Fires(
        "node-lacks-feature",
        [nodes(2), USER_NAMESPACE],
        "Blocking on now",
        "web needs the kubelet feature UserNamespacesHostNetworkSupport, which is missing on 2 of 2 nodes",
        {"web": f"{POD}.hostUsers"},
        ON_1_36,
    ),
    DoesNotFire(
        "node-lacks-feature",
        "one node declares it",
        [changed(node("n1"), status={"declaredFeatures": ["UserNamespacesHostNetworkSupport"]}), USER_NAMESPACE],
        policy=ON_1_36,
    ),
    DoesNotFire("node-lacks-feature", "the scheduler of 1.34 does not ask", [nodes(2), USER_NAMESPACE]),
]
