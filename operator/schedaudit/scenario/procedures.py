"""This table holds how each provider replaces nodes. docs/simulate.md names its sources."""

from dataclasses import dataclass, replace
from typing import Literal

from schedaudit.api.scenario import ProcedureName, ReplaceNodes
from schedaudit.api.scenario_result import Effect


@dataclass(frozen=True, kw_only=True)
class Procedure:
    title: str
    """This names who drains the nodes, as the subject of a sentence."""
    surge: int | str = 1
    unavailable: int | str = 0
    cordon: Literal["batch", "all"] = "batch"
    order: Literal["any", "name", "listed"] = "any"
    when_blocked: Effect = "wait"
    timeout: str = ""
    """A drain that cannot finish fails, or is forced, after this time."""
    surge_nodes: Literal["paired", "by zone", "extra"] = "paired"
    """A surge node replaces the next node to be drained (paired), or any node of the zone that has fewest surge nodes
    (by zone). Or else it is in any zone, and is removed again at the end (extra)."""
    surge_per_zone: int = 0
    """Unless maxSurge is stated, there are at least this many surge nodes for each zone."""
    drained_at_once: int | str | None = None
    """If this is not set, it is maxSurge plus maxUnavailable, or maxUnavailable if the surge is by zone."""
    zone_by_zone: bool = False
    """It finishes one zone before it begins the next, and the counts apply to each zone."""
    deletes_last: bool = False
    """The drained nodes stay, cordoned, until all are drained."""
    soft_taint: str = ""
    """The old nodes get a PreferNoSchedule taint with this key at the start."""
    repeats_drain: bool = False
    """It also waits for the pods that come back to a node while it is drained."""
    checks_first: bool = False
    """It leaves a node alone for as long as an annotation, a budget or a pod that would not fit is in the way."""

    @property
    def consequence(self) -> str:
        """This clause says what follows a drain that cannot finish."""
        after = f" after {self.timeout}" if self.timeout else " at its time-out"
        return {
            "wait": f"{self.title} waits for ever",
            "fail": f"{self.title} gives up{after}, and the upgrade fails",
            "force": f"{self.title} deletes the pods by force{after}",
            "skip": f"{self.title} never replaces the node",
        }[self.when_blocked]


DEFAULT = Procedure(title="the drain")
_EKS = Procedure(
    title="EKS", unavailable=1, cordon="all", when_blocked="fail", timeout="15 minutes", repeats_drain=True
)
_GKE = Procedure(title="GKE", when_blocked="force", timeout="an hour")
_AKS = Procedure(title="AKS", when_blocked="fail", timeout="30 minutes")

PROCEDURES: dict[ProcedureName, Procedure] = {
    "kubectl": Procedure(title="kubectl drain", surge=0, unavailable=1, cordon="all", order="name"),
    "eks": replace(_EKS, surge_nodes="by zone", surge_per_zone=2),
    "eks-minimal": replace(_EKS, surge=0, cordon="batch"),
    "gke": replace(_GKE, zone_by_zone=True),
    "gke-blue-green": replace(_GKE, surge="100%", cordon="all", drained_at_once=1, deletes_last=True),
    "aks": replace(_AKS, surge_nodes="extra"),
    "aks-blue-green": replace(_AKS, surge="100%", cordon="all", drained_at_once="10%", deletes_last=True),
    "kops": Procedure(
        title="kOps", when_blocked="fail", timeout="15 minutes", soft_taint="kops.k8s.io/scheduled-for-update"
    ),
    "cluster-api": Procedure(title="Cluster API", repeats_drain=True),
    "karpenter": Procedure(title="Karpenter", surge="10%", when_blocked="skip", checks_first=True),
}
REMOVAL = replace(PROCEDURES["kubectl"], title="the drain")


def procedure_for(step: ReplaceNodes) -> Procedure:
    """Return the step's procedure with the settings that the step states."""
    known = PROCEDURES[step.procedure] if step.procedure else DEFAULT
    if step.max_unavailable in (0, "0%") and not known.surge:
        known = replace(known, surge=1)
    return replace(
        known,
        surge=known.surge if step.max_surge is None else step.max_surge,
        surge_per_zone=known.surge_per_zone if step.max_surge is None else 0,
        unavailable=known.unavailable if step.max_unavailable is None else step.max_unavailable,
        cordon=step.cordon or known.cordon,
        order=step.order or known.order,
        when_blocked=step.when_blocked or known.when_blocked,
        timeout=known.timeout if known.when_blocked != "skip" else "its terminationGracePeriod",
    )
