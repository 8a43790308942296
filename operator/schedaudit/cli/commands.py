"""This module defines all commands but `operator`, `reports` and `simulate`. Late imports keep --help fast."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from schedaudit.cli import options, output
from schedaudit.cli.options import Format, Threshold, namespace_option
from schedaudit.cli.output import progress_bar, to_json
from schedaudit.errors import SourceError

_MAX_NODES = 5000

TextOrJson = StrEnum("TextOrJson", "TEXT JSON")
RulesFormat = StrEnum("RulesFormat", "TEXT JSON MARKDOWN")
GraphFormat = StrEnum("GraphFormat", "MERMAID DOT")


def audit(
    subject: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KIND/NAME]", help="Judge only this workload, or the workload of this pod."),
    ] = None,
    files: options.Files = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    triggers: options.Triggers = None,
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
    """Find the workloads that are short of pods, or would be, and name what blocks them."""
    from schedaudit import library
    from schedaudit.cli.inputs import Source
    from schedaudit.cli.print_findings import print_and_exit
    from schedaudit.render.provenance import provenance

    source = Source(files, kubeconfig, context)
    spec = source.read_policy(policy, cluster_policy, scheduler_config, triggers, no_fixes)
    snapshot = source.read_snapshot(namespace)
    name = "/".join(subject or ())  # kubectl also takes KIND NAME.
    namespace = None if all_namespaces else source.subject_namespace(snapshot, name, namespace)
    with progress_bar("Auditing", "Confirming findings and trying fixes") as progress:
        result = library.audit(snapshot, policy=spec, namespace=namespace, progress=progress, subject=name)
    covered = provenance(snapshot, files, spec, namespace, Workload=name)
    print_and_exit(result, snapshot, covered, output_format, fail_on, verbose)


def explain(
    subject: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND/NAME]", help="Name a pod, workload or node. The default is every unscheduled pod."
        ),
    ] = None,
    files: options.Files = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    policy: options.Policy = None,
    cluster_policy: options.ClusterPolicy = None,
    scheduler_config: options.SchedulerConfig = None,
    no_fixes: options.NoFixes = False,
    output_format: Annotated[TextOrJson, options.OUTPUT] = TextOrJson.TEXT,
    verbose: options.Verbose = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Explain why a pod can or cannot be scheduled: the root cause, the first fix, and the nodes' reasons.

    For node/NAME, list everything that stops the node from being drained or scaled down.
    """
    from schedaudit import library
    from schedaudit.cli.inputs import Source
    from schedaudit.render.explanation import explanation_text
    from schedaudit.sources.resource_name import node_named

    name = "/".join(subject or ())  # kubectl also takes KIND NAME.
    source = Source(files, kubeconfig, context)
    spec = source.read_policy(policy, cluster_policy, scheduler_config, no_fixes=no_fixes)
    snapshot = source.read_snapshot(namespace)
    if not (all_namespaces or node_named(name)):
        namespace = source.subject_namespace(snapshot, name, namespace)
    with progress_bar("Explaining"):
        result = library.explain(snapshot, name, policy=spec, namespace=None if all_namespaces else namespace)
    is_json = output_format is TextOrJson.JSON
    output.print_result(to_json(result) if is_json else explanation_text(result, output.screen(), verbose=verbose))
    if result.skipped and not (result.explanations or result.node):
        output.print_error(f"could not explain any pod: {result.skipped[0].reason}")
        raise typer.Exit(output.COULD_NOT_RUN)


