"""How far the chance of a report grows with the amount: chance is taken as proportional to amount ** tilt."""

from dataclasses import dataclass

import numpy as np

from fraud_worker.arrays import Array, Floats, Ints
from fraud_worker.learning.estimate import DRAWS, grid_draws, normal_draws
from fraud_worker.learning.outcomes import effective_count

_BANDS = 10
_TILTS = np.linspace(-0.5, 1.2, 69)
# Most likely there is none; if there is, large frauds are reported more.
_PRIOR = 0.6 * np.exp(-0.5 * (_TILTS / 0.03) ** 2) / 0.03 + 0.4 * np.exp(-0.5 * ((_TILTS - 0.25) / 0.3) ** 2) / 0.3
_CONFOUNDING = 0.12
"""The tilt that a few legitimate rows on a plateau can feign."""


@dataclass(frozen=True, eq=False)
class Amounts:
    amount: Array
    weight: Floats

    def shares(self, edges: Floats) -> Floats:
        totals = np.bincount(np.searchsorted(edges, _log(self.amount)), self.weight, len(edges) + 1)
        return np.asarray(totals / totals.sum(), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Tilt:
    edges: Floats
    rarity: Floats
    """By draw and amount band: how many times rarer a report is than among the frauds that c was measured on."""

    def band(self, amount: Array) -> Ints:
        return np.searchsorted(self.edges, _log(amount))


def no_tilt() -> Tilt:
    return Tilt(np.zeros(0), np.ones((DRAWS, 1)))


def estimate_tilt(reference: Amounts, compared: tuple[Amounts, Amounts] | None, rng: np.random.Generator) -> Tilt:
    """`reference` holds the reports of the frauds that c describes.

    `compared` holds some reported frauds, and a fair sample of the frauds they came from. Without it the tilt stays
    as doubtful as it was.
    """
    if len(reference.amount) < 2 * _BANDS:
        return no_tilt()
    low, high = np.quantile(_log(reference.amount), [0.005, 0.995])
    edges = np.linspace(low, high, _BANDS + 1)
    middle, edges = (edges[1:] + edges[:-1] - low - high) / 2, edges[1:-1]
    chance = _PRIOR * _likelihood(*compared, edges, middle) if compared else _PRIOR
    # A power law is only roughly right, so a tilt is more doubtful than its fit says.
    tilt = rng.permutation(grid_draws(_TILTS, chance)) * np.exp(0.25 * normal_draws(rng))
    rarity = np.exp(-tilt[:, None] * middle)
    return Tilt(edges, rarity / (rarity @ reference.shares(edges))[:, None])


def _likelihood(reported: Amounts, frauds: Amounts, edges: Floats, middle: Floats) -> Floats:
    """How well each tilt, undone on the reports, gives the frauds' mean log amount."""
    share = reported.shares(edges)
    undone = np.exp(-_TILTS[:, None] * middle) * share
    gap = undone @ middle / undone.sum(axis=1) - frauds.shares(edges) @ middle
    spread = share @ (middle - share @ middle) ** 2
    noise = spread * (1 / effective_count(reported.weight) + 1 / effective_count(frauds.weight))
    fit = -0.5 * gap**2 / (noise + (_CONFOUNDING * spread) ** 2 + 1e-9)
    return np.asarray(np.exp(fit - fit.max()), dtype=np.float64)


def _log(amount: Array) -> Floats:
    return np.asarray(np.log1p(np.abs(amount)), dtype=np.float64)
