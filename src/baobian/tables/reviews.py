"""Joining of the columns that together hold a review, such as a title and a body."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress, pairwise
from typing import Self

from baobian.tables.polarity import NEGATIVE, POLARITIES, POSITIVE
from baobian.tables.table import Rows, get_column_strings
from baobian.text.fillers import is_filler
from baobian.text.missing import is_missing_text
from baobian.utils.array_types import Float64Array

# Returns probabilities of shape (texts, 3), with columns in the order of `POLARITIES`.
type PolarityScorer = Callable[[list[str]], Float64Array]

MIN_VERDICT_MARGIN = 0.5  # A text with a smaller absolute polarity margin is neutral, mild or mixed.
_MAX_PLACEHOLDER_CHARACTERS = 80


class Role(StrEnum):
    """The part of a review that a column holds. Parts are joined in the order of definition."""

    TITLE = "title"
    BODY = "body"
    PROS = "pros"
    CONS = "cons"
    FOLLOW_UP = "follow_up"


def compute_polarity_margins(scorer: PolarityScorer, texts: list[str]) -> list[float]:
    """Return P(positive) - P(negative) for each of `texts`."""
    if not texts:
        return []
    probabilities = dict(zip(POLARITIES, scorer(texts).T, strict=True))
    return list((probabilities[POSITIVE] - probabilities[NEGATIVE]).tolist())


@dataclass(frozen=True)
class ReviewBatch:
    """The reviews of a batch of rows. Every list of values has one element per row.

    Attributes:
        texts: The strings to classify: `full_texts`, without the parts that the verdict overrides.
        full_texts: The non-empty parts of each review, one per line.
        parts: The role and the cells of each review column. In a review of several columns, a filler,
            placeholder or missing value is "".
        turns: -1 where the follow-up turned the verdict negative, 1 where it turned it positive, else 0.
    """

    texts: list[str]
    full_texts: list[str]
    parts: list[tuple[Role, list[str]]]
    turns: list[int]

    @classmethod
    def from_texts(cls, texts: list[str], role: Role = Role.BODY) -> Self:
        """Create a batch in which each of `texts` is an entire review with the given `role`."""
        return cls(texts, texts, [(role, texts)], [0] * len(texts))

    def get_spans(self, row: int) -> list[tuple[int, int, Role]]:
        """Return the start offset, end offset and role of each part of `full_texts[row]`."""
        spans, end = [], 0
        for role, cells in self.parts:
            if cells[row]:
                start = self.full_texts[row].index(cells[row], end)
                end = start + len(cells[row])
                spans.append((start, end, role))
        return spans

    def get_role(self, row: int, offset: int) -> Role:
        """Return the role of the part that contains the character at `offset` in `full_texts[row]`."""
        roles = [role for start, _, role in self.get_spans(row) if start <= offset]
        return roles[-1] if roles else Role.BODY


@dataclass(frozen=True)
class ReviewColumns:
    """The columns of a table that hold its reviews.

    Attributes:
        roles: The role of each column by its index, in joining order.
        reply_index: Index of the column of seller replies, if there is one.
        scorer: Decides whether cons or a follow-up determine the verdict. If None, all parts are classified.
    """

    roles: dict[int, Role]
    reply_index: int | None = None
    scorer: PolarityScorer | None = None

    @classmethod
    def from_index(cls, column_index: int) -> Self:
        """Select one column that holds entire reviews."""
        return cls({column_index: Role.BODY})

    @property
    def indices(self) -> list[int]:
        """The column indices, in joining order."""
        return list(self.roles)

    @property
    def primary_index(self) -> int:
        """The index of the body column, or else of the first column."""
        return min(self.roles, key=lambda index: self.roles[index] != Role.BODY)

    def read_replies(self, rows: Rows) -> list[bool] | None:
        """Return whether each of `rows` has a seller reply, or None if the table has no such column."""
        if self.reply_index is None:
            return None
        return [not is_missing_text(cell) for cell in get_column_strings(rows, self.reply_index)]

    def read_batch(self, rows: Rows) -> ReviewBatch:
        """Read and join the review columns of `rows`."""
        columns = [get_column_strings(rows, index) for index in self.roles]
        roles = list(self.roles.values())
        if len(roles) == 1 and roles[0] not in (Role.PROS, Role.CONS):
            return ReviewBatch.from_texts(columns[0], roles[0])
        placeholders = _find_placeholders(columns)
        parts = [(role, _clear_fillers(cells, placeholders)) for role, cells in zip(roles, columns, strict=True)]
        _clear_repeated_parts([cells for _, cells in parts])
        full_texts = _join_parts([cells for _, cells in parts])
        for row, text in enumerate(full_texts):
            if not text:  # Keeping the placeholder gives the row the status `placeholder`.
                full_texts[row] = next((cells[row] for cells in columns if cells[row] in placeholders), "")
        batch = ReviewBatch(full_texts.copy(), full_texts, parts, [0] * len(rows))
        if self.scorer and Role.PROS in roles and Role.CONS in roles:
            _omit_minor_cons(batch, self.scorer)
        if self.scorer and Role.FOLLOW_UP in roles and roles[0] != Role.FOLLOW_UP:
            _apply_follow_ups(batch, self.scorer)
        return batch


def _find_placeholders(columns: list[list[str]]) -> set[str]:
    # Deferred: these modules import Numba.
    from baobian.text.placeholders import is_placeholder
    from baobian.text.tokens import tokenize_texts

    short_cells = {cell for cells in columns for cell in cells if len(cell) <= _MAX_PLACEHOLDER_CHARACTERS}
    candidates = [cell for cell in short_cells if not is_missing_text(cell)]
    return set(compress(candidates, is_placeholder(tokenize_texts(candidates).compute_fingerprints())))


def _clear_fillers(cells: list[str], placeholders: set[str]) -> list[str]:
    cleared_cells = {
        cell: "" if cell in placeholders or is_missing_text(cell) or is_filler(cell) else cell.strip()
        for cell in set(cells)
    }
    return list(map(cleared_cells.__getitem__, cells))


def _clear_repeated_parts(columns: list[list[str]]) -> None:
    """Clear each cell that equals the next column's cell, or is a title truncated from it."""
    for cells, next_cells in pairwise(columns):
        for row, (cell, next_cell) in enumerate(zip(cells, next_cells, strict=True)):
            is_excerpt = cell.endswith(("...", "…")) and next_cell and next_cell.startswith(cell.rstrip(".… "))
            if is_excerpt or cell == next_cell:
                cells[row] = ""


