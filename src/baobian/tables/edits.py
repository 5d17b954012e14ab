"""Labels that a user typed into the `sentiment` column of a file that `predict` wrote."""

from typing import NamedTuple

from baobian.tables.detection.column_names import is_blank
from baobian.tables.labels import match_labels, normalize_label
from baobian.tables.polarity import CLASS_NAME_POLARITIES, POLARITIES
from baobian.tables.predictions import PredictionColumns
from baobian.tables.table import Rows, get_column_strings
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SettingValue

_ROUNDING_TOLERANCE = 0.0051  # A spreadsheet can save a probability as a whole percentage.


class Edit(NamedTuple):
    """The text of an edited `sentiment` cell, and its location for error messages."""

    label: str
    location: str

    def match_class(self, class_labels: list[SettingValue]) -> SettingValue:
        """Return the element of `class_labels` that the cell names.

        Raises:
            BaobianError: If it names none.
        """
        try:
            return class_labels[match_labels([self.label], class_labels)[0]]
        except BaobianError as error:
            raise BaobianError(f"{self.location}: {error}") from None


def read_edited_labels(columns: PredictionColumns, rows: Rows) -> dict[int, str]:
    """Return the labels that the user typed, by index in `rows`.

    A cleared cell is not a label. Nor is an unchanged one in a row whose number formats were changed.
    """
    labels, column_indices = {}, [columns.sentiment_index, *range(columns.confidence_index, columns.status_index)]
    for index in columns.find_edited_rows(rows):
        label, confidence, *probabilities = (get_column_strings([rows[index]], column)[0] for column in column_indices)
        distances = {
            column: abs(_parse_probability(cell) - _parse_probability(confidence))
            for column, cell in enumerate(probabilities, columns.confidence_index + 1)
        }
        is_reformatted = any(
            distances[column] <= min(_ROUNDING_TOLERANCE, *distances.values())
            for column in columns.label_indices.get(label, ())
        )
        if not (is_blank(label) or is_reformatted):
            labels[index] = label
    return labels


def override_labels(labels: list[str | None], edits: dict[int, Edit]) -> list[str | None]:
    """Return `labels` with the edited rows replaced, in the vocabulary of the other labels.

    Raises:
        BaobianError: If an edit names no class. Among polarities, it may name one that `labels` lacks.
    """
    names = {normalize_label(label): label for label in dict.fromkeys(labels) if label is not None}
    if not names:
        return [edits[row].label if row in edits else None for row in range(len(labels))]
    if names.keys() <= CLASS_NAME_POLARITIES.keys():
        names = {polarity: polarity for polarity in POLARITIES}  # `encode_labels` unifies the spellings.
    overridden, class_labels = list(labels), list[SettingValue](names.values())
    for row, edit in edits.items():
        overridden[row] = str(edit.match_class(class_labels))
    return overridden


def _parse_probability(cell: str) -> float:
    """Parse a fraction or a percentage, with a decimal point or comma. Return NaN for other text."""
    try:
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return float("nan")
