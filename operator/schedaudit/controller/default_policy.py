"""This module creates the AuditPolicy `default` from the ConfigMap that the manifests ship.

Neither kubectl nor Helm can create a CRD and an object of it in one run. Each spec is applied once, so a policy
that was edited or deleted is left alone until the ConfigMap changes.
"""

import logging

import yaml

from schedaudit.controller.common.client import CONFIG_MAPS, Client, path_of
from schedaudit.controller.common.names import short_hash
from schedaudit.errors import SourceError
from schedaudit.kube.own_kinds import POLICIES

log = logging.getLogger(__name__)

_CONFIG_MAP = "schedaudit-default-policy"
_APPLIED = "schedaudit.io/applied"


async def apply_default_policy(client: Client, namespace: str) -> None:
    if (config_map := await client.find(CONFIG_MAPS, namespace, _CONFIG_MAP)) is None:
        return
    text = config_map.get("data", {}).get("spec", "")
    checksum = short_hash(text, length=16)
    annotations = config_map["metadata"].setdefault("annotations", {})
    if annotations.get(_APPLIED) == checksum:
        return
    try:
        spec = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise SourceError(f"the spec in ConfigMap {_CONFIG_MAP} is not YAML: {error}") from error

    # An installation that has its own policies and leaves this spec empty does not want every report twice.
    if spec or _APPLIED in annotations or not (await client.get(f"{path_of(POLICIES)}?limit=1"))["items"]:
        policy = await client.find(POLICIES, "", "default") or {"metadata": {"name": "default"}}
        await client.save(POLICIES, policy | {"spec": spec}, "?fieldValidation=Strict")
        log.info("applied the default policy")
    annotations[_APPLIED] = checksum
    await client.save(CONFIG_MAPS, config_map)
