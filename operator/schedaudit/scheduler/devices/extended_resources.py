"""A DeviceClass can serve an extended resource, such as nvidia.com/gpu, on nodes that do not list it."""

from schedaudit.cluster.devices import DeviceClass
from schedaudit.snapshot.snapshot import Snapshot

_IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"


def served_resources(snapshot: Snapshot, is_on_by_default: bool) -> dict[str, str]:
    """Map each such resource to its class.

    A live class with an `extendedResourceName` shows that the feature gate is on, since the field is otherwise dropped.
    """
    classes = sorted(snapshot.table(DeviceClass).values(), key=lambda each: each.name, reverse=True)
    classes.sort(key=lambda each: each.creation_order)  # The newest wins, and then the first name.
    named = (each for each in classes if each.spec.extended_resource_name and (is_on_by_default or each.is_live))
    implicit = {_IMPLICIT_PREFIX + each.name: each.name for each in classes if is_on_by_default}
    return implicit | {each.spec.extended_resource_name: each.name for each in named}