def capacity(
    subject: Annotated[list[str], typer.Argument(metavar="KIND/NAME", help="Name a workload that has replicas.")],
    files: options.Files = None,
    namespace: Annotated[str | None, namespace_option("Use this namespace for KIND/NAME and manifests.")] = None,
    policy: options.Policy = None,
    cluster_policy: options.ClusterPolicy = None,
    scheduler_config: options.SchedulerConfig = None,
    output_format: Annotated[TextOrJson, options.OUTPUT] = TextOrJson.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Count how many more replicas of a workload fit, and say what stops the next one."""
    from schedaudit import library
    from schedaudit.cli.inputs import Source
    from schedaudit.render.capacity import capacity_text

    name = "/".join(subject)
    source = Source(files, kubeconfig, context)
    spec = source.read_policy(policy, cluster_policy, scheduler_config)
    snapshot = source.read_snapshot(namespace)
    namespace = source.subject_namespace(snapshot, name, namespace)
    with progress_bar("Counting"):
        result = library.capacity(snapshot, name, policy=spec, namespace=namespace)
    output.print_result(to_json(result) if output_format is TextOrJson.JSON else capacity_text(result, output.screen()))


def check(
    changes: Annotated[
        list[str],
        typer.Argument(metavar="CHANGE...", help="Read rendered manifests from these files, folders, archives or -."),
    ],
    base: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD", help="Also delete what these earlier manifests have and CHANGE lacks. Repeatable."),
    ] = None,
    files: options.Files = None,
    nodes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=_MAX_NODES, help="Use N uniform, empty nodes instead of a cluster."),
    ] = None,
    zones: Annotated[int | None, typer.Option(metavar="N", min=1, help="Spread --nodes over N zones.")] = None,
    namespace: Annotated[str | None, namespace_option("Put manifests with no namespace in this one.")] = None,
    triggers: options.Triggers = None,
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
    """Report the findings that applying some manifests would add, worsen or resolve."""
    from schedaudit.cli.inputs import Source, read_change
    from schedaudit.cli.print_findings import print_and_exit
    from schedaudit.engine.check_change import check_on_cluster, check_on_uniform_nodes
    from schedaudit.render.provenance import paths_text, provenance
    from schedaudit.snapshot.apply import apply_manifests

    if nodes and (files or context):
        raise SourceError("--nodes replaces the cluster, so it cannot be combined with -f or --context")
    if zones and zones > (nodes or 0):
        raise SourceError("--zones needs --nodes, with at least one node for each zone")
    if sum("-" in (paths or ()) for paths in (changes, base, files)) > 1:
        raise SourceError("standard input can be only one of the change, the base and the cluster")
    source = Source(files, kubeconfig, context, has_uniform_nodes=bool(nodes))
    spec, now = source.read_policy(policy, cluster_policy, scheduler_config, triggers, no_fixes), datetime.now(UTC)
    if source.is_live and not namespace:
        namespace = source.context_namespace()
    change = read_change(changes, base, namespace or "default")
    snapshot = change.new.snapshot if nodes else source.read_snapshot(namespace, is_strict=True)
    with progress_bar("Checking"):
        if nodes:
            result = check_on_uniform_nodes(change, spec, now, nodes=nodes, zones=zones or 1)
        else:
            result = check_on_cluster(snapshot, change, spec, now)
    edited = (obj for obj in change.objects if obj.ref in change.edited)
    changed_files = list(dict.fromkeys(obj.origin.file for obj in edited if obj.origin))
    inputs = {"Change": paths_text(changes), "Base": paths_text(base or ())}
    covered = provenance(snapshot, files, spec, None, Nodes=f"{nodes}, uniform and empty" if nodes else "", **inputs)
    print_and_exit(
        result, apply_manifests(snapshot, change.objects), covered, output_format, fail_on, verbose, changed_files
    )


def snapshot(
    target: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Write here instead of to standard output; .gz compresses."),
    ] = None,
    files: options.Files = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Save what affects scheduling, for CI or a bug report. Env values, commands and other annotations are omitted."""
    from schedaudit.cli.inputs import Source
    from schedaudit.sources import snapshot_file

    cluster = Source(files, kubeconfig, context).read_snapshot(None)
    if target and str(target) != "-":
        snapshot_file.save(cluster, target)
    else:
        for part in snapshot_file.serialize(cluster):
            output.print_result(part)
    unreadable = [f"{kind} could not be read: {reason}" for kind, reason in cluster.coverage.unreadable.items()]
    for warning in (*unreadable, *cluster.coverage.warnings):
        output.print_error(f"warning: {warning}")


def rules(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RULE]...", help="Describe these rules.")] = None,
    output_format: Annotated[RulesFormat, options.OUTPUT] = RulesFormat.TEXT,
) -> None:
    """List the rules, or describe some."""
    from schedaudit.render.rules import rules_json, rules_markdown, rules_table, rules_text
    from schedaudit.rules import RULES

    if unknown := [name for name in names or () if name not in RULES]:
        raise SourceError(f"there is no rule {unknown[0]!r}; choose from {', '.join(RULES)}")
    if output_format is RulesFormat.TEXT:
        output.print_result(rules_text(names, output.screen()) if names else rules_table(output.screen()))
    else:
        output.print_result((rules_json if output_format is RulesFormat.JSON else rules_markdown)(names or list(RULES)))


def graph(
    subject: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Export only the part around this workload.")
    ] = None,
    files: options.Files = None,
    namespace: Annotated[str | None, namespace_option("Use this namespace for KIND/NAME and manifests.")] = None,
    output_format: Annotated[GraphFormat, options.OUTPUT] = GraphFormat.MERMAID,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Export the graph of workloads, labels, affinity terms, ports, taints and node groups."""
    from schedaudit.cli.inputs import Source
    from schedaudit.diagnosis.graph import graph_to_draw
    from schedaudit.render.graph import graph_dot, graph_mermaid
    from schedaudit.sources.resource_name import find_subject

    source = Source(files, kubeconfig, context)
    snapshot = source.read_snapshot(namespace)
    namespace = source.subject_namespace(snapshot, subject, namespace)
    relations = graph_to_draw(snapshot, find_subject(snapshot, subject, namespace) if subject else None)
    output.print_result(graph_dot(relations) if output_format is GraphFormat.DOT else graph_mermaid(relations))
