"""A DuckDB session with bounded memory and a private folder to spill into."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from fraud_worker.errors import UserError

_CONFIG: dict[str, Any] = {
    "memory_limit": "256MB",
    "threads": 2,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """Names this one local file, even if its name looks like a pattern or a URL."""
    return literal(glob.escape(str(path.absolute())))


class Workspace:
    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._files = 0

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.execute(query).fetchall()

    def new_file(self, suffix: str) -> Path:
        self._files += 1
        return self._folder / f"{self._files}{suffix}"

    def store(self, query: str) -> Path:
        """Write the query's rows, in order, to a Parquet file that lasts as long as the folder."""
        path = self.new_file(".parquet")
        self.rows(f"COPY ({query}) TO {literal(str(path))} (FORMAT parquet, ROW_GROUP_SIZE 32768)")
        return path


def private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="fraud-worker-")


@contextmanager
def open_workspace(folder: Path) -> Iterator[Workspace]:
    with duckdb.connect(config={**_CONFIG, "temp_directory": str(folder / "spill")}) as database:
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        try:
            yield Workspace(database, folder)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise UserError(f"cannot work in {folder.parent} (set TMPDIR): {str(error).splitlines()[0]}") from None
