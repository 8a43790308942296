"""A trial builds a cluster, injects one fault, audits the dump, and applies the first fixes for real."""

import json
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from schedaudit.api.findings import Finding, Fix, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.engine.audit import audit
from testbed import ControlPlane, ControlPlaneError, Json
from testbed.differential.outcome import snapshot_of
from testbed.differential.random_source import RandomSource
from testbed.faults import node_failures
from testbed.faults.faults import Cause, Fault
from testbed.faults.generate import healthy_cluster
from testbed.faults.live import Key, LiveCluster
from testbed.faults.workload import Workload
from testbed.nodes import ZONE

CHECKS = ("culprit", "cause id", "no last resort", "fix works")


@dataclass(frozen=True)
class Miss:
    """The audit failed one of the `CHECKS` for this victim."""

    victim: Key
    check: str
    detail: str

    def __str__(self) -> str:
        return f"{'/'.join(self.victim)}: {self.detail}"


@dataclass
class Trial:
    """`victims` are the workloads that the fault really left short. `dumps` holds the input of each audit."""

    fault: Fault
    seed: int
    victims: list[Key] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    dumps: list[Json] = field(default_factory=list)


def run_trial(control_plane: ControlPlane, fault: Fault, seed: int) -> Trial:
    """Run a trial on an emptied control plane. The seed decides everything but the scheduler's choice among ties."""
    live, rng, trial = LiveCluster(control_plane), RandomSource(f"{fault.name} {seed}"), Trial(fault, seed)
    targets: list[Workload] = []
    while not targets:
        cluster = healthy_cluster(rng, control_plane.version)
        if any(_suits(fault, each) for each in cluster.workloads):
            targets = [each for each in live.build(cluster) if _suits(fault, each)]
    cause = fault.inject(live, rng, rng.choice(targets))
    trial.victims = sorted(live.short_at_rest())
    if trial.victims:
        findings = _audit(live, trial, cause)
        trial.misses += judge(trial.victims, findings, cause, fault.allows_last_resort)
        trial.misses += _apply_first_fixes(live, trial, cause, findings)
    return trial


def report(trial: Trial, folder: Path) -> str:
    """Save the trial's dumps in the folder, and describe its misses."""
    lines = [f"{trial.fault.name}, seed {trial.seed}:", *dict.fromkeys(map(str, trial.misses))]
    folder.mkdir(parents=True, exist_ok=True)
    for number, dump in enumerate(trial.dumps):
        path = folder / f"{trial.fault.name}-{trial.seed}{f'-after-fix-{number}' if number else ''}.json"
        path.write_text(json.dumps(dump))
        lines.append(f"the dump is in {path}")
    return "\n  ".join(lines)


def _suits(fault: Fault, workload: Workload) -> bool:
    return workload.kind != "DaemonSet" and bool(fault.suits(workload))


def _audit(live: LiveCluster, trial: Trial, cause: Cause) -> dict[Key, Finding]:
    """Return a Blocking finding for each workload that has one, preferring one that blames the fault."""
    dump = _aged(live.control_plane.dump(), timedelta(hours=cause.hours_old))
    trial.dumps.append(dump)
    result = audit(snapshot_of(dump["items"], live.control_plane.version), PolicySpec(), datetime.now(UTC))
    blocking = [finding for finding in result.findings if finding.verdict is Verdict.BLOCKING]
    blocking.sort(key=lambda finding: _blames(finding, cause))
    return {(each.victim.kind, each.victim.namespace, each.victim.name): each for each in blocking}


