"""This module holds the one mechanism by which computed values are remembered."""

from collections.abc import Callable, Hashable
from operator import is_not
from typing import Any, TypeVar

_T = TypeVar("_T")
_Entries = dict[Hashable, tuple[tuple[object, ...], Any]]
_ABSENT: Any = object()


class Memo:
    """A Memo remembers values that were computed from the object that owns it, and is freed with that object.

    A value that also depends on other immutable objects names them as `inputs`. It is computed again when one of them
    is no longer the same object, so no caller has to invalidate anything.
    """

    __slots__ = ("_entries", "_inherited", "_size")

    def __init__(self, size: int | None = None) -> None:
        """With a `size`, the oldest value is dropped once there are more."""
        self._size = size
        self._entries: dict[Hashable, Any] = {}
        """A value that has inputs is paired with them. Most have none, and are stored as they are to save memory."""
        self._inherited: _Entries | None = None

    def get(self, key: Hashable, compute: Callable[[], _T], *inputs: object) -> _T:
        """One key must always come with the same number of inputs."""
        entry = self._entries.get(key, _ABSENT)
        if entry is _ABSENT or (inputs and any(map(is_not, entry[0], inputs))):
            entry = self._entries[key] = (inputs, compute()) if inputs else compute()
            if self._size is not None and len(self._entries) > self._size:
                self._entries.pop(next(iter(self._entries), None), None)
        value: _T = entry[1] if inputs else entry
        return value

    def put(self, key: Hashable, value: object) -> None:
        self._entries[key] = value

    def revise(self, key: Hashable, update: Callable[[_T | None], _T], *inputs: object) -> _T:
        """Work like `get`, but give `update` the value of an earlier version of the owner, if it had these inputs."""

        def compute() -> _T:
            earlier = self._shared().get(key)
            value = update(earlier[1] if earlier and not any(map(is_not, earlier[0], inputs)) else None)
            # A first value is shared with all related versions. A revised one goes only to later versions.
            self._inherited = dict(self._shared()) if earlier else self._shared()
            self._inherited[key] = inputs, value
            return value

        return self.get(key, compute, *inputs)

    def successor(self) -> "Memo":
        """Return the Memo for the next version of the owner."""
        memo = Memo(self._size)
        memo._inherited = self._shared()
        return memo

    def _shared(self) -> _Entries:
        if self._inherited is None:  # Most memos have no versions, and a large cluster has 100,000 of them.
            self._inherited = {}
        return self._inherited
