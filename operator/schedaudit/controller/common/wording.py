"""Reports, events, alerts and admission warnings share these phrases and limits on text."""

from schedaudit.api.findings import Finding, StalledRollout, Verdict
from schedaudit.text import count, stuck_rollout


def clip(text: str, max_bytes: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= max_bytes else encoded[: max_bytes - 3].decode(errors="ignore") + "..."


def one_line(text: str) -> str:
    """Replace each control character with a space."""
    return "".join(character if character.isprintable() else " " for character in text)


def stalled(rollout: StalledRollout) -> str:
    return stuck_rollout(rollout.updated, rollout.wanted, rollout.old_serving)


def impact(finding: Finding) -> str:
    """Say what happens, or would happen, to the victim's pods. This is empty if the finding does not tell."""
    if finding.stalled_rollout:
        return stalled(finding.stalled_rollout)
    if finding.is_about_drain:
        return f"{count(finding.refused_evictions, 'pod')} cannot be evicted"
    is_short = finding.missing_pods and finding.verdict is not Verdict.POTENTIAL
    return f"{count(finding.missing_pods, 'pod')} short" if is_short else ""
