"""This module serves AdmissionReviews of workloads. If anything fails here, the change is admitted."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import kopf
from aiohttp import web
from prometheus_client import Counter, Histogram

from schedaudit.controller.common.logs import mute_records_of
from schedaudit.controller.common.options import Address
from schedaudit.controller.http_server import listen
from schedaudit.controller.manager import Manager, PeriodicTask
from schedaudit.controller.webhook.certificates import ServingCertificate
from schedaudit.controller.webhook.evaluate import check_change, warm_up
from schedaudit.controller.webhook.request import Change
from schedaudit.controller.webhook.response import Response
from schedaudit.controller.worker.admission_queries import QueryError
from schedaudit.errors import SourceError
from schedaudit.snapshot.decode import DecodeError

log = logging.getLogger(__name__)

# Both timeouts are shorter than the webhook's timeoutSeconds, after which the API server would drop a warning.
_SIMULATION_TIMEOUT_SECONDS = 3
_REVIEW_TIMEOUT_SECONDS = 4
_CERTIFICATE_SECONDS = 10
_REASON_CHARACTERS = 500
_MAX_REVIEW_BYTES = 8 * 2**20  # A review holds the old and the new object, each of up to 3 MiB.
_ANY_WORKLOAD = {"group": "apps", "version": "v1", "resource": "deployments"}
"""kopf knows only the CRDs that existed when it started, so every review is passed to it under this resource."""

REVIEWS = Counter("schedaudit_admission_reviews_total", "Changes that the webhook has reviewed.", ["outcome"])
REVIEW_SECONDS = Histogram(
    "schedaudit_admission_duration_seconds",
    "The time that one review takes.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 4),
)


def install(
    address: Address, manager: Manager, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings
) -> None:
    """Register the webhook with kopf. Call this before the manager runs."""
    certificate = ServingCertificate(manager.client, manager.namespace)
    settings.admission.server = Server(address, certificate.context)
    mute_records_of(kopf.AdmissionError)  # kopf logs a denial as if the handler had failed.
    manager.cache.warm_up = warm_up
    refresh = PeriodicTask("set up TLS", lambda: certificate.refresh(leading=manager.lease.held), _CERTIFICATE_SECONDS)
    manager.periodic_tasks.append(refresh)
    for outcome in ("exempt", "clean", "warned", "denied", "unchecked"):
        REVIEWS.labels(outcome)

    async def workloads(**request: Any) -> None:
        old, user = request["old"], request["userinfo"].get("username", "")
        change = Change(dict(old) if old else None, dict(request["new"]), user, request["dryrun"])
        with REVIEW_SECONDS.time():
            outcome, response = await _review(change, manager)
        REVIEWS.labels(outcome).inc()
        request["warnings"].extend(response.warnings)
        if response.denial:
            raise kopf.AdmissionError(response.denial, code=403)

    kopf.on.validate(*_ANY_WORKLOAD.values(), id="workloads", registry=registry)(workloads)


async def _review(change: Change, manager: Manager) -> tuple[str, Response]:
    try:
        if change.is_exempt(manager.namespace):
            return "exempt", Response()
        async with asyncio.timeout(_REVIEW_TIMEOUT_SECONDS):
            response = await _evaluate(change, manager)
    except TimeoutError:
        cause = f"the review timed out after {_REVIEW_TIMEOUT_SECONDS} s"
    except (QueryError, DecodeError, SourceError) as error:
        cause = str(error)
    except Exception as error:  # kopf would turn it into a denial, whatever the webhook's failurePolicy.
        log.exception("a review failed")
        cause = f"the review failed with {type(error).__name__}"
    else:
        if response.denial:
            log.info("denied a change", extra=change.log_fields | {"denial": response.denial})
            return "denied", response
        if invalid := manager.policies.invalid_names():
            return "unchecked", response.unchecked_by(invalid)
        return "warned" if response.warnings else "clean", response
    log.warning("admitted a change unchecked: %s", cause)
    return "unchecked", Response.unchecked(cause)


async def _evaluate(change: Change, manager: Manager) -> Response:
    policies = manager.policies.valid()
    specs = [policy.spec for policy in policies]
    results = await manager.cache.query(check_change, *change.decoded, specs, timeout=_SIMULATION_TIMEOUT_SECONDS)
    response = Response.of(zip([policy.name for policy in policies], specs, results, strict=True))
    if response.denial and (exemption := await change.why_not_denied(manager.client)):
        if reason := change.break_glass_reason[:_REASON_CHARACTERS]:
            fields = change.log_fields | {"reason": reason, "denial": response.denial}
            log.warning("admitted a change by break-glass", extra=fields)
        return response.with_exemption(exemption)
    return response


@dataclass(frozen=True)
class Server:
    """This replaces kopf's server, which refuses large reviews and must restart to change its certificate."""

    address: Address
    context: ssl.SSLContext

    async def __call__(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        async def serve(request: web.Request) -> web.Response:
            try:
                review = await request.json()
                # kopf would keep a record of each uid for ever. The old object still carries the uid.
                review["request"]["object"]["metadata"].pop("uid", None)
                review["request"]["resource"] = _ANY_WORKLOAD
            except (ValueError, LookupError, TypeError, AttributeError):
                raise web.HTTPBadRequest(text="The body is not an AdmissionReview of a create or an update.") from None
            return web.json_response(await fn(review))

        application = web.Application(client_max_size=_MAX_REVIEW_BYTES)
        application.router.add_post("/workloads", serve)
        async with listen(application, self.address, self.context):
            yield kopf.WebhookClientConfig()  # The manifests register the webhook, so kopf needs no address.
            await asyncio.Event().wait()
