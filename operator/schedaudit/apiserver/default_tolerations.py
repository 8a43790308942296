"""This module adds the tolerations that every pod gets, and those that a DaemonSet's pods get."""

from functools import lru_cache

from schedaudit.cluster.taints import Toleration

_PREFIX = "node.kubernetes.io/"
_OUTAGES = (f"{_PREFIX}not-ready", f"{_PREFIX}unreachable")
_DAEMON_CONDITIONS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")


@lru_cache(maxsize=1024)
def with_default_tolerations(written: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    return written + tuple(
        Toleration(key, "Exists", effect="NoExecute", toleration_seconds=300)
        for key in _OUTAGES
        if not any(own.key in ("", key) and own.effect in ("", "NoExecute") for own in written)
    )


def with_daemon_tolerations(written: tuple[Toleration, ...], host_network: bool) -> tuple[Toleration, ...]:
    conditions = (*_DAEMON_CONDITIONS, "network-unavailable") if host_network else _DAEMON_CONDITIONS
    added = [Toleration(key, "Exists", effect="NoExecute") for key in _OUTAGES]
    added += [Toleration(_PREFIX + name, "Exists", effect="NoSchedule") for name in conditions]
    # A toleration that differs only in tolerationSeconds is replaced in its position.
    return tuple({(t.key, t.operator, t.value, t.effect): t for t in (*written, *added)}.values())


def is_automatic(toleration: Toleration) -> bool:
    return toleration.key.startswith(_PREFIX)
