"""`schedaudit graph`."""

from enum import StrEnum
from typing import Annotated

import typer

from schedaudit.cli import options, output


class Format(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"


def graph(
    subject: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Only the part around this workload.")
    ] = None,
    files: options.Files = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", metavar="NAME", help="The namespace of KIND/NAME, and of manifests with none."
        ),
    ] = None,
    form: Annotated[Format, options.OUTPUT] = Format.MERMAID,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Export the graph of workloads, labels, terms, ports, taints and node groups."""
    from schedaudit.cli.inputs import read_snapshot, subject_namespace
    from schedaudit.diagnosis.graph import around, build_graph
    from schedaudit.render.graph import graph_dot, graph_mermaid
    from schedaudit.sources.resource_name import find_subject

    snapshot = read_snapshot(files, namespace, kubeconfig, context)
    relations = build_graph(snapshot)
    if subject:
        if not (namespace or files):
            namespace = subject_namespace(snapshot, subject, kubeconfig, context)
        relations = around(relations, find_subject(snapshot, subject, namespace))
    output.emit(graph_dot(relations) if form is Format.DOT else graph_mermaid(relations))
