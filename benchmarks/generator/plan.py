"""From a recipe to a plan."""

from collections import Counter
from random import Random

from benchmarks.generator import apps, conflicts, packing
from benchmarks.generator.parts import Plan
from benchmarks.generator.recipe import Form, Recipe

_QUOTA_HEADROOM = 3


def plan_of(recipe: Recipe) -> Plan:
    random = Random(recipe.seed)
    pools = packing.pool_sizes(recipe.nodes)
    machines, agents, tenants = packing.machines_of(pools), apps.agents(), apps.tenants(recipe, pools, random)
    for agent in agents:
        agent.replicas = len(machines)
        for machine in machines:
            agent.put_on(machine)
    packing.pack(machines, tenants, 1 if recipe.form is Form.FULL else recipe.fullness, random)
    cpu: Counter[str] = Counter()
    for app in tenants:
        cpu[app.namespace] += app.cpu * app.replicas
    quotas = {name: {"requests.cpu": f"{used * _QUOTA_HEADROOM}m", "pods": "10000"} for name, used in cpu.items()}
    plan = Plan(machines, [*agents, *tenants], quotas=quotas)
    conflicts.plant(plan, recipe, random)
    return plan
