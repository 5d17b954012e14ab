"""Selection of the columns that hold reviews: by option, or by name and content."""

import re
from dataclasses import dataclass
from functools import cached_property
from operator import or_

from baobian.tables.detection import roles
from baobian.tables.detection.column_names import AMBIGUOUS_TEXT_NAMES, count_free_text_bytes, get_name_keys
from baobian.tables.detection.columns import (
    describe_column,
    find_column,
    find_prediction_columns,
    find_rating_columns,
    get_sample_values,
    list_columns,
)
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import infer_polarities
from baobian.tables.reviews import MIN_VERDICT_MARGIN, PolarityScorer, ReviewColumns, Role, compute_polarity_margins
from baobian.tables.table import Table
from baobian.text.fillers import is_filler
from baobian.text.missing import is_missing_text
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_MAX_SCORED_VALUES, _MAX_SCORED_CHARACTERS = 100, 300
# The fraction of values with a verdict that identifies opinions: in prose, in a column of distinct titles,
# and in other phrases. Names of products, places and users often contain a word of praise.
_MIN_PROSE_VERDICT_FRACTION, _MIN_TITLE_VERDICT_FRACTION, _MIN_PHRASE_VERDICT_FRACTION = 0.15, 0.5, 0.65
_SENTENCE_PATTERN = re.compile(
    r"[，。！？!?]|[a-z]\.(?: [A-Z]|$)|\b(?i:i|it|is|was|were|the|my|me|we|not|very)\b"
    r"|[了很挺我还]|非常|太(?![空阳])|不(?![锈粘沾起掉伤])"
)
# Eight Chinese characters, or four capitalized words.
_LISTING_PATTERN = re.compile(r"(?:[^\u3400-\u9fff]*+[\u3400-\u9fff]){8}|(?:(?:[^A-Z\d ][^ ]*+ +)*+[A-Z\d][^ ]*+ *){4}")
_PRICE_NAME_PATTERN = re.compile("price|价格|售价|单价", re.IGNORECASE)
_CATALOGUE_TEXT_PATTERN = re.compile("description|title|描述|标题", re.IGNORECASE)


class NoReviewColumnError(BaobianError):
    """No column of a table holds reviews."""


@dataclass
class _Candidate:
    """A column with lazily computed statistics of its sample. `values` are the non-missing cells."""

    index: int
    name: str
    values: list[str]
    scorer: PolarityScorer | None

    @cached_property
    def role(self) -> Role | None:
        if role := roles.get_role(self.name):
            return role
        role = roles.guess_role(self.name)
        return role if role and self.text_bytes and (self.is_prose or role == Role.TITLE) else None

    @cached_property
    def text_bytes(self) -> int:
        return count_free_text_bytes(self.values)

    @cached_property
    def distinct_values(self) -> list[str]:
        return list(dict.fromkeys(self.values))

    @cached_property
    def scored_values(self) -> list[str]:
        step = len(self.distinct_values) // _MAX_SCORED_VALUES + 1
        return [value[:_MAX_SCORED_CHARACTERS] for value in self.distinct_values[::step] if not is_filler(value)]

    @cached_property
    def sentence_flags(self) -> list[bool]:
        """Whether each of `scored_values` is a sentence. The points of a scale, such as 很满意, are not."""
        is_scale = all(infer_polarities(self.scored_values[:10]))
        return [not is_scale and _SENTENCE_PATTERN.search(value) is not None for value in self.scored_values]

    @cached_property
    def verdict_flags(self) -> list[bool]:
        """Whether each of `scored_values` is clearly negative or positive. Without a scorer, all free text is."""
        values = self.scored_values
        if not self.text_bytes or self.scorer is None:
            return [bool(self.text_bytes)] * len(values)
        if _compute_fraction(list(map(_is_product_listing, values))) > 0.5:
            return [False] * len(values)
        return [abs(margin) >= MIN_VERDICT_MARGIN for margin in compute_polarity_margins(self.scorer, values)]

    @property
    def is_prose(self) -> bool:
        return _compute_fraction(self.sentence_flags) > 0.5

    @property
    def opinion_count(self) -> float:
        """An estimate of the number of distinct values that express an opinion."""
        return _compute_fraction(self.verdict_flags) * len(self.distinct_values)

    @property
    def has_weak_body_name(self) -> bool:
        is_open_question = roles.is_question(self.name) and self.is_prose and not self.is_repetitive
        return is_open_question or not AMBIGUOUS_TEXT_NAMES.isdisjoint(get_name_keys(self.name))

    @property
    def is_repetitive(self) -> bool:
        return 2 * len(self.distinct_values) < len(self.values)

    @property
    def has_opinions(self) -> bool:
        if self.is_prose and self.has_weak_body_name:  # Even if every review is neutral.
            return True
        is_likely = self.is_prose or self.has_weak_body_name
        min_fraction = _MIN_PROSE_VERDICT_FRACTION if is_likely else _MIN_PHRASE_VERDICT_FRACTION
        return _compute_fraction(self.verdict_flags) >= min_fraction

    @property
    def is_reply(self) -> bool:
        if not self.text_bytes:
            return False
        return roles.has_reply_name(self.name) or (
            not roles.get_role(self.name) and roles.are_replies(self.scored_values)
        )


