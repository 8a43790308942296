"""`schedaudit audit`."""

from typing import Annotated

from schedaudit.cli import options
from schedaudit.cli.options import Format, Threshold


def audit(
    files: options.Files = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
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
    """Find the workloads that are short of pods, or would be, and who is in their way."""
    from schedaudit import library
    from schedaudit.cli.inputs import read_snapshot, read_spec
    from schedaudit.cli.progress import Progress
    from schedaudit.cli.report import conclude

    spec = read_spec(policy, scheduler_config, triggers, no_fixes)
    snapshot = read_snapshot(files, namespace, kubeconfig, context)
    with Progress("Auditing", "Confirming findings and trying fixes") as progress:
        result = library.audit(
            snapshot, policy=spec, namespace=None if all_namespaces else namespace, progress=progress
        )
    conclude(result, snapshot, form, fail_on, verbose)
