"""A bounded table from entity hashes to their records."""

import numpy as np

from fraud_worker.arrays import Hashes, Ints
from fraud_worker.features.activity import EMPTY_RECORD, LAST
from fraud_worker.key_index import KeyIndex

_MOST_PER_CALL = 1 << 20
_KEPT_WHEN_FULL = 0.8
_MOVED_AT_ONCE = 1 << 16


class EntityTable:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.index = KeyIndex()
        # The system backs this with memory only as it fills, so growth copies nothing.
        self.records = np.zeros((limit + _MOST_PER_CALL, len(EMPTY_RECORD)))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def nbytes(self) -> int:
        return len(self) * EMPTY_RECORD.nbytes + self.index.nbytes

    def locate(self, entities: Hashes) -> Ints:
        """The slot of each entity, new ones included; -1 for a missing one. Slots hold until the next call."""
        if len(self) > self._limit:
            self._forget_least_recent()
        used = len(self)
        slots = self.index.insert(entities)
        self.records[used : len(self)] = EMPTY_RECORD
        return slots

    def _forget_least_recent(self) -> None:
        count = int(self._limit * _KEPT_WHEN_FULL)
        kept = np.sort(np.argpartition(-self.records[: len(self), LAST], count)[:count])
        self.index.retain(kept)
        for start in range(0, count, _MOVED_AT_ONCE):
            moved = kept[start : start + _MOVED_AT_ONCE]
            self.records[start : start + len(moved)] = self.records[moved]