def _compute_fraction(flags: list[bool]) -> float:
    return sum(flags) / max(len(flags), 1)


def _is_product_listing(value: str) -> bool:
    """Return whether `value` is a long run of keywords, which the model would take for praise."""
    return bool(_LISTING_PATTERN.match(value)) and not _SENTENCE_PATTERN.search(value)


def find_review_columns(table: Table, options: ReadOptions, scorer: PolarityScorer | None) -> ReviewColumns:
    """Return the columns that hold the reviews, and log them if they were detected.

    Args:
        table: The table to search. Only its `sample_rows` are inspected.
        options: Its `text_column` overrides detection, and its `label_column` is excluded.
        scorer: Distinguishes opinions from other text. It is called only where names are insufficient.
            If None, all free text counts as opinions.

    Raises:
        NoReviewColumnError: If no column holds reviews.
        BaobianError: If a selected column is absent.
    """
    candidates = _create_candidates(table, options, scorer)
    if options.text_columns:
        indices = [find_column(table, name, "text_column") for name in options.text_columns]
        known_roles = {column.index: column.role for column in candidates}
        column_roles = {index: known_roles.get(index) or Role.BODY for index in indices}
    else:
        column_roles = {0: Role.BODY} if len(table.fields) == 1 else _detect_roles(table, candidates)
    if not column_roles:
        raise NoReviewColumnError(
            f"{table.name} has no review column: no column holds opinions. To read one anyway, pass "
            f"{{parameter}} with one of: {list_columns(table, list(table.visible_fields))}.",
            "text_column",
        )
    column_roles = dict(sorted(column_roles.items(), key=lambda item: list(Role).index(item[1])))
    if not options.text_columns:
        _log_columns(table, column_roles)
    replies = [column for column in candidates if column.index not in column_roles and column.is_reply]
    reply = max(replies, key=lambda column: column.text_bytes, default=None)
    return ReviewColumns(column_roles, reply.index if reply else None, scorer)


def holds_reviews(table: Table, options: ReadOptions, scorer: PolarityScorer | None) -> bool:
    """Return whether `table` has a row and a review column. Arguments are those of `find_review_columns`."""
    try:
        indices = [find_column(table, name, "text_column") for name in options.text_columns]
        candidates = _create_candidates(table, options, scorer)
    except BaobianError:
        return False
    return bool(table.sample_rows and (indices or _detect_roles(table, candidates)))


def _create_candidates(table: Table, options: ReadOptions, scorer: PolarityScorer | None) -> list[_Candidate]:
    excluded = find_prediction_columns(table)
    if options.label_column is not None and not options.text_columns:
        excluded.add(find_column(table, options.label_column, "label_column"))
    return [
        _Candidate(
            index,
            name,
            [value for value in get_sample_values(table, index) if not is_missing_text(value)],
            scorer,
        )
        for index, name in table.visible_fields.items()
        if index not in excluded
    ]


