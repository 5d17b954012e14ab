"""Detection of label errors, duplicates and test leakage in labelled reviews."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from baobian.insight.label_errors import MIN_CHECKED_CLASS_SIZE, find_suspect_labels, predict_out_of_fold
from baobian.insight.labelling import read_frame_texts, read_labelled_frame
from baobian.model.assessment import EMPTY, OK, PLACEHOLDER, compute_content_statuses
from baobian.model.training import encode_examples
from baobian.tables.frames import is_frame
from baobian.tables.labels import normalize_label
from baobian.tables.options import ReadOptions
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_strings, validate_texts_and_labels
from baobian.utils.array_types import AnyArray, BoolArray, Float64Array, Int64Array, UInt64Array
from baobian.utils.errors import BaobianError
from baobian.utils.logging import suppress_logging
from baobian.utils.settings import SettingValue

PROBLEMS = ("suspect_label", "conflict", "leak", "duplicate", "placeholder", "empty")

_MAX_BATCH_CHARACTERS = 1 << 21  # Larger inputs are processed in blocks, with their features on disk.
_RARE_CLASS_FRACTION = 0.1  # Relative to the largest class.


@dataclass(frozen=True)
class DataIssue:
    """One flagged row. The field names are JSON keys.

    Attributes:
        row: Zero-based row index.
        problem: The row's most severe problem, one of `PROBLEMS`.
        label: The row's label.
        suggested: The suggested label, for "suspect_label" and "conflict".
        probability: Out-of-fold probability of `label`.
        same_as: Index of the first row with the same text; for "leak", an index into the test texts.
    """

    row: int
    problem: str
    label: SettingValue | None
    suggested: SettingValue | None
    probability: float | None
    same_as: int | None


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of `audit`. The field names are JSON keys.

    Attributes:
        rows: Number of rows.
        unlabelled: Number of reviews without a label.
        classes: Number of rows per label.
        rare_classes: Labels with fewer than a tenth of the rows of the largest class.
        unjudged_classes: Labels with too few rows to be checked.
        problems: Number of rows per problem. Each row counts under its most severe problem only.
        test: The number of test `rows` and how many of them `leaked`, or None without test texts.
        doubts: The flagged rows, with the least probable suspect labels first.
    """

    rows: int
    unlabelled: int
    classes: dict[str, int]
    rare_classes: list[str]
    unjudged_classes: list[str]
    problems: dict[str, int]
    test: dict[str, int] | None
    doubts: list[DataIssue]

    def __repr__(self) -> str:
        return f"<baobian audit: {self.rows:,} rows, {self.problems}>"

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-compatible values."""
        return asdict(self)


def audit(
    texts: Any,
    labels: Any = None,
    test: Any = None,
    seed: int = 0,
    *,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    ratings: str | None = None,
) -> Audit:
    """Find probable label errors, duplicates, rows without a review, and test leakage.

    Args:
        texts: The texts to check, or a pandas, Polars or Arrow table whose columns are detected.
        labels: One label per text. For a table, the default is its label or rating column.
        test: Test texts, or a table of them. Rows of `texts` that also occur here are flagged as leaks.
        seed: Seed of the cross-validation.
        text_column: Name of a table's review column, or several to read together.
        label_column: Name of a table's label or rating column.
        ratings: Mapping of a table's ratings to labels, as in "1-2=bad,3-5=good".

    Returns:
        Summary counts and the flagged rows, which are identified by 0-based position.

    Raises:
        BaobianError: If `texts` and `labels` are not valid training data.

    Examples:
        >>> result = audit(["很好", "太差了", "很好！", " "], ["good", "bad", "good", "bad"])
        >>> [(issue.row, issue.problem) for issue in result.doubts]
        [(2, 'duplicate'), (3, 'empty')]
    """
    if is_frame(texts):
        texts, labels = read_labelled_frame(texts, labels, ReadOptions(text_column, label_column), ratings)
    elif labels is None:
        raise BaobianError("Pass {parameter}, or a table with a label column instead of the texts.", "labels")
    if is_frame(test):
        test = read_frame_texts(test, ReadOptions(text_column))
    strings, raw_labels = validate_texts_and_labels(texts, labels)
    batch = TextBatch(strings, _MAX_BATCH_CHARACTERS)
    with suppress_logging():
        examples = encode_examples(batch, raw_labels, seed)
    data, statuses = examples.training_set, compute_content_statuses(batch)
    _, fingerprints = batch.get_lengths_and_fingerprints()
    review_rows = np.flatnonzero(statuses == OK)
    label_keys = {label: normalize_label(label) for label in {raw_labels[row] for row in review_rows.tolist()}}
    labelled_rows = review_rows[[label_keys[raw_labels[row]] is not None for row in review_rows.tolist()]]

    def scatter_values(values: AnyArray, fill_value: float, rows: Int64Array = labelled_rows) -> AnyArray:
        scattered = np.full(len(strings), fill_value, values.dtype)
        scattered[rows] = values
        return scattered

    probabilities = predict_out_of_fold(data)
    is_conflict, suggested_classes = _find_conflicts(fingerprints[labelled_rows], data.classes, probabilities)
    is_suspect = find_suspect_labels(probabilities, data.classes) & (suggested_classes != data.classes)

    # From here on, each array has one element per input row.
    is_conflict, is_suspect = scatter_values(is_conflict, False), scatter_values(is_suspect, False)
    classes, suggested_classes = scatter_values(data.classes, -1), scatter_values(suggested_classes, -1)
    label_probabilities = scatter_values(probabilities[np.arange(len(labelled_rows)), data.classes], np.nan)
    review_fingerprints = fingerprints[review_rows]
    first_indices = _find_first_indices(review_fingerprints, review_fingerprints)
    first_rows = scatter_values(review_rows[first_indices], -1, review_rows)
    test_indices, test_counts = _find_leaks(review_fingerprints, test)
    test_rows = scatter_values(test_indices, -1, review_rows)

    masks_by_severity = {
        "empty": statuses == EMPTY,
        "placeholder": statuses == PLACEHOLDER,
        "leak": test_rows >= 0,
        "conflict": is_conflict,
        "suspect_label": is_suspect,
        "duplicate": (first_rows >= 0) & (first_rows != np.arange(len(strings))),
    }
    problems = np.select(list(masks_by_severity.values()), list(map(PROBLEMS.index, masks_by_severity)), -1)

    def build_issue(row: int) -> DataIssue:
        problem = PROBLEMS[problems[row]]
        same_as = {"leak": test_rows, "conflict": first_rows, "duplicate": first_rows}.get(problem)
        return DataIssue(
            row,
            problem,
            examples.labels[classes[row]] if classes[row] >= 0 else None,
            examples.labels[suggested_classes[row]] if problem in ("suspect_label", "conflict") else None,
            round(float(label_probabilities[row]), 4) if classes[row] >= 0 else None,
            None if same_as is None else int(same_as[row]),
        )

    # Sort suspect labels first, by probability, including those in a conflict. Sort the other rows by
    # problem, with identical texts adjacent.
    is_first = is_suspect & (test_rows < 0)
    order = np.lexsort((np.where(is_first, label_probabilities, first_rows), np.where(is_first, 0, problems)))
    issues = [build_issue(row) for row in order[problems[order] >= 0].tolist()]
    problem_counts = Counter(issue.problem for issue in issues)
    class_names = np.array(list(map(str, examples.labels)))
    class_sizes = np.bincount(data.classes, minlength=data.class_count)
    return Audit(
        rows=len(strings),
        unlabelled=examples.excluded_counts["unlabelled"],
        classes=dict(zip(class_names.tolist(), class_sizes.tolist(), strict=True)),
        rare_classes=class_names[class_sizes < _RARE_CLASS_FRACTION * class_sizes.max()].tolist(),
        unjudged_classes=class_names[class_sizes < MIN_CHECKED_CLASS_SIZE].tolist(),
        problems={problem: problem_counts[problem] for problem in PROBLEMS},
        test=test_counts,
        doubts=issues,
    )


def _find_conflicts(
    fingerprints: UInt64Array, classes: Int64Array, probabilities: Float64Array
) -> tuple[BoolArray, Int64Array]:
    """Return a mask of the conflicting rows to report, and the suggested class of every row.

    The suggestion is the majority label for a text with several labels, and the most probable class
    otherwise. A conflict reports the rows that differ from the majority, and the first row that matches it.
    """
    _, text_indices = np.unique(fingerprints, return_inverse=True)
    pair_keys = text_indices * probabilities.shape[1] + classes
    _, first_rows, pair_indices, pair_counts = np.unique(
        pair_keys, return_index=True, return_inverse=True, return_counts=True
    )
    has_label_conflict = (np.bincount(text_indices[first_rows]) > 1)[text_indices]
    votes = pair_counts + probabilities[first_rows, classes[first_rows]]  # The probability breaks ties.
    sorted_rows = first_rows[np.argsort(votes)]
    class_by_text = np.empty(text_indices.max() + 1, np.int64)
    class_by_text[text_indices[sorted_rows]] = classes[sorted_rows]  # The last write to an index wins.
    majority_classes = class_by_text[text_indices]
    is_reported = (classes != majority_classes) | (first_rows[pair_indices] == np.arange(len(classes)))
    suggested_classes = np.where(has_label_conflict, majority_classes, probabilities.argmax(axis=1))
    return has_label_conflict & is_reported, suggested_classes


def _find_leaks(fingerprints: UInt64Array, test: Any) -> tuple[Int64Array, dict[str, int] | None]:
    """Return the index in `test` of each fingerprint, or -1, and the value of `Audit.test`."""
    if test is None:
        return np.full(len(fingerprints), -1), None
    _, test_fingerprints = TextBatch(convert_to_strings(test), _MAX_BATCH_CHARACTERS).get_lengths_and_fingerprints()
    counts = {"rows": len(test_fingerprints), "leaked": int(np.isin(test_fingerprints, fingerprints).sum())}
    return _find_first_indices(fingerprints, test_fingerprints), counts


def _find_first_indices(queries: UInt64Array, values: UInt64Array) -> Int64Array:
    """Return the index of the first occurrence of each query in `values`, or -1."""
    if not len(values):
        return np.full(len(queries), -1)
    unique_values, first_indices = np.unique(values, return_index=True)
    indices = unique_values.searchsorted(queries).clip(max=len(unique_values) - 1)
    return np.where(unique_values[indices] == queries, first_indices[indices], -1)
