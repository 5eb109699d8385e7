"""Whether the reported share levels off at the top scores, and at what height."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fraud_worker.arrays import Bools, Floats
from fraud_worker.learning.estimate import grid_draws
from fraud_worker.learning.top_curve import TopCurve

# Candidate curves: the log share falls by slope * depth + (depth / knee) ** bend.
_KNEES = np.geomspace(0.3, 1.3, 14)
_BENDS = [2, 2.5, 3.2, 4.5, 7, 12]
_LEVEL = list(product([0, 0.1, 0.3, 0.55], _KNEES, _BENDS))
_SLOPING = [
    *product([1.1, 1.5, 2, 2.7, 3.6, 5], _KNEES, _BENDS),
    *product([0, 1], np.geomspace(0.03, 1.5, 24), [0.4, 0.55, 0.75, 1, 1.25]),
]
_SLOPE, _KNEE, _BEND = np.array(_LEVEL + _SLOPING).T[:, :, None]
_IS_LEVEL = np.arange(len(_SLOPE)) < len(_LEVEL)
_PRIOR = np.where(_IS_LEVEL, 1 / len(_LEVEL), 1 / len(_SLOPING))

_CLEAR = 0.6
_LEAST_REPORTS = 40
_NEAR_TOP = 0.04


@dataclass(frozen=True, eq=False)
class TopFit:
    level: bool
    """Whether a level top explains the curve clearly better than a sloping one."""
    height: Floats
    """Ascending draws of the reported share at the very top, as far as the curve's shape leaves it in doubt."""
    noise: float
    """The sampling error of the logarithm of that share."""
    top: Bools
    """The rows whose reported share is not far below it."""


def fit_top(curve: TopCurve) -> TopFit:
    """Weigh every candidate curve by how well it fits, so that no single cut is picked."""
    steps = _upper_steps(curve)
    hits, squares, mass, depth = (part[steps] for part in (curve.hits, curve.squares, curve.mass, curve.depth))
    smooth = np.cumsum(hits) / np.cumsum(mass)
    peak = smooth[np.searchsorted(np.cumsum(hits**2 / squares), 20).clip(max=len(steps) - 1)]
    # No candidate is exactly right, least of all far down the slope.
    misfit = 0.015 + 0.15 * np.maximum(np.log(peak * mass / hits) - 0.2, 0.0)
    trust = 1 / (np.maximum(1 - np.minimum(smooth, hits / mass), 0.02) * squares / hits + hits * misfit**2)
    # Where most of the top is reported, "all reported, some false alarms" is likely, so less slope is tolerated.
    slope = _SLOPE * np.interp(peak, [0.4, 0.6], [1.0, 0.35])
    fall = np.minimum(slope * depth + (depth / _KNEE) ** _BEND, 20.0)
    count = hits @ trust
    height = count / (np.exp(-fall) @ (mass * trust))
    fit = count * np.log(height) - fall @ (hits * trust)
    chance = _PRIOR * np.exp(fit - fit.max())
    level = chance[_IS_LEVEL].sum() > _CLEAR * chance.sum() and (hits**2 / squares).sum() >= _LEAST_REPORTS
    if level:
        chance *= _IS_LEVEL
    else:  # a slope cannot be followed beyond the data
        height = height * np.exp(-slope * _NEAR_TOP - (_NEAR_TOP / _KNEE) ** _BEND)[:, 0]
    relative = chance @ (height[:, None] * np.exp(-fall)) / (chance @ height)
    last = steps[max(np.count_nonzero(relative > 0.6) - 1, 0)]
    return TopFit(bool(level), grid_draws(height, chance), float(count**-0.5), curve.step <= last)


def _upper_steps(curve: TopCurve) -> np.ndarray:
    """The steps with reports, down to where the share has fallen to a fifth of the share above."""
    steps = np.flatnonzero((curve.hits > 0) & (curve.mass > 0))
    hits, mass = curve.hits[steps], curve.mass[steps]
    counted = np.cumsum(hits**2 / curve.squares[steps]) >= 15
    above = np.maximum.accumulate(np.cumsum(hits) / np.cumsum(mass) * counted)
    fallen = hits[1:] / mass[1:] < above[:-1] / 5
    return steps[: 1 + np.append(fallen, True).argmax()]
