"""decisions.parquet, written as the backtest goes."""

from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fraud_worker.messages.decisions import NAMES, Decisions

_GROUP_ROWS = 131_072
_NAMES = pa.array(NAMES)
_CODED = pa.dictionary(pa.int32(), pa.string())


class DecisionsFile:
    """It takes its name only once it is whole, so a failed run leaves an earlier result as it was."""

    def __init__(self, path: Path, integer_ids: bool) -> None:
        self._schema = pa.schema(
            {
                "transaction_id": pa.int64() if integer_ids else pa.string(),
                "score": pa.float32(),
                "decision": _CODED,
                "model": _CODED,
                "reasons": pa.list_(pa.string()),
            }
        )
        self._path, self._unfinished = path, path.with_suffix(".unfinished")
        # Codes are quick to write. Without the stored schema, readers get plain strings.
        self._writer = pq.ParquetWriter(
            self._unfinished,
            self._schema,
            use_dictionary=["decision", "model"],
            write_statistics=False,
            store_schema=False,
        )
        self._waiting: list[pa.RecordBatch] = []
        self._rows = 0

    def add(self, decisions: Decisions) -> None:
        rows = len(decisions.score)
        columns = [
            decisions.ids.cast(self._schema.field("transaction_id").type),
            pa.array(decisions.score),
            pa.DictionaryArray.from_arrays(decisions.decision.astype(np.int32), _NAMES),
            pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([decisions.model])),
            _reasons(decisions.reasons, rows),
        ]
        self._waiting.append(pa.record_batch(columns, schema=self._schema))
        self._rows += rows
        if self._rows >= _GROUP_ROWS:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.Table.from_batches(self._waiting).unify_dictionaries().combine_chunks())
        self._waiting, self._rows = [], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._flush()
        self._writer.close()
        if failure:
            self._unfinished.unlink()
        else:
            self._unfinished.replace(self._path)


def _reasons(by_row: dict[int, list[str]], rows: int) -> pa.ListArray:
    ends = np.zeros(rows + 1, np.int32)
    ends[1:][list(by_row)] = [len(reasons) for reasons in by_row.values()]
    texts = pa.array([reason for row in sorted(by_row) for reason in by_row[row]], pa.string())
    return pa.ListArray.from_arrays(np.cumsum(ends, dtype=np.int32), texts)
