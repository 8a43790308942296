"""The rows that time the command on generated dumps. It has one thread, so targets are judged by CPU time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.commands import audit_cost, interpreter_cost, medians, parsing_cost, size_of
from benchmarks.figures import Figure
from benchmarks.generator.recipe import Form, Recipe

_ALL_TRIGGERS = ("--triggers", "all")


def default_triggers(recipe: Recipe) -> Iterator[Figure]:
    audit, parsing = medians(3, partial(audit_cost, recipe), partial(parsing_cost, recipe))
    ratio = audit.cpu / parsing.cpu
    what, measured = f"audit, {size_of(recipe)}", f"{audit}: {ratio:.2f} times the baseline's time"
    yield Figure(what, measured, f"json.load: {parsing}", "at most 0.5 times", ratio <= 0.5)
    memory, theirs = f"{audit.megabytes:,.0f} MB", f"json.load: {parsing.megabytes:,.0f} MB"
    yield Figure(f"{what}: memory", memory, theirs, "under 600 MB", audit.megabytes < 600)


def all_triggers(recipe: Recipe) -> Iterator[Figure]:
    usual = audit_cost(recipe)
    for fullness, most in ((recipe.fullness, 3), (0.98, 5)):
        cost = audit_cost(replace(recipe, fullness=fullness), *_ALL_TRIGGERS)
        ratio = cost.cpu / usual.cpu
        what = f"audit --triggers all, {recipe.nodes:,} nodes, {fullness:.0%} full"
        target = f"at most {most} times"
        yield Figure(what, f"{cost}: {ratio:.1f} times", f"default triggers: {usual}", target, ratio <= most)


def growth(recipe: Recipe) -> Iterator[Figure]:
    tenth = replace(recipe, nodes=recipe.nodes // 10)
    small, large = audit_cost(tenth), audit_cost(recipe)
    time, memory = large.cpu / small.cpu, large.megabytes / small.megabytes
    measured = f"{large}: {time:.1f} times the time, {memory:.1f} times the memory"
    what = f"growth to ten times the cluster: {recipe.form}, {recipe.nodes:,} nodes"
    yield Figure(what, measured, f"{tenth.nodes:,} nodes: {small}", "at most 12 times", max(time, memory) <= 12)


def start_up(recipe: Recipe) -> Iterator[Figure]:
    for fullness in (0.5, recipe.fullness):
        for flags in (("--no-fixes",), ()):
            small = replace(recipe, nodes=10, fullness=fullness)
            cost, imports = medians(5, partial(audit_cost, small, *flags), interpreter_cost)
            baseline = f"importing NumPy, pydantic, msgspec and Typer: {imports}"
            what = f"{' '.join(('audit', *flags))}, 10 nodes, {fullness:.0%} full"
            yield Figure(what, str(cost), baseline, "under 1 s", cost.cpu < 1)


AWKWARD_FORMS = [form for form in Form if form is not Form.USUAL]
