"""The status of each text, and the predictions that are reported with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baobian.text.batch import TextBatch
from baobian.text.missing import is_missing_text
from baobian.text.placeholders import is_placeholder, may_be_placeholder_or_missing
from baobian.utils.array_types import AnyArray, BoolArray, Float32Array, Float64Array, Int64Array
from baobian.utils.jit import interpret_or_compile
from baobian.utils.nullable import NullableArray

STATUSES = np.array(["ok", "unsure", "placeholder", "empty"], object)
OK, UNSURE, PLACEHOLDER, EMPTY = range(4)
NO_RATING = -1


class Assessment(NamedTuple):
    """The predictions for a batch, with one element or row per text.

    Attributes:
        sentiments: The predicted labels; None for an `empty` or `placeholder` text.
        confidences: The probability of each predicted label; NaN where there is no label.
        probabilities: Array of shape (texts, classes); NaN where there is no label.
        statuses: `ok`, `unsure`, `placeholder` or `empty`.
    """

    sentiments: AnyArray
    confidences: Float64Array
    probabilities: Float64Array
    statuses: AnyArray


class RatedAssessment(NamedTuple):
    """The fields of `Assessment`, and `ratings`: 1 to 5 stars, or `NO_RATING`."""

    sentiments: AnyArray
    confidences: Float64Array
    probabilities: Float64Array
    statuses: AnyArray
    ratings: Int64Array


def concatenate_assessments[T: (Assessment, RatedAssessment)](chunks: Sequence[T]) -> T:
    """Return the rows of one or more `chunks` as one assessment."""
    if len(chunks) == 1:
        return chunks[0]
    sentiments, *arrays = map(np.concatenate, zip(*chunks, strict=True))
    return type(chunks[0])(sentiments.view(NullableArray), *arrays)


def compute_content_statuses(texts: TextBatch) -> Int64Array:
    """Return, per text, EMPTY if it is blank or missing, PLACEHOLDER if it is a platform's default text, else OK."""
    lengths, fingerprints = texts.get_lengths_and_fingerprints()
    statuses = np.empty(len(lengths), np.int64)
    if _assign_content_status(lengths, may_be_placeholder_or_missing(fingerprints), statuses):
        # A fingerprint ignores punctuation, which is all that distinguishes "#VALUE!" from "Value!".
        rows = np.flatnonzero(statuses == PLACEHOLDER)
        is_missing = [is_missing_text(texts.strings[row]) for row in rows.tolist()]
        statuses[rows] = np.where(is_missing, EMPTY, np.where(is_placeholder(fingerprints[rows]), PLACEHOLDER, OK))
    return statuses


@interpret_or_compile(microseconds_per_item=1)
def _assign_content_status(lengths: Int64Array, placeholder_mask: BoolArray, statuses: Int64Array) -> bool:
    """Fill `statuses`, and return whether any is PLACEHOLDER."""
    has_placeholder = False
    for row in range(len(statuses)):
        statuses[row] = EMPTY if lengths[row] == 0 else PLACEHOLDER if placeholder_mask[row] else OK
        has_placeholder |= statuses[row] == PLACEHOLDER
    return has_placeholder


@interpret_or_compile(microseconds_per_item=2)
def assign_confidence_and_status(
    is_out_of_domain: BoolArray,
    threshold: float,
    classes: Int64Array,
    confidences: Float64Array,
    probabilities: Float64Array,
    statuses: Int64Array,
) -> None:
    """Fill `confidences` and set UNSURE statuses. Rows whose status is not OK get class -1 and NaN values."""
    for row in range(len(statuses)):
        if statuses[row] == OK:
            confidences[row] = probabilities[row, classes[row]]
            statuses[row] = UNSURE if confidences[row] < threshold or is_out_of_domain[row] else OK
        else:
            classes[row], confidences[row] = -1, np.nan
            for class_index in range(probabilities.shape[1]):
                probabilities[row, class_index] = np.nan


@interpret_or_compile(microseconds_per_item=3)
def fill_ratings(confidences: Float64Array, logits: Float32Array | None, ratings: Int64Array) -> None:
    """Write each row's most probable number of stars, or `NO_RATING` without `logits` or a confidence."""
    for row in range(len(ratings)):
        ratings[row] = NO_RATING
        if logits is not None and not np.isnan(confidences[row]):
            best = 0
            for index in range(1, logits.shape[1]):
                best = index if logits[row, index] > logits[row, best] else best
            ratings[row] = best + 1
