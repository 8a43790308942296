"""Each trigger of an audit has the module of the same name here, with a class of the same name."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module

from schedaudit.api.trigger import Trigger
from schedaudit.simulation.triggers.base import TriggerModel


@cache
def model_of(trigger: Trigger) -> type[TriggerModel]:
    module = import_module(f"{__name__}.{trigger.name.lower()}")
    model: type[TriggerModel] = getattr(module, trigger.name.title().replace("_", ""))
    return model


def are_incremental(triggers: Iterable[Trigger]) -> bool:
    return all(model_of(each).is_incremental for each in triggers if each not in (Trigger.NOW, Trigger.SCENARIO))
