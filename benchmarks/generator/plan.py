"""Turn a ClusterSpec into a Plan."""

from collections import Counter
from random import Random

from benchmarks.generator import apps, conflicts, packing
from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.generator.parts import Plan

_QUOTA_HEADROOM = 3


def plan_of(spec: ClusterSpec) -> Plan:
    random = Random(spec.seed)
    pools = packing.pool_sizes(spec.nodes)
    nodes, agents, tenants = packing.nodes_of(pools), apps.agents(), apps.tenants(spec, pools, random)
    for agent in agents:
        agent.replicas = len(nodes)
        for node in nodes:
            agent.put_on(node)
    packing.pack(nodes, tenants, 1 if spec.form is Form.FULL else spec.fullness, random)
    cpu: Counter[str] = Counter()
    for app in tenants:
        cpu[app.namespace] += app.cpu * app.replicas
    quotas = {name: {"requests.cpu": f"{used * _QUOTA_HEADROOM}m", "pods": "10000"} for name, used in cpu.items()}
    plan = Plan(nodes, [*agents, *tenants], quotas=quotas)
    conflicts.inject(plan, spec, random)
    return plan
