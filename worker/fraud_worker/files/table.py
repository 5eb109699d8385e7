"""A user's file as named columns, with errors that point into it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fraud_worker.errors import UserError
from fraud_worker.files.workspace import Workspace, file_literal, identifier, literal

ROW = "position"


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Table:
    path: Path
    workspace: Workspace
    sql: str
    columns: dict[str, Column]

    def find(self, name: str) -> Column | None:
        return self.columns.get(name)

    def column(self, name: str, setting: str) -> Column:
        if column := self.find(name):
            return column
        raise UserError(f"{self.path} has no column {name!r} ({setting}). Its columns are: {', '.join(self.columns)}")

    def one(self, aggregates: str) -> tuple[Any, ...]:
        return self.workspace.rows(f"SELECT {aggregates} FROM {self.sql}")[0]

    def refuse(self, column: Column, condition: str, cause: str) -> None:
        if (row := self.one(f"min({ROW}) FILTER ({condition})")[0]) is not None:
            raise UserError(f"{self.path}, row {row + 1}, column {column.name!r}: {cause}")


def open_table(workspace: Workspace, path: Path) -> Table:
    with path.open("rb") as file:
        head = file.read(4)
    if head == b"PAR1":
        stored = path
    elif head.startswith(b"{"):
        stored = workspace.store(f"FROM read_ndjson({file_literal(path)})")
    else:
        stored = workspace.store(f"FROM read_csv({file_literal(path)}, all_varchar = true, header = true)")
    scan = f"read_parquet({file_literal(stored)}, hive_partitioning = false)"
    columns = {}
    pending = [(name, identifier(name), kind) for name, kind, *_ in workspace.rows(f"DESCRIBE FROM {scan}")]
    for name, sql, kind in pending:
        if kind.startswith("STRUCT"):
            inner = workspace.rows(f"DESCRIBE SELECT unnest({sql}) FROM {scan}")
            pending += [(f"{name}.{part}", f"{sql}[{literal(part)}]", kind) for part, kind, *_ in inner]
        else:
            columns[name] = Column(name, sql, kind)
    return Table(path, workspace, f"(SELECT *, file_row_number AS {ROW} FROM {scan})", columns)
