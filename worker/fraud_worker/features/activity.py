"""What each entity has done lately: the record that holds it, and the kernel that reads and updates it.

Facts merge only by sum, minimum, maximum and union, so the same rows give the same record in any order.
"""

import math

import numpy as np

from fraud_worker.arrays import Array, Floats, Floats32, Hashes, Ints, kernel
from fraud_worker.durations import DAY, HOUR, MINUTE
from fraud_worker.messages.hashing import mix

SCALES = (5 * MINUTE, HOUR, DAY, 5 * DAY, 30 * DAY)
"""A row's part in a sum falls by a factor of e in this time."""
_MINUTES, _HOUR, _DAY, _DAYS, _MONTH = range(len(SCALES))

LARGE, NEW_PAIR = 1, 2
"""Flags. They depend on the order of rows, so the journal holds them as served."""

LAST, FIRST, LAST_LARGE, LAST_ALERT, _SUMS = range(5)
_ONE, _AMOUNT, _IS_LARGE, _IS_NEW, _USUAL, _USUAL_SQUARED = range(6)
_SUMMED = (
    *((_ONE, scale) for scale in range(len(SCALES))),
    *((_AMOUNT, scale) for scale in (_HOUR, _DAY, _DAYS, _MONTH)),
    *((_IS_LARGE, scale) for scale in (_DAY, _DAYS, _MONTH)),
    *((_IS_NEW, scale) for scale in (_HOUR, _DAY)),
    *((term, _MONTH) for term in (_USUAL, _USUAL_SQUARED)),
)
_TERM_OF, _SCALE_OF = np.array(_SUMMED).T.copy()
_COUNTS, _SPENT, _LARGES, _NEWS, _USUALS = 0, 5, 9, 12, 14
SUM_COUNT = len(_SUMMED)

# Two Bloom filters of the card's partners: for the season of its last row, and the one before.
_SEASON, _FILTER_WORDS = 90 * DAY, 3
FILTERS = _SUMS + SUM_COUNT
RECORD_WIDTH = FILTERS + 2 * _FILTER_WORDS
EMPTY_RECORD = np.array([-np.inf, np.inf, -np.inf, -np.inf, *[0.0] * (RECORD_WIDTH - _SUMS)])

FEATURES = (
    ("count_5m", "this {entity} had about {count} other transactions within minutes"),
    ("count_1h", "this {entity} had about {count} other transactions in the last hour"),
    ("count_1d", "this {entity} had about {count} other transactions in the last day"),
    ("count_5d", "this {entity} had about {count} other transactions in the last 5 days"),
    ("count_30d", "this {entity} had about {count} other transactions in the last month"),
    ("burst", "this {entity}'s last hour is {number} standard deviations busier than usual"),
    ("amount_ratio", "amount is {number} times this {entity}'s average"),
    ("amount_spread", "amount is {number} standard deviations from this {entity}'s average"),
    ("usual_amount", "this {entity}'s usual amount is {money}"),
    ("recent_ratio_1h", "this {entity}'s amounts in the last hour are {number} times its average"),
    ("recent_ratio_1d", "this {entity}'s amounts in the last day are {number} times its average"),
    ("recent_ratio_5d", "this {entity}'s amounts in the last 5 days are {number} times its average"),
    ("large_1d", "this {entity} had about {count} unusually large amounts in the last day"),
    ("large_5d", "this {entity} had about {count} unusually large amounts in the last 5 days"),
    ("since_large", "this {entity}'s last unusually large amount was {duration} ago"),
    ("new_pairs_1h", "this {entity} had about {count} first-time partners in the last hour"),
    ("new_pairs_1d", "this {entity} had about {count} first-time partners in the last day"),
    ("new_pair", "first time that this {entity} and its partner meet: {yes}"),
    ("since_last", "this {entity} was last seen {duration} ago"),
    ("age", "this {entity} was first seen {duration} ago"),
)
FEATURE_COUNT = len(FEATURES)
MONTH_COUNT_FEATURE, AGE_FEATURE = 4, FEATURE_COUNT - 1


