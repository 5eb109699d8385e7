"""A bounded hash table from entity hashes to their records."""

import numpy as np

from fraud_worker.arrays import Array, Floats, Hashes, Ints, kernel
from fraud_worker.features.activity import LAST, RECORD_WIDTH, clear

MOST_PER_CALL = 1 << 20
_KEPT_WHEN_FULL = 0.8


class EntityTable:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        # The system backs these with memory only as they fill, so growth copies nothing.
        self.keys = np.zeros(limit + MOST_PER_CALL, np.uint64)
        self.records = np.zeros((limit + MOST_PER_CALL, RECORD_WIDTH))
        self._index = np.zeros(1 << 16, np.uint32)
        self._used = 0

    def __len__(self) -> int:
        return self._used

    @property
    def nbytes(self) -> int:
        return self._used * 8 * (1 + RECORD_WIDTH) + self._index.nbytes

    def locate(self, entities: Hashes) -> Ints:
        """The slot of each entity, new ones included; -1 for a missing one. Slots hold until the next call."""
        if self._used > self._limit:
            oldest_kept = np.argpartition(-self.records[: self._used, LAST], int(self._limit * _KEPT_WHEN_FULL))
            self._used = _keep(self.keys, self.records, np.sort(oldest_kept[: int(self._limit * _KEPT_WHEN_FULL)]))
            self._index = _build_index(self.keys[: self._used], len(self._index))
        if (needed := int(1.5 * (self._used + entities.size))) > len(self._index):
            self._index = _build_index(self.keys[: self._used], 1 << needed.bit_length())
        slots, self._used = _locate(self._index, self.keys, self.records, self._used, entities.flatten())
        return slots.reshape(entities.shape)


@kernel
def _locate(index: Array, keys: Hashes, records: Floats, used: int, entities: Hashes) -> tuple[Ints, int]:
    mask = len(index) - 1
    slots = np.empty(len(entities), np.int64)
    # A first pass without branches lets the cache misses overlap.
    for row in range(len(entities)):
        slots[row] = np.int64(index[np.int64(entities[row]) & mask]) - 1
    for row in range(len(entities)):
        key = entities[row]
        if key == 0:
            slots[row] = -1
        elif slots[row] < 0 or keys[slots[row]] != key:
            place = np.int64(key) & mask
            while index[place] and keys[index[place] - 1] != key:
                place = (place + 1) & mask
            if not index[place]:
                keys[used] = key
                clear(records[used])
                used += 1
                index[place] = used
            slots[row] = index[place] - 1
    return slots, used


@kernel
def _build_index(keys: Hashes, size: int) -> Array:
    index = np.zeros(size, np.uint32)
    for slot in range(len(keys)):
        place = np.int64(keys[slot]) & (size - 1)
        while index[place]:
            place = (place + 1) & (size - 1)
        index[place] = slot + 1
    return index


@kernel
def _keep(keys: Hashes, records: Floats, slots: Ints) -> int:
    for new, old in enumerate(slots):
        keys[new] = keys[old]
        for field in range(RECORD_WIDTH):
            records[new, field] = records[old, field]
    return len(slots)