def _join_parts(columns: list[list[str]]) -> list[str]:
    """Join the non-empty cells of each row. A full stop keeps a negation from reaching the next part."""
    texts = columns[0].copy()
    for cells in columns[1:]:
        texts = [
            f"{text}{_get_terminator(text[-1])}\n{cell}" if text and cell else text or cell
            for text, cell in zip(texts, cells, strict=True)
        ]
    return texts


def _get_terminator(last_character: str) -> str:
    if not last_character.isalnum():
        return ""
    return "。" if last_character >= "\u3400" else "."


def _omit_minor_cons(batch: ReviewBatch, scorer: PolarityScorer) -> None:
    """Remove the cons from `texts` where the entire review has no verdict and its other parts are not negative.

    A form with a cons field elicits a complaint from satisfied customers too.
    """
    other_parts = _join_parts([cells for role, cells in batch.parts if role != Role.CONS])
    rows = [row for row, text in enumerate(other_parts) if text and text != batch.texts[row]]
    margins = compute_polarity_margins(scorer, [batch.texts[row] for row in rows])
    rows = list(compress(rows, (abs(margin) < MIN_VERDICT_MARGIN for margin in margins)))
    for row, margin in zip(rows, compute_polarity_margins(scorer, [other_parts[row] for row in rows]), strict=True):
        if margin > -MIN_VERDICT_MARGIN:
            batch.texts[row] = other_parts[row]


def _apply_follow_ups(batch: ReviewBatch, scorer: PolarityScorer) -> None:
    """Set `texts` and `turns` for the rows whose follow-up has an opinion that the first review lacks."""
    follow_ups = _join_parts([cells for role, cells in batch.parts if role == Role.FOLLOW_UP])
    first_reviews = _join_parts([cells for role, cells in batch.parts if role != Role.FOLLOW_UP])
    rows = [row for row, follow_up in enumerate(follow_ups) if follow_up and first_reviews[row]]
    first_margins, follow_up_margins = (
        compute_polarity_margins(scorer, [texts[row] for row in rows]) for texts in (first_reviews, follow_ups)
    )
    for row, first_margin, margin in zip(rows, first_margins, follow_up_margins, strict=True):
        direction = 1 if margin > 0 else -1
        if abs(margin) >= MIN_VERDICT_MARGIN and direction * first_margin < MIN_VERDICT_MARGIN:
            batch.texts[row], batch.turns[row] = follow_ups[row], direction
