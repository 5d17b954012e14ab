"""Out-of-fold class probabilities, from which `audit` identifies probable label errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from baobian.methods.base import Scores, TrainingSet
from baobian.methods.compact import Compact
from baobian.methods.linear import Linear, LinearSettings
from baobian.model.model import load
from baobian.stats.blending import blend_log_probabilities, compute_log_probabilities, fit_blend_weights
from baobian.stats.calibration import Calibration
from baobian.stats.splits import compute_split_positions
from baobian.text.batch import TextBatch
from baobian.text.tokens import CHUNK_TOKENS, lengths_to_offsets
from baobian.utils.array_types import BoolArray, Float64Array, FloatArray, Int64Array
from baobian.utils.parallel import map_parallel, split_row_ranges

MIN_CHECKED_CLASS_SIZE = 15  # Labels of a smaller class would be flagged only because it is rare.

_LOW_LEARNING_RATE = 0.15  # Limits the fit to label noise.
_SUSPECT_PROBABILITY_RATIO = 3
_TOKENS_PER_MIN_COUNT = 4_000_000  # A large set's `min_count` grows with its size, which bounds the weight table.
_MAX_MIN_COUNT = 255
_MAX_DOUBTFUL_PROBABILITY = 0.75


def predict_out_of_fold(data: TrainingSet) -> Float64Array:
    """Return each row's class probabilities, from classifiers fitted to neither that row nor its duplicates.

    N-gram classifiers are blended with a linear probe of the bundled network. The blend weights are fitted to
    `data.classes`, so a probe that does not predict them gets the weight 0.
    """
    network = cast(Compact, load().method)
    tasks: list[Callable[[TrainingSet], Any]] = [_predict_with_ngrams, network.refit_output_layer]
    probabilities, (probe, probe_scores) = map_parallel(lambda task: task(data), tasks)

    # The probe of a large set is fitted to a sample. Of the other rows, it scores only those with a doubtful label.
    is_sampled = ~np.isnan(probe_scores[:, 0])
    is_doubtful = probabilities[np.arange(len(data.classes)), data.classes] < _MAX_DOUBTFUL_PROBABILITY
    if len(rows := np.flatnonzero(is_doubtful & ~is_sampled)):
        probe_scores[rows] = _score_rows(probe, data.texts, rows)
    rows = np.flatnonzero(is_sampled | is_doubtful)
    probabilities[rows] = _blend_members(probabilities[rows], probe_scores[rows], data.classes[rows], is_sampled[rows])
    return probabilities


def find_suspect_labels(probabilities: Float64Array, classes: Int64Array) -> BoolArray:
    """Return a mask of the rows whose class is much less probable than another, except in very small classes."""
    is_checked = np.bincount(classes)[classes] >= MIN_CHECKED_CLASS_SIZE
    label_probabilities = probabilities[np.arange(len(classes)), classes]
    return is_checked & (probabilities.max(axis=1) > _SUSPECT_PROBABILITY_RATIO * label_probabilities)


def _score_rows(network: Compact, texts: TextBatch, rows: Int64Array) -> Scores:
    lengths, _ = texts.get_lengths_and_fingerprints()
    chunks = split_row_ranges(lengths_to_offsets(lengths[rows]), CHUNK_TOKENS)
    return np.concatenate(map_parallel(lambda chunk: network.compute_scores(texts.take_rows(rows[chunk])), chunks))


def _blend_members(
    ngram_probabilities: Float64Array, probe_scores: Scores, classes: Int64Array, is_sampled: BoolArray
) -> Float64Array:
    """Return blended probabilities. Only `is_sampled` rows are fitted: the others were selected by their label."""

    def calibrate_scores(scores: FloatArray) -> Float64Array:
        return Calibration.fit(scores[is_sampled], classes[is_sampled]).compute_probabilities(scores)

    log_probs = compute_log_probabilities(np.array([ngram_probabilities, calibrate_scores(probe_scores)]))
    weights = fit_blend_weights(log_probs[:, is_sampled], classes[is_sampled])
    return calibrate_scores(blend_log_probabilities(log_probs, weights))


def _calibrate_mean(score_arrays: Sequence[FloatArray], classes: Int64Array) -> Float64Array:
    scores = np.mean(score_arrays, axis=0)
    return Calibration.fit(scores, classes).compute_probabilities(scores)


def _cross_validate(data: TrainingSet, settings: LinearSettings, seed_offset: int) -> Scores:
    """Return the out-of-fold scores of `linear`, on the folds of the seed `data.seed + seed_offset`."""
    lengths, fingerprints = data.texts.get_lengths_and_fingerprints()
    if data.texts.is_large:
        settings = replace(settings, min_count=min(2 + int(lengths.sum()) // _TOKENS_PER_MIN_COUNT, _MAX_MIN_COUNT))
    seed = data.seed + seed_offset
    positions = compute_split_positions(fingerprints, data.classes, seed)
    return Linear.fit(replace(data, seed=seed, positions=positions), settings)[1]


def _predict_with_ngrams(data: TrainingSet) -> Float64Array:
    """Cross-validate on two splits, then on a third with the suspect labels corrected."""
    scores = [_cross_validate(data, LinearSettings(rate=_LOW_LEARNING_RATE), offset) for offset in (0, 1)]
    probabilities = _calibrate_mean(scores, data.classes)
    is_suspect = find_suspect_labels(probabilities, data.classes)
    corrected_classes = np.where(is_suspect, probabilities.argmax(axis=1), data.classes)
    scores.append(_cross_validate(replace(data, classes=corrected_classes), LinearSettings(), 2))
    return _calibrate_mean(scores, data.classes)
