"""River's Hoeffding tree in the model format."""

from typing import TYPE_CHECKING

import numpy as np

from fraud_worker.models.categories import NO_CATEGORIES, Categories
from fraud_worker.models.members import PROBABILITY, Members
from fraud_worker.models.model import Model
from fraud_worker.models.trees import Nodes

if TYPE_CHECKING:
    from river.tree import HoeffdingTreeClassifier


def export_hoeffding(tree: "HoeffdingTreeClassifier", width: int, categories: Categories | None = None) -> Model:
    """Gives `tree.predict_proba_one(row).get(True, 0)`, so an untrained tree scores 0.

    The tree must be the Rust-backed kind, with `leaf_prediction="mc"` and bool labels. Keys are column indices as
    plain ints (or their digits), and the first row that it learns must hold every key, with NaN for missing.
    """
    native, adapter, categories = tree._native_model, tree._native_adapter, categories or NO_CATEGORIES
    if tree.leaf_prediction != "mc" or not tree._native_enabled:
        raise ValueError('only the Rust-backed tree with leaf_prediction="mc" can be exported')
    if native is None or adapter is None or True not in adapter.classes:
        return Model(width, Members.one(), categories=categories, curve=PROBABILITY)
    feature, threshold, left, right, counts = map(np.array, list(zip(*native.nodes(), strict=True))[:5])
    cover, split = counts.sum(axis=1), feature >= 0
    left, right = np.where(split, left, -1).astype(np.int64), np.where(split, right, -1).astype(np.int64)
    frauds = counts[:, adapter.classes.index(True)]
    column = np.array(adapter.feature_names, np.int64)[feature]
    share = np.divide(frauds, cover, out=np.zeros(len(cover)), where=cover > 0)
    missing_right = cover[right] > cover[left]
    nodes = Nodes(left, right, column, threshold, missing_right, share, cover)
    return Model(width, Members.one(trees=1), nodes.flatten(), categories=categories, curve=PROBABILITY)
