"""The scorer's loop: one Kafka transaction for each batch."""

import logging
import math
import time
from bisect import bisect_left
from contextlib import ExitStack

import numpy as np

from fraud_worker.durations import DAY
from fraud_worker.kafka.follower import Follower, Place, offset_of
from fraud_worker.kafka.member import Member, topic_identity
from fraud_worker.kafka.transactor import Aborted, Outgoing, Progress, Transactor
from fraud_worker.messages.decisions import NAMES
from fraud_worker.messages.hashing import Hasher
from fraud_worker.messages.records import Rejection
from fraud_worker.messages.transactions import TransactionDecoder
from fraud_worker.scorer.scorer import Scored, Scorer
from fraud_worker.service.dead_letters import RejectionWatch, dead_letters
from fraud_worker.service.intake import Intake, Taken
from fraud_worker.service.replica import Replica
from fraud_worker.service.role import Every, Role
from fraud_worker.service.rules_file import RulesFile
from fraud_worker.settings import Settings

log = logging.getLogger(__name__)
FURTHEST_AHEAD = 30 * DAY
"""A transaction this far past both the wall clock and the event clock is a dead letter."""
_ALERT_SOURCES = ("model", "anomaly", "rule")
_TIMED_ROWS = 64


def score_from_kafka(settings: Settings, hasher: Hasher, role: Role, rules: RulesFile, name: str) -> None:
    """One session: restore, join the group, and score until Stopped or KafkaTrouble is raised."""
    with ExitStack() as stack:
        # First, so that a transaction left open by the last session is settled before the journal is read.
        transactor = Transactor(settings, f"scorer-{name}", role.waiting)
        follower = stack.enter_context(Follower(settings))
        role.waiting("restoring state")
        scorer = Scorer(settings, hasher)
        scorer.rules = rules.rules
        replica = Replica(settings, scorer, follower, role)
        member = stack.enter_context(Member(settings, "scorers", "transactions", settings.instance))
        loop = ScoringLoop(settings, hasher, role, scorer, replica, follower, member, transactor)
        housekeeping = Every(0.25)
        while True:
            loop.step()
            if housekeeping.due():
                rules.reload()
                scorer.rules = rules.rules
                loop.report()