def _aged(dump: Json, age: timedelta) -> Json:
    """Move every timestamp back, so that the fault looks as old to an audit of the saved dump as it does here."""

    def earlier(match: re.Match[str]) -> str:
        return (datetime.fromisoformat(match[0]) - age).strftime("%Y-%m-%dT%H:%M:%SZ")

    aged: Json = json.loads(re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", earlier, json.dumps(dump)))
    return aged


def _blames(finding: Finding, cause: Cause) -> bool:
    return any(
        (each.kind, each.namespace, each.name) in cause.objects and cause.field_name in each.field
        for each in finding.culprits[:1]
    )


def judge(victims: list[Key], findings: dict[Key, Finding], cause: Cause, allows_last_resort: bool) -> list[Miss]:
    """Run the checks that need no cluster. A victim without a finding fails all checks."""
    misses = []
    cause_ids = Counter(findings[victim].cause_id for victim in victims if victim in findings)
    for victim in victims:
        if not (finding := findings.get(victim)):
            misses += [Miss(victim, check, "it has no Blocking finding") for check in CHECKS]
            continue
        if not _blames(finding, cause):
            blamed = "".join(f"{each.kind} {each.name} ({each.field})" for each in finding.culprits[:1]) or "missing"
            injected = ", ".join(f"{kind} {name}" for kind, _, name in cause.objects)
            misses.append(Miss(victim, "culprit", f"the first culprit is {blamed}, but the fault is in {injected}"))
        if not finding.cause_id or finding.cause_id != cause_ids.most_common(1)[0][0]:
            misses.append(Miss(victim, "cause id", "its causeId is missing, or is not that of the other victims"))
        if not finding.fixes:
            misses += [Miss(victim, check, "it has no fix") for check in ("no last resort", "fix works")]
        elif finding.fixes[0].last_resort and not allows_last_resort:
            detail = f"the first fix is a last resort: {finding.fixes[0].summary}"
            misses.append(Miss(victim, "no last resort", detail))
    return misses


def _apply_first_fixes(live: LiveCluster, trial: Trial, cause: Cause, findings: dict[Key, Finding]) -> list[Miss]:
    """Apply the first fix of each victim that is still short, and audit again before each further one."""
    misses = []
    short = set(trial.victims)
    waiting = [victim for victim in trial.victims if victim in findings and findings[victim].fixes]
    while waiting:
        fixes = {each: findings[each].fixes[0] for each in waiting if each in findings and findings[each].fixes}
        if not (fix := fixes.get(waiting[0])):
            misses.append(Miss(waiting.pop(0), "fix works", "it is short and has no fix after another victim's fix"))
            continue
        promised = [victim for victim in fixes if fixes[victim] == fix]
        errors = _apply(live, fix, [findings[victim] for victim in promised], cause)
        before, short = short, live.short_at_rest(tolerated=short - set(promised))
        for victim in promised:
            if left := sorted(short & {victim} | short - before):
                names = ", ".join(name for _, _, name in left)
                detail = "; ".join([f'after "{fix.summary}", these are short: {names}', *errors])
                misses.append(Miss(victim, "fix works", detail))
        waiting = [victim for victim in waiting if victim in short and victim not in promised]
        if waiting:
            findings = _audit(live, trial, cause)
    return misses


def _apply(live: LiveCluster, fix: Fix, findings: list[Finding], cause: Cause) -> list[str]:
    """Do what the fix says, and return the errors of the commands that failed."""
    if not fix.patches and not fix.commands:
        named = {each.name for finding in findings for each in finding.culprits if each.kind == "Node"}
        named |= set(re.findall(r"[\w-]+", fix.summary))
        for node in cause.broken_nodes:
            if named & {node["metadata"]["name"], node["metadata"]["labels"][ZONE]}:
                node_failures.restore(live, node)
    in_steps = [command for step in fix.manual_steps for command in re.findall(r"kubectl [^`]+", step)]
    errors = []
    for command in (*(patch.command for patch in fix.patches), *fix.commands, *in_steps):
        program, *words = shlex.split(command)
        try:
            if program != "kubectl":
                raise ControlPlaneError(f"{command}: only kubectl can be run")
            live.control_plane.kubectl(*words)
        except ControlPlaneError as error:
            errors.append(str(error))
        live.settle()  # A controller must have seen its new template before one of its pods is deleted.
    return errors
