"""Creates the AuditPolicy `default` from the ConfigMap that the manifests ship.

Neither kubectl nor Helm can create a CRD and an object of it in one run. Each spec is applied once, so a policy
that was edited or deleted stays so until the ConfigMap changes.
"""

import hashlib
import logging

import yaml

from schedaudit.api.crd import API_VERSION
from schedaudit.controller.common.client import Client, resource_path
from schedaudit.errors import SourceError

log = logging.getLogger(__name__)

_CONFIG_MAP = "schedaudit-default-policy"
_APPLIED = "schedaudit.io/applied"
_POLICY = "default"
_POLICIES = resource_path(API_VERSION, "auditpolicies")
_STRICT = "?fieldValidation=Strict"


async def apply_default_policy(client: Client, namespace: str) -> None:
    path = resource_path("v1", "configmaps", namespace, _CONFIG_MAP)
    if (config_map := await client.find(path)) is None:
        return
    text = config_map.get("data", {}).get("spec", "")
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    annotations = config_map["metadata"].setdefault("annotations", {})
    if annotations.get(_APPLIED) == checksum:
        return
    try:
        spec = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise SourceError(f"the spec in ConfigMap {_CONFIG_MAP} is not YAML: {error}") from error

    # Whoever installs with policies of their own, and leaves the spec empty, wants no second report of everything.
    if spec or _APPLIED in annotations or not (await client.get(f"{_POLICIES}?limit=1"))["items"]:
        if policy := await client.find(f"{_POLICIES}/{_POLICY}"):
            method, target = "PUT", f"{_POLICIES}/{_POLICY}"
        else:
            method, target = "POST", _POLICIES
            policy = {"apiVersion": API_VERSION, "kind": "AuditPolicy", "metadata": {"name": _POLICY}}
        await client.write(method, target + _STRICT, policy | {"spec": spec}, resource="auditpolicies")
        log.info("applied the default policy")
    annotations[_APPLIED] = checksum
    await client.write("PUT", path, config_map, resource="configmaps")
