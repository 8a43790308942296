"""This module defines `schedaudit reports`."""

from contextlib import closing
from typing import Annotated

import typer

from schedaudit.cli import options
from schedaudit.cli.options import Format, Threshold, namespace_option


def reports(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Show only this report, or that of this workload: NAME or KIND/NAME."),
    ] = None,
    namespace: Annotated[str | None, namespace_option("Read this namespace. The default is the context's.")] = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Read all namespaces.")] = False,
    cluster_policy: Annotated[
        str | None, typer.Option("--cluster-policy", metavar="NAME", help="Show only this AuditPolicy's reports.")
    ] = None,
    fail_on: options.FailOn = Threshold.LATENT,
    output_format: Annotated[Format, options.OUTPUT] = Format.TEXT,
    verbose: options.Verbose = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show the findings in the cluster's AuditReports. This needs only the right to read them."""
    from schedaudit.cli.print_findings import print_and_exit
    from schedaudit.kube.connection import Connection
    from schedaudit.render.provenance import reports_provenance
    from schedaudit.snapshot.snapshot import Snapshot
    from schedaudit.sources.reports import read_reports

    with closing(Connection.open(kubeconfig, context)) as connection:
        namespace = "" if all_namespaces else namespace or connection.namespace
        result = read_reports(connection, namespace, name or "", cluster_policy)
    provenance = reports_provenance(result, connection.description, name or "")
    print_and_exit(result, Snapshot.of(), provenance, output_format, fail_on, verbose)
