"""The bundled table of terms and their static vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from baobian.features.vocabulary import Vocabulary, compute_word_ids
from baobian.text.tokens import tokenize_texts
from baobian.utils.array_types import BoolArray, Float32Array, Int8Array, Int32Array

TERM_TABLE_PATH = Path(__file__).with_name("terms.npz")


class TermClass(IntEnum):
    """The role of a term. Only the last two have a vector. The table stores these values."""

    SYMBOL = 0
    FUNCTION = 1
    NEGATION = 2
    MODIFIER = 3
    VERDICT = 4
    GENERIC = 5
    WEAK = 6
    TOPICAL = 7


@dataclass(frozen=True, eq=False)
class TermTable:
    """English words, and Chinese words and characters. Each array has a last row for unknown tokens.

    Attributes:
        texts: The normalized text of each term.
        vocabulary: Maps tokens to term indices.
        codes: Quantized vectors, of shape (terms + 1, dimensions).
        scales: The factor that gives each row of `codes` unit length.
        classes: The `TermClass` of each term.
        weights: How specific each term is in reviews at large. It is 0 for a term without a vector.
        is_subject_cue: Whether the name of the reviewed product tends to follow the term, as it follows "this".
        is_aside_cue: Whether the term suggests another product or hearsay, as "previous" does.
        is_reservation_cue: Whether the term typically qualifies a complaint, as "slightly" and "too" do.
    """

    texts: list[str]
    vocabulary: Vocabulary
    codes: Int8Array
    scales: Float32Array
    classes: Int8Array
    weights: Float32Array
    is_subject_cue: BoolArray
    is_aside_cue: BoolArray
    is_reservation_cue: BoolArray

    def get_vectors(self, term_indices: Int32Array) -> Float32Array:
        """Return the unit vector of each of `term_indices`."""
        return self.codes[term_indices] * self.scales[term_indices, None]

    def find_terms(self, texts: Sequence[str]) -> Int32Array:
        """Return the index of each of `texts`, or -1 where it is not exactly one term."""
        return self.vocabulary.get_indices(compute_word_ids(tokenize_texts(texts)))


@cache
def load_term_table(path: Path = TERM_TABLE_PATH) -> TermTable:
    """Load the table that `scripts/bundled/theme_vectors.py` builds."""
    with np.load(path) as arrays:
        return TermTable(
            texts=arrays["texts"].tobytes().decode().split("\n"),
            vocabulary=Vocabulary(arrays["ids"]),
            **{name: arrays[name] for name in ("codes", "classes")},
            **{name: arrays[name] for name in ("is_subject_cue", "is_aside_cue", "is_reservation_cue")},
            **{name: arrays[name].astype(np.float32) for name in ("scales", "weights")},
        )
