"""This module reads a cluster's AuditReports. It needs no other permission, but uses the policies' status if it may."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec
from pydantic import ValidationError

from schedaudit.api.findings import Failure, Finding, Skipped
from schedaudit.api.policy_status import MOST_INCOMPLETE_NAMESPACES, PolicyStatus
from schedaudit.api.report import ReportsResult, ReportStatus
from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, collection_path
from schedaudit.kube.own_kinds import POLICIES, REPORTS
from schedaudit.sources.resource_name import is_of_kind, split_name
from schedaudit.text import listing

_Body = dict[str, Any]
_Reports = dict[tuple[str, str], ReportStatus]
"""The key is a report's namespace and name."""
_OVERDUE = timedelta(minutes=30)
"""The operator audits at least every ten minutes."""


def read_reports(connection: Connection, namespace: str, name: str = "", policy: str | None = None) -> ReportsResult:
    """An empty `namespace` means all. `name` is that of a report, or of its victim, with or without the kind."""
    kind, stated, name = split_name(name)
    namespace = stated or namespace
    if not re.fullmatch("[a-z0-9-]*", namespace):
        raise SourceError(f"{namespace!r} is not the name of a namespace")
    result, reports = ReportsResult(namespace=namespace), _Reports()
    for body in _report_bodies(connection, namespace, name):
        key = body["metadata"]["namespace"], body["metadata"]["name"]
        try:
            reports[key] = ReportStatus.model_validate(body.get("status"))
        except ValidationError as error:
            if name in ("", key[1]):
                _fail(result, f"the AuditReport {'/'.join(key)} cannot be read: {_first_error(error)}")
    if namespace and not reports:
        _refuse_unknown_namespace(connection, namespace)
    others = {report.policy for report in reports.values()}
    reports = {key: report for key, report in reports.items() if policy in (None, report.policy)}
    if name and not result.failures:
        reports = _named(reports, kind, name, namespace)
    _add_reports(result, reports)
    _add_policies(result, connection, policy, is_one_victim=bool(name))
    if others and not (reports or result.last_audit_time or result.failures):  # The name may be misspelt.
        _fail(result, f"no report here is of the AuditPolicy {policy}, but some are of {listing(sorted(others), 10)}")
    return result


def _listed(connection: Connection, kind: Kind, namespace: str = "") -> list[_Body]:
    pages = connection.pages(kind, namespace)
    return [msgspec.json.decode(item) for page in pages for item in page.items or ()]


def _report_bodies(connection: Connection, namespace: str, name: str) -> list[_Body]:
    try:
        return _listed(connection, REPORTS, namespace)
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise SourceError(
                "the operator is not installed, since the cluster lacks the AuditReport CRD; use `schedaudit audit`"
            ) from error
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        if name and namespace:  # A user may have the right to get a report, but not to list them.
            with suppress(ApiError):
                return [
                    connection.request("GET", f"{collection_path(REPORTS, namespace)}/{quote(name, safe='')}").json()
                ]
        where = f"the namespace {namespace}" if namespace else "all namespaces"
        raise SourceError(
            f"you may not list AuditReports in {where}. Choose a namespace of yours with -n or, if you may only get "
            f"reports, give the full name of one, as the workload's events do: {error}"
        ) from error


def _refuse_unknown_namespace(connection: Connection, namespace: str) -> None:
    try:
        connection.request("GET", f"{collection_path(KINDS['Namespace'])}/{namespace}")
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise SourceError(f"there is no namespace {namespace}") from error


def _named(reports: _Reports, kind: str, name: str, namespace: str) -> _Reports:
    def is_named(actual_kind: str, actual_name: str) -> bool:
        return actual_name == name and (not kind or is_of_kind(actual_kind, kind))

    found = {
        key: report
        for key, report in reports.items()
        if is_named(REPORTS.name, key[1]) or is_named(report.victim.kind, report.victim.name)
    }
    if not found:
        where = f"the namespace {namespace}" if namespace else "any namespace"
        others = listing((f"{each.victim.kind.lower()}/{each.victim.name}" for each in reports.values()), 10)
        raise SourceError(
            f"there is no AuditReport for {kind and f'{kind}/'}{name} in {where}; a workload has one only while "
            f"the operator reports findings for it{others and f', as these do: {others}'}"
        )
    return found


def _add_reports(result: ReportsResult, reports: _Reports) -> None:
    distinct: dict[str, Finding] = {}  # Several policies can report the same finding.
    for finding in sorted((f for report in reports.values() for f in report.findings), key=lambda f: f.rank):
        distinct.setdefault(finding.id, finding)
    result.findings, result.reports = list(distinct.values()), len(reports)
    result.policies = sorted({report.policy for report in reports.values()})
    for report in reports.values():
        if report.skipped:
            reason = f"these findings are from an earlier audit, because the last one skipped it: {report.skipped}"
            result.skipped.append(Skipped(subject=report.victim, reason=reason))
        if report.omitted:
            result.warnings.append(
                f"the report of {report.victim.ref} was too large, and lacks {listing(report.omitted, 9)}"
            )


def _add_policies(result: ReportsResult, connection: Connection, only: str | None, *, is_one_victim: bool) -> None:
    """Add what the reports cannot show: whether the operator works, and what it did not judge."""
    try:
        bodies = {body["metadata"]["name"]: body for body in _listed(connection, POLICIES)}
        statuses = {name: PolicyStatus.model_validate(body.get("status") or {}) for name, body in bodies.items()}
    except (ApiError, ValidationError):
        return
    if only and only not in statuses:
        raise SourceError(f"the cluster has no AuditPolicy {only}; it has {listing(statuses, 10) or 'none'}")
    if not statuses:
        _fail(result, "the cluster has no AuditPolicy, so nothing is audited")
    statuses = {name: status for name, status in statuses.items() if only in (None, name)}
    result.last_audit_time = min(filter(None, (each.last_audit_time for each in statuses.values())), default=None)
    for name, status in statuses.items():
        conditions = {each.type: each for each in status.conditions}
        if (ready := conditions.get("Ready")) is None or ready.status != "True":
            _fail(
                result,
                f"the AuditPolicy {name} is not Ready: {ready.message if ready else 'no operator has audited it'}",
            )
        elif status.last_audit_time and datetime.now(UTC) - status.last_audit_time > _OVERDUE:
            last = f"{status.last_audit_time:%Y-%m-%d %H:%M} UTC"
            _fail(result, f"the AuditPolicy {name} was last audited at {last}, so the operator may be down")
        if is_one_victim:
            continue
        incomplete = status.incomplete_namespaces
        if result.namespace in incomplete or len(incomplete) >= (MOST_INCOMPLETE_NAMESPACES if result.namespace else 1):
            _fail(result, f"the AuditPolicy {name} lacks some reports: {conditions['ReportsComplete'].message}")
        known = {each.subject.ref for each in result.skipped}
        result.skipped += [
            each
            for each in status.skipped
            if result.namespace in ("", each.subject.namespace) and each.subject.ref not in known
        ]
        result.waiting += [
            each
            for each in status.waiting
            if result.namespace in ("", each.subject.namespace) and each not in result.waiting
        ]


def _fail(result: ReportsResult, message: str) -> None:
    result.failures.append(Failure(message=message))
    result.warnings.append(message)


def _first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, ('status', *first['loc'])))}: {first['msg']}"
