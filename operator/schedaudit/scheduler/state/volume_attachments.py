"""How many of each CSI driver's volumes are attached to each node."""

from collections.abc import Collection

import numpy as np

from schedaudit.scheduler.state.topology import Counts

Attachment = tuple[str, str]
"""A CSI driver, and what identifies one of its volumes."""


class AttachSlots:
    def __init__(self) -> None:
        self._taken: dict[str, Counts] = {}
        self._users: dict[Attachment, dict[int, int]] = {}
        self._recorded: set[tuple[Attachment, int]] = set()

    def taken(self, driver: str, nodes: int) -> Counts:
        """On each of the first `nodes`. The array changes with the placement."""
        taken = self._taken.get(driver)
        if taken is None:
            taken = self._taken[driver] = np.zeros(nodes, dtype=np.int64)
        elif len(taken) < nodes:
            taken = self._taken[driver] = np.pad(taken, (0, 2 * nodes - len(taken)))
        return taken[:nodes]

    def in_use_on(self, attachment: Attachment) -> Collection[int]:
        return self._users.get(attachment, ())

    def record(self, attachment: Attachment, node: int) -> None:
        """A VolumeAttachment, which outlasts its pods. Record them all before any use."""
        if (attachment, node) not in self._recorded:
            self._recorded.add((attachment, node))
            self.taken(attachment[0], node + 1)[node] += 1

    def use(self, attachment: Attachment, node: int, sign: int) -> None:
        """A pod with the volume comes (1) or goes (-1)."""
        users = self._users.setdefault(attachment, {})
        before = users.pop(node, 0)
        if before + sign:
            users[node] = before + sign
        elif not users:
            del self._users[attachment]
        if not (before and before + sign) and (attachment, node) not in self._recorded:
            self.taken(attachment[0], node + 1)[node] += sign
