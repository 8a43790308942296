"""These modules write AuditReports, events and status."""
