"""Each rule has its own file, and this module lists them in order of precedence."""

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.rules.admission.creation_refused import CreationRefused
from schedaudit.rules.admission.limit_range import LimitRange
from schedaudit.rules.admission.quota_exceeded import QuotaExceeded
from schedaudit.rules.base import Rule
from schedaudit.rules.capacity.fragmentation import Fragmentation
from schedaudit.rules.capacity.pod_slots import PodSlots
from schedaudit.rules.capacity.preempted import Preempted
from schedaudit.rules.capacity.request_too_large import RequestTooLarge
from schedaudit.rules.capacity.room_reserved import RoomReserved
from schedaudit.rules.nodes.host_port_clash import HostPortClash
from schedaudit.rules.nodes.no_matching_node import NoMatchingNode
from schedaudit.rules.nodes.no_node_in_service import NoNodeInService
from schedaudit.rules.nodes.node_name import NodeName
from schedaudit.rules.nodes.undeclared_host_port import UndeclaredHostPort
from schedaudit.rules.nodes.unguarded_gpu_nodes import UnguardedGpuNodes
from schedaudit.rules.nodes.untolerated_taint import UntoleratedTaint
from schedaudit.rules.operations.budget_blocks_drain import BudgetBlocksDrain
from schedaudit.rules.operations.evicted_first import EvictedFirst
from schedaudit.rules.operations.hpa_without_request import HpaWithoutRequest
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.rules.pod_affinity.circular_affinity import CircularAffinity
from schedaudit.rules.pod_affinity.contradictory_affinity import ContradictoryAffinity
from schedaudit.rules.pod_affinity.no_partner import NoPartner
from schedaudit.rules.pod_affinity.partner_out_of_reach import PartnerOutOfReach
from schedaudit.rules.pod_affinity.repelled_label import RepelledLabel
from schedaudit.rules.pod_affinity.selector_matches_nothing import SelectorMatchesNothing
from schedaudit.rules.pod_affinity.self_repulsion import SelfRepulsion
from schedaudit.rules.storage.attach_limit import AttachLimit
from schedaudit.rules.storage.exclusive_volume import ExclusiveVolume
from schedaudit.rules.storage.unusable_claim import UnusableClaim
from schedaudit.rules.storage.volume_blocks_surge import VolumeBlocksSurge
from schedaudit.rules.storage.volume_out_of_reach import VolumeOutOfReach
from schedaudit.rules.topology.all_in_one_place import AllInOnePlace
from schedaudit.rules.topology.missing_topology_key import MissingTopologyKey
from schedaudit.rules.topology.spread_counts_others import SpreadCountsOthers
from schedaudit.rules.topology.unsatisfiable_spread import UnsatisfiableSpread

# A shortage belongs to the first rule that explains it, so conflicts of configuration come before capacity.
# RoomReserved takes whatever is left, and the rules after it report only static findings.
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
