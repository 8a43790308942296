"""This module holds the phrases of a scenario's result that all output formats share."""

from typing import NamedTuple

from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.render.phrases import name_of
from schedaudit.text import count, listing


class Section(NamedTuple):
    title: str
    items: list[tuple[str, str]]
    """Each item is a workload or pod, and what happens to it."""


def step_lines(result: ScenarioResult) -> list[str]:
    return [
        f"{f'Step {number}' if result.steps[1:] else 'Plan'}: {step}." for number, step in enumerate(result.steps, 1)
    ]


def losses(result: ScenarioResult) -> list[Section]:
    """List what the plan costs apart from its findings."""
    outages = [
        (
            name_of(each.subject),
            f"{'loses' if each.in_every_run else 'may lose'} "
            f"{'its only pod' if each.pods == 1 else f'all {each.pods} pods at once'}"
            f" when {each.occasion}",
        )
        for each in sorted(result.outages, key=lambda each: (-each.pods, not each.in_every_run))
    ]
    data = [
        (name_of(each.subject), f"{listing(each.volumes)}, in {count(each.pods, 'pod')}")
        for each in result.deleted_data
    ]
    sections = [
        Section("Workloads that have no pod for a time", outages),
        Section(
            "Bare pods that are lost for good",
            [(name_of(each.subject), f"on {each.node}") for each in result.lost_pods],
        ),
        Section("emptyDir data that is deleted", data),
    ]
    return [section for section in sections if section.items]
