"""This module renders `capacity` as text."""

from schedaudit.api.capacity import CapacityResult
from schedaudit.render import phrases
from schedaudit.render.terminal import Screen
from schedaudit.render.text import write_nodes, write_skipped_and_warnings
from schedaudit.text import count


def capacity_text(result: CapacityResult, screen: Screen) -> str:
    more = f"{'at least ' * result.is_cut}{count(result.more, 'more replica')}" if result.more else "no more replicas"
    style = "bold green" if result.more else "bold red"
    screen.paragraph(
        f"{phrases.name_of(result.subject)} has room for {more}, beyond the {result.replicas} that it wants.",
        style=style,
    )
    if 0 < result.at_least < result.more:
        screen.paragraph(f"Only {result.at_least} of them fit whichever nodes the scheduler picks.", 2)
    if finding := result.next_replica:
        screen.paragraph(f"{finding.summary} [{finding.rule}]", 2, prefix="What stops the next one: ")
        write_nodes(screen, finding.nodes, 4)
        screen.paragraph(finding.refusal, 2, prefix=f"{phrases.ADMISSION_ERROR}: ")
        for assumption in finding.assumptions:
            screen.paragraph(assumption, 2, prefix="Assumed: ")
        for advice in finding.advice:
            screen.paragraph(advice, 2, prefix="Advice: ", wrap=False)
    for note in result.notes:
        screen.paragraph(note, 2)
    write_skipped_and_warnings(screen, [], result.warnings, verbose=False)
    return screen.text()
