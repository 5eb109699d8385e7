"""Kills scorers and the learner under load, then the broker, and checks that nothing is lost or doubled.

    python -m benchmarks.faults [--kills 100] [--crashes 10] [--outage 60] [--rate 100] [--seed 0] [--keep DIR]

It starts a Kafka of its own, two scorers and a learner, none with an `instance` name. A failed check exits non-zero.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support import faults
from tests.support.audit import Audit
from tests.support.traffic import FREQUENT_WORK, Traffic
from tests.support.worker import Site, wait_for
from tools.local_kafka import LocalKafka

LEARNER_SHARE = 0.4


class Run:
    def __init__(self, audit, seed):
        self.audit, self.site, self.traffic, self.seed = audit, audit.site, audit.traffic, seed
        self.scorers = [self.site.start("scorer") for _ in range(2)]
        self.learner = self.site.start("learner")
        self.landed, self.pauses = [], {"decisions": [], "verdicts": []}

    def ready(self):
        for worker in (*self.scorers, self.learner):
            worker.ready()

    def kill_scorers(self, kills):
        """A third are aimed at a commit. Some hit a start, and some take both scorers, so that a new one must go on."""
        draw = random.Random(self.seed)
        while kills:
            victims = draw.sample(range(2), 2 if kills > 1 and draw.random() < 0.2 else 1)
            if draw.random() < 0.8:
                self.scorers[victims[0]].reaches("fraud_transactions_total", 1)
            time.sleep(draw.uniform(0, 2))
            killed_at = time.monotonic()
            if draw.random() < 1 / 3:
                aimed_at = self.scorers[victims[0]].reaches("fraud_transactions_total", 1)
                killed_at = faults.freeze_mid_commit(self.site, aimed_at, faults.SCORER_WRITES)
            for victim in victims:
                moments = ["starting"] * (not self.scorers[victim].lines("partitions assigned"))
                self._kill(self.scorers[victim])
                self.scorers[victim] = self.site.start("scorer")
                self.landed += [("scorer", it) for it in ("in all", *moments)]
            self.landed += [("scorer", "mid-commit")] * faults.left_open(self.site, faults.SCORER_WRITES, 2)
            self.audit.await_decisions(self.traffic.send_to_every_partition())
            self._note("decisions", killed_at)
            kills -= len(victims)

    def kill_learners(self, kills):
        """Three in five are aimed: at a commit, a snapshot or a refit."""
        draw = random.Random(self.seed + 1)
        for number in range(kills):
            time.sleep(draw.uniform(0, 4))
            stopped_at = None
            if number % 5 == 0:
                stopped_at = faults.freeze_mid_commit(self.site, self.learner, faults.LEARNER_WRITES)
            elif number % 5 < 3:
                faults.freeze_when(self.learner, faults.in_snapshot if number % 5 == 1 else faults.in_refit)
            victim, killed_at = self.learner, stopped_at or time.monotonic()
            self._kill(victim)
            self.learner = self.site.start("learner", state_dir=victim.state_dir)
            moments = {"in all": True, "mid-snapshot": faults.in_snapshot(victim), "mid-refit": faults.in_refit(victim)}
            moments["mid-commit"] = faults.left_open(self.site, faults.LEARNER_WRITES, 2)
            self.landed += [("learner", name) for name, landed in moments.items() if landed]
            self._await_a_verdict()
            self._note("verdicts", killed_at)

    def crash_broker(self, kafka, crashes):
        """Each is aimed at a scorer's open transaction, which the restarted broker must settle."""
        for _ in range(crashes):
            self.ready()
            wait_for(lambda: faults.is_open(self.site, faults.SCORER_WRITES), pause=0.002)
            kafka.kill()
            self._bring_back(kafka)

    def outage(self, kafka, seconds):
        kafka.kill()
        time.sleep(seconds)
        for worker in (*self.scorers, self.learner):
            status, why = worker.get("/readyz")
            assert status == 503
            print(f"/readyz after {seconds:g} s without a broker: {why.strip()}")
        self._bring_back(kafka)

    def check(self):
        self.audit.check()
        self.audit.check_ledger(self.learner)
        assert not self.site.read("dead_letters")
        sent = f"{len(self.traffic.transactions):,} transactions and {len(self.traffic.labels):,} labels"
        print(f"{sent}: none lost or doubled; live state and the latest snapshot equal the reference", flush=True)

    def report(self):
        for (role, moment), count in sorted(Counter(self.landed).items()):
            print(f"{role} kills {moment}: {count}")
        for kind, pauses in self.pauses.items():
            print(f"seconds from a kill to new {kind}: median {statistics.median(pauses):.1f}, most {max(pauses):.1f}")

    def _bring_back(self, kafka):
        kafka.start()
        back_at = time.monotonic()
        self.audit.await_decisions(self.traffic.send_to_every_partition())
        print(f"decisions on every partition {time.monotonic() - back_at:.1f} s after the broker was back", flush=True)
        self._await_a_verdict()

    def _await_a_verdict(self):
        transaction = self.traffic.transaction()
        self.site.send("transactions", [transaction])
        self.site.send("labels", [label := self.traffic.label(transaction)])
        self.audit.await_verdicts([label])

    def _kill(self, worker):
        assert worker.process.poll() is None, f"a worker ended by itself:\n{worker.log()[-4000:]}"
        worker.kill()
        assert "Traceback" not in worker.log(), worker.log()[-4000:]

    def _note(self, kind, killed_at):
        self.pauses[kind].append(time.monotonic() - killed_at)
        print(f"  {kind} flow again after {self.pauses[kind][-1]:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100, help="at least 2")
    parser.add_argument("--crashes", type=int, default=10, help="of the broker, which starts again at once")
    parser.add_argument("--outage", type=float, default=60, help="seconds without a broker")
    parser.add_argument("--rate", type=int, default=100, help="the most transactions a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to keep logs and data")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = stack.enter_context(LocalKafka(folder / "kafka"))
        site = stack.enter_context(Site(kafka.brokers, "fraud.", folder, FREQUENT_WORK)).create_topics()
        traffic = Traffic(site, entities=2500, seed=args.seed)
        run = Run(stack.enter_context(Audit(traffic)), args.seed)
        run.ready()
        with traffic.flowing(args.rate), ThreadPoolExecutor(1) as pool:
            learner_kills = round(LEARNER_SHARE * args.kills)
            learners = pool.submit(run.kill_learners, learner_kills)
            run.kill_scorers(args.kills - learner_kills)
            learners.result()
        run.report()
        run.check()
        with traffic.flowing(args.rate):
            run.crash_broker(kafka, args.crashes)
            run.ready()
            run.outage(kafka, args.outage)
        run.check()


if __name__ == "__main__":
    main()
