"""Recognition of the columns that `predict` appends, and of the rows that were edited afterwards."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from baobian.tables.detection.column_names import (
    DUPLICATE_SUFFIX,
    PREDICTION_COLUMNS_PATTERN,
    join_column_names,
)
from baobian.tables.existing import match_tables
from baobian.tables.table import Rows, Table, get_column_strings
from baobian.tables.xlsx.signature import has_valid_signature
from baobian.utils.outputs import OutputKind

_PROBABILITY_TOLERANCE = 5e-5  # Probabilities are written with four decimals.


@dataclass(frozen=True)
class PredictionColumns:
    """The positions of the appended columns in a labelled table.

    Attributes:
        sentiment_index: Index of `sentiment`.
        confidence_index: Index of `confidence`. The probability columns follow it.
        status_index: Index of `status`.
        label_indices: For each label, the indices of the columns that can be its `p_<label>`.
        has_user_columns: Whether a column that `predict` does not write follows `sentiment`.
    """

    sentiment_index: int
    confidence_index: int
    status_index: int
    label_indices: dict[str, list[int]]
    has_user_columns: bool

    @classmethod
    def from_header(cls, columns: list[str]) -> Self | None:
        """Locate the last group of appended columns in `columns`, or return None if there is none."""
        header = join_column_names(columns)
        if not (matches := list(PREDICTION_COLUMNS_PATTERN.finditer(header))):
            return None
        match = matches[-1]
        offsets = match.start(), match.end("inserted"), match.start("optional") - 1
        sentiment_index, confidence_index, status_index = (header.count("\0", 0, offset) for offset in offsets)
        label_indices: dict[str, list[int]] = {}
        for index in range(confidence_index + 1, status_index):
            label = columns[index].removeprefix("p_")
            # `p_good_2` is the label "good_2", or "good" in a table that already had a `p_good`.
            for candidate in {label, re.sub(rf"{DUPLICATE_SUFFIX}\Z", "", label)}:
                label_indices.setdefault(candidate, []).append(index)
                label_indices.setdefault(f"'{candidate}", []).append(index)  # An escaped formula.
        has_user_columns = bool(match["inserted"]) or match.end() < len(header)
        return cls(sentiment_index, confidence_index, status_index, label_indices, has_user_columns)

    def find_edited_rows(self, rows: Rows) -> list[int]:
        """Return the indices of the `rows` whose `confidence` is not the probability of their `sentiment`.

        A row with neither a sentiment nor a confidence, as `predict` writes for an empty review, is unedited.
        """
        columns = {index: get_column_strings(rows, index) for index in range(self.sentiment_index, self.status_index)}
        sentiments, confidences = columns[self.sentiment_index], columns[self.confidence_index]
        edited_rows = []
        for row_index, (sentiment, confidence) in enumerate(zip(sentiments, confidences, strict=True)):
            for index in self.label_indices.get(sentiment, ()):
                if _is_same_probability(confidence, columns[index][row_index]):
                    break
            else:
                if sentiment or confidence:
                    edited_rows.append(row_index)
        return edited_rows


def _is_same_probability(first: str, second: str) -> bool:
    if first == second:
        return bool(first)
    try:
        return abs(float(first) - float(second)) < _PROBABILITY_TOLERANCE
    except ValueError:
        return False


def _is_unedited(table: Table) -> bool:
    columns = PredictionColumns.from_header(table.columns)
    if columns is None or columns.has_user_columns:
        return False
    # A row without a status was added by the user.
    return all(
        all(get_column_strings(rows, columns.status_index)) and not columns.find_edited_rows(rows)
        for rows in table.iter_batches()
    )


def _is_unedited_output(path: Path) -> bool:
    return has_valid_signature(path) or match_tables(path, _is_unedited, known_column="status")


PREDICTIONS_OUTPUT = OutputKind("an unedited output of `predict`", _is_unedited_output)
