"""The public data formats: findings, explanations, AuditPolicy and AuditReport."""
