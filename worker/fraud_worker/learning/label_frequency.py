"""The label frequency c: the share of frauds that is ever reported."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from fraud_worker.arrays import Array, Bools, Floats
from fraud_worker.learning.amount_tilt import Amounts, Tilt, estimate_tilt, no_tilt
from fraud_worker.learning.delay import Delay
from fraud_worker.learning.estimate import DRAWS, QUANTILES, Estimate, grid_draws, normal_draws
from fraud_worker.learning.evidence import FRAUD, Evidence
from fraud_worker.learning.outcomes import CLUSTERING, Reporting, share_variance
from fraud_worker.learning.plateau import TopFit, fit_top
from fraud_worker.learning.review_sample import ReviewSample, purity_limit, sample_reviews
from fraud_worker.learning.top_curve import trace_top
from fraud_worker.learning.top_share import top_share
from fraud_worker.settings.labels import FrequencyBand, Labels

Basis = Literal["stated", "reviews", "plateau", "none"]

_LEAST_REPORTS = 10
_LOWEST = 0.005
_MISFIT = 0.025
_LOG_GRID = np.linspace(np.log(_LOWEST), np.log(2.0), 1200)
# The share of fraud on a plateau, by quantile. Real ones are nearly pure, but seldom quite.
_PURITY = np.interp(QUANTILES, [0, 0.05, 0.25, 0.5, 0.85, 1], [0.7, 0.84, 0.94, 0.99, 1, 1])
# Labels alone cannot tell a pure plateau from one that is half fraud and reported twice as often.
_UNCHECKED_PURITY = np.where(QUANTILES < 0.08, 0.45, _PURITY)


@dataclass(frozen=True, eq=False)
class Doubt:
    """Draws of what the gauges rest on."""

    cases: tuple[Floats, ...]
    """The chance of a report, relative to `Delay.cdf`. Two cases are the floor's and the ceiling's."""
    reporting: Reporting
    top: Bools
    """The highest scores, whose reported share can be pooled over time."""
    luck: Floats
    """The standard normal error of that share, which a plateau's chance has in common with it."""
    tilt: Tilt


@dataclass(frozen=True, eq=False)
class LabelFrequency:
    """By default nothing is known."""

    basis: Basis = "none"
    estimate: Estimate | None = None
    """With basis "none" the value is the top share, the least that c can be, and the interval reaches up to 1."""
    working: float = 1.0
    """The best single figure. While `estimate` is None it is a weak guess: prefer an out-of-fold `top_share`."""
    bands: tuple[FrequencyBand, ...] = ()
    doubt: Doubt | None = field(default=None, repr=False)
    """As large as the evidence, and only valid for it. `slim` drops it."""

    def of(self, amount: Array) -> Floats:
        """The working figure for each amount. The lowest stated band also covers what is below it."""
        if not self.bands:
            return np.full(np.shape(amount), self.working)
        band = np.searchsorted([band.above for band in self.bands[1:]], amount, side="right")
        return np.asarray(np.array([band.frequency for band in self.bands])[band], dtype=np.float64)

    def slim(self) -> "LabelFrequency":
        return replace(self, doubt=None)


