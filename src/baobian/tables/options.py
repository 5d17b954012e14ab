"""Options that override the detection of a file's format and columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from baobian.utils.errors import BaobianError


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading a table. An option that is None is detected from the file.

    Attributes:
        text_column: Name or 1-based number of the text column, or a sequence of them to read together.
        label_column: Name or 1-based number of the label or rating column.
        sheet: Name or 1-based number of the worksheet.
        encoding: Python codec name of a text file.
        delimiter: One character, "tab", or "none" for one review per line.
        header_row: 1-based number of the header row, counting blank rows, or 0 if there is no header.

    Raises:
        BaobianError: If `header_row` is not a non-negative integer.
    """

    text_column: str | Sequence[str] | None = None
    label_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        if self.header_row is not None and not (isinstance(self.header_row, int) and self.header_row >= 0):
            message = f"{{parameter}} is {self.header_row!r}. Pass a row number from 1, or 0 for no header."
            raise BaobianError(message, "header_row")

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The values of `text_column` as strings, since a frame can have integer names; empty if it is None."""
        if self.text_column is None:
            return ()
        is_scalar = isinstance(self.text_column, str) or not isinstance(self.text_column, Iterable)
        return tuple(map(str, [self.text_column] if is_scalar else self.text_column))
