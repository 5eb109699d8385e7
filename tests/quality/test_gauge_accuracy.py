"""The gauges against the hidden truth, over seeded runs."""

import numpy as np
import pytest

from fraud_worker.settings import Settings
from tests.quality.worlds import (
    BANDS,
    CREDITCARD,
    HANDBOOK,
    HARD,
    LEVEL_HALF,
    OVERLAP,
    a_week,
    measure_quality,
    slow,
    spread,
    true_figures,
)

CASES = {
    "overlap": OVERLAP,
    "slow": HANDBOOK.but(delay=slow),
    "amounts": HANDBOOK.but(frequency=BANDS),
    "queue": HANDBOOK.but(queue_rank=0.35),
    "queue and overlap": OVERLAP.but(queue_rank=0.4),
    "declines": HANDBOOK.but(decline_rank=0.4),
}
SETTLED = CASES | {"level overlap": LEVEL_HALF}
UNSTATED = CASES | {"handbook": HANDBOOK, "creditcard": CREDITCARD, "hard": HARD}


def runs(world, count, **labels):
    """Each run's basis, and by run, for precision and recall, the error and whether the interval holds the truth."""
    bases, errors, held = [], [], []
    for seed in range(count):
        evidence, fraud = world.but(sampled_rows=2000).draw(seed)
        quality = measure_quality(evidence, Settings(labels=labels))
        served = quality.models["serving"]
        pairs = list(zip((served.precision, served.recall), true_figures(evidence, fraud, quality.window), strict=True))
        bases.append(quality.basis)
        errors.append([gauge.value - truth for gauge, truth in pairs])
        held.append([gauge.low <= truth <= gauge.high for gauge, truth in pairs])
    return bases, np.array(errors), np.array(held)


def typical(errors):
    return np.median(np.abs(errors), axis=0).max()


@pytest.mark.parametrize("delay", [a_week, spread], ids=["fixed", "spread"])
@pytest.mark.parametrize(("frequency", "slack"), [(0.1, 0.15), (0.3, 0.05), (1.0, 0.05)])
def test_a_pure_top_needs_nothing_stated(delay, frequency, slack):
    bases, errors, _ = runs(HANDBOOK.but(frequency=frequency, delay=delay), 40)
    assert bases.count("plateau") >= 38
    assert np.mean(np.abs(errors).max(axis=1) <= slack) >= 0.8


@pytest.mark.parametrize("world", SETTLED.values(), ids=SETTLED)
def test_a_stated_frequency_settles_it(world):
    bases, errors, _ = runs(world, 10, frequency=world.frequency)
    assert set(bases) == {"stated"}
    assert typical(errors) < 0.04


@pytest.mark.parametrize("world", SETTLED.values(), ids=SETTLED)
def test_must_review_alerts_settle_it(world):
    bases, errors, _ = runs(world.but(must_reviewed=1), 10)
    assert set(bases) == {"reviews"}
    assert typical(errors) < 0.04


@pytest.mark.parametrize("world", UNSTATED.values(), ids=UNSTATED)
def test_with_nothing_stated_intervals_hold_and_precision_is_not_flattered(world):
    _, errors, held = runs(world, 40)
    assert held.mean(axis=0).min() >= 0.85
    assert np.mean(errors[:, 0] > 0.1) <= 0.05


def test_a_sloping_top_leaves_the_observed_floor():
    bases, errors, _ = runs(HARD, 5)
    assert set(bases) == {"none"}
    assert np.abs(errors[:, 0]).max() < 0.01


def test_ordinary_reviews_expose_a_plateau_that_is_half_legitimate():
    bases, errors, held = runs(LEVEL_HALF.but(queue_rank=0.1), 10)
    assert set(bases) == {"none"}
    assert errors[:, 0].max() < 0
    assert held[:, 0].all()
