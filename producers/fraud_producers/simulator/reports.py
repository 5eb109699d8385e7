"""Which transactions cardholders report, and when."""

from typing import NamedTuple

import numpy as np

from fraud_producers.simulator.batch import Batch
from fraud_producers.simulator.scenario import Scenario


class Report(NamedTuple):
    row: int
    transaction_id: str
    known_at: float
    withdrawn_at: float | None


def draw_reports(scenario: Scenario, batch: Batch, rng: np.random.Generator) -> list[Report]:
    """The reports that this batch will get unless a decline or a review prevents them, in row order."""
    truth = batch.truth
    chances = scenario.report_chance(batch.table["amount"].to_numpy()[truth])
    fraud = np.flatnonzero(truth)[rng.random(len(chances)) < chances]
    honest = np.flatnonzero(~truth)
    mistakes = rng.poisson(len(fraud) * scenario.withdrawn_share / (1 - scenario.withdrawn_share))
    rows = np.union1d(fraud, rng.choice(honest, min(mistakes, len(honest)), replace=False))
    first, second = scenario.delay_quantile(rng.random((2, len(rows))))
    known = (batch.times[rows] + first).round(3)
    withdrawn = np.where(truth[rows], np.array(None), (known + second).round(3))
    return list(map(Report, rows.tolist(), batch.ids(rows), known.tolist(), withdrawn.tolist()))
