"""How far the chance of a report grows with the amount: chance is taken as proportional to amount ** tilt."""

from dataclasses import dataclass

import numpy as np

from fraud_worker.arrays import Array, Floats, Ints
from fraud_worker.learning.estimate import DRAWS, grid_draws
from fraud_worker.learning.outcomes import effective_count

_BANDS = 10
_TILTS = np.linspace(-0.5, 1.2, 69)
# Most likely there is none; if there is, large frauds are reported more.
_PRIOR = 0.6 * np.exp(-0.5 * (_TILTS / 0.03) ** 2) / 0.03 + 0.4 * np.exp(-0.5 * ((_TILTS - 0.25) / 0.3) ** 2) / 0.3
_CONFOUNDING = 0.05


@dataclass(frozen=True, eq=False)
class Tilt:
    edges: Floats
    rarity: Floats
    """By draw and amount band: how many times rarer a report is than among the frauds that c was measured on."""

    def band(self, amount: Array) -> Ints:
        return np.searchsorted(self.edges, _log(amount))


def no_tilt() -> Tilt:
    return Tilt(np.zeros(0), np.ones((DRAWS, 1)))


def estimate_tilt(
    reported: Array, hits: Floats, rng: np.random.Generator, frauds: tuple[Array, Floats] | None = None
) -> Tilt:
    """Compare the amounts of reported frauds with those of a fair sample of the same `frauds` (amounts, weights).

    Without such a sample the tilt stays as doubtful as it was.
    """
    if len(reported) < 2 * _BANDS:
        return no_tilt()
    size = _log(reported)
    low, high = np.quantile(size, [0.005, 0.995])
    edges = np.linspace(low, high, _BANDS + 1)
    band = np.searchsorted(edges[1:-1], size)
    share = np.bincount(band, hits, _BANDS) / hits.sum()
    middle = (edges[1:] + edges[:-1] - low - high) / 2
    rarity = np.exp(-_TILTS[:, None] * middle)
    rarity /= (rarity @ share)[:, None]
    chance = _PRIOR
    if frauds is not None and frauds[1].sum() > 0:
        observed = np.average(middle[np.searchsorted(edges[1:-1], _log(frauds[0]))], weights=frauds[1])
        spread = share @ (middle - share @ middle) ** 2
        variance = spread * (1 / effective_count(hits) + 1 / effective_count(frauds[1])) + (_CONFOUNDING * spread) ** 2
        fit = -0.5 * (rarity @ (share * middle) - observed) ** 2 / (variance + 1e-9)
        chance = chance * np.exp(fit - fit.max())
    picked = grid_draws(np.arange(len(_TILTS), dtype=np.float64), chance).astype(int)
    return Tilt(edges[1:-1], rarity[rng.permutation(picked)])


def _log(amount: Array) -> Floats:
    return np.asarray(np.log1p(np.abs(amount)), dtype=np.float64)
