"""These benchmarks time the CLI on generated dumps. It has one thread, so the targets refer to CPU time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.commands import (
    Cost,
    audit_cost,
    interpreter_cost,
    medians,
    odd_audit_cost,
    parsing_cost,
    size_of,
    upgrade_cost,
)
from benchmarks.figures import Figure
from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.odd_workloads import ODD_CLUSTER_NODES, ODDITIES, OddWorkload, odd_workload

DIFFICULT_FORMS = [form for form in Form if form is not Form.USUAL]
_ALL_TRIGGERS = ("--triggers", "all")


def default_triggers(spec: ClusterSpec) -> Iterator[Figure]:
    audit, parsing = medians(3, partial(audit_cost, spec), partial(parsing_cost, spec))
    ratio = audit.cpu / parsing.cpu
    what, measured = f"audit, {size_of(spec)}", f"{audit}: {ratio:.2f} times the baseline's time"
    yield Figure(what, measured, f"json.load: {parsing}", "at most 0.4 times", ratio <= 0.4)
    memory, theirs = f"{audit.megabytes:,.0f} MB", f"json.load: {parsing.megabytes:,.0f} MB"
    yield Figure(f"{what}: memory", memory, theirs, "at most 500 MB", audit.megabytes <= 500)


def all_triggers(spec: ClusterSpec) -> Iterator[Figure]:
    usual = audit_cost(spec)
    for fullness, most in ((spec.fullness, 3), (0.98, 5)):
        cost = audit_cost(replace(spec, fullness=fullness), *_ALL_TRIGGERS)
        ratio = cost.cpu / usual.cpu
        what = f"audit --triggers all, {spec.nodes:,} nodes, {fullness:.0%} full"
        target = f"at most {most} times"
        yield Figure(what, f"{cost}: {ratio:.1f} times", f"default triggers: {usual}", target, ratio <= most)


def upgrade(spec: ClusterSpec) -> Iterator[Figure]:
    for nodes, most in ((spec.nodes // 5, 5), (spec.nodes, 10)):
        sized = replace(spec, nodes=nodes)
        cost, audit = medians(3 if nodes < spec.nodes else 1, partial(upgrade_cost, sized), partial(audit_cost, sized))
        time, memory = cost.cpu / audit.cpu, cost.megabytes / audit.megabytes
        measured = f"{cost}: {time:.1f} times the time, {memory:.1f} times the memory"
        target, is_met = f"at most {most} times the time and twice the memory", time <= most and memory <= 2
        yield Figure(f"simulate --replace all, {nodes:,} nodes", measured, f"audit: {audit}", target, is_met)


def growth(spec: ClusterSpec) -> Iterator[Figure]:
    tenth = replace(spec, nodes=spec.nodes // 10)
    small, large = audit_cost(tenth), audit_cost(spec)
    time, memory = large.cpu / small.cpu, large.megabytes / small.megabytes
    measured = f"{large}: {time:.1f} times the time, {memory:.1f} times the memory"
    what = f"growth to ten times the cluster: {spec.form}, {spec.nodes:,} nodes"
    yield Figure(what, measured, f"{tenth.nodes:,} nodes: {small}", "at most 12 times", max(time, memory) <= 12)


def start_up(spec: ClusterSpec) -> Iterator[Figure]:
    for fullness in (0.5, spec.fullness):
        for flags in (("--no-fixes",), ()):
            small = replace(spec, nodes=10, fullness=fullness)
            cost, imports = medians(5, partial(audit_cost, small, *flags), interpreter_cost)
            baseline = f"importing NumPy, pydantic, msgspec and Typer: {imports}"
            what = f"{' '.join(('audit', *flags))}, 10 nodes, {fullness:.0%} full"
            ratio = cost.cpu / imports.cpu
            yield Figure(what, f"{cost}: {ratio:.1f} times", baseline, "at most 2.5 times", ratio <= 2.5)


def odd(spec: ClusterSpec, seeds: int) -> Iterator[Figure]:
    """Each seed gives one workload of each oddity, which is audited with a cluster of 50 nodes."""
    small = replace(spec, nodes=ODD_CLUSTER_NODES)
    for oddity in ODDITIES:
        workloads = [odd_workload(oddity, seed) for seed in range(spec.seed, spec.seed + seeds)]
        runs = sorted(_beside_usual(small, workload, 1) for workload in workloads)
        # The worst of many single runs is also the unluckiest, so the two worst are measured again.
        ratio, cost, usual, workload = max(_beside_usual(small, run[-1], 5) for run in runs[-2:])
        worst = f"worst {ratio:.1f} times, {cost}: {workload.description}"
        measured = f"median {median(run[0] for run in runs):.1f} times; {worst}"
        what = f"audit with one odd workload, {seeds} seeds: {oddity}"
        yield Figure(what, measured, f"without it: {usual}", "at most 3 times", ratio <= 3)


def _beside_usual(spec: ClusterSpec, workload: OddWorkload, times: int) -> tuple[float, Cost, Cost, OddWorkload]:
    usual, cost = medians(times, partial(audit_cost, spec), partial(odd_audit_cost, spec, workload))
    return cost.cpu / usual.cpu, cost, usual, workload
