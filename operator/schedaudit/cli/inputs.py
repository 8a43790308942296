"""This module turns the commands' options into a snapshot and a policy."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

from schedaudit import library
from schedaudit.api.policy import PolicySpec
from schedaudit.cli.output import print_error, progress_bar
from schedaudit.errors import SourceError
from schedaudit.snapshot.change import Change, Manifests
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from schedaudit.sources.files import NoObjectsError, read_files, read_manifests
from schedaudit.sources.policy import kind_warnings, read_scheduler_configuration
from schedaudit.sources.resource_name import AmbiguousNameError, find_subject


@dataclass(frozen=True)
class Source:
    """A command reads its cluster from the files of -f or, if there are none, from the kubeconfig's context."""

    files: Sequence[str] | None
    kubeconfig: str | None
    context: str | None
    has_uniform_nodes: bool = False
    """This is true if `check --nodes` stands in for the cluster."""

    @property
    def is_live(self) -> bool:
        return not (self.files or self.has_uniform_nodes)

    def read_snapshot(self, namespace: str | None, *, is_strict: bool = False) -> Snapshot:
        if self.files and self.context:
            raise SourceError("-f reads files and --context a cluster: give one or the other")
        with progress_bar("Reading"):
            if self.files:
                snapshot = read_files(self.files, namespace or "default", is_strict=is_strict)
            else:
                snapshot = library.load(kubeconfig=self.kubeconfig, context=self.context)
        gc.freeze()  # The snapshot lasts until the process ends, so no collection need look at it.
        return snapshot

    def read_policy(
        self,
        file: str | None,
        cluster_policy: str | None,
        scheduler_config: str | None,
        triggers: Sequence[str] | None = None,
        no_fixes: bool = False,
    ) -> PolicySpec:
        """Read the policy of --policy or --cluster-policy, and apply the options that override it."""
        if cluster_policy is not None and file:
            raise SourceError("--cluster-policy cannot be combined with --policy")
        policy = file if cluster_policy is None else self._cluster_policy(cluster_policy)
        spec = library.resolve_policy(policy, triggers or None)
        for warning in kind_warnings(spec):
            print_error(f"warning: {warning}")
        if scheduler_config:
            spec.scheduler_configuration = read_scheduler_configuration(scheduler_config)
        spec.suggest_fixes &= not no_fixes
        return spec

    def _cluster_policy(self, name: str) -> PolicySpec:
        if not (name and self.is_live):
            raise SourceError("--cluster-policy needs a name and a live cluster; with -f or --nodes, use --policy FILE")
        from schedaudit.sources.live import read_cluster_policy

        return read_cluster_policy(name, self.kubeconfig, self.context)

    def context_namespace(self) -> str:
        from schedaudit.kube.kubeconfig import find_cluster

        return find_cluster(self.kubeconfig, self.context)[1]

    def subject_namespace(self, snapshot: Snapshot, subject: str | None, namespace: str | None) -> str | None:
        """Return the namespace of -n. Without one, prefer the context's if a live cluster has the name in several."""
        if namespace or not (subject and self.is_live):
            return namespace
        try:
            return find_subject(snapshot, subject, None).namespace
        except AmbiguousNameError:
            return self.context_namespace()


def read_change(paths: Sequence[str], base: Sequence[str] | None, namespace: str) -> Change:
    new = read_manifests(paths, namespace)
    try:
        return Change(new, read_manifests(base, namespace, is_strict=False) if base else None)
    except NoObjectsError:  # The first manifests of an application have an empty base.
        return Change(new, Manifests(Snapshot.of((), Coverage(frozenset()))))
