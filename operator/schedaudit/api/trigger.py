"""A trigger is an ordinary event that is simulated on a snapshot."""

from enum import StrEnum


class Trigger(StrEnum):
    # RESTART to ZONE_LOSS are simulated by the modules of the same names in simulation/triggers/, in this order.
    NOW = "now", "now"
    RESTART = "restart", "on a restart"
    ROLLOUT = "rollout", "on a rollout"
    SCALE = "scale", "at an HPA's maximum"
    DRAIN = "drain", "on a drain"
    ZONE_LOSS = "zone-loss", "on the loss of a zone"
    SCENARIO = "scenario", "in the scenario"

    phrase: str  # It completes the sentence "The workload is short of pods ...".

    def __new__(cls, value: str, phrase: str = "") -> "Trigger":
        member = str.__new__(cls, value)
        member._value_, member.phrase = value, phrase
        return member


AUDIT_TRIGGERS = tuple(trigger for trigger in Trigger if trigger is not Trigger.SCENARIO)
"""An audit can simulate these. Only `simulate` plays a scenario."""
DEFAULT_TRIGGERS = (Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT, Trigger.SCALE)
