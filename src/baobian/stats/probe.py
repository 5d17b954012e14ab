"""A linear probe: a new output layer for a frozen network, fitted by ridge regression."""

import numpy as np

from baobian.utils.array_types import Float32Array, Float64Array, Int64Array
from baobian.utils.parallel import limit_blas_threads

_PRETRAINED_PRIOR_VARIANCE = 100  # Weakens the ridge penalty along the pretrained layer's directions.
_RIDGE_PENALTIES = (30.0, 300.0, 3000.0)
_CHUNK_ROWS = 1 << 15


@limit_blas_threads()  # Idle BLAS threads would busy-wait on the cores that the thread pool needs next.
def fit_linear_probe(
    features: Float32Array,
    pretrained_layers: list[Float32Array],
    classes: Int64Array,
    class_count: int,
    folds: Int64Array,
) -> tuple[Float32Array, Float32Array]:
    """Fit an output layer, with the ridge penalty selected by cross-validation.

    With few rows, the prior restricts the fit to reweighting the pretrained layer's scores. With many rows,
    it can use every feature.

    Args:
        features: Shape (texts, features).
        pretrained_layers: Output layers of shape (pretrained classes, features + 1), with the bias last.
        classes: True class indices.
        class_count: Number of classes of the new layer.
        folds: Cross-validation fold index of each text.

    Returns:
        The layer, of shape (classes, features + 1), and the out-of-fold scores, of shape (texts, classes).
    """
    feature_count = features.shape[1]
    fold_grams = np.zeros((folds.max() + 1, feature_count + 1, feature_count + 1))
    fold_moments = np.zeros((len(fold_grams), feature_count + 1, class_count))
    chunks = [
        (fold, rows)
        for fold in range(len(fold_grams))
        for rows in np.array_split(np.flatnonzero(folds == fold), len(folds) // _CHUNK_ROWS + 1)
    ]
    for fold, rows in chunks:
        inputs = np.column_stack([features[rows], np.ones(len(rows))])
        fold_grams[fold] += inputs.T @ inputs
        fold_moments[fold] += inputs.T @ (classes[rows, None] == np.arange(class_count))
    gram, moment = fold_grams.sum(axis=0), fold_moments.sum(axis=0)

    centred_layers = [layer - layer.mean(axis=0) for layer in pretrained_layers]
    directions = np.vstack(centred_layers)[:, :feature_count].astype(np.float64)
    prior_covariance = (
        np.eye(feature_count) + _PRETRAINED_PRIOR_VARIANCE * np.linalg.pinv(directions, rcond=1e-4) @ directions
    )
    feature_scale = max(gram.diagonal()[:feature_count].mean() / len(folds), 1e-9)
    regularizer = np.eye(feature_count + 1) * 1e-9  # The bias is almost unpenalized.
    regularizer[:feature_count, :feature_count] = np.linalg.inv(prior_covariance) * feature_scale

    def fit_fold_layers(penalty: float) -> Float64Array:
        return np.linalg.solve(gram - fold_grams + penalty * regularizer, moment - fold_moments)

    def compute_validation_error(penalty: float) -> float:
        layers = fit_fold_layers(penalty)
        return (layers * (fold_grams @ layers - 2 * fold_moments)).sum()

    penalty = min(_RIDGE_PENALTIES, key=compute_validation_error)
    fold_layers, validation_scores = fit_fold_layers(penalty), np.empty((len(folds), class_count), np.float32)
    for fold, rows in chunks:
        validation_scores[rows] = features[rows] @ fold_layers[fold, :-1] + fold_layers[fold, -1]
    layer = np.linalg.solve(gram + penalty * regularizer, moment)
    return np.ascontiguousarray(layer.T, np.float32), validation_scores
