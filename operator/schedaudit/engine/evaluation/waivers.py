"""A waiver accepts a finding. It comes from the policy or from annotations on the victim."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from schedaudit.api.findings import Waived
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.clock import Clock, parse_time
from schedaudit.cluster.meta import Ref
from schedaudit.snapshot.workload import Workload

WAIVE, REASON, UNTIL = "schedaudit.io/waive", "schedaudit.io/waive-reason", "schedaudit.io/waive-until"
Warn = Callable[[Ref, str], None]


def waiver_for(rule: str, victim: Workload, policy: PolicySpec, clock: Clock, warn: Warn) -> Waived | None:
    waivers = _offered(rule, victim, policy, warn)
    return next((waived for waived in waivers if not (waived.expires and clock.has_passed(waived.expires))), None)


def _offered(rule: str, victim: Workload, policy: PolicySpec, warn: Warn) -> Iterator[Waived]:
    ref = victim.ref
    for waiver in policy.waivers:
        pairs = (
            (rule, waiver.rule),
            (ref.kind, waiver.kind),
            (ref.namespace, waiver.namespace),
            (ref.name, waiver.name),
        )
        if all(fnmatchcase(value, pattern) for value, pattern in pairs):
            yield Waived(reason=waiver.reason, expires=waiver.expires)
    if not any(fnmatchcase(rule, pattern.strip()) for pattern in victim.annotation(WAIVE).split(",")):
        return
    reason, until = victim.annotation(REASON).strip(), victim.annotation(UNTIL)
    if not policy.allow_waiver_annotations:
        warn(ref, f"{WAIVE} is ignored, since the policy given does not set allowWaiverAnnotations")
    elif not reason:
        warn(ref, f"{WAIVE} is ignored, since {REASON} gives no reason")
    elif until and parse_time(until) is None:
        warn(ref, f"{WAIVE} is ignored, since {UNTIL} is not a date such as 2030-01-31")
    else:
        yield Waived(reason=reason[:500], expires=parse_time(until))
