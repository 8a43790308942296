"""`schedaudit snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from schedaudit.cli import options, output


def snapshot(
    target: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Where to save it; .gz compresses. Without it: standard output."),
    ] = None,
    files: options.Files = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Save what bears on scheduling, for CI or a bug report: no env values, commands or unrelated annotations."""
    from schedaudit.cli.inputs import read_snapshot
    from schedaudit.sources import snapshot_file

    taken = read_snapshot(files, None, kubeconfig, context)
    if target and str(target) != "-":
        snapshot_file.save(taken, target)
    else:
        for part in snapshot_file.serialize(taken):
            output.emit(part)
    unreadable = [f"{kind} could not be read: {reason}" for kind, reason in taken.coverage.unreadable.items()]
    for warning in (*unreadable, *taken.coverage.warnings):
        output.complain(f"warning: {warning}")
