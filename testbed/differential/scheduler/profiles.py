"""Generate random scheduler profiles."""

from testbed.client import Json
from testbed.differential.pods import GPU, HUGE_PAGES
from testbed.differential.random_source import RandomSource, present, requirement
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
_OPTIONAL_FILTERS = ("NodePorts", "TaintToleration", "VolumeZone", "NodeUnschedulable", "PodTopologySpread")


def random_configuration(rng: RandomSource) -> Json:
    """Return a KubeSchedulerConfiguration with the default profile, and a random one named `CUSTOM`."""
    arguments = [{"name": name, "args": args} for name, args in _arguments(rng).items() if rng.chance(0.7)]
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [
            {"schedulerName": "default-scheduler"},
            {"schedulerName": CUSTOM, "plugins": _plugins(rng), "pluginConfig": arguments},
        ],
    }


def _plugins(rng: RandomSource) -> Json:
    first, second, third, fourth = rng.sample(SCORE_PLUGINS, 4)
    score = present(
        enabled=rng.maybe(0.7, [present(name=first, weight=rng.maybe(0.8, rng.randint(1, 9)))]),
        disabled=rng.maybe(0.5, [{"name": second}]),
    )
    if "enabled" in score and rng.chance(0.2):
        score["disabled"] = [{"name": "*"}]
    everywhere = present(
        enabled=rng.maybe(0.4, [{"name": third, "weight": rng.randint(1, 9)}]),
        disabled=rng.maybe(0.3, [{"name": rng.pick(fourth, "DefaultPreemption", "VolumeZone")}]),
    )
    filters = present(disabled=rng.maybe(0.3, [{"name": rng.choice(_OPTIONAL_FILTERS)}]))
    return {"multiPoint": everywhere, "filter": filters, "score": score}


def _arguments(rng: RandomSource) -> dict[str, Json]:
    names = rng.some(["cpu", "memory", GPU, "ephemeral-storage", HUGE_PAGES], 2, 4)
    strategy = present(
        type=rng.pick("MostAllocated", "MostAllocated", "LeastAllocated", "RequestedToCapacityRatio"),
        resources=rng.maybe(0.6, [{"name": name, "weight": rng.randint(1, 5)} for name in names]),
    )
    if strategy["type"] == "RequestedToCapacityRatio":
        shape = [{"utilization": used, "score": rng.randint(0, 10)} for used in sorted(rng.sample(range(101), 3))]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    constraints = [
        {
            "topologyKey": key,
            "maxSkew": rng.randint(1, 3),
            "whenUnsatisfiable": rng.pick("DoNotSchedule", "ScheduleAnyway"),
        }
        for key in rng.some([ZONE, HOSTNAME, "rack"], 0, 2)
    ]
    added_affinity = present(
        requiredDuringSchedulingIgnoredDuringExecution=rng.maybe(
            0.4, {"nodeSelectorTerms": [{"matchExpressions": [requirement("disk", "NotIn", "hdd")]}]}
        ),
        preferredDuringSchedulingIgnoredDuringExecution=rng.maybe(
            0.6, [{"weight": rng.randint(1, 100), "preference": {"matchExpressions": [requirement("gen", "Gt", "1")]}}]
        ),
    )
    return {
        "NodeResourcesFit": present(
            scoringStrategy=strategy,
            ignoredResources=rng.maybe(0.2, [GPU]),
            ignoredResourceGroups=rng.maybe(0.2, [GPU.partition("/")[0]]),
        ),
        "NodeResourcesBalancedAllocation": {"resources": [{"name": name, "weight": 1} for name in names]},
        "InterPodAffinity": {
            "hardPodAffinityWeight": rng.pick(0, 5, 100),
            "ignorePreferredTermsOfExistingPods": rng.chance(0.4),
        },
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": constraints},
        "NodeAffinity": {"addedAffinity": added_affinity},
    }
