"""Settles what is ambiguous in a file."""

from datetime import date, datetime
from typing import Literal

from fraud_worker.settings.base import Name, Table


class Files(Table):
    """How to read files. Needed only where a message asks for it."""

    date_order: Literal["day-first", "month-first"] | None = None
    """How to read `03/08/2020`. Unset, a day above 12 in the same column settles it."""
    time_unit: Literal["microseconds", "milliseconds", "seconds", "minutes", "hours", "days"] | None = None
    """What the transactions' time counts, where it is a number but not epoch seconds or milliseconds."""
    time_start: datetime | date = date(1970, 1, 1)
    """The moment from which `time_unit` counts. A spreadsheet counts days from 1899-12-30."""
    time_columns: list[Name] = []
    """The columns that a split time is made of: year, month and day, or a date; then any time of day."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which decides what `1,234` means. Unset, the file's other numbers settle it."""
    encoding: Name = "utf-8"
    """The encoding of a CSV file, such as `cp1252` or `utf-16`."""
