"""History from files: transactions in time order, and labels in the order in which they became known."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from fraud_worker.errors import UserError
from fraud_worker.files.reporting import Reporting
from fraud_worker.files.table import ROW, open_table
from fraud_worker.files.values import as_number, as_text, as_time, as_truth
from fraud_worker.files.workspace import file_literal, open_workspace, private_folder
from fraud_worker.messages.label import Label
from fraud_worker.settings import Settings

TRUTH = "__truth__"


@dataclass(frozen=True)
class History:
    """Checked and sorted transactions in a temporary file, which leaving the `with` block deletes."""

    rows: int
    start: float
    end: float
    has_truth: bool
    integer_ids: bool
    labels: list[Label] = field(repr=False)
    _file: Path
    _names: list[str]
    _cleanup: ExitStack

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        """Stream at most `rows` transactions at a time, in time order and then file order."""
        with pq.ParquetFile(self._file, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, use_threads=False):
                yield batch.rename_columns(self._names)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


def open_history(args: argparse.Namespace, settings: Settings) -> History:
    """Read the files that the arguments of `cli.file_flags` name."""
    reporting = Reporting(args.report_rate, args.label_delay, args.delay_spread, args.label_seed)
    return read_history(args.transactions, settings, args.labels, args.truth_column, reporting)


def read_history(
    transactions: Path,
    settings: Settings,
    labels: Path | None = None,
    truth_column: str | None = None,
    reporting: Reporting | None = None,
) -> History:
    """Check every row of the files. Raises UserError for anything that is wrong or ambiguous."""
    reporting, fields = reporting or Reporting(), settings.fields
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(private_folder()))
        with open_workspace(folder) as workspace:
            table = open_table(workspace, transactions)
            ids = table.find(fields.id)
            sql = {
                fields.id: as_text(ids) if ids else f"{ROW}::VARCHAR",
                fields.time: as_time(table, table.column(fields.time, "fields.time")),
            }
            sql |= {name: as_number(table, table.column(name, "fields")) for name in [fields.amount, *fields.numeric]}
            sql |= {name: as_text(table.column(name, "fields")) for name in fields.text_fields}
            if truth_column:
                sql[TRUTH] = as_truth(table, table.column(truth_column, "--truth-column"))
            select = ", ".join(f"{value} AS c{index}" for index, value in enumerate(sql.values()))
            file = workspace.store(f"SELECT {select} FROM {table.sql} ORDER BY c1, {ROW}")
            scan = f"read_parquet({file_literal(file)})"
            rows, start, end = workspace.rows(f"SELECT count(*), min(c1), max(c1) FROM {scan}")[0]
            found = []
            if labels:
                feed, names = open_table(workspace, labels), settings.labels
                key, value = (as_text(feed.column(name, "labels")) for name in (names.id, names.label))
                time = as_time(feed, feed.column(names.time, "labels.time"))
                for key_, text, at in workspace.rows(f"SELECT {key}, {value}, {time} FROM {feed.sql}"):
                    if (meaning := names.meaning(text)) is None:
                        raise UserError(f"{labels}: map the label {text!r} in [labels.values]")
                    if meaning != "ignored":
                        found.append(Label(key_, meaning, at))
            elif truth_column:
                if reporting.delay is None:
                    raise UserError("say how late frauds are reported, such as --label-delay 7d")
                frauds = workspace.rows(f"SELECT c0, c1 FROM {scan} WHERE c{len(sql) - 1}")
                found = [Label(i, "fraud", reporting.known_at(i, at)) for i, at in frauds if reporting.is_reported(i)]
        found.sort(key=lambda label: label.known_at)
        integer_ids = ids is None or "INT" in ids.type
        return History(rows, start, end, bool(truth_column), integer_ids, found, file, list(sql), cleanup.pop_all())
