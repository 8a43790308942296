"""This module makes a policy's reports of one kind match their drafts, with as few writes as possible."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedaudit.api.report import VERDICT_LABEL
from schedaudit.controller.common.client import (
    Body,
    Client,
    ignore_status,
    is_about_the_object,
    namespace_is_terminating,
    owned_by_policy,
)
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import Backoff, TokenBucket
from schedaudit.controller.common.report_content import ReportDraft
from schedaudit.controller.publish.report_cache import Key, ReportCache, StoredReport
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)


@dataclass
class _History:
    """This records this replica's writes to one report."""

    written: ReportDraft | None = None
    version: int = 0
    backoff: Backoff = field(default_factory=Backoff)
    is_refused: bool = False
    evidence_limit: TokenBucket = field(default_factory=lambda: TokenBucket(per_second=1 / 60, burst=5))
    """This limits writes that change only the evidence, which differs at every audit on a busy cluster."""


class ReportWriter:
    def __init__(self, client: Client, cache: ReportCache, write_limit: TokenBucket) -> None:
        self._client = client
        self._cache = cache
        self._write_limit = write_limit
        self._histories: dict[Key, _History] = {}

    @property
    def write_error(self) -> str:
        """This describes a failure that is not particular to one report."""
        return next((h.backoff.error for h in self._histories.values() if h.backoff.error and not h.is_refused), "")

    @property
    def refusals(self) -> dict[Key, str]:
        """These describe the single reports that the API server refuses."""
        return {key: h.backoff.error for key, h in self._histories.items() if h.backoff.error and h.is_refused}

    async def write(self, policy: Policy, drafts: Mapping[Key, ReportDraft]) -> None:
        """Write what the rate limit allows, in order, and leave the rest for the next call."""
        own, kind = self._cache.of_policy(policy.name), self._cache.kind
        unwanted = [key for key, stored in own.items() if key not in drafts and not stored.is_terminating]
        self._histories = {key: self._histories.get(key) or _History() for key in (*unwanted, *drafts)}
        # Retries come last, so that one namespace's refused reports do not use up the rate limit.
        for key, history in sorted(self._histories.items(), key=lambda item: item[1].is_refused):
            wanted = drafts.get(key)
            if history.backoff.waiting:
                continue
            if wanted and not self._needs_write(policy, self._cache.get(key), wanted, history):
                history.backoff.error = ""
                continue
            if not self._write_limit.take():
                return
            try:
                if wanted:
                    history.version, history.written = await self._put(policy, key, wanted), wanted
                else:
                    await self._client.delete(kind, *key)
                    self._cache.forget(key)
                history.backoff.reset()
                history.is_refused = False
            except ApiError as error:
                message = history.backoff.error
                if error.status == 404 and self._cache.get(key):
                    self._cache.forget(key)
                elif error.status != 409 and not namespace_is_terminating(error):  # The watch resolves a conflict.
                    message = f"cannot write {kind.name} {'/'.join(key)}: {error}"
                    history.is_refused = is_about_the_object(error)
                    log.warning("%s", message, extra={"policy": policy.name})
                history.backoff.fail(message)

    def _needs_write(self, policy: Policy, stored: StoredReport | None, wanted: ReportDraft, history: _History) -> bool:
        if stored is None:
            return True
        if history.written and history.version == stored.version:
            # Compare with what was written, because an older CRD or a mutating webhook may alter the stored copy.
            if history.written.fingerprint == wanted.fingerprint and history.written.content != wanted.content:
                return history.evidence_limit.take()
            return history.written.content != wanted.content
        return stored.content != wanted.content or stored.metadata != _metadata(policy, stored.metadata, wanted)

    async def _put(self, policy: Policy, key: Key, wanted: ReportDraft) -> int:
        namespace, name = key
        stored = self._cache.get(key)
        metadata = _metadata(policy, stored.metadata if stored else {"namespace": namespace, "name": name}, wanted)
        answer = await self._client.save(
            self._cache.kind, {"metadata": metadata} | self._cache.fields_for(wanted.content)
        )
        return self._cache.remember(answer).version


def _metadata(policy: Policy, present: Body, wanted: ReportDraft) -> Body:
    """Add the operator's labels and ownerReference, and keep any other labels and annotations."""
    own = owned_by_policy(policy.name, policy.uid)
    return present | own | {"labels": present.get("labels", {}) | own["labels"] | {VERDICT_LABEL: wanted.verdict}}


async def delete_orphans(client: Client, cache: ReportCache, policies: set[str], write_limit: TokenBucket) -> None:
    """Delete the reports of deleted policies. The garbage collector takes half a minute to discover a new CRD."""
    for key, report in cache.all().items():
        if report.policy not in (None, *policies) and not report.is_terminating and write_limit.take():
            with ignore_status(400, 403, 422):  # An admission policy of one namespace must not stop the main loop.
                await client.delete(cache.kind, *key)
            cache.forget(key)
