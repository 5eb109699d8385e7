"""Picks the columns for the time, the amount, the id and the truth."""

from fraud_worker.files.proposal import vocabulary
from fraud_worker.files.proposal.profile import Profile
from fraud_worker.files.table import folded

# An export can hold a few transactions twice.
_UNIQUE_SHARE = 0.9


def pick_truth(profiles: list[Profile]) -> Profile | None:
    found = [p for p in profiles if p.binary and p.words & vocabulary.TRUTH]
    return min(found, key=lambda p: ("fraud" not in p.name.lower(), len(p.words - {"is"})), default=None)


def pick_time(profiles: list[Profile]) -> list[Profile]:
    """One column, or the several that the time is split over, or none."""
    usable = [p for p in profiles if not p.words & vocabulary.OTHER_TIME]
    clock = [p for p in usable if p.clocks][:1] or _parts(usable, "hour", "minute", "second")
    dates = [p for p in usable if p.dates]
    if dates:
        best = max(dates, key=lambda p: (p.filled, p.distinct))
        return [best] if best.has_times_of_day or len(clock) != 1 else [best, *clock]
    if len(date := _parts(usable, "year", "month", "day")) == 3:
        return date + clock
    counts = [p for p in usable if p.number and p.words & vocabulary.TIME] or _parts(usable, "hour")
    return sorted(counts, key=lambda p: (-p.filled, -p.distinct))[:1]


def pick_amount(profiles: list[Profile]) -> Profile | None:
    for word in vocabulary.AMOUNT:
        if found := [p for p in profiles if word in p.words and (p.number or len(p.words) == 1)]:
            return min(found, key=lambda p: (-p.filled, len(p.words)))
    return None


def pick_id(profiles: list[Profile]) -> Profile | None:
    if by_default := [p for p in profiles if folded(p.name) == "transaction_id"]:
        return by_default[0]
    unique = [p for p in profiles if p.filled == p.rows and p.distinct >= _UNIQUE_SHARE * p.rows]
    found = [p for p in unique if vocabulary.is_transaction_id(p.name) and not p.fractional]
    return max(found, key=lambda p: (p.distinct, "order" not in p.words), default=None)


def _parts(profiles: list[Profile], *units: str) -> list[Profile]:
    """The columns named for these units, up to the first that is not there."""
    parts = []
    for unit in units:
        found = [p for p in profiles if unit in p.words and len(p.words) <= 2]
        if not found:
            break
        parts.append(min(found, key=lambda p: len(p.words)))
    return parts
