"""Latency under load and at a trickle, idle CPU, start-up, and how soon a label takes effect.

python -m benchmarks.latency [--seconds 30]
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import closing

import numpy as np

from benchmarks.stage import cpu_seconds, learner_of, own_kafka, spread, trained_site, wait_until_idle
from fraud_producers.loadtest import Load, run_loadtest
from tests.support.worker import Reader, Site, wait_for


def load(site, simulator, worker, rate, seconds):
    refits = worker.metric("fraud_refits_total")
    result = run_loadtest(site.settings, simulator, Load(rate, seconds, warm_up=5), send_labels=True)
    refits = worker.metric("fraud_refits_total") - refits
    print(f"at {rate:,} a second, with {refits:.0f} refits: {result.latency_ms} ms; exactly one: {result.exactly_one}")


def idle(worker):
    processes = [worker.process, *worker.children()]
    for process in processes:
        wait_until_idle(process)
    time.sleep(5)
    before = sum(map(cpu_seconds, processes))
    time.sleep(10)
    print(f"idle: {(sum(map(cpu_seconds, processes)) - before) / 10:.1%} of a core, all processes together")


def label_effect(site, simulator, count, repeats):
    """From sending labels until their verdicts, and then newly trained online learners, can be read by a scorer."""
    readers = [
        Reader(site.client, site.settings.topic(kind), from_end=True) for kind in ("decisions", "verdicts", "models")
    ]
    decisions, verdicts, models = readers
    times = []
    for _ in range(repeats):
        rows = simulator.take(count).table.to_pylist()
        site.send("transactions", rows, "card_id")
        wait_for(lambda: len(decisions.poll()) >= count)
        time.sleep(2)
        for reader in readers:
            reader.catch_up().clear()
        began = time.monotonic()
        site.send(
            "labels",
            [{"transaction_id": it["transaction_id"], "label": "fraud", "timestamp": simulator.now} for it in rows],
        )
        wait_for(lambda: len(verdicts.poll(0.005)) >= count, pause=0)
        features = time.monotonic() - began
        if count > 1:
            models.catch_up().clear()
        wait_for(lambda: any(record.key() == b"serving" for record in models.poll(0.005)), pause=0)
        times.append((features, time.monotonic() - began))
    features, learners = np.array(times).T
    print(f"{count:,} labels: features after {spread(features, '.2f')} s, learners after {spread(learners, '.2f')} s")
    for reader in readers:
        reader.close()


def start_up(brokers, folder):
    helps, starts = [], []
    for number in range(3):
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "fraud_worker", "--help"], check=True, capture_output=True)
        helps.append(time.monotonic() - began)
        with Site(brokers, f"start{number}.", folder / f"start{number}").create_topics() as site:
            site.send("transactions", [json.dumps({"transaction_id": 1, "timestamp": 1.7e9, "amount": 1})])
            with closing(Reader(site.client, site.settings.topic("decisions"))) as decisions:
                began = time.monotonic()
                site.start()
                wait_for(decisions.poll, pause=0)
                starts.append(time.monotonic() - began)
    print(f"--help: {spread(helps, '.2f')} s; start to first decision: {spread(starts, '.1f')} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    seconds = parser.parse_args().seconds
    with own_kafka() as (brokers, folder):
        with trained_site(brokers, folder) as (site, simulator):
            worker = site.start().ready()
            wait_until_idle(learner_of(worker))
            # The broker's Java is slow until it has compiled itself.
            run_loadtest(site.settings, simulator, Load(5000, 20))
            load(site, simulator, worker, 10_000, seconds)
            idle(worker)
            load(site, simulator, worker, 10, seconds)
            label_effect(site, simulator, 1, 5)
            label_effect(site, simulator, 100_000, 1)
        start_up(brokers, folder)


if __name__ == "__main__":
    main()