def estimate_label_frequency(evidence: Evidence, delay: Delay, labels: Labels) -> LabelFrequency:
    """Rest on the first there is of: a stated figure, must-review alerts that were reviewed, a plateau, nothing."""
    rng = np.random.default_rng(0)
    stated = _stated(evidence, labels)
    worth = stated.working / stated.of(evidence.amount) if stated.bands else 1.0
    reporting = Reporting.of(evidence, delay.cdf(evidence.now - evidence.time), worth)
    if not reporting.hits.any():
        return stated
    tail, luck = rng.permutation(delay.tail_error), normal_draws(rng)
    fit, purity = _fit(evidence, reporting)
    height = rng.permutation(fit.height) * np.exp(luck * fit.noise * CLUSTERING**0.5)
    everything = np.maximum(tail, height)  # every fraud reported; a higher top share shows that the tail is shorter
    sample = _usable_sample(evidence, reporting) if stated.basis == "none" else None

    basis: Basis
    cases: tuple[Floats, ...]
    if stated.basis == "stated":
        # A top share above the stated figure shows that fewer reports are still to come.
        least = np.minimum(np.quantile(height, 0.2), stated.working / delay.seen[DRAWS // 2])
        basis, cases = "stated", (np.maximum(stated.working * tail, least),)
    elif sample:
        basis, cases = "reviews", (np.minimum(rng.permutation(_from_reviews(sample, reporting, fit)), everything),)
    elif fit.level:
        basis, cases = "plateau", (_from_plateau(height, everything, fit, rng),)
    else:
        basis, cases = "none", (everything, np.minimum(height / purity, everything))
    tilt = no_tilt() if stated.bands else _tilt(evidence, reporting, stated, fit, sample, rng)
    doubt = Doubt(cases, reporting, fit.top, luck, tilt)
    if basis == "stated":
        return replace(stated, doubt=doubt)
    working = float(np.clip(np.median(cases[-1]), _LOWEST, 1.0))
    estimate = Estimate.of(working, *(case / tail for case in cases))
    return LabelFrequency(basis, estimate if sample or fit.top.any() else None, working, doubt=doubt)


def _stated(evidence: Evidence, labels: Labels) -> LabelFrequency:
    if labels.frequency is None:
        return LabelFrequency()
    if isinstance(labels.frequency, list):
        bands = tuple(sorted(labels.frequency, key=lambda band: band.above))
        reports = (evidence.report == FRAUD) & (evidence.exposure > 0)
        own = LabelFrequency(bands=bands).of(evidence.amount[reports])
        # Reports over the frauds behind them. One report added to each band steadies the first days.
        own = np.concatenate([own, [band.frequency for band in bands]])
        weight = np.concatenate([evidence.exposure[reports], np.ones(len(bands))])
        overall = float(1 / np.average(1 / own, weights=weight))
    else:
        bands, overall = (), float(labels.frequency)
    return LabelFrequency("stated", Estimate(overall, overall, overall), overall, bands)


def _fit(evidence: Evidence, reporting: Reporting) -> tuple[TopFit, float]:
    """Return the fitted top, and the largest share of it that reviews allow to be fraud."""
    curve = trace_top(evidence, reporting)
    if curve is None:
        return _rough_fit(evidence, reporting), 1.0
    fit, purity = fit_top(curve), purity_limit(evidence, curve.step <= 2)
    return replace(fit, level=fit.level and purity > 0.88), purity


def _rough_fit(evidence: Evidence, reporting: Reporting) -> TopFit:
    """The plain top share, for the time before trained models have met enough reports."""
    reported = reporting.hits > 0
    rows = reporting.arrived >= np.median(reporting.arrived[reported]) / 2
    arrived = reporting.arrived[rows]
    share = top_share(evidence.scores["serving"][rows], reported[rows], reporting.mass[rows] / arrived)
    height = min(share / arrived.mean(), 1.0)
    return TopFit(False, 1.0, np.full(DRAWS, height), 0.5, np.zeros(len(rows), dtype=bool))


def _from_plateau(height: Floats, everything: Floats, fit: TopFit, rng: np.random.Generator) -> Floats:
    """The height over the purity. As far as the plateau is in doubt, c can be anything above it."""
    misfit = max(_MISFIT, fit.noise)  # the fewer the reports, the more the height owes to the candidate curves
    pure = np.minimum(height * np.exp(misfit * normal_draws(rng)) / rng.permutation(_UNCHECKED_PURITY), everything)
    mistaken = rng.permutation(DRAWS) < DRAWS * fit.sloping / 3
    return np.asarray(pure * (everything / pure) ** (mistaken * rng.random(DRAWS)), dtype=np.float64)


def _usable_sample(evidence: Evidence, reporting: Reporting) -> ReviewSample | None:
    sample = sample_reviews(evidence, np.ones(len(evidence.time), dtype=bool), reporting.arrived)
    if (
        sample is None
        or min(int(np.count_nonzero(reporting.hits[sample.covered])), 2 * len(sample.frauds)) < _LEAST_REPORTS
    ):
        return None
    return sample


def _from_reviews(sample: ReviewSample, reporting: Reporting, fit: TopFit) -> Floats:
    """Reports among unreviewed alerts over the frauds that the sample implies there, and no less than the top share."""
    hits, mass = reporting.hits[sample.covered], reporting.mass[sample.covered].sum()
    variance = sample.variance + CLUSTERING * share_variance(hits, mass) + 0.02**2
    fits = -0.5 * (_LOG_GRID - np.log(hits.sum() / mass / sample.fraud_rate)) ** 2 / variance
    height = np.log(fit.height)
    above, error = _LOG_GRID - height.mean(), np.sqrt(height.var() + CLUSTERING * fit.noise**2)
    prior = ndtr(above / error) + 1e-3
    if fit.level:  # even odds that the plateau is nearly pure
        error = np.hypot(error, np.log(_PURITY).std())
        prior += np.exp(-0.5 * ((above + np.log(np.median(_PURITY))) / error) ** 2) / (error * np.sqrt(2 * np.pi))
    return np.exp(grid_draws(_LOG_GRID, prior * np.exp(fits - fits.max())))


def _tilt(
    evidence: Evidence,
    reporting: Reporting,
    stated: LabelFrequency,
    fit: TopFit,
    sample: ReviewSample | None,
    rng: np.random.Generator,
) -> Tilt:
    """Measure the tilt where the frauds are known: from reviews, or because a plateau holds little else."""
    reports = np.flatnonzero(reporting.hits)
    amount, hits = evidence.amount[reports], reporting.hits[reports]
    pure = fit.level and (stated.estimate is None or np.median(fit.height) > 0.88 * stated.working)
    if sample:
        covered = np.isin(reports, sample.covered)
        frauds = Amounts(evidence.amount[sample.frauds], sample.fraud_weight)
        reported = Amounts(amount[covered], hits[covered])
    elif pure:
        frauds = Amounts(evidence.amount[fit.top], reporting.mass[fit.top])
        reported = Amounts(amount[fit.top[reports]], hits[fit.top[reports]])
    else:
        # An unstated frequency is read at the very top, where the large frauds may have gathered.
        score = evidence.scores["serving"][reports]
        highest = (score >= np.quantile(score, 0.9)) | (stated.estimate is not None)
        return estimate_tilt(Amounts(amount, hits * highest), None, rng)
    return estimate_tilt(Amounts(amount, hits) if stated.estimate else reported, (reported, frauds), rng)
