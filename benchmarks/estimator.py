"""PUEnsemble on the Worldline and ULB card data, with a tenth of the frauds labelled.

    python benchmarks/estimator.py creditcard.parquet [--strategy NAME] [--seeds 5] [--first-seed 0]

The file, Parquet or CSV, has the columns Time, V1 to V28, Amount and Class.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from fraud_worker import PUEnsemble

LABELLED_SHARE = 0.1


def measure(strategy, features, truth, fitted_rows, scored_rows, seed):
    frauds = np.flatnonzero(truth[fitted_rows])
    known = np.zeros(fitted_rows.sum(), int)
    known[np.random.default_rng(seed).choice(frauds, int(LABELLED_SHARE * len(frauds)), replace=False)] = 1
    began = time.process_time()
    model = PUEnsemble(strategy).fit(features[fitted_rows], known)
    seconds = time.process_time() - began
    features, truth = features[scored_rows], truth[scored_rows]
    precision, recall, f1, _ = precision_recall_fscore_support(truth, model.predict(features), average="binary")
    ranking = average_precision_score(truth, model.predict_proba(features)[:, 1])
    return {"precision": precision, "recall": recall, "F1": f1, "average precision": ranking, "CPU s": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--strategy", default="bagging")
    parser.add_argument("--seeds", type=int, default=5, help="how many draws of the labelled frauds")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    rows = pd.read_csv(args.data) if args.data.suffix == ".csv" else pd.read_parquet(args.data)
    features, truth = rows.drop(columns=["Time", "Class"]).to_numpy(), rows.Class.to_numpy()
    every, day_one = np.ones(len(rows), bool), rows.Time.to_numpy() < 86400
    for name, split in {
        "fit and score all rows": (every, every),
        "fit day one, score day two": (day_one, ~day_one),
    }.items():
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        runs = pd.DataFrame([measure(args.strategy, features, truth, *split, seed) for seed in seeds])
        print(name, runs.agg(["mean", "min", "max"]).round(3), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
