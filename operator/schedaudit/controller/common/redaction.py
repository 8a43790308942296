"""This module builds the version of a finding that a tenant may see under a policy with `hideOtherNamespaces`."""

from schedaudit.api.findings import FIX_WITHHELD, HIDDEN, Culprit, Finding

# A field that is in neither list never reaches a tenant, so a new field is hidden until someone decides otherwise.
_ABOUT_THE_VICTIM = (
    *("id", "rule", "verdict", "certain", "triggers", "victim", "missing_pods", "more_culprits", "scheduler_message"),
    *("refusal", "assumptions", "new_nodes", "managed_by", "waived", "location", "change", "symptom_rules"),
    *("stalled_rollout", "refused_evictions", "scenario"),
)
_WORDED_FOR_THE_TENANT = (
    "summary",
    "culprits",
    "occasion",
    "nodes",
    "advice",
    "cause_id",
    "cause",
    "timeline",
    "quoted_commands",
)
NO_DETAILS = "the details are left out until the workload is audited again"


def redacted(finding: Finding) -> Finding:
    """Return the tenant's version. A finding that was read from storage has none, and so loses its text and fixes."""
    fields = {name: getattr(finding, name) for name in _ABOUT_THE_VICTIM}
    if finding.for_tenant is None:
        culprits = [_without_text(culprit, finding.victim.namespace) for culprit in finding.culprits]
        return Finding(**fields, summary=NO_DETAILS, culprits=culprits)
    fields |= {name: getattr(finding.for_tenant, name) for name in _WORDED_FOR_THE_TENANT}
    fixes = [fix.for_tenant for fix in finding.fixes if fix.for_tenant]
    shown = Finding(**fields).with_fixes(fixes, finding.is_fix_search_cut)
    shown.advice += [FIX_WITHHELD] if len(fixes) < len(finding.fixes) else []
    return shown


def _without_text(culprit: Culprit, namespace: str) -> Culprit:
    ref = culprit.ref if culprit.namespace in ("", namespace) else culprit.ref._replace(namespace=HIDDEN, name=HIDDEN)
    return Culprit.of(ref, field=culprit.field, nodes=culprit.nodes)
