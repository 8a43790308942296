"""This module defines `schedaudit operator`."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from schedaudit.cli.options import Context, Kubeconfig, namespace_option
from schedaudit.controller.common.options import Address, Options

LogFormat = StrEnum("LogFormat", "JSON TEXT")
LogLevel = StrEnum("LogLevel", "DEBUG INFO WARNING ERROR")
OpenReportsGroup = StrEnum("OpenReportsGroup", {"AUTO": "auto", "OPEN": "openreports.io", "WG": "wgpolicyk8s.io"})


def _address(text: str | None, flag: str) -> Address | None:
    if not text:
        return None
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and 0 < int(port) < 65536):
        raise typer.BadParameter(f"{text!r} is not HOST:PORT or :PORT", param_hint=flag)
    return Address(host.strip("[]"), int(port))


def _seconds(text: str, flag: str) -> int:
    from schedaudit.api.validation import parse_duration

    try:
        seconds = math.ceil(parse_duration(text).total_seconds())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=flag) from error
    if seconds < 2:
        raise typer.BadParameter("must be at least 2s", param_hint=flag)
    return seconds


def operator(
    namespace: Annotated[
        str | None,
        namespace_option(
            "Keep the Lease, the notification state and the receivers' Secrets in this namespace. The default is "
            "the context's or the pod's own. All namespaces are audited.",
            envvar="POD_NAMESPACE",
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    cluster_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name the cluster in alerts. The default is kube-system's uid.")
    ] = None,
    health_address: Annotated[
        str | None, typer.Option(metavar="[HOST]:PORT", help="Serve /healthz and /readyz here.")
    ] = None,
    metrics_address: Annotated[str | None, typer.Option(metavar="[HOST]:PORT", help="Serve /metrics here.")] = None,
    admission_address: Annotated[
        str | None, typer.Option(metavar="[HOST]:PORT", help="Serve the admission webhook here, over HTTPS.")
    ] = None,
    lease_duration: Annotated[
        str, typer.Option(metavar="DURATION", help="A standby takes over if the Lease is not renewed for this long.")
    ] = "15s",
    watch_timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="Restart watches this often, to detect a dead connection.")
    ] = "30s",
    writes_per_second: Annotated[
        float, typer.Option(metavar="N", min=0.1, help="Limit the sustained rate of writing reports and events.")
    ] = 20,
    openreports: Annotated[
        OpenReportsGroup | None,
        typer.Option(
            help="Also write each report in this API group, for Policy Reporter. auto uses the installed one."
        ),
    ] = None,
    log_format: Annotated[LogFormat, typer.Option(help="Log to standard error in this format.")] = LogFormat.JSON,
    log_level: Annotated[LogLevel, typer.Option(help="Log this level and above.")] = LogLevel.INFO,
) -> None:
    """Run the operator, in a pod or against a kubeconfig.

    It keeps AuditReports, events and alerts in sync with the cluster, and opens no port unless a flag names one.
    """
    options = Options(
        kubeconfig=kubeconfig,
        context=context,
        namespace=namespace,
        cluster_name=cluster_name,
        health_address=_address(health_address, "--health-address"),
        metrics_address=_address(metrics_address, "--metrics-address"),
        admission_address=_address(admission_address, "--admission-address"),
        lease_seconds=_seconds(lease_duration, "--lease-duration"),
        watch_seconds=_seconds(watch_timeout, "--watch-timeout"),
        writes_per_second=writes_per_second,
        open_reports=openreports.value if openreports else None,
        log_format=log_format.value,
        log_level=log_level.value,
    )
    from schedaudit.controller.app import run

    run(options)