@kernel
def fold(
    records: Floats,
    slots: Ints,
    entities: Hashes,
    time: Floats,
    amount: Floats32,
    flags: Array,
    features: Floats32,
    before: Floats,
) -> None:
    """Add each row to its entities' records; a negative slot is a missing entity.

    To serve rows, pass `features` [row, entity, feature] and `before` [row, entity, record]. They and `flags` are
    then filled from the records as they were ahead of each row. To fold the journal, pass them empty.
    """
    serving = len(features) > 0
    words = records.view(np.uint64)
    decay, weight, sums, terms = np.ones(len(SCALES)), np.ones(len(SCALES)), np.empty(SUM_COUNT), np.ones(6)
    for row in range(len(time)):
        now, value, card = time[row], abs(float(amount[row])), slots[row, 0] if slots.shape[1] else -1
        if serving:
            for entity in range(slots.shape[1]):
                if slots[row, entity] >= 0:
                    for field in range(RECORD_WIDTH):
                        before[row, entity, field] = records[slots[row, entity], field]
        if card >= 0:
            _turn_season(words, card, records[card, LAST], now)
            for entity in range(1, slots.shape[1]):
                partner = entities[row, entity]
                if partner and not _meet(words, card, partner, records[card, LAST], now) and serving:
                    flags[row, entity] |= NEW_PAIR
                    flags[row, 0] |= NEW_PAIR
        for entity in range(slots.shape[1]):
            slot = slots[row, entity]
            if slot < 0:
                continue
            gap = now - records[slot, LAST]
            for scale in range(len(SCALES)):
                faded = math.exp(-abs(gap) / SCALES[scale]) if abs(gap) < 40 * SCALES[scale] else 0.0
                decay[scale], weight[scale] = (faded, 1.0) if gap >= 0 else (1.0, faded)
            for index in range(SUM_COUNT):
                sums[index] = records[slot, _SUMS + index] * decay[_SCALE_OF[index]]
            if serving:
                flags[row, entity] |= _describe(
                    records, slot, sums, now, value, flags[row, entity], features, row, entity
                )
            large = 1.0 if flags[row, entity] & LARGE else 0.0
            terms[_AMOUNT], terms[_IS_LARGE], terms[_IS_NEW] = (
                value,
                large,
                1.0 if flags[row, entity] & NEW_PAIR else 0.0,
            )
            terms[_USUAL], terms[_USUAL_SQUARED] = value * (1 - large), value * value * (1 - large)
            for index in range(SUM_COUNT):
                records[slot, _SUMS + index] = sums[index] + terms[_TERM_OF[index]] * weight[_SCALE_OF[index]]
            records[slot, LAST] = max(records[slot, LAST], now)
            records[slot, FIRST] = min(records[slot, FIRST], now)
            if large:
                records[slot, LAST_LARGE] = max(records[slot, LAST_LARGE], now)


@kernel
def _describe(
    records: Floats, slot: int, sums: Floats, now: float, value: float, flag: int, out: Floats32, row: int, entity: int
) -> int:
    """Write the features, in the order of FEATURES, over NaN. Return LARGE or 0."""
    for scale in range(len(SCALES)):
        out[row, entity, scale] = sums[_COUNTS + scale] if sums[_COUNTS + scale] > 0.01 else 0.0
    count, age = sums[_COUNTS + _MONTH], max(now - records[slot, FIRST], 0.0)
    expected = count * HOUR / min(age + DAY / 4, SCALES[_MONTH])
    # Busy entities vary by more than chance, with the time of day above all.
    out[row, entity, 5] = max(0.0, (sums[_COUNTS + _HOUR] - expected) / math.sqrt(1 + expected + expected**2 / 4))
    for index in range(2):
        out[row, entity, 12 + index] = sums[_LARGES + index] if sums[_LARGES + index] > 0.01 else 0.0
        out[row, entity, 15 + index] = sums[_NEWS + index] if sums[_NEWS + index] > 0.01 else 0.0
    out[row, entity, 17] = 1.0 if flag & NEW_PAIR else 0.0
    out[row, entity, AGE_FEATURE] = min(age, SCALES[_MONTH])
    if records[slot, LAST] > -np.inf:
        out[row, entity, 18] = max(now - records[slot, LAST], 0.0)
    if now - records[slot, LAST_LARGE] < SCALES[_MONTH]:
        out[row, entity, 14] = max(now - records[slot, LAST_LARGE], 0.0)
    usual_count = count - sums[_LARGES + 2]
    if usual_count < 0.01 or sums[_USUALS] < 1e-9 * usual_count:
        return 0
    # Large amounts stay out of the average, or a run of frauds would hide itself.
    mean = sums[_USUALS] / usual_count
    variance = max(sums[_USUALS + 1] - usual_count * mean * mean, 0.0)
    spread = (value - mean) / math.sqrt((variance + 2 * mean * mean) / (usual_count + 2))
    out[row, entity, 6], out[row, entity, 7], out[row, entity, 8] = value / mean, spread, mean
    for index in range(3):
        out[row, entity, 9 + index] = (sums[_SPENT + index] + value) / (sums[_COUNTS + _HOUR + index] + 1) / mean
    # The last test lets a lasting rise become usual.
    return LARGE if spread > 3 and usual_count > 2 and value > 1.5 * sums[_SPENT + 3] / count else 0


@kernel
def _turn_season(words: Hashes, card: int, last: float, now: float) -> None:
    season = int(now // _SEASON)
    for age in range(2):
        if (season - age) * _SEASON > last:
            for word in range(_FILTER_WORDS):
                words[card, FILTERS + (season - age) % 2 * _FILTER_WORDS + word] = 0


@kernel
def _meet(words: Hashes, card: int, partner: np.uint64, last: float, now: float) -> bool:
    """Note the pair, and return whether it had met before."""
    bits = mix(partner + np.uint64(1))
    word = FILTERS + int(bits >> np.uint64(12)) % _FILTER_WORDS
    mask = np.uint64(1) << (bits & np.uint64(63)) | np.uint64(1) << (bits >> np.uint64(6) & np.uint64(63))
    met = words[card, word] & mask == mask or words[card, word + _FILTER_WORDS] & mask == mask
    season = int(now // _SEASON)
    if (season + 2) * _SEASON > last:
        words[card, word + season % 2 * _FILTER_WORDS] |= mask
    return bool(met)