class ScoringLoop:
    def __init__(
        self,
        settings: Settings,
        hasher: Hasher,
        role: Role,
        scorer: Scorer,
        replica: Replica,
        follower: Follower,
        member: Member,
        transactor: Transactor,
    ) -> None:
        self._role, self._scorer, self._replica = role, scorer, replica
        self._follower, self._member, self._transactor = follower, member, transactor
        self._decoder = TransactionDecoder(settings, hasher)
        self._intake = Intake(member, self._decoder.reader, settings.fields.time, settings.limits.batch_rows)
        self._topic_id = topic_identity(settings, "transactions")
        self._conflict = Rejection("conflicting_id", f"{settings.fields.id}: was seen before with other content")
        self._clearing: dict[int, tuple[object, dict[Place, int]]] = {}
        self._watch = RejectionWatch(role.readings, "transactions")
        for name, values in (
            ("fraud_decisions_total", NAMES),
            ("fraud_alerts_total", _ALERT_SOURCES),
            ("fraud_skipped_total", ("repeat", "event_type", "already_decided")),
            ("fraud_batches_total", ("committed", "aborted")),
        ):
            role.readings.start_at_zero(name, zip(values))
        for name in ("fraud_transactions_total", "fraud_input_lost_total"):
            role.readings.add(name, 0)

    def step(self) -> None:
        self._role.tick()
        self._intake.fill(timeout=0.005 if self._clearing else 0.05)
        self._replica.poll()
        self._clear_new_partitions()
        if (taken := self._intake.take()).messages:
            self._decide(taken)
        elif not self._intake.lag and self._member.membership:
            self._replica.fold_until(math.inf)

    def report(self) -> None:
        readings, state, serving = self._role.readings, self._scorer.state, self._scorer.serving.serving
        readings.set("fraud_lag_records", self._intake.lag, "transactions")
        readings.set("fraud_entities", len(state.entities))
        readings.set("fraud_state_bytes", state.entities.nbytes)
        readings.set("fraud_model_age_seconds", max(state.now - serving.fitted_at, 0) if serving.version else None)
        joining = None if self._member.membership else "joining the group"
        self._role.waiting(self._follower.unreachable() or joining)

    def _clear_new_partitions(self) -> None:
        """Kafka hands out a partition's first record only once its last owner's transactions are settled.

        So all that that owner decided lies before the journal's end at this moment, and must be read first.
        """
        queues = self._intake.queues
        self._clearing = {it: held for it, held in self._clearing.items() if queues.get(it) is held[0]}
        if new := [
            it for it, queue in queues.items() if queue.messages and not (queue.cleared or it in self._clearing)
        ]:
            ends = self._follower.ends(["journal"])
            self._clearing |= {partition: (queues[partition], ends) for partition in new}
        for partition, (_, ends) in list(self._clearing.items()):
            if self._follower.reached(ends):
                del self._clearing[partition]
                self._count_lost(partition)
                queues[partition].cleared = True
        for partition, queue in queues.items():
            # The journal remembers how far the input was decided, even if the group's offsets have expired.
            decided = self._scorer.state.offsets.get(self._offset_key(partition), 0)
            if queue.cleared and queue.messages and offset_of(queue.messages[0]) < decided:
                queue.drop(count := bisect_left(queue.messages, decided, key=offset_of))
                self._role.readings.add("fraud_skipped_total", count, "already_decided")

    def _count_lost(self, partition: int) -> None:
        decided = self._scorer.state.offsets.get(self._offset_key(partition))
        if decided is not None and (lost := self._follower.span("transactions", partition)[0] - decided) > 0:
            log.error(
                "Kafka deleted transactions before they were scored", extra={"partition": partition, "lost": lost}
            )
            self._role.readings.add("fraud_input_lost_total", lost)

    def _decide(self, taken: Taken) -> None:
        state, readings = self._scorer.state, self._role.readings
        decoded = self._decoder.from_records(taken.records, max(time.time(), state.now) + FURTHEST_AHEAD)
        if len(times := decoded.transactions.time):
            self._replica.fold_until(times[len(times) // 2] + 1)
        scored = self._scorer.score(decoded.transactions)
        rejections = decoded.rejections | dict.fromkeys(scored.conflicts.tolist(), self._conflict)
        offsets = self._intake.offsets_after(taken)
        decided = {self._offset_key(partition): offset for partition, offset in offsets.items()}
        records = [
            Outgoing("journal", self._replica.key, it) for it in scored.journal._replace(offsets=decided).encode()
        ]
        if len(scored.position):
            records += [Outgoing("examples", self._replica.key, block) for block in scored.examples.encode()]
        progress = Progress({(self._member.topic, it): at for it, at in offsets.items()}, self._member.membership)
        try:
            self._transactor.commit(
                records + dead_letters(taken.messages, rejections), progress, scored.decisions.encode()
            )
        except Aborted as aborted:
            state.undo()
            readings.add("fraud_batches_total", 1, "aborted")
            self._role.waiting(str(aborted))
            time.sleep(0.05)
            return
        state.offsets |= decided
        self._intake.done(taken)
        self._watch.count(len(taken.messages), rejections)
        readings.add("fraud_skipped_total", decoded.other_events, "event_type")
        self._count(taken, scored)

    def _count(self, taken: Taken, scored: Scored) -> None:
        readings, decisions = self._role.readings, scored.decisions
        readings.add("fraud_batches_total", 1, "committed")
        readings.add("fraud_transactions_total", len(decisions.score))
        readings.add("fraud_skipped_total", scored.repeats, "repeat")
        for name, count in zip(NAMES, np.bincount(decisions.decision).tolist(), strict=False):
            readings.add("fraud_decisions_total", count, name)
        for name, count in zip(_ALERT_SOURCES, np.bincount(scored.journal.rows["alert"]).tolist()[1:], strict=False):
            readings.add("fraud_alerts_total", count, name)
        readings.observe("fraud_score", decisions.score)
        timed = taken.messages[:: len(taken.messages) // _TIMED_ROWS + 1]
        waited = time.time() - np.array([message.timestamp()[1] for message in timed]) / 1000
        readings.observe("fraud_latency_seconds", np.maximum(waited, 0), len(taken.messages) / len(timed))

    def _offset_key(self, partition: int) -> str:
        return f"{self._topic_id}/{partition}"
