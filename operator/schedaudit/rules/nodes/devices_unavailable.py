from schedaudit.diagnosis.root_cause.node_conditions import State
from schedaudit.fixes import node_repair
from schedaudit.rules.nodes.common import NodeConditionRule


class DevicesUnavailable(NodeConditionRule):
    name = "devices-unavailable"
    title = "Nodes have the devices that the pod requests, but do not offer them"
    description = (
        "A node's allocatable amount of an extended resource, such as a GPU, is zero or below its capacity, because "
        "the device plugin is down or has marked devices unhealthy."
    )
    impact = (
        "The nodes are Ready and running pods keep their devices. The scheduler reports only a lack of the resource."
    )
    example = "A driver upgrade crashes the NVIDIA device plugin, and the next inference pod stays Pending."
    remediation = "Restart the device plugin on those nodes, and read its log if the devices do not come back."
    states = (State.NO_DEVICES,)
    fix_generators = (node_repair.restore_nodes,)
