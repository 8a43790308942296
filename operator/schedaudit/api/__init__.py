"""This package defines the public data formats: findings, explanations, AuditPolicy and AuditReport."""

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref

__all__ = ["Ref", "Trigger"]
