"""Fills numba's cache with the scorer's and the learner's kernels. The demo and the image's build run it."""

import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from fraud_producers.simulator import SIMULATOR_FIELDS, Scenario, Simulator
from fraud_worker.backtest.pipeline import Pipeline
from fraud_worker.scorer.warm_up import warm_up
from fraud_worker.settings import Settings


def rehearse() -> None:
    """The shortest run in which an ensemble is fitted and serves."""
    settings = Settings.model_validate({"fields": SIMULATOR_FIELDS, "limits": {"entities": 5000, "recent_ids": 5000}})
    simulator = Simulator(Scenario(cards=300, fraud_share=0.05, report_share=1, delay=(60, 600)))
    with tempfile.TemporaryDirectory(prefix="fraud-warm-up-") as folder, threadpool_limits(1):
        pipeline = Pipeline(settings, Path(folder))
        for rows in (2000, 200):
            batch = simulator.take(rows)
            pipeline.step(batch.table)
            pipeline.add_labels(simulator.labels_until(simulator.now))


if __name__ == "__main__":
    warm_up()
    rehearse()
