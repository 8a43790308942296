"""This module derives the hashes and the object names that must stay the same across restarts and upgrades."""

import hashlib
import re

from schedaudit.cluster.meta import Ref


def short_hash(*parts: object, length: int = 8) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:length]


def hashed_name(stem: str, digest: str) -> str:
    """Return a valid object name of at most 63 characters."""
    readable = re.sub("[^a-z0-9]+", "-", stem.lower())[: 62 - len(digest)].strip("-")
    return f"{readable}-{digest}" if readable else digest


def report_name(policy: str, victim: Ref) -> str:
    return hashed_name(f"{victim.kind}-{victim.name}", short_hash(policy, victim.group, victim.kind, victim.name))
