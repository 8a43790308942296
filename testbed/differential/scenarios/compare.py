"""Compare `simulate` with what each scenario really did.

A scenario went wrong if a drain stalled, a pod was deleted by force, or a workload was short at the end. It counts as
predicted if a finding names a workload that really stalled or, if none did, one that was really hurt.
"""

from collections import Counter

from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import ScenarioSpec
from schedaudit.api.scenario_result import Outcome as Said
from schedaudit.engine.simulate import simulate
from testbed.client import Json
from testbed.differential.outcome import Outcome, moment_of, snapshot_of


def objects(recording: Json) -> list[Json]:
    return list(recording["cluster"]["items"])


def compare(recording: Json) -> Outcome:
    items, spec = objects(recording), ScenarioSpec.model_validate({"steps": recording["steps"]})
    result = simulate(snapshot_of(items, recording["version"]), spec, PolicySpec(suggest_fixes=False), moment_of(items))
    findings = [finding for finding in result.findings if finding.verdict is Verdict.LATENT]
    named, certain = {f.victim.name for f in findings}, {f.victim.name for f in findings if f.certain}
    stalled, short, forced = (set(recording[key]) for key in ("stalled", "short", "forced"))
    hurt, has_failed = stalled | short | forced, bool(stalled or short)
    is_missed = bool(hurt) and (named.isdisjoint(stalled or hurt) or (has_failed and result.outcome is Said.COMPLETES))
    # A stall ends the scenario before it can hurt its other certain victims.
    is_false = (result.outcome is Said.FAILS and not has_failed) or bool(certain - hurt and not stalled)
    is_hedged = result.outcome is Said.MAY_FAIL or (result.outcome is Said.COMPLETES and bool(named - certain))
    counts = {
        "scenarios": 1,
        "went wrong": bool(hurt),
        "predicted": bool(hurt) and not is_missed,
        "false alarms": is_false,
        "hedged": is_hedged,
        "hedged and went wrong": is_hedged and bool(hurt),
        "victims": len(hurt),
        "victims named": len(hurt & named),
        "stalled": bool(stalled),
    }
    really = f"stalled {sorted(stalled)}, forced {sorted(forced)}, short {sorted(short)}"
    differences = [f"not predicted: {really}"] * is_missed + [f"false alarm: {really}"] * is_false
    differences += (f"{each.subject.name} is skipped: {each.reason}" for each in result.skipped)
    return Outcome(
        Counter({name: int(value) for name, value in counts.items()}),
        [f"seed {recording['seed']}, {recording['steps']}: {fault}; said: {result.summary}" for fault in differences],
    )


def summary(counts: Counter[str]) -> str:
    return (
        f"{counts['scenarios']} scenarios, of which {counts['went wrong']} went wrong ({counts['stalled']} stalled)\n"
        f"recall: {counts['predicted']} of {counts['went wrong']} scenarios, and "
        f"{counts['victims named']} of {counts['victims']} victims\n"
        f"certain false alarms: {counts['false alarms']}\n"
        f"hedged: {counts['hedged']} ({counts['hedged'] / counts['scenarios']:.0%}), of which "
        f"{counts['hedged and went wrong']} went wrong"
    )
