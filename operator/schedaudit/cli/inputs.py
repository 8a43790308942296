"""This module turns the commands' options into a snapshot and a policy."""

import gc
from collections.abc import Sequence

from schedaudit import library
from schedaudit.api.policy import PolicySpec
from schedaudit.cli.output import print_error, progress_bar
from schedaudit.errors import SourceError
from schedaudit.snapshot.change import Change, Manifests
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from schedaudit.sources.files import NoObjectsError, read_files, read_manifests
from schedaudit.sources.policy import kind_warnings, read_scheduler_configuration
from schedaudit.sources.resource_name import AmbiguousNameError, find_subject


def read_snapshot(
    files: Sequence[str] | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    *,
    is_strict: bool = False,
) -> Snapshot:
    if files and context:
        raise SourceError("-f reads files and --context a cluster: give one or the other")
    with progress_bar("Reading"):
        if files:
            snapshot = read_files(files, namespace or "default", is_strict=is_strict)
        else:
            snapshot = library.load(kubeconfig=kubeconfig, context=context)
    gc.freeze()  # The snapshot lasts until the process ends, so no collection need look at it.
    return snapshot


def read_change(paths: Sequence[str], base: Sequence[str] | None, namespace: str) -> Change:
    new = read_manifests(paths, namespace)
    try:
        return Change(new, read_manifests(base, namespace, is_strict=False) if base else None)
    except NoObjectsError:  # The first manifests of an application have an empty base.
        return Change(new, Manifests(Snapshot.of((), Coverage(frozenset()))))


def choose_policy(
    file: str | None, name: str | None, is_live: bool, kubeconfig: str | None, context: str | None
) -> PolicySpec | str | None:
    """Return the file of --policy, or the policy that --cluster-policy names."""
    if name is None:
        return file
    if file:
        raise SourceError("--cluster-policy cannot be combined with --policy")
    if not (name and is_live):
        raise SourceError("--cluster-policy needs a name and a live cluster; with -f or --nodes, use --policy FILE")
    from schedaudit.sources.live import read_cluster_policy

    return read_cluster_policy(name, kubeconfig, context)


def read_spec(
    policy: PolicySpec | str | None,
    scheduler_config: str | None,
    triggers: Sequence[str] | None = None,
    no_fixes: bool = False,
) -> PolicySpec:
    spec = library.resolve_policy(policy, triggers or None)
    for warning in kind_warnings(spec):
        print_error(f"warning: {warning}")
    if scheduler_config:
        spec.scheduler_configuration = read_scheduler_configuration(scheduler_config)
    spec.suggest_fixes &= not no_fixes
    return spec


def context_namespace(kubeconfig: str | None, context: str | None) -> str:
    from schedaudit.kube.kubeconfig import find_cluster

    return find_cluster(kubeconfig, context)[1]


def subject_namespace(snapshot: Snapshot, subject: str, kubeconfig: str | None, context: str | None) -> str:
    """Return the namespace of the only object with this name. If there are several, return the context's."""
    try:
        return find_subject(snapshot, subject, None).namespace
    except AmbiguousNameError:
        return context_namespace(kubeconfig, context)
