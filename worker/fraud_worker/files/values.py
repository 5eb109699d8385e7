"""SQL that reads a column as text, a number, a time or a truth."""

from fraud_worker.files.table import Column, Table


def as_text(column: Column) -> str:
    text = f"nullif({column.sql}::VARCHAR, '')"
    return rf"regexp_replace({text}, '\.0$', '')" if column.type in ("DOUBLE", "FLOAT") else text


def as_number(table: Table, column: Column) -> str:
    number = f"try_cast({column.sql} AS DOUBLE)"
    table.refuse(column, f"{column.sql} IS NOT NULL AND {number} IS NULL", "not a number")
    return f"CASE WHEN isfinite({number}) THEN {number} END"


def as_time(table: Table, column: Column) -> str:
    if column.type.startswith(("TIMESTAMP", "DATE")):
        return f"epoch_us({column.sql}) / 1e6"
    number = f"try_cast({column.sql} AS DOUBLE)"
    text = f"epoch_us(try_cast({column.sql}::VARCHAR AS TIMESTAMPTZ)) / 1e6"
    return f"CASE WHEN {number} > 2e10 THEN {number} / 1000 WHEN {number} IS NOT NULL THEN {number} ELSE {text} END"


def as_truth(table: Table, column: Column) -> str:
    truth = f"try_cast({column.sql} AS BOOLEAN)"
    table.refuse(column, f"{truth} IS NULL", "the truth must be 1 or 0, true or false, or yes or no")
    return truth
