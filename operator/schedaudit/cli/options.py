"""This module defines the options that several commands share."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from schedaudit.api.trigger import AUDIT_TRIGGERS, DEFAULT_TRIGGERS


def namespace_option(help_text: str, envvar: str | None = None) -> Any:
    return typer.Option("--namespace", "-n", metavar="NAME", help=help_text, envvar=envvar)


Format = StrEnum("Format", "TEXT JSON SARIF MARKDOWN HTML")
Threshold = StrEnum("Threshold", "BLOCKING LATENT POTENTIAL NEVER")

OUTPUT = typer.Option("--output", "-o", case_sensitive=False, help="Print the result in this format.")

Files = Annotated[
    list[str] | None,
    typer.Option(
        "--filename", "-f", metavar="PATH", help="Read a file, folder, archive or - instead of the cluster. Repeatable."
    ),
]
Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", metavar="FILE", help="Use this kubeconfig.")]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="Use this kubeconfig context.")]
Namespace = Annotated[
    str | None,
    namespace_option(
        "Audit only this namespace, and put manifests that name none in it. Other pods still occupy nodes."
    ),
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Audit all namespaces (the default), even with -n.")
]
Policy = Annotated[str | None, typer.Option("--policy", metavar="FILE", help="Apply the AuditPolicy in this file.")]
ClusterPolicy = Annotated[
    str | None,
    typer.Option(
        "--cluster-policy", metavar="NAME", help="Apply this AuditPolicy of the cluster, as the operator does."
    ),
]
SchedulerConfig = Annotated[
    str | None, typer.Option("--scheduler-config", metavar="FILE", help="Use this KubeSchedulerConfiguration.")
]
Triggers = Annotated[
    list[str] | None,
    typer.Option(
        "--triggers",
        metavar="all|LIST",
        help=(
            f"The triggers to simulate, from {', '.join(AUDIT_TRIGGERS)}. The default is the first "
            f"{len(DEFAULT_TRIGGERS)}."
        ),
    ),
]
FailOn = Annotated[
    Threshold, typer.Option("--fail-on", case_sensitive=False, help="Exit with 1 for this verdict or a worse one.")
]
NoFixes = Annotated[bool, typer.Option("--no-fixes", help="Do not look for fixes.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every detail in the text output.")]
