"""The store applies the reflectors' updates and builds the snapshots that are audited."""

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.messages import Update, UpdateType
from schedaudit.snapshot.decode import DecodeError, Decoder
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Deletion, Snapshot


class Store:
    def __init__(self) -> None:
        self._decoder = Decoder()
        self._snapshot = Snapshot.of()
        self._changes: dict[Ref, ClusterObject | Deletion] = {}
        self._unlisted: dict[str, set[tuple[str, str]]] = {}
        """For each kind that is being listed, this holds the known objects that the list has not returned yet."""
        self.undecodable: dict[Ref, str] = {}
        self.counts = dict.fromkeys(KINDS, 0)
        """This counts the objects of each kind in the last snapshot."""

    def apply(self, update: Update) -> bool:
        """Apply the update and return whether it changed anything that affects scheduling."""
        kind = update.kind
        if update.type is UpdateType.LIST_STARTED:
            self._apply_changes()
            known = [*self._snapshot.all(kind), *(ref for ref in self.undecodable if ref.kind == kind)]
            self._unlisted[kind] = {(each.namespace, each.name) for each in known}
            return False
        if update.type is UpdateType.LIST_ENDED:
            gone = [Ref(kind, namespace, name, KINDS[kind].group) for namespace, name in self._unlisted.pop(kind)]
            return sum(self._set(ref, None) for ref in gone) > 0
        return sum(self._apply_object(kind, update.type, data) for data in update.objects) > 0

    def snapshot(self, coverage: Coverage) -> Snapshot:
        self._apply_changes()
        self._snapshot = self._snapshot.with_coverage(coverage)
        return self._snapshot

    def _apply_object(self, kind: str, update_type: UpdateType, data: bytes) -> bool:
        obj: ClusterObject | DecodeError
        try:
            obj = self._decoder.decode(kind, data)
            ref = obj.ref
        except DecodeError as error:
            obj, ref = error, error.subject._replace(group=KINDS[kind].group)
        if update_type is UpdateType.LISTED:
            self._unlisted[kind].discard((ref.namespace, ref.name))
        if update_type is UpdateType.DELETED:
            return self._set(ref, None)
        if isinstance(obj, DecodeError):
            # The last decodable version stays, because that is more accurate than dropping the object.
            is_changed = self.undecodable.get(ref) != str(obj)
            self.undecodable[ref] = str(obj)
            return is_changed
        return self._set(ref, obj)

    def _set(self, ref: Ref, obj: ClusterObject | None) -> bool:
        was_undecodable = self.undecodable.pop(ref, None) is not None
        if obj == self._snapshot.get(ref.kind, ref.namespace, ref.name):
            return self._changes.pop(ref, None) is not None or was_undecodable
        change = Deletion(ref) if obj is None else obj
        is_changed = self._changes.get(ref) != change
        self._changes[ref] = change
        return is_changed or was_undecodable

    def _apply_changes(self) -> None:
        for ref, change in self._changes.items():
            self.counts[ref.kind] += (not isinstance(change, Deletion)) - (self._snapshot.get(*ref[:3]) is not None)
        self._snapshot = self._snapshot.apply(self._changes.values())
        self._changes = {}
