"""Random scheduler profiles."""

from testbed.client import Json
from testbed.differential.dice import Dice, present, requirement
from testbed.differential.pods import GPU, HUGE_PAGES
from testbed.nodes import HOSTNAME, ZONE

CUSTOM = "custom"
SCORE_PLUGINS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
)
_DISPENSABLE_FILTERS = ("NodePorts", "TaintToleration", "VolumeZone", "NodeUnschedulable", "PodTopologySpread")


def random_configuration(dice: Dice) -> Json:
    """A KubeSchedulerConfiguration with the default profile, and a random one named `CUSTOM`."""
    arguments = [{"name": name, "args": args} for name, args in _arguments(dice).items() if dice.chance(0.7)]
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [
            {"schedulerName": "default-scheduler"},
            {"schedulerName": CUSTOM, "plugins": _plugins(dice), "pluginConfig": arguments},
        ],
    }


def _plugins(dice: Dice) -> Json:
    first, second, third, fourth = dice.sample(SCORE_PLUGINS, 4)
    score = present(
        enabled=dice.maybe(0.7, [present(name=first, weight=dice.maybe(0.8, dice.randint(1, 9)))]),
        disabled=dice.maybe(0.5, [{"name": second}]),
    )
    if "enabled" in score and dice.chance(0.2):
        score["disabled"] = [{"name": "*"}]
    everywhere = present(
        enabled=dice.maybe(0.4, [{"name": third, "weight": dice.randint(1, 9)}]),
        disabled=dice.maybe(0.3, [{"name": dice.pick(fourth, "DefaultPreemption", "VolumeZone")}]),
    )
    filters = present(disabled=dice.maybe(0.3, [{"name": dice.choice(_DISPENSABLE_FILTERS)}]))
    return {"multiPoint": everywhere, "filter": filters, "score": score}


def _arguments(dice: Dice) -> dict[str, Json]:
    names = dice.some(["cpu", "memory", GPU, "ephemeral-storage", HUGE_PAGES], 2, 4)
    strategy = present(
        type=dice.pick("MostAllocated", "MostAllocated", "LeastAllocated", "RequestedToCapacityRatio"),
        resources=dice.maybe(0.6, [{"name": name, "weight": dice.randint(1, 5)} for name in names]),
    )
    if strategy["type"] == "RequestedToCapacityRatio":
        shape = [{"utilization": used, "score": dice.randint(0, 10)} for used in sorted(dice.sample(range(101), 3))]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    constraints = [
        {
            "topologyKey": key,
            "maxSkew": dice.randint(1, 3),
            "whenUnsatisfiable": dice.pick("DoNotSchedule", "ScheduleAnyway"),
        }
        for key in dice.some([ZONE, HOSTNAME, "rack"], 0, 2)
    ]
    added_affinity = present(
        requiredDuringSchedulingIgnoredDuringExecution=dice.maybe(
            0.4, {"nodeSelectorTerms": [{"matchExpressions": [requirement("disk", "NotIn", "hdd")]}]}
        ),
        preferredDuringSchedulingIgnoredDuringExecution=dice.maybe(
            0.6, [{"weight": dice.randint(1, 100), "preference": {"matchExpressions": [requirement("gen", "Gt", "1")]}}]
        ),
    )
    return {
        "NodeResourcesFit": present(
            scoringStrategy=strategy,
            ignoredResources=dice.maybe(0.2, [GPU]),
            ignoredResourceGroups=dice.maybe(0.2, [GPU.partition("/")[0]]),
        ),
        "NodeResourcesBalancedAllocation": {"resources": [{"name": name, "weight": 1} for name in names]},
        "InterPodAffinity": {
            "hardPodAffinityWeight": dice.pick(0, 5, 100),
            "ignorePreferredTermsOfExistingPods": dice.chance(0.4),
        },
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": constraints},
        "NodeAffinity": {"addedAffinity": added_affinity},
    }
