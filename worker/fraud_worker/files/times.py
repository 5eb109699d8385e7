"""SQL that reads a time as epoch seconds: from a timestamp, a number, text, or several columns."""

import logging
import re

from fraud_worker.durations import DAY, HOUR, MINUTE
from fraud_worker.errors import UserError
from fraud_worker.files.dates import read_dates
from fraud_worker.files.table import Column, Table
from fraud_worker.files.texts import read_category
from fraud_worker.settings.files import Files

log = logging.getLogger(__name__)

_UNITS = {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1.0}
_UNITS |= {"minutes": MINUTE, "hours": HOUR, "days": DAY}
_MILLISECONDS_ABOVE = 2e10
_YEARS_1_TO_9999 = "BETWEEN -62135596800 AND 253402300799"
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# As epoch seconds this is 1973, so smaller numbers count from some other start.
_COUNTED_BELOW = 1e8
# A year has fewer hours than this, and a history has more seconds.
_SECONDS_SPAN_FROM = 10_000
_NAMES_ANOTHER_UNIT = re.compile(r"step|min|hour|hrs|day|week|month", re.IGNORECASE)


def read_time(table: Table, column: Column, files: Files) -> str:
    """Null where the time is missing. Refuses one that is there and cannot be read."""
    if column.type.startswith(("TIMESTAMP", "DATE")):
        time, present = f"epoch_us({column.sql}) / 1e6", f"{column.sql} IS NOT NULL"
    else:
        time, present = _from_number(table, column, files), f"{_given(column)} IS NOT NULL"
        if table.first(f"{present} AND {_number(column)} IS NULL") is not None:
            time = f"coalesce({time}, {read_dates(table, column, files.date_order)})"
    advice = "write it as 2024-03-31T09:30:00Z, or check files.date_order and files.time_unit"
    table.refuse(column, f"{present} AND ({time} {_YEARS_1_TO_9999}) IS NOT TRUE", f"not a time; {advice}")
    return time


def joined_time(table: Table, names: list[str]) -> Column:
    """One text column from those that `files.time_columns` names."""
    parts = [read_category(table, table.column(name, "files.time_columns")) for name in names]
    date, clock = (parts[:3], parts[3:]) if len(parts) >= 3 else (parts[:1], parts[1:])
    text = " || '-' || ".join(date)
    if len(clock) == 1:
        text += f" || ' ' || if(length({clock[0]}) <= 2, {clock[0]} || ':00', {clock[0]})"
    elif clock:
        text += " || ' ' || " + " || ':' || ".join(f"if(length({part}) = 1, '0', '') || {part}" for part in clock)
    return Column(" + ".join(names), f"({text})", "VARCHAR")


def check_unit(table: Table, column: Column, files: Files) -> None:
    """Small numbers count from a start. Ask for their unit unless seconds are plausible, and then say so."""
    if files.time_unit or column.type.startswith(("TIMESTAMP", "DATE")):
        return
    if table.first(f"({_number(column)} < {_COUNTED_BELOW}) IS NOT TRUE") is not None or _compact_format(table, column):
        return
    low, high = table.aggregate(f"min({_number(column)}), max({_number(column)})")
    found = f"{table.path}, column {column.name!r}: the time counts from {low:g} to {high:g}"
    if high - low < _SECONDS_SPAN_FROM or _NAMES_ANOTHER_UNIT.search(column.name):
        raise UserError(
            f'{found} in an unknown unit; set files.time_unit to "seconds", "minutes", "hours" or "days", '
            "and files.time_start if you know it (1899-12-30 for a spreadsheet's days)"
        )
    log.warning("%s, read as seconds; files.time_unit and files.time_start change that", found)


def _given(column: Column) -> str:
    return column.text if column.is_text else f"nullif({column.sql}::VARCHAR, 'nan')"


def _number(column: Column) -> str:
    value = f"replace({column.text}, ',', '.')" if column.is_text else column.sql
    return f"try_cast({value} AS DOUBLE)"


def _from_number(table: Table, column: Column, files: Files) -> str:
    number = f"nullif({_number(column)}, 'nan'::DOUBLE)"
    if files.time_unit:
        unit, start = _UNITS[files.time_unit], files.time_start.timestamp() if files.time_start else 0
        # Dividing is exact where multiplying by 0.001 is not, and a spreadsheet's days are good to a millisecond.
        return f"({start} + " + (f"{number} / {round(1 / unit)})" if unit < 1 else f"round({number} * {unit}, 3))")
    if form := _compact_format(table, column):
        return _compact(column, form)
    return f"if({number} > {_MILLISECONDS_ABOVE}, {number} / 1000, {number})"


def _compact(column: Column, form: str) -> str:
    return f"epoch(try_strptime(try_cast({_number(column)} AS BIGINT)::VARCHAR, '{form}'))"


def _compact_format(table: Table, column: Column) -> str | None:
    """The format, if every number is a date such as 20240331 or 20240331093000."""
    number = _number(column)
    digits = str(table.first(f"{number} IS NOT NULL", f"try_cast({number} AS BIGINT)"))
    form = _COMPACT_FORMATS.get(len(digits)) if digits.startswith(("19", "20")) else None
    return form if form and table.first(f"{number} IS NOT NULL AND {_compact(column, form)} IS NULL") is None else None
