"""These builders make the objects of Dynamic Resource Allocation."""

from tests.builders import changed, resource

DRIVER = "gpu.example.com"
MODEL = f'device.attributes["{DRIVER}"].model'
GPU_CLASS = resource(
    "DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]}
)
OWN_GPU = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
SHARED_GPU = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}


def gpus(node, count=1, model="a100", **fields):
    """This is the ResourceSlice of one node. Further keywords are fields of each device."""
    device = {"attributes": {"model": {"string": model}}, "capacity": {"memory": {"value": "40Gi"}}, **fields}
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": f"gpu-{number}", **device} for number in range(count)]
    return resource("ResourceSlice", node, spec={"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices})


def gpu_request(where=None, **fields):
    return {"deviceClassName": "gpu", "selectors": [{"cel": {"expression": where}}] if where else [], **fields}


def _claim_spec(*alternatives, **request):
    if alternatives:
        entries = [{"name": f"choice-{number}", **each} for number, each in enumerate(alternatives)]
        return {"devices": {"requests": [{"name": "gpu", "firstAvailable": entries}]}}
    return {"devices": {"requests": [{"name": "gpu", "exactly": gpu_request(**request)}]}}


def gpu_template(*alternatives, namespace="default", **request):
    return resource("ResourceClaimTemplate", "gpu", namespace, spec={"spec": _claim_spec(*alternatives, **request)})


def gpu_claim(name="gpu", namespace="default", *, on=None, device=0):
    """With `on`, it is allocated on that node."""
    made = resource("ResourceClaim", name, namespace, spec=_claim_spec())
    result = {"request": "gpu", "driver": DRIVER, "pool": on, "device": f"gpu-{device}"}
    tie = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}]}
    return changed(made, status={"allocation": {"devices": {"results": [result]}, "nodeSelector": tie}} if on else {})


def holding_gpus(objects):
    """Add a claim for each running pod among the objects, which holds the next device of the pod's node."""
    claims, nodes = [], []
    for pod in (obj for obj in objects if obj["kind"] == "Pod" and "nodeName" in obj["spec"]):
        name, uid, node = pod["metadata"]["name"], pod["metadata"]["uid"], pod["spec"]["nodeName"]
        claim = gpu_claim(f"{name}-gpu", pod["metadata"]["namespace"], on=node, device=nodes.count(node))
        metadata = {
            "annotations": {"resource.kubernetes.io/pod-claim-name": "gpu"},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": True}],
        }
        claims.append(
            changed(claim, metadata=metadata, status={"reservedFor": [{"resource": "pods", "name": name, "uid": uid}]})
        )
        nodes.append(node)
    return [*objects, *claims]
