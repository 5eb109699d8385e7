"""Forests and regression that strategies build on. Each returns a model whose raw score is like log-odds."""

import warnings

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fraud_worker.arrays import Floats32
from fraud_worker.learning.strategies.sample import Random, Sample, seed_from
from fraud_worker.models.kernels import Link
from fraud_worker.models.model import Model
from fraud_worker.models.sklearn_export import export_forest, export_linear

UNLABELLED_ROWS = 40_000
"""How many unlabelled rows a learner reads. More cost time and add little."""


def forest(sample: Sample, rng: Random, trees: int, extra: bool = False) -> Model:
    """A random forest, or extra-trees. The raw score is the logarithm of its probability."""
    kind = ExtraTreesClassifier if extra else RandomForestClassifier
    grown = kind(trees, max_depth=12, max_leaf_nodes=128, min_samples_leaf=2, random_state=seed_from(rng))
    grown.fit(_finite(sample.features), sample.labelled, sample_weight=sample.weight)
    return export_forest(grown).linked(Link.LOG)


def logistic(sample: Sample, strength: float = 10.0) -> Model:
    """Ridge logistic regression on the scaled columns."""
    classifier = LogisticRegression(C=1 / strength, max_iter=60, tol=1e-4 * min(1, 10 / sample.ratio))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(sample.scaled, sample.labelled, sample_weight=sample.weight)
    return export_linear(classifier, sample.scaling)


def _finite(features: Floats32) -> Floats32:
    """Forests refuse infinity, and sums of huge values overflow in their checks."""
    return np.clip(features, -1e30, 1e30, out=features)
