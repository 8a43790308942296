"""`schedaudit check`."""

from typing import Annotated

import typer

from schedaudit.cli import options
from schedaudit.cli.options import Format, Threshold
from schedaudit.errors import SourceError

_MOST_NODES = 5000


def check(
    changes: Annotated[
        list[str], typer.Argument(metavar="CHANGE...", help="Rendered manifests: files, folders, or - for a pipe.")
    ],
    files: options.Files = None,
    nodes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=_MOST_NODES, help="Use N uniform, empty nodes instead of a cluster."),
    ] = None,
    zones: Annotated[int | None, typer.Option(metavar="N", min=1, help="Spread --nodes over N zones.")] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace of manifests that name none.")
    ] = None,
    triggers: options.Triggers = None,
    policy: options.Policy = None,
    scheduler_config: options.SchedulerConfig = None,
    fail_on: options.FailOn = Threshold.LATENT,
    no_fixes: options.NoFixes = False,
    form: Annotated[Format, options.OUTPUT] = Format.TEXT,
    verbose: options.Verbose = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Report only what applying some manifests would add or worsen, and what it would mend."""
    from datetime import UTC, datetime

    from schedaudit.cli.inputs import context_namespace, read_snapshot, read_spec
    from schedaudit.cli.progress import Progress
    from schedaudit.cli.report import conclude
    from schedaudit.engine import check as checks
    from schedaudit.library import user_errors
    from schedaudit.snapshot.apply import apply_manifests
    from schedaudit.sources.files import read_files

    _refuse_conflicts(changes, files or [], nodes, zones, context)
    spec = read_spec(policy, scheduler_config, triggers, no_fixes)
    if not (namespace or files or nodes):
        namespace = context_namespace(kubeconfig, context)
    change = read_files(changes, namespace or "default")
    objects = list(change.objects())
    snapshot = change if nodes else read_snapshot(files, namespace, kubeconfig, context)
    with Progress("Checking"), user_errors():
        if nodes:
            result = checks.check_on_uniform_nodes(objects, spec, datetime.now(UTC), nodes=nodes, zones=zones or 1)
        else:
            result = checks.check(snapshot, objects, spec, datetime.now(UTC))
    result.warnings = [*change.coverage.warnings, *result.warnings]
    changed_files = list(dict.fromkeys(obj.origin.file for obj in objects if obj.origin))
    conclude(result, apply_manifests(snapshot, objects), form, fail_on, verbose, changed_files)


def _refuse_conflicts(
    changes: list[str], files: list[str], nodes: int | None, zones: int | None, context: str | None
) -> None:
    if nodes and (files or context):
        raise SourceError("--nodes stands in for a cluster, so it does not go with -f or --context")
    if zones and zones > (nodes or 0):
        raise SourceError("--zones needs --nodes, with at least one node for each zone")
    if "-" in changes and "-" in files:
        raise SourceError("standard input can be the change or the cluster, but not both")