def _detect_roles(table: Table, candidates: list[_Candidate]) -> dict[int, Role]:
    candidates = [column for column in candidates if not column.is_reply]
    originals = [column for column in candidates if not roles.has_translation_name(column.name)]
    if any(column.is_prose for column in originals):
        candidates = originals
    if _is_catalogue(table):
        candidates = [column for column in candidates if not _CATALOGUE_TEXT_PATTERN.fullmatch(column.name)]
    # `comments` can be a count and `评价` a label, so a named column must hold free text or be empty.
    named = [column for column in candidates if column.role and (column.text_bytes or not column.values)]
    unnamed = [
        column
        for column in candidates
        if not column.role and column.text_bytes and not roles.has_metadata_name(column.name)
    ]
    parts = [column for column in named if column.role != Role.BODY and _is_review_part(column)]
    bodies = _select_bodies([column for column in named if column.role == Role.BODY], unnamed, parts)
    if not bodies:
        # The reviews can start after the sample, or all be numbers such as 666.
        has_text = any(column.text_bytes for column in candidates)
        fallbacks = [column for column in candidates if column.role == Role.BODY]
        bodies = [column for column in fallbacks if not (column.values and has_text)][:1]
    if not (bodies or any(column.values or not table.sample_rows for column in parts)):
        return {}
    return {column.index: Role.BODY for column in bodies} | {
        column.index: column.role for column in parts if column.role
    }


def _is_catalogue(table: Table) -> bool:
    """Return whether `table` has prices but no ratings, so that its titles and descriptions are the seller's."""
    has_prices = any(map(_PRICE_NAME_PATTERN.search, table.columns))
    return has_prices and not find_rating_columns(table, list(table.visible_fields))


def _is_review_part(column: _Candidate) -> bool:
    """Return whether a column with a role name is part of the review. `title` can be the product's."""
    if column.role == Role.TITLE and (roles.has_bare_title_name(column.name) or not roles.get_role(column.name)):
        min_fraction = _MIN_PHRASE_VERDICT_FRACTION if column.is_repetitive else _MIN_TITLE_VERDICT_FRACTION
        opinion_flags = list(map(or_, column.verdict_flags, column.sentence_flags, strict=True))
        return column.scorer is not None and _compute_fraction(opinion_flags) >= min_fraction
    # `追评` can be a flag with the values 是 and 否.
    return (
        not column.values or len(column.distinct_values) > 2 or max(map(len, column.values)) > 3 or column.has_opinions
    )


def _select_bodies(named: list[_Candidate], unnamed: list[_Candidate], parts: list[_Candidate]) -> list[_Candidate]:
    """Choose among the columns with a body name and the free-text columns without a role name."""
    if named := [column for column in named if column.text_bytes]:
        named = [column for column in named if not roles.are_replies(column.scored_values)] or named
        max_bytes = max(column.text_bytes for column in named)
        rivals = [column for column in unnamed if column.text_bytes > max_bytes and column.has_opinions]
        if len(named) > 1 or rivals:
            # A name loses only to a column with far more opinions, as when `comment` holds a few order notes.
            max_count = max(column.opinion_count for column in named + rivals)
            named = [column for column in named if 4 * column.opinion_count + 1 >= max_count]
        if named:
            answers = [column for column in unnamed if roles.is_question(column.name) and column.has_weak_body_name]
            return _remove_copies(named + answers)
    max_bytes = max((column.text_bytes for column in unnamed + parts), default=0)
    # Status and category columns have little distinct text, whatever their polarity.
    columns = [column for column in unnamed if 10 * column.text_bytes > max_bytes or not column.is_repetitive]
    columns = [column for column in columns if column.has_opinions]
    if any(column.is_prose for column in columns + parts):  # Other phrases are then tags, choices or names.
        columns = [column for column in columns if column.is_prose or column.has_weak_body_name]
    max_bytes = max((column.text_bytes for column in columns), default=0)
    columns = [column for column in columns if 4 * column.text_bytes > max_bytes or roles.is_question(column.name)]
    if not (likely := [column for column in columns if column.has_weak_body_name]):
        max_count = max((column.opinion_count for column in columns), default=0)
        likely = [column for column in columns if 2 * column.opinion_count > max_count]
    return _remove_copies(likely)


def _remove_copies(columns: list[_Candidate]) -> list[_Candidate]:
    return list({tuple(column.values): column for column in reversed(columns)}.values())[::-1]


def _log_columns(table: Table, column_roles: dict[int, Role]) -> None:
    if len(column_roles) == 1:
        log_info(f"Text column: {describe_column(table, next(iter(column_roles)))}.")
    else:
        descriptions = (
            f"{describe_column(table, index)} ({role.replace('_', '-')})" for index, role in column_roles.items()
        )
        log_info(
            f"Text columns, read together: {', '.join(descriptions)}. Change them with {{parameter}}.",
            "text_column",
        )
