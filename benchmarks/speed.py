"""The worker against a bare Kafka loop and against Quix Streams with River: one broker, the same messages.

    python -m benchmarks.speed [--rows 2000000] [--only worker bare quix-shared quix-local two-scorers]

Each drains the same backlog. Progress is its group's committed offsets, and cost is its process's CPU time. The first
fifth warms up, and the rest is cut into five parts, of which the median and the range are shown.
"""

import argparse
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.stage import cpu_seconds, learner_of, own_kafka, send_backlog, spread, trained_site, wait_until_idle
from tests.support.worker import wait_for

PEERS = Path(__file__).parent / "peers"
PEER_ENVIRONMENT = Path(__file__).parent.parent / ".venv-peer"
CONTENDERS = ["bare", "quix-shared", "quix-local", "worker", "two-scorers"]
LONGEST_RUN = 30
PARTS = 5


def peer_python():
    python = PEER_ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(PEER_ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", PEERS / "requirements.txt"], check=True)
    return python


def committed(admin, group, topic):
    """Of a repartitioning peer, the rows that have passed its second stage."""
    [future] = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]).values()
    return sum(max(it.offset, 0) for it in future.result().topic_partitions if it.topic.startswith(topic))


def watch(site, group, topic, processes, rows, longest=LONGEST_RUN, start=0):
    """Microseconds of CPU for each transaction, and transactions a second, in each part of the run."""
    admin, samples = AdminClient(site.client), [(0, 0, 0)]
    wait_for(lambda: committed(admin, group, topic) > start, f"the first commit of {group}")
    deadline = time.monotonic() + longest
    while samples[-1][0] < rows and time.monotonic() < deadline:
        if (done := committed(admin, group, topic) - start) > samples[-1][0]:
            samples.append((done, sum(map(cpu_seconds, processes)), time.monotonic()))
        time.sleep(0.05)
    samples = np.array(samples[1:-1])
    edges = np.searchsorted(samples[:, 0], np.linspace(0.2, 1, PARTS + 1) * samples[-1, 0] - 1)
    counts, cpu, wall = np.diff(samples[edges], axis=0).T
    return cpu / counts * 1e6, counts / wall


def run_peer(site, name, rows):
    source = site.settings.topic("transactions")
    admin = AdminClient(site.client)
    admin.create_topics([NewTopic(name, site.settings.topics.partitions)])[name].result()
    command = [sys.executable, PEERS / "bare.py", site.settings.brokers, source, name]
    if name.startswith("quix"):
        command = [peer_python(), PEERS / "quix.py", *command[2:], site.folder / name, name.removeprefix("quix-")]
    process = subprocess.Popen(command)
    try:
        return watch(site, name, "repartition" if name == "quix-shared" else source, [process], rows)
    finally:
        process.kill()
        process.wait()


def run_worker(site, rows):
    """The learner's cost is all its CPU time until it has caught up. Only the refit process is left out."""
    source = site.settings.topic("transactions")
    learner = site.start("learner").ready()
    wait_until_idle(process := learner_of(learner))
    began, stored = cpu_seconds(process), learner.metric("fraud_ledger_rows")
    scorer = site.start("scorer")
    cost, rate = watch(site, site.settings.prefix + "scorers", source, [scorer.process], rows, longest=3600)
    scorer.until(lambda: scorer.metric("fraud_transactions_total") + scorer.metric("fraud_dead_letters_total") >= rows)
    learner.reaches("fraud_ledger_rows", stored + scorer.metric("fraud_transactions_total"))
    learning = (cpu_seconds(process) - began) / rows * 1e6
    scorer.stop()
    learner.stop()
    return {"scorer": (cost, rate), "scorer and learner": (cost + learning, rate)}


def run_two_scorers(site, simulator, rows):
    """Each scores half of a new backlog, and folds the other's half. No learner runs, to leave them the cores."""
    group, source = site.settings.prefix + "scorers", site.settings.topic("transactions")
    before, results = committed(AdminClient(site.client), group, source), {}
    for count, name in ((1, "one scorer, no learner"), (2, "two scorers, no learner")):
        send_backlog(site, simulator, rows // 2)
        scorers = [site.start("scorer") for _ in range(count)]
        results[name] = watch(site, group, source, [it.process for it in scorers], rows // 2, start=before)
        before += rows // 2
        for scorer in scorers:
            scorer.stop()
    return results


def report(results):
    print("\n| | CPU for each transaction, µs | transactions a second |\n|---|---|---|")
    for name, (cost, rate) in results.items():
        print(f"| {name} | {spread(cost, '.1f')} | {spread(rate)} |")
    cost = {name: np.median(figures[0]) for name, figures in results.items()}
    for over, under in [
        ("quix-shared", "scorer and learner"),
        ("quix-local", "scorer and learner"),
        ("scorer", "bare"),
    ]:
        if over in cost and under in cost:
            print(f"CPU of {over} over {under}: {cost[over] / cost[under]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    args, results = parser.parse_args(), {}
    with own_kafka() as (brokers, folder), trained_site(brokers, folder) as (site, simulator):
        send_backlog(site, simulator, args.rows)
        for name in sorted(args.only, key=CONTENDERS.index):
            if name == "worker":
                results |= run_worker(site, args.rows)
            elif name == "two-scorers":
                results |= run_two_scorers(site, simulator, args.rows)
            else:
                results[name] = run_peer(site, name, args.rows)
            print(f"measured {name}", flush=True)
    report(results)


if __name__ == "__main__":
    main()
