"""This module is the entry point of the `schedaudit` command."""

import gc
import os
import shlex
import sys
from typing import Annotated

import typer

from schedaudit.cli.commands import audit, capacity, check, explain, graph, rules, snapshot
from schedaudit.cli.operator import operator
from schedaudit.cli.output import COULD_NOT_RUN, installed_version, print_error
from schedaudit.cli.reports import reports
from schedaudit.cli.simulate import simulate
from schedaudit.errors import SourceError

DEBUG_VARIABLE = "SCHEDAUDIT_DEBUG"
_COMPLETION_FLAGS = {"--install-completion", "--show-completion"}

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (audit, reports, explain, check, simulate, capacity, snapshot, rules, graph, operator):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"schedaudit {installed_version()}")
        raise typer.Exit


@app.callback()
def _common(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find Kubernetes scheduling conflicts, name the culprit and offer a verified fix.

    The exit status is 1 if a finding is at or above --fail-on. It is 2 if the command could not run, no workload
    could be judged, or a rule failed.
    """
    if context.invoked_subcommand != "operator":
        gc.set_threshold(100_000, 50)  # Nearly all that a short run allocates is in use until it ends.


def main() -> None:
    # Nothing here multiplies matrices, and NumPy would start a thread for every core of the node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A completion script binds each word of the name, and would so replace kubectl's own.
    is_plugin = os.path.basename(sys.argv[0]).startswith("kubectl-") and _COMPLETION_FLAGS.isdisjoint(sys.argv)
    try:
        app(prog_name="kubectl schedaudit" if is_plugin else "schedaudit")
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        print_error(_describe(error))
        sys.exit(COULD_NOT_RUN)
    finally:
        gc.freeze()  # Otherwise Python would spend seconds at exit on freeing a large cluster.


def complete_for_kubectl() -> None:
    """Print one completion on each line. kubectl runs this with the words typed after the plugin's name."""
    words = ["schedaudit", *(sys.argv[1:] or [""])]
    request = {"COMP_WORDS": shlex.join(words), "COMP_CWORD": str(len(words) - 1)}
    os.environ.update(request, _SCHEDAUDIT_COMPLETE="complete_bash")
    app(prog_name="schedaudit")


def _describe(error: Exception) -> str:
    if isinstance(error, SourceError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error: {type(error).__name__}: {error}. Please report it; {DEBUG_VARIABLE}=1 shows the traceback"
