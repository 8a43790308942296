"""These are the kinds that schedaudit's own CRDs define."""

from schedaudit.api.crd import GROUP, VERSION
from schedaudit.cluster.kinds import Kind

POLICIES = Kind("AuditPolicy", GROUP, VERSION, "auditpolicies", namespaced=False)
REPORTS = Kind("AuditReport", GROUP, VERSION, "auditreports", namespaced=True)
