"""These builders describe scenarios, and the functions play them."""

from dataclasses import replace as replace_fields

from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import ScenarioSpec
from schedaudit.cluster.annotations import DO_NOT_DISRUPT
from schedaudit.engine.simulate import simulate
from schedaudit.limits import DEFAULT_LIMITS
from testbed.nodes import ZONE
from tests.builders import (
    NOW,
    bound_claim,
    budget,
    changed,
    decoded,
    deployment,
    running,
    snapshot_of,
    stateful_set,
    term,
)

FEW_RUNS = replace_fields(DEFAULT_LIMITS, scenario_runs=16)
SSD = {"disk": "ssd"}


def replace(*names, changes=None, **settings):
    """Without names, every node is replaced."""
    chosen = {"names": list(names)} if names else {"selector": {}}
    return {"replaceNodes": chosen | settings | ({"with": changes} if changes else {})}


def in_place(*names, **settings):
    return replace(*names, maxSurge=0, maxUnavailable=1, **settings)


def remove(*names):
    return {"removeNodes": {"names": list(names)}}


def fail(*names):
    return {"failNodes": {"names": list(names)}}


def played(objects, *steps, files=None, limits=FEW_RUNS, coverage=None, **policy):
    """`files` maps a name in an `apply` step to its manifests."""
    return simulate(
        snapshot_of(objects, coverage=coverage),
        ScenarioSpec.model_validate({"steps": list(steps)}),
        PolicySpec.model_validate({"suggest_fixes": False} | policy),
        NOW,
        manifests=lambda step: decoded([files[name] for name in step.files]),
        limits=limits,
    )


def victims(result):
    """Map each Latent finding's victim to its rule, with a "?" if it is uncertain."""
    return {f.victim.name: f.rule + "?" * (not f.certain) for f in result.findings if f.verdict == "Latent"}


def actions(result):
    return [f"{each.kind} {' '.join(each.nodes)}".strip() for each in result.replay.actions[1:]]


def web(*places, **fields):
    return running(deployment("web", len(places), **fields), *places)


def guarded(*places, **fields):
    return [web(*places, **fields), budget("web", maxUnavailable=1)]


def one_per_node(*places, name="web", **fields):
    return running(deployment(name, len(places), repels=[term(name)], **fields), *places)


def protected(*places, name="web", **fields):
    """No pod of it may be evicted."""
    return [running(deployment(name, len(places), **fields), *places), budget(name, name, minAvailable=len(places))]


def database(**zone_of_node):
    """Each pod has a volume in the zone of its node, and one pod may be down at a time."""
    claims = [bound_claim(f"data-db-{n}", within={ZONE: zone}) for n, zone in enumerate(zone_of_node.values())]
    workload = stateful_set("db", len(zone_of_node), storage_class="disks", cpu=1, parallel=True)
    return [running(workload, *zone_of_node), claims, budget("db", "db", maxUnavailable=1)]


def annotated(workload, value="true"):
    note = {"annotations": {DO_NOT_DISRUPT: value}}
    live = running(changed(workload, spec={"template": {"metadata": note}}), "n2")
    return [*live[:-1], changed(live[-1], metadata=note)]
