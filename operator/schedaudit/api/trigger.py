"""A trigger is an ordinary event that is simulated on a snapshot."""

from enum import StrEnum


class Trigger(StrEnum):
    # Each member but NOW is simulated by the module of the same name in simulation/triggers/, in this order.
    NOW = "now", "now"
    RESTART = "restart", "on a restart"
    ROLLOUT = "rollout", "on a rollout"
    SCALE = "scale", "at its HPA's maximum"
    DRAIN = "drain", "on a drain"
    ZONE_LOSS = "zone-loss", "on the loss of a zone"

    phrase: str  # It completes the sentence "The workload is short of pods ...".

    def __new__(cls, value: str, phrase: str = "") -> "Trigger":
        member = str.__new__(cls, value)
        member._value_, member.phrase = value, phrase
        return member


DEFAULT_TRIGGERS = (Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT, Trigger.SCALE)
