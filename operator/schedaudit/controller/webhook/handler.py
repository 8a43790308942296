"""Reviews changes to workloads. Whatever goes wrong here, the change is admitted."""

import asyncio
import logging
from typing import Any

import kopf
from prometheus_client import Counter, Histogram

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.workload_kinds import Controller
from schedaudit.controller.common.logs import mute_records_of
from schedaudit.controller.common.options import Address
from schedaudit.controller.manager import Replica
from schedaudit.controller.periodic_tasks import Chore
from schedaudit.controller.webhook.evaluate import judge, warm_up
from schedaudit.controller.webhook.request import Change
from schedaudit.controller.webhook.response import Answer
from schedaudit.controller.webhook.server import Server
from schedaudit.controller.webhook.tls import ServingCertificate
from schedaudit.controller.worker.admission_queries import Unanswered
from schedaudit.errors import SourceError
from schedaudit.snapshot.decode_errors import DecodeError

log = logging.getLogger(__name__)

# Both end before the API server's own timeoutSeconds, after which a warning would be lost.
_JUDGING_SECONDS = 3
_REVIEW_SECONDS = 4
_CERTIFICATE_SECONDS = 10
_REASON_CHARACTERS = 500

REVIEWS = Counter("schedaudit_admission_reviews_total", "Changes that the webhook has reviewed.", ["outcome"])
REVIEW_SECONDS = Histogram(
    "schedaudit_admission_duration_seconds",
    "The time that one review takes.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 4),
)


def install(
    address: Address, replica: Replica, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings
) -> None:
    """Call before the replica runs."""
    certificate = ServingCertificate(replica.client, replica.namespace)
    settings.admission.server = Server(address, certificate.context)
    mute_records_of(kopf.AdmissionError)  # kopf takes a denial for a handler's failure.
    replica.mirror.enable_queries(warm_up)
    replica.chores.append(
        Chore("set up admission's TLS", lambda: certificate.refresh(leading=replica.lease.held), _CERTIFICATE_SECONDS)
    )
    for outcome in ("exempt", "clean", "warned", "denied", "unchecked"):
        REVIEWS.labels(outcome)

    async def workloads(**request: Any) -> None:
        old, user = request["old"], request["userinfo"].get("username", "")
        change = Change(dict(old) if old else None, dict(request["new"]), user, request["dryrun"])
        with REVIEW_SECONDS.time():
            outcome, answer = await _review(change, replica)
        REVIEWS.labels(outcome).inc()
        request["warnings"].extend(answer.warnings)
        if answer.denial:
            raise kopf.AdmissionError(answer.denial, code=403)

    for kind in KINDS.values():
        if kind.model and issubclass(kind.model, Controller):
            kopf.on.validate(kind.group, kind.version, kind.plural, id=kind.plural, registry=registry)(workloads)


async def _review(change: Change, replica: Replica) -> tuple[str, Answer]:
    try:
        if change.is_exempt(replica.namespace):
            return "exempt", Answer()
        async with asyncio.timeout(_REVIEW_SECONDS):
            answer = await _answer(change, replica)
    except TimeoutError:
        cause = f"its time budget of {_REVIEW_SECONDS} s was spent"
    except (Unanswered, DecodeError, SourceError) as error:
        cause = str(error)
    except Exception as error:  # kopf would turn it into a denial, whatever the webhook's failurePolicy.
        log.exception("a review failed")
        cause = f"the review failed with {type(error).__name__}"
    else:
        if answer.denial:
            log.info("denied a change", extra=change.log_fields | {"denial": answer.denial})
            return "denied", answer
        if invalid := replica.policies.invalid_names():
            return "unchecked", answer.unchecked_by(invalid)
        return "warned" if answer.warnings else "clean", answer
    log.warning("admitted a change unchecked: %s", cause)
    return "unchecked", Answer.unchecked(cause)


async def _answer(change: Change, replica: Replica) -> Answer:
    policies = replica.policies.valid()
    specs = [policy.spec for policy in policies]
    results = await replica.mirror.query(judge, *change.decoded, specs, budget=_JUDGING_SECONDS)
    answer = Answer.of(zip([policy.name for policy in policies], specs, results, strict=True))
    if answer.denial and (excuse := await change.excuse(replica.client)):
        if reason := change.break_glass_reason[:_REASON_CHARACTERS]:
            fields = change.log_fields | {"reason": reason, "denial": answer.denial}
            log.warning("admitted a change by break-glass", extra=fields)
        return answer.excused(excuse)
    return answer
