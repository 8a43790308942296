"""The options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

from schedaudit.api.trigger import DEFAULT_TRIGGERS, Trigger


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    MARKDOWN = "markdown"
    HTML = "html"


class Threshold(StrEnum):
    BLOCKING = "blocking"
    LATENT = "latent"
    POTENTIAL = "potential"
    NEVER = "never"


OUTPUT = typer.Option("--output", "-o", case_sensitive=False, help="The format of standard output.")

Files = Annotated[
    list[str] | None,
    typer.Option(
        "--filename", "-f", metavar="PATH", help="A file, a folder or - to read, instead of the cluster. Repeatable."
    ),
]
Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="Look at this namespace only, and put manifests that name none in it. Other pods still occupy nodes.",
    ),
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Look at all namespaces, as is the default; overrides -n.")
]
Policy = Annotated[str | None, typer.Option("--policy", metavar="FILE", help="An AuditPolicy: scope, rules, waivers.")]
SchedulerConfig = Annotated[
    str | None, typer.Option("--scheduler-config", metavar="FILE", help="The cluster's KubeSchedulerConfiguration.")
]
Triggers = Annotated[
    list[str] | None,
    typer.Option(
        "--triggers",
        metavar="all|LIST",
        help=f"The triggers to simulate, from {', '.join(Trigger)}. The default is the first {len(DEFAULT_TRIGGERS)}.",
    ),
]
FailOn = Annotated[
    Threshold, typer.Option("--fail-on", case_sensitive=False, help="The least verdict that gives exit status 1.")
]
NoFixes = Annotated[bool, typer.Option("--no-fixes", help="Do not look for fixes.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Leave nothing out of the text.")]
