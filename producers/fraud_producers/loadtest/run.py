"""Sends the load and collects the decisions, on one thread."""

import time

import numpy as np

from fraud_producers.decisions import DecisionReader
from fraud_producers.encoding import Messages, encode_table
from fraud_producers.loadtest.load import Load
from fraud_producers.loadtest.result import Result
from fraud_producers.loadtest.tally import Tally
from fraud_producers.sender import Sender
from fraud_producers.simulator import Simulator
from fraud_worker.kafka.topics import ensure_topics
from fraud_worker.settings import Settings

_TICK = 0.002
_CHUNK_ROWS = 2048
_WAIT_FOR_DUPLICATES = 2.0


def run_loadtest(settings: Settings, simulator: Simulator, load: Load, send_labels: bool = False) -> Result:
    """Send the simulator's next transactions to a running worker. Blocks until their decisions are in, or overdue."""
    ensure_topics(settings, kinds=["transactions", "labels", "decisions"])
    with DecisionReader(settings) as decisions, Sender(settings) as sender:
        sender.connect()
        return _Run(_Source(simulator, sender, load, send_labels), decisions, load).complete()


class _Source:
    """Encodes a chunk at a time, so that a tick costs little more than its sends."""

    def __init__(self, simulator: Simulator, sender: Sender, load: Load, send_labels: bool) -> None:
        self.simulator = simulator
        self.sender = sender
        self.first = simulator.rows
        self.sent = 0
        self._total = load.total
        self._send_labels = send_labels
        self._chunk_rows = int(min(max(load.rate / 4, 1), _CHUNK_ROWS))  # Labels go out between chunks.
        self._chunk = Messages([], [])
        self._used = 0
        self._next_chunk()

    def send(self, due: int) -> None:
        """Send towards `due` transactions in all, but no more than a chunk, so that reading keeps up."""
        count = min(due - self.sent, len(self._chunk.values) - self._used)
        if count:
            self.sender.send_encoded(self._chunk.between(self._used, self._used + count))
            self.sent += count
            self._used += count
            if self._used == len(self._chunk.values):
                self._next_chunk()

    def _next_chunk(self) -> None:
        labels = self.simulator.labels_until(self.simulator.now)
        if self._send_labels:
            self.sender.send_labels(labels)
        batch = self.simulator.take(min(self._chunk_rows, self._total - self.sent))
        self._chunk, self._used = encode_table(batch.table, ["card_id"]), 0


class _Run:
    def __init__(self, source: _Source, decisions: DecisionReader, load: Load) -> None:
        self._source = source
        self._decisions = decisions
        self._load = load
        self._tally = Tally(load)
        self._keys: list[bytes | None] = []
        self._reads: list[tuple[float, int]] = []
        self._began = time.monotonic()

    def complete(self) -> Result:
        cpu = time.process_time()
        self._send_all()
        sending_seconds = self._elapsed()
        self._await_rest(sending_seconds)
        return Result.of(self._load, self._tally, sending_seconds, time.process_time() - cpu)

    def _send_all(self) -> None:
        source, total = self._source, self._load.total
        while source.sent < total:
            due = self._load.due(self._elapsed())
            source.send(due)
            self._read()
            if len(self._keys) >= _CHUNK_ROWS:
                self._count()
            if source.sent == due:
                time.sleep(_TICK)

    def _await_rest(self, since: float) -> None:
        tally, patience = self._tally, self._load.wait
        while self._elapsed() < max(tally.last_decision, since) + patience:
            if not self._read():
                time.sleep(_TICK)
            self._count()
            if tally.decided == self._load.total:
                patience = _WAIT_FOR_DUPLICATES

    def _read(self) -> int:
        if records := self._decisions.read():
            self._reads.append((self._elapsed(), len(records)))
            self._keys += [record.key() for record in records]
        return len(records)

    def _count(self) -> None:
        if self._keys:
            simulator = self._source.simulator
            positions = simulator.ids.positions(self._keys, simulator.rows) - self._source.first
            times, counts = zip(*self._reads, strict=True)
            self._tally.add(positions, np.repeat(times, counts))
            self._keys, self._reads = [], []

    def _elapsed(self) -> float:
        return time.monotonic() - self._began
