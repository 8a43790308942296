"""This module defines `schedaudit simulate`."""

from typing import Annotated, Any

import typer

from schedaudit.cli import options
from schedaudit.cli.options import Format, Threshold
from schedaudit.cli.output import progress_bar
from schedaudit.errors import SourceError

_NODES = "SELECTOR|NODE"


def _option(name: str, metavar: str, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text)


def simulate(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]", help="Play the Scenario in this file or in -, or the one of this name in --policy."
        ),
    ] = None,
    replace: Annotated[
        list[str] | None,
        _option("--replace", _NODES, "Replace these nodes, as an upgrade does: a label selector, names, or all."),
    ] = None,
    remove: Annotated[list[str] | None, _option("--remove", _NODES, "Cordon, drain and delete these nodes.")] = None,
    fail: Annotated[
        list[str] | None, _option("--fail", _NODES, "Make these nodes unreachable, without a drain.")
    ] = None,
    procedure: Annotated[
        str | None,
        _option(
            "--procedure",
            "NAME",
            "Replace nodes as kubectl, eks, eks-minimal, gke, gke-blue-green, aks, aks-blue-green, "
            "kops, cluster-api or karpenter does.",
        ),
    ] = None,
    max_surge: Annotated[
        str | None, _option("--max-surge", "N|N%", "Add this many new nodes before their old ones are drained.")
    ] = None,
    max_unavailable: Annotated[
        str | None, _option("--max-unavailable", "N|N%", "Delete this many old nodes before their new ones come.")
    ] = None,
    cordon: Annotated[
        str | None, _option("--cordon", "batch|all", "Cordon each node just before its drain, or all at the start.")
    ] = None,
    order: Annotated[str | None, _option("--order", "any|name|listed", "Replace the nodes in this order.")] = None,
    label: Annotated[
        list[str] | None, _option("--with-label", "KEY=VALUE|KEY-", "Set or remove a label on the new nodes.")
    ] = None,
    taint: Annotated[
        list[str] | None,
        _option("--with-taint", "KEY[=VALUE]:EFFECT", "Give the new nodes these taints and no others."),
    ] = None,
    allocatable: Annotated[
        list[str] | None, _option("--with-allocatable", "RESOURCE=AMOUNT", "Give the new nodes this size.")
    ] = None,
    files: options.Files = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    policy: options.Policy = None,
    cluster_policy: options.ClusterPolicy = None,
    scheduler_config: options.SchedulerConfig = None,
    fail_on: options.FailOn = Threshold.LATENT,
    no_fixes: options.NoFixes = False,
    output_format: Annotated[Format, options.OUTPUT] = Format.TEXT,
    verbose: options.Verbose = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Play a node upgrade, a removal or a failure, and say whether it finishes and who gets hurt.

    It writes nothing to the cluster.
    """
    from schedaudit import library
    from schedaudit.cli.inputs import Source
    from schedaudit.cli.print_findings import print_and_exit
    from schedaudit.cli.scenario_flags import node_changes, scenario_from
    from schedaudit.render.provenance import provenance

    settings = {
        "procedure": procedure,
        "maxSurge": max_surge,
        "maxUnavailable": max_unavailable,
        "cordon": cordon,
        "order": order,
    }
    if "-" in (arguments or ()) and "-" in (files or ()):
        raise SourceError("standard input can be the scenario or the cluster, but not both")
    source = Source(files, kubeconfig, context)
    spec = source.read_policy(policy, cluster_policy, scheduler_config, no_fixes=no_fixes)
    scenario = scenario_from(
        arguments or [],
        {"failNodes": fail, "removeNodes": remove, "replaceNodes": replace},
        settings | {"with": node_changes(label or [], taint or [], allocatable or [])},
        spec,
    )
    snapshot = source.read_snapshot(namespace)
    namespace = None if all_namespaces else namespace
    with progress_bar("Playing the scenario", "Confirming findings and trying fixes") as progress:
        result = library.simulate(snapshot, scenario, policy=spec, namespace=namespace, progress=progress)
    print_and_exit(result, snapshot, provenance(snapshot, files, spec, namespace), output_format, fail_on, verbose)
