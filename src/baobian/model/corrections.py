"""Adjusts a model to a user's corrections, selects the rows to review next, and estimates the gain."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from baobian.features.ngrams import NgramIndex
from baobian.methods.adjusted import (
    MAX_NGRAM_LENGTH,
    Adjusted,
    compute_dense_features,
    compute_ngram_features,
)
from baobian.model.adjustment import MAX_ANCHOR_ROWS, AdjustmentProblem, FeatureScaler
from baobian.model.assessment import OK, Assessment, compute_content_statuses
from baobian.model.chunking import map_chunks
from baobian.model.model import Model, load
from baobian.stats.calibration import Calibration
from baobian.stats.gain import GainEstimate, estimate_gain
from baobian.tables.labels import match_labels
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_strings, validate_texts_and_labels
from baobian.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.nullable import NullableArray
from baobian.utils.parallel import map_parallel
from baobian.utils.settings import SettingValue

_CANDIDATES_PER_SELECTED_ROW, _MAX_CANDIDATES = 10, 2000
_SIMILARITY_PENALTY = 1.0  # The weight of a squared cosine similarity, relative to a decision margin.

type Corrections = Mapping[int, SettingValue]


class _Update(NamedTuple):
    """The result of one set of corrections. `problem` is None if no row with a review is labelled."""

    rows: Int64Array
    classes: Int64Array
    problem: AdjustmentProblem | None
    model: Model
    assessment: Assessment


class Corrector:
    """Learns from corrections of a model's predictions for the rows of one table.

    The model runs once, in the constructor. Every method takes all corrections so far, as a mapping from row
    index to label, and starts from the unmodified model. Include the rows whose prediction the user confirmed.
    A row without a review is ignored. Of duplicate texts with different labels, the last row counts.

    Args:
        model: The model to adjust, of any method.
        texts: The texts of all rows.

    Examples:
        >>> corrector = Corrector(load(), ["This kettle is sick", "Broke at once"])
        >>> corrector.adjust_model({0: "positive"}).predict(["this kettle is sick!"]).tolist()
        ['positive']
    """

    def __init__(self, model: Model, texts: Any) -> None:
        def process_chunk(chunk: TextBatch) -> tuple[TextBatch, Float32Array, BoolArray]:
            features, _ = compute_dense_features(model.method, model.decision.calibration, chunk)
            return chunk, features, compute_content_statuses(chunk) == OK

        self._model, self._strings = model, convert_to_strings(texts)
        results = map_chunks(process_chunk, self._strings, model.method)
        self._chunks, features, has_review = zip(*results, strict=True)
        self._features, self._has_review = np.concatenate(features), np.concatenate(has_review)
        self._fingerprints = np.concatenate([chunk.get_lengths_and_fingerprints()[1] for chunk in self._chunks])
        # The first row of each distinct review. Fingerprints are hashes, so their order is a random shuffle.
        review_rows = np.flatnonzero(self._has_review)
        self._distinct_rows = review_rows[np.unique(self._fingerprints[review_rows], return_index=True)[1]]
        self._last_update: _Update | None = None

    def adjust_model(self, corrections: Corrections) -> Model:
        """Return the adjusted model, which gives every corrected text its label.

        Raises:
            BaobianError: If a row index is out of range, or a label is not one of the model's.
        """
        return self._get_update(corrections).model

    def assess_rows(self, corrections: Corrections) -> Assessment:
        """Return `adjust_model(corrections).assess(texts)`, without running the base model again."""
        return self._get_update(corrections).assessment

    def select_rows(self, corrections: Corrections, count: int = 20, excluded_rows: Iterable[int] = ()) -> list[int]:
        """Select rows near the adjusted model's decision boundary that differ from each other.

        Args:
            corrections: The labels so far.
            count: The maximum number of rows, up to 2,000.
            excluded_rows: Indices of rows that the user skipped.

        Returns:
            Row indices, most informative first. They exclude labelled and skipped texts, duplicates and rows
            without a review.

        Raises:
            BaobianError: If a row index is out of range, or a label is not one of the model's.
        """
        update = self._get_update(corrections)
        rows = self._find_other_rows(np.concatenate([update.rows, self._validate_rows(excluded_rows)]))
        if not len(rows) or count <= 0:
            return []
        scales, shifts = self._model.decision.offsets
        gains = np.sort(update.assessment.probabilities[rows] * scales + shifts, axis=1)
        margins = gains[:, -1] - gains[:, -2]
        candidates = np.argsort(margins, kind="stable")[: min(count * _CANDIDATES_PER_SELECTED_ROW, _MAX_CANDIDATES)]
        rows, margins = rows[candidates], margins[candidates]
        texts = self._take_texts(rows)
        ngrams = compute_ngram_features(NgramIndex.fit(texts.get_tokens(), MAX_NGRAM_LENGTH, 1)[0], texts)
        selected, similarities = [], np.zeros(len(rows))
        for _ in range(min(count, len(rows))):
            index = int(np.argmin(margins + _SIMILARITY_PENALTY * similarities**2))
            selected.append(int(rows[index]))
            margins[index] = np.inf
            similarities = np.maximum(similarities, ngrams @ ngrams[[index]].toarray()[0])
        return selected

    def estimate_gain(self, corrections: Corrections) -> GainEstimate:
        """Estimate by cross-validation how many unlabelled rows the adjustment fixes.

        Only the user's labels are evidence: an unreviewed prediction counts neither as right nor as wrong.

        Raises:
            BaobianError: If a row index is out of range, or a label is not one of the model's.
        """
        rows, classes, problem, _, assessment = self._get_update(corrections)
        is_unlabelled = self._has_review & ~np.isin(self._fingerprints, self._fingerprints[rows])
        if problem is None:
            return GainEstimate(0, 0, 0, 0, int(is_unlabelled.sum()))
        base_classes, adjusted_classes = (
            self._model.decision.select_classes(result.probabilities[is_unlabelled])
            for result in (self._base_assessment, assessment)
        )
        return estimate_gain(
            classes,
            problem.base_classes,
            problem.predict_held_out_classes(),
            changed_count=int((base_classes != adjusted_classes).sum()),
            unlabelled_count=len(base_classes),
            is_representative=problem.is_representative,
        )

    @cached_property
    def _base_assessment(self) -> Assessment:
        model = self._replace_calibration(self._model)
        return self._assess_logits(model, self._features[:, : len(model.labels)])

    @cached_property
    def _scaler(self) -> FeatureScaler:
        return FeatureScaler.fit(self._features[self._distinct_rows], len(self._model.labels))

    def _get_update(self, corrections: Corrections) -> _Update:
        rows = np.sort(self._validate_rows(corrections))[::-1]
        classes = match_labels([corrections[row] for row in rows.tolist()], self._model.labels)
        is_used = self._has_review[rows] & (classes >= 0)
        _, indices = np.unique(self._fingerprints[rows[is_used]], return_index=True)
        rows, classes = rows[is_used][indices], classes[is_used][indices]
        update = self._last_update  # The public methods are usually called in turn with the same corrections.
        if not (update and np.array_equal(update.rows, rows) and np.array_equal(update.classes, classes)):
            update = self._last_update = self._compute_update(rows, classes)
        return update

    def _compute_update(self, rows: Int64Array, classes: Int64Array) -> _Update:
        base = self._model
        if not len(rows):
            return _Update(rows, classes, None, base, base.assess(self._strings))
        fitted_rows = np.concatenate([rows, self._find_other_rows(rows)[:MAX_ANCHOR_ROWS]])
        problem = AdjustmentProblem(
            self._take_texts(fitted_rows), self._features[fitted_rows], classes, self._scaler, base.decision
        )
        adjustment = problem.fit_adjustment()
        logits = map_parallel(
            lambda pair: adjustment.compute_logits(*pair),
            list(zip(self._split_rows(self._features), self._chunks, strict=True)),
        )
        model = self._replace_calibration(base)
        assessment = self._assess_logits(model, np.concatenate(logits))
        training = base.training.copy()
        training["corrections"] = training.get("corrections", 0) + len(rows)
        training["class_priors"] = self._compute_class_priors(assessment).tolist()
        method = Adjusted(base.method, base.decision.calibration, adjustment)
        return _Update(rows, classes, problem, replace(model, method=method, training=training), assessment)

    def _compute_class_priors(self, assessment: Assessment) -> Float64Array:
        """Shift the priors as the adjustment shifted the probabilities, so `estimate_shares` counts it once."""
        training = self._model.training
        adjusted, base = (
            result.probabilities[self._distinct_rows].mean(axis=0) for result in (assessment, self._base_assessment)
        )
        return np.array(training.get("class_priors", training["class_rows"])) * adjusted / base

    @staticmethod
    def _replace_calibration(model: Model) -> Model:
        """Return a copy of `model` whose decision rule takes calibrated logits."""
        identity = Calibration(np.eye(len(model.labels)), np.zeros(len(model.labels)))
        return replace(model, decision=replace(model.decision, calibration=identity))

    def _assess_logits(self, model: Model, logits: Float32Array) -> Assessment:
        chunks = map(model._assess_chunk, self._chunks, self._split_rows(logits), strict=True)
        sentiments, *arrays = map(np.concatenate, zip(*chunks, strict=True))
        return Assessment(sentiments.view(NullableArray), *arrays)

    def _split_rows(self, array: Float32Array) -> list[Float32Array]:
        return np.split(array, np.cumsum([len(chunk) for chunk in self._chunks[:-1]], dtype=np.int64))

    def _find_other_rows(self, rows: Int64Array) -> Int64Array:
        """Return one row for each distinct review that is not among `rows`, in random order."""
        return self._distinct_rows[~np.isin(self._fingerprints[self._distinct_rows], self._fingerprints[rows])]

    def _take_texts(self, rows: Int64Array) -> TextBatch:
        return TextBatch([self._strings[row] for row in rows.tolist()])

    def _validate_rows(self, rows: Iterable[int]) -> Int64Array:
        rows, row_count = list(rows), len(self._strings)
        for row in rows:
            if not (isinstance(row, int | np.integer) and 0 <= row < row_count):
                raise BaobianError(f"Row index {row!r} is out of range for a table of {row_count:,} rows.")
        return np.array(rows, np.int64)


def adjust(texts: Any, labels: Any, model: Model | None = None, *, unlabelled: Any = ()) -> Model:
    """Adjust a model to a few labelled texts, which may all be of one class.

    Args:
        texts: A list, a NumPy array, or a pandas, Polars or Arrow column.
        labels: One of the model's labels per text, or None or NaN for an unlabelled text.
        model: The model to start from, which is not modified. Defaults to the bundled model.
        unlabelled: Other texts from the same source. They keep frequent words from changing their meaning.

    Returns:
        A model with the same labels, which gives every labelled text its label.

    Raises:
        BaobianError: If a label is not one of the model's, or `texts` and `labels` differ in length.

    Examples:
        >>> adjust(["This kettle is sick"], ["positive"]).predict(["this kettle is sick!"]).tolist()
        ['positive']
    """
    strings, labels = validate_texts_and_labels(texts, labels)
    corrector = Corrector(model or load(), strings + convert_to_strings(unlabelled))
    return corrector.adjust_model(dict(enumerate(labels)))
