"""Times the commands that work on files, and PUEnsemble, on small input and on ten times as much.

python -m benchmarks.commands [--rows 20000 200000]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.stage import own_kafka
from fraud_worker import PUEnsemble

BIN = Path(sys.executable).parent
FILES = "data/transactions.parquet --labels data/labels.parquet"
COMMANDS = [
    "fraud-producer stream --out data --count {rows} --cards 3000 --span 1000d",
    "fraud-worker init data/transactions.parquet",
    f"fraud-worker backtest {FILES} --out result",
    f"fraud-worker compare {FILES} --out result --strategies bagging,baseline",
    f"fraud-producer replay {FILES} {{kafka}}replay.",
    f"fraud-worker bootstrap {FILES} {{kafka}}",
    "fraud-worker models list {kafka}",
    "fraud-worker lookup {last_id} {kafka}",
]


def timed(command, folder):
    program, *arguments = command.split()
    began = time.monotonic()
    subprocess.run([BIN / program, *arguments], cwd=folder, capture_output=True, check=True)
    return f"{time.monotonic() - began:.1f} s"


def time_estimator(rows):
    features = np.random.default_rng(0).normal(size=(rows, 30))
    known = (features[:, 0] + features[:, 1] > 3.3) & (np.arange(rows) % 2 == 0)
    began = time.monotonic()
    PUEnsemble().fit(features, known).predict(features)
    return f"{time.monotonic() - began:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    sizes, table = parser.parse_args().rows, {command: [] for command in COMMANDS}
    with own_kafka() as (brokers, scratch):
        for rows in sizes:
            (folder := scratch / str(rows)).mkdir()
            values = {"rows": rows, "kafka": f"--brokers {brokers} --prefix rows{rows}."}
            for command, cells in table.items():
                cells.append(timed(command.format(**values), folder))
                values["last_id"] = pq.read_table(folder / FILES.split()[0])["transaction_id"][-1].as_py()
    print("| rows | " + " | ".join(f"{rows:,}" for rows in sizes) + " |")
    for command, cells in table.items():
        print(f"| {command.split()[1]} | {' | '.join(cells)} |")
    print(f"| PUEnsemble | {' | '.join(map(time_estimator, sizes))} |")


if __name__ == "__main__":
    main()
