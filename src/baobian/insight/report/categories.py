"""Dictionary encoding of the group and rating cells."""

import unicodedata

import numpy as np

from baobian.tables.detection.column_names import is_blank
from baobian.utils.array_types import Int32Array

MAX_GROUP_COUNT = 50_000

_MAX_CELL_CHARACTERS = 300
_INVISIBLE_TRANSLATION = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


class CategoryEncoder:
    """Assigns indices to up to `MAX_GROUP_COUNT` names, ignoring width, case and spacing.

    Attributes:
        names: The first spelling of each name.
        is_constant: Whether all non-blank cells so far are spelled identically.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.is_constant = True
        self._index_by_key: dict[str, int] = {}

    def encode_cells(self, cells: list[str]) -> Int32Array:
        """Return the index of each of `cells`, or -1 for a blank cell or a name beyond the limit."""
        index_by_cell = dict.fromkeys(cells, -1)
        for cell in index_by_cell:
            name = " ".join(cell[:_MAX_CELL_CHARACTERS].translate(_INVISIBLE_TRANSLATION).split())
            if not is_blank(name):
                key = unicodedata.normalize("NFKC", name).casefold().replace(" ", "")
                name = name.encode(errors="replace").decode()
                if key not in self._index_by_key and len(self.names) < MAX_GROUP_COUNT:
                    self._index_by_key[key] = len(self.names)
                    self.names.append(name)
                index_by_cell[cell] = self._index_by_key.get(key, -1)
                self.is_constant &= name == self.names[0]
        return np.fromiter(map(index_by_cell.__getitem__, cells), np.int32, len(cells))
