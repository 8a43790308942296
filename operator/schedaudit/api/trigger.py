"""The ordinary events that are rehearsed on a snapshot."""

from enum import StrEnum


class Trigger(StrEnum):
    NOW = "now"
    RESTART = "restart"
    ROLLOUT = "rollout"
    SCALE = "scale"
    DRAIN = "drain"
    ZONE_LOSS = "zone-loss"


DEFAULT_TRIGGERS = (Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT, Trigger.SCALE)
