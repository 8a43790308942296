"""The rules, a file each."""

from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.all_in_one_place import AllInOnePlace
from schedaudit.audit.rules.attach_limit import AttachLimit
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.rules.budget_blocks_drain import BudgetBlocksDrain
from schedaudit.audit.rules.circular_affinity import CircularAffinity
from schedaudit.audit.rules.contradictory_affinity import ContradictoryAffinity
from schedaudit.audit.rules.creation_refused import CreationRefused
from schedaudit.audit.rules.evicted_first import EvictedFirst
from schedaudit.audit.rules.exclusive_volume import ExclusiveVolume
from schedaudit.audit.rules.fragmentation import Fragmentation
from schedaudit.audit.rules.host_port_clash import HostPortClash
from schedaudit.audit.rules.hpa_without_request import HpaWithoutRequest
from schedaudit.audit.rules.limit_range import LimitRange
from schedaudit.audit.rules.missing_topology_key import MissingTopologyKey
from schedaudit.audit.rules.no_matching_node import NoMatchingNode
from schedaudit.audit.rules.no_node_in_service import NoNodeInService
from schedaudit.audit.rules.no_partner import NoPartner
from schedaudit.audit.rules.node_name import NodeName
from schedaudit.audit.rules.partner_out_of_reach import PartnerOutOfReach
from schedaudit.audit.rules.pod_slots import PodSlots
from schedaudit.audit.rules.preempted import Preempted
from schedaudit.audit.rules.quota_exceeded import QuotaExceeded
from schedaudit.audit.rules.repelled_label import RepelledLabel
from schedaudit.audit.rules.request_too_large import RequestTooLarge
from schedaudit.audit.rules.room_reserved import RoomReserved
from schedaudit.audit.rules.selector_matches_nothing import SelectorMatchesNothing
from schedaudit.audit.rules.self_repulsion import SelfRepulsion
from schedaudit.audit.rules.spread_counts_others import SpreadCountsOthers
from schedaudit.audit.rules.undeclared_host_port import UndeclaredHostPort
from schedaudit.audit.rules.unexplained_pending import UnexplainedPending
from schedaudit.audit.rules.unguarded_gpu_nodes import UnguardedGpuNodes
from schedaudit.audit.rules.unsatisfiable_spread import UnsatisfiableSpread
from schedaudit.audit.rules.untolerated_taint import UntoleratedTaint
from schedaudit.audit.rules.unusable_claim import UnusableClaim
from schedaudit.audit.rules.volume_blocks_surge import VolumeBlocksSurge
from schedaudit.audit.rules.volume_out_of_reach import VolumeOutOfReach

# A shortage belongs to the first rule that explains it, so conflicts of configuration come before capacity.
# RoomReserved takes whatever is left, and the rules after it find only hazards.
_PRECEDENCE: tuple[type[Rule], ...] = (
    QuotaExceeded,
    LimitRange,
    CreationRefused,
    Preempted,
    NodeName,
    NoMatchingNode,
    UnusableClaim,
    MissingTopologyKey,
    ExclusiveVolume,
    CircularAffinity,
    NoPartner,
    ContradictoryAffinity,
    HostPortClash,
    RepelledLabel,
    SelfRepulsion,
    SpreadCountsOthers,
    UnsatisfiableSpread,
    PartnerOutOfReach,
    VolumeOutOfReach,
    AttachLimit,
    UntoleratedTaint,
    NoNodeInService,
    RequestTooLarge,
    PodSlots,
    Fragmentation,
    RoomReserved,
    UnexplainedPending,
    AllInOnePlace,
    BudgetBlocksDrain,
    EvictedFirst,
    HpaWithoutRequest,
    SelectorMatchesNothing,
    UndeclaredHostPort,
    UnguardedGpuNodes,
    VolumeBlocksSurge,
)
RULES: dict[str, Rule] = {rule.name: rule() for rule in _PRECEDENCE}


def rule_for(diagnosis: Diagnosis) -> Rule:
    return next(rule for rule in RULES.values() if rule.explains(diagnosis))
