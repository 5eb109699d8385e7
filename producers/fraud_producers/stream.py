"""The simulator's stream, sent to Kafka or written to files."""

import math
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fraud_producers.decisions import DecisionReader
from fraud_producers.encoding import label_table
from fraud_producers.feedback import Feedback
from fraud_producers.pacing import PacedStream
from fraud_producers.sender import Sender
from fraud_producers.simulator import Batch, Kind, Simulator
from fraud_worker.settings.labels import Labels

_FILE_ROWS = 250_000
_KIND_NAMES = pa.array([kind.name.lower() for kind in Kind])


def stream_to_kafka(stream: PacedStream, sender: Sender, decisions: DecisionReader | None = None) -> None:
    """With `decisions`, reviews and declines shape the labels."""
    simulator, feedback = stream.simulator, Feedback(stream.simulator)
    for batch in stream:
        sender.send_transactions(batch.table)
        if decisions:
            feedback.remember(batch)
            feedback.observe(record.value() for record in decisions.read())
        sender.send_labels(simulator.labels_until(simulator.now))


def stream_to_files(simulator: Simulator, folder: Path, count: float = math.inf, span: float = math.inf) -> int:
    """Write transactions, the labels known by the end, and the truth, as Parquet. Returns the number of labels."""
    folder.mkdir(parents=True, exist_ok=True)
    end, labels = simulator.now + span, 0
    with ExitStack() as files:
        writers: dict[str, pq.ParquetWriter] = {}
        while not writers or (simulator.rows < count and simulator.now < end):
            batch = simulator.take(min(_FILE_ROWS, count - simulator.rows), end)
            known = label_table(simulator.labels_until(simulator.now), Labels())
            labels += len(known)
            for name, table in {"transactions": batch.table, "labels": known, "truth": _truth_table(batch)}.items():
                if name not in writers:
                    writers[name] = files.enter_context(pq.ParquetWriter(folder / f"{name}.parquet", table.schema))
                writers[name].write_table(table)
    return labels


def _truth_table(batch: Batch) -> pa.Table:
    ids = batch.table["transaction_id"]
    return pa.table({"transaction_id": ids, "fraud": batch.truth, "kind": _KIND_NAMES.take(batch.kind)})
