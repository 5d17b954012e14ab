import numpy as np
import pytest
from reviews import make_reviews

import baobian
from baobian.features.singletons import MergedFeatures
from baobian.methods import linear


def train_weights(class_count, **settings):
    texts = [f"{text} id{index % 150}" for index, text in enumerate(make_reviews(200)[0])]
    labels = [index % class_count for index in range(len(texts))]
    return baobian.train(texts, labels, "linear", **settings).method.hinge.weights


@pytest.mark.parametrize("settings", [{}, {"optimizer": "momentum", "regularisation": 0.01}])
@pytest.mark.parametrize("class_count", [2, 6])
def test_merging_singleton_features_preserves_weights(monkeypatch, class_count, settings):
    def keep_columns(matrix):
        return MergedFeatures(matrix, np.ones(matrix.column_count, np.float32), np.arange(matrix.column_count))

    weights = train_weights(class_count, **settings)
    monkeypatch.setattr(linear, "merge_singleton_columns", keep_columns)
    np.testing.assert_allclose(weights, train_weights(class_count, **settings), atol=1e-4)


@pytest.mark.parametrize("min_count", [1, 2])
def test_sharing_counts_between_classes_preserves_weights(monkeypatch, min_count):
    weights = train_weights(6, min_count=min_count)
    monkeypatch.setattr(linear, "_MIN_CLASSES_TO_SHARE_COUNTS", 7)
    np.testing.assert_array_equal(weights, train_weights(6, min_count=min_count))
