"""An undo log lets a simulation fork the state at a cost that depends on its changes, not on the cluster's size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")


class UndoLog:
    def __init__(self) -> None:
        self._entries: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._forks = 0

    @contextmanager
    def fork(self) -> Iterator[None]:
        """Undo everything that is recorded inside the block when it ends."""
        mark = self.mark()
        self._forks += 1
        try:
            yield
        finally:
            self._forks -= 1
            self.roll_back(mark)

    def mark(self) -> int:
        return len(self._entries)

    def roll_back(self, mark: int) -> None:
        while len(self._entries) > mark:
            undo, arguments = self._entries.pop()
            undo(*arguments)

    def record(self, undo: Callable[..., object], *arguments: object) -> None:
        if self._forks:
            self._entries.append((undo, arguments))

    def put(self, mapping: dict[_K, _V], key: _K, value: _V) -> None:
        if key in mapping:
            self.record(mapping.__setitem__, key, mapping[key])
        else:
            self.record(mapping.__delitem__, key)
        mapping[key] = value

    def drop(self, mapping: dict[_K, _V], key: _K) -> None:
        """Delete the key. Undoing this puts it last, so no result may depend on the order of the mapping."""
        if key in mapping:
            self.record(mapping.__setitem__, key, mapping.pop(key))

    def assign(self, obj: object, attribute: str, value: object) -> None:
        self.record(setattr, obj, attribute, getattr(obj, attribute))
        setattr(obj, attribute, value)
