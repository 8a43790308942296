"""`schedaudit explain`."""

from enum import StrEnum
from typing import Annotated

import typer

from schedaudit.cli import options, output


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def explain(
    subject: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KIND/NAME]", help="A pod or a workload. Without it: every unscheduled pod."),
    ] = None,
    files: options.Files = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    policy: options.Policy = None,
    scheduler_config: options.SchedulerConfig = None,
    form: Annotated[Format, options.OUTPUT] = Format.TEXT,
    verbose: options.Verbose = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Say why a pod fits or fails, node by node."""
    from schedaudit import library
    from schedaudit.cli.inputs import read_snapshot, read_spec, subject_namespace
    from schedaudit.render.explanation import explanation_text
    from schedaudit.render.json import to_json

    name = "/".join(subject or ())  # kubectl also takes KIND NAME.
    spec = read_spec(policy, scheduler_config)
    snapshot = read_snapshot(files, namespace, kubeconfig, context)
    if all_namespaces:
        namespace = None
    elif name and not (namespace or files):
        namespace = subject_namespace(snapshot, name, kubeconfig, context)
    result = library.explain(snapshot, name, policy=spec, namespace=namespace)
    output.emit(to_json(result) if form is Format.JSON else explanation_text(result, output.screen(), verbose=verbose))
    if result.skipped and not result.explanations:
        output.complain(f"could explain nothing: {result.skipped[0].reason}")
        raise typer.Exit(output.COULD_NOT_RUN)
