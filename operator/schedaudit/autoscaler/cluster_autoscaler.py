"""This module matches the groups in Cluster Autoscaler's status with the pools of the cluster's nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.node_templates import in_zone, staying, without_suffix
from schedaudit.autoscaler.status import ReportedGroup
from schedaudit.autoscaler.unknown_group import UnknownNodes, contains_words, possible_group
from schedaudit.cluster.node import ZONE


def apply_status(entries: Sequence[ReportedGroup], pools: Sequence[NodeGroup]) -> list[NodeGroup]:
    """Return the pools with what the status says of them, and the reported groups that have no nodes."""
    by_stem = {without_suffix(node.name): pool for pool in pools for node in pool.members}
    owned: dict[NodeGroup | None, list[ReportedGroup]] = {}
    for entry in entries:
        owned.setdefault(_owner(entry, pools, by_stem), []).append(entry)
    strays = owned.pop(None, [])
    in_use = [entry for entry in strays if entry.size]
    groups: list[NodeGroup] = []
    for pool in pools:
        # The nodes of an unmatched group are not known, so it may be any of the remaining pools.
        own = owned.get(pool, in_use)
        groups += _parts(pool, own, is_matched=pool in owned) if own else [pool]
    if len(owned) == len(pools):
        doubt = "the group {} of Cluster Autoscaler, whose nodes were not recognised, does not suit the pod"
        groups += [possible_group(doubt.format(entry.name), entry.name, entry.headroom) for entry in in_use]
    return groups + [_empty_group(entry) for entry in strays if not entry.size]


def _owner(entry: ReportedGroup, pools: Sequence[NodeGroup], by_stem: dict[str, NodeGroup]) -> NodeGroup | None:
    if entry.name in by_stem:
        return by_stem[entry.name]
    if entry.zone:  # The instance groups of one GKE pool differ only in their last part.
        start = without_suffix(entry.name)
        alike = {pool for stem, pool in by_stem.items() if without_suffix(stem) == start}
        if len(alike) == 1:
            return alike.pop()
    if not entry.size:  # The empty group general-large has nothing in common with the pool general.
        return None
    # Cluster API's nodes name their MachineSet, which is named after the MachineDeployment in the status.
    exact = chain(
        (pool for pool in pools if pool.name == entry.name),
        (pool for pool in pools if without_suffix(pool.name) == entry.name),
    )
    named = (pool for pool in pools if contains_words(entry.name, pool.name))
    return next(exact, None) or max(named, key=lambda pool: len(pool.name), default=None)


def _parts(pool: NodeGroup, entries: Sequence[ReportedGroup], is_matched: bool) -> Iterator[NodeGroup]:
    """Split the pool by zone where the status tells zones apart, and set its failing groups apart."""
    # Under GKE's total limit, each zone's maximum is what the other zones leave, so all have the same headroom.
    has_total_limit = (
        is_matched
        and all(entry.zone for entry in entries)
        and len({entry.headroom for entry in entries}) == 1 < len({entry.max_size for entry in entries})
        and entries[0].headroom > 0
    )
    parts: dict[tuple[str, str], list[ReportedGroup]] = {}
    for entry in entries:
        parts.setdefault((entry.zone if is_matched else "", entry.failure), []).append(entry)
    for (zone, failure), part in parts.items():
        is_confined = bool(zone) and any(ZONE in node.labels for node in pool.members)
        members = [n for n in pool.members if not is_confined or has_total_limit or n.labels.get(ZONE) == zone]
        templates = pool.templates
        if is_confined:
            local = [each for each in templates if each.labels.get(ZONE) == zone]
            templates = local or [in_zone(each, zone) for each in templates]
        leaving = len(members) - len(staying(members))
        yield replace(
            pool,
            templates=templates,
            autoscaled=True,
            headroom=sum(entry.headroom for entry in part) + leaving,
            shares_headroom=has_total_limit,
            failure=failure,
            source=part[0].source,
        )


def _empty_group(entry: ReportedGroup) -> NodeGroup:
    nodes = UnknownNodes(name=entry.name, zone=entry.zone)
    return NodeGroup(
        entry.name,
        autoscaled=True,
        headroom=entry.headroom,
        provisioner=nodes,
        failure=entry.failure,
        source=entry.source,
    )
