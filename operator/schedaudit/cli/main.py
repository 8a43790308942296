"""The `schedaudit` command. Each command imports what it needs only when it runs."""

import gc
import os
import shlex
import sys
from typing import Annotated

import typer

from schedaudit.cli.audit import audit
from schedaudit.cli.check import check
from schedaudit.cli.explain import explain
from schedaudit.cli.graph import graph
from schedaudit.cli.operator import operator
from schedaudit.cli.output import COULD_NOT_RUN, complain, installed_version
from schedaudit.cli.rules import rules
from schedaudit.cli.snapshot import snapshot
from schedaudit.errors import SourceError

DEBUG_VARIABLE = "SCHEDAUDIT_DEBUG"
_COMPLETION_FLAGS = {"--install-completion", "--show-completion"}

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (audit, explain, check, snapshot, rules, graph, operator):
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
    """Finds Kubernetes scheduling conflicts, names the culprit and offers a verified fix.

    Exit status: 0, nothing at or above --fail-on; 1, findings; 2, could not run, could judge no workload, or a
    rule failed.
    """
    if context.invoked_subcommand != "operator":
        gc.set_threshold(100_000)  # Nearly all that a short run allocates is in use until it ends.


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
        complain(_describe(error))
        sys.exit(COULD_NOT_RUN)
    finally:
        gc.freeze()  # Or Python would take seconds to free a large cluster, object by object, on its way out.


def complete_for_kubectl() -> None:
    """kubectl runs this with the words typed after the plugin's name, and reads a candidate from each line."""
    words = ["schedaudit", *(sys.argv[1:] or [""])]
    request = {"COMP_WORDS": shlex.join(words), "COMP_CWORD": str(len(words) - 1)}
    os.environ.update(request, _SCHEDAUDIT_COMPLETE="complete_bash")
    app(prog_name="schedaudit")


def _describe(error: Exception) -> str:
    if isinstance(error, SourceError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error: {type(error).__name__}: {error}. Please report it; {DEBUG_VARIABLE}=1 shows where it arose"
