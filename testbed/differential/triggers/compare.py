"""Compare `audit` with what each trigger really did.

Recall counts the workloads that became short of pods. Precision counts only the findings about the case that was
applied: a finding about draining one node is neither right nor wrong when another node was drained.
"""

import re
from collections import Counter

from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.engine.audit import audit
from testbed.client import Json
from testbed.differential.outcome import Outcome, moment_of, snapshot_of
from testbed.differential.triggers.record import APPLIED

_COLUMNS = ("trials", "short", "predicted", "certain", "certain and true", "possible", "possible and true")


def objects(recording: Json) -> list[Json]:
    return list(recording["cluster"]["items"])


def compare(recording: Json) -> Outcome:
    trigger, case, short = Trigger(recording["trigger"]), recording["occasion"], set(recording["short"])
    if case is None:
        return Outcome()
    items = objects(recording)
    result = audit(
        snapshot_of(items, recording["version"]), PolicySpec(triggers=[trigger], suggest_fixes=False), moment_of(items)
    )
    confirmed = [finding for finding in result.findings if finding.verdict is not Verdict.POTENTIAL]
    shortages = [finding for finding in confirmed if not finding.is_about_drain]
    findings = [finding for finding in shortages if trigger in finding.triggers]
    predicted = {finding.victim.name for finding in findings}
    applied = [finding for finding in findings if trigger is Trigger.NOW or _is_about(finding, case)]
    certain = {finding.victim.name for finding in applied if finding.certain}
    possible = {finding.victim.name for finding in applied} - certain

    values = (1, *map(len, (short, short & predicted, certain, certain & short, possible, possible & short)))
    differences = [
        *(f"{name} ended up short, which was not predicted" for name in sorted(short - predicted)),
        *(f"{name} was called certain to be short, but was not" for name in sorted(certain - short)),
        *(_drain_differences(recording, confirmed) if trigger is Trigger.DRAIN else ()),
        *(f"{each.subject.name} is skipped: {each.reason}" for each in result.skipped),
        *(
            f"{finding.victim.name} is called Blocking, but has all its pods"
            for finding in shortages
            if finding.verdict is Verdict.BLOCKING and trigger is not Trigger.NOW
        ),
    ]
    return Outcome(
        Counter({f"{row} {column}": n for row in (trigger, "all") for column, n in zip(_COLUMNS, values, strict=True)}),
        [f"seed {recording['seed']}, {trigger} of {' '.join(case.values())}: {fault}" for fault in differences],
    )


def unevicted(recording: Json) -> set[str]:
    """Return the workloads, other than DaemonSets, that still had a pod on the drained node at the end."""
    names = (obj["metadata"]["name"] for obj in objects(recording) if obj["kind"] in ("Deployment", "StatefulSet"))
    left = [pod for pod, node in recording["podsAfter"].items() if node == recording["occasion"]["name"]]
    return {name for name in names if any(pod.startswith(f"{name}-") for pod in left)}


def _drain_differences(recording: Json, findings: list[Finding]) -> list[str]:
    """A shortage also explains pods that stay, because it uses up their PodDisruptionBudget.

    A workload that already holds up the drain of a cordoned node has one finding.
    """
    stayed, explained = unevicted(recording), {finding.victim.name for finding in findings}
    certain = {
        finding.victim.name
        for finding in findings
        if finding.is_about_drain and finding.certain and _is_about(finding, recording["occasion"])
    }
    return [
        *(f"{name} held up the drain, which was not predicted" for name in sorted(stayed - explained)),
        *(f"{name} was called certain to hold up the drain, but did not" for name in sorted(certain - stayed)),
    ]


def _is_about(finding: Finding, case: Json) -> bool:
    words = set(re.findall(r"[\w-]+", finding.occasion))
    subjects = {word for word in words if word.startswith("app-")} or {finding.victim.name}
    place, workload = case.get("node") or case.get("name"), case.get("workload")
    return (place is None or place in words) and (workload is None or workload in subjects)


def summary(counts: Counter[str]) -> str:
    def share(row: str, part: str, whole: str) -> str:
        count, total = counts[f"{row} {part}"], counts[f"{row} {whole}"]
        return f"{count}/{total} ({count / total:.1%})" if total else "none"

    rows = [
        f"| {row} | {counts[f'{row} trials']} | {share(row, 'predicted', 'short')} | "
        f"{share(row, 'certain and true', 'certain')} | {share(row, 'possible and true', 'possible')} |"
        for row in (*APPLIED, "all")
    ]
    return "\n".join(
        ["| Trigger | Trials | Recall | Precision, certain | Precision, possible |", "|---" * 5 + "|", *rows]
    )
