"""Extraction of the clauses that mention given topics.

A text is first split into segments at punctuation and conjunctions. A segment that has a topic is then
extended with the adjacent segments that continue it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from baobian.text.batch import TextBatch
from baobian.text.lexicon import (
    COMMA,
    COMMA_CONJUNCTION,
    CONJUNCTION,
    CONTENT,
    CONTRAST,
    FUNCTION_WORD,
    HINT_MASK,
    QUANTIFIER,
    ROLE,
    SENTENCE_END,
    TOPIC_MASK,
    Lexicon,
)
from baobian.text.phrase_matcher import find_space_boundaries
from baobian.text.scanner import CATEGORY_BITS, CATEGORY_MASK, HAN, NUMBER, NUMBER_MASK, PUNCTUATION
from baobian.text.tokens import TokenBatch, lengths_to_offsets, tokenize_with_spans
from baobian.utils.array_types import BoolArray, Int32Array, Int64Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel

_MAX_EXTENDED_CLAUSE_TOKENS = 30  # Beyond this length, a sentence has usually changed topic.
_CONTRAST_DISTANCE = 4  # In tokens, from the start of a contrast phrase to a clause that follows it.
_COMMA_ID, _COLON_ID, _HYPHEN_ID, _OPEN_PARENTHESIS_ID, _CLOSE_PARENTHESIS_ID = (
    ord(character) << CATEGORY_BITS | PUNCTUATION for character in ",:-()"
)

# Columns of a segment. _BOUNDARY is the role of the strongest boundary before it.
_START, _END, _BOUNDARY, _TOPIC_MASK, _HINT_MASK, _CONTENT_COUNT = range(6)


@dataclass(frozen=True)
class Clauses:
    """The clauses of a batch of texts. The arrays have one row per clause.

    Attributes:
        strings: The whole texts.
        tokens: Tokens of the whole texts.
        rows: Index of the clause's text.
        topics: Bit mask of the clause's topics.
        spans: Start and end character offsets in the clause's text.
        token_ranges: Start and end indices in `tokens.ids`.
        is_contrasted: Whether a contrast word, such as "but", is next to the clause.
    """

    strings: list[str]
    tokens: TokenBatch
    rows: Int64Array
    topics: Int64Array
    spans: Int64Array
    token_ranges: Int64Array
    is_contrasted: BoolArray

    @classmethod
    def from_token_ranges(
        cls,
        strings: list[str],
        tokens: TokenBatch,
        token_spans: Int64Array,
        roles: Int64Array,
        records: Int64Array,
    ) -> Self:
        """Create clauses from `records` of (text index, topic mask, start token, end token).

        `token_spans` and `roles` have the character span and the lexicon role of each token.
        """
        rows, topics, starts, ends = records.T
        spans = np.column_stack([token_spans[starts, 0], token_spans[ends - 1, 1]])
        contrast_counts = lengths_to_offsets(roles == CONTRAST)
        window_starts = np.maximum(starts - _CONTRAST_DISTANCE, tokens.offsets[rows])
        window_ends = np.minimum(ends + 2, tokens.offsets[rows + 1])
        is_contrasted = contrast_counts[window_ends] > contrast_counts[window_starts]
        return cls(strings, tokens, rows, topics, spans, np.column_stack([starts, ends]), is_contrasted)

    def join_groups(self, clause_indices: Int64Array, group_offsets: Int64Array) -> TextBatch:
        """Join groups of clauses with commas, without tokenizing again.

        Args:
            clause_indices: Indices of the clauses, ordered by group.
            group_offsets: Group `i` is `clause_indices[group_offsets[i]:group_offsets[i + 1]]`.

        Returns:
            One text per group.
        """

        def build_strings() -> list[str]:
            clauses = self.get_strings(clause_indices)
            return [",".join(clauses[start:end]) for start, end in pairwise(group_offsets.tolist())]

        token_ranges, offsets = self.token_ranges[clause_indices], np.zeros(len(group_offsets), np.int64)
        ids = np.empty(int(np.diff(token_ranges).sum()) + len(clause_indices), np.uint64)
        _join_token_ranges(self.tokens.ids, token_ranges, group_offsets, ids, offsets)
        return TextBatch.from_tokens(TokenBatch(ids[: offsets[-1]], offsets), build_strings)

    def get_strings(self, clause_indices: Int64Array) -> list[str]:
        """Return the original text of each clause in `clause_indices`."""
        spans = zip(self.rows[clause_indices].tolist(), *self.spans[clause_indices].T.tolist(), strict=True)
        return [self.strings[row][start:end] for row, start, end in spans]


def find_clauses(strings: list[str], lexicon: Lexicon) -> Clauses:
    """Find the clauses that contain a topic term.

    Args:
        strings: Texts to split.
        lexicon: Boundary phrases and topic terms.

    Returns:
        Non-overlapping clauses, in text order.
    """
    # A newline produces no token, so it is replaced with a sentence delimiter of the same length.
    tokens, spans = tokenize_with_spans([string.replace("\n", "|") for string in strings])
    boundary_mask = find_space_boundaries(tokens, spans)
    matches = lexicon.matcher.find_matches(tokens, boundary_mask)
    segments = np.empty((int(tokens.lengths.max(initial=0)) + 1, 6), np.int64)
    clauses = np.empty((len(tokens.ids), 4), np.int64)
    clause_count = _extract_clauses(
        tokens.ids, tokens.offsets, spans, boundary_mask, matches, lexicon.attributes, segments, clauses
    )
    roles = lexicon.attributes[matches[:, 0], ROLE]
    return Clauses.from_token_ranges(strings, tokens, spans, roles, clauses[:clause_count])


@compile_inline
def _resolve_role(role: int, ids: UInt64Array, spans: Int64Array, index: int, start: int, end: int) -> int:
    """Adjust `role` to its context: separators in 4.5 and 1,000 are not boundaries, but a spaced hyphen is."""
    if ids[index] & CATEGORY_MASK != PUNCTUATION or not start < index < end - 1:
        return role
    has_space_after = spans[index + 1, 0] > spans[index, 1]
    if ids[index] == _HYPHEN_ID and has_space_after and spans[index, 0] > spans[index - 1, 1]:
        return max(role, COMMA)
    is_between_numbers = ids[index - 1] & NUMBER_MASK == NUMBER and ids[index + 1] & NUMBER_MASK == NUMBER
    return FUNCTION_WORD if is_between_numbers and not has_space_after else role


@compile_inline
def _split_segments(
    ids: UInt64Array,
    start: int,
    end: int,
    spans: Int64Array,
    boundary_mask: BoolArray,
    matches: Int32Array,
    attributes: Int64Array,
    segments: Int64Array,
) -> int:
    """Fill `segments` for the text `ids[start:end]`, and return their count."""
    segment_count, index, pending_boundary = 0, start, SENTENCE_END
    topic_mask = hint_mask = content_count = 0
    follows_topic_content = False  # Whether the previous phrase is content in a segment that has a topic.
    while index < end:
        phrase_index, length = matches[np.uint64(index), 0], matches[np.uint64(index), 1]
        role = _resolve_role(attributes[phrase_index, ROLE], ids, spans, index, start, end)
        phrase_topics, category = attributes[phrase_index, TOPIC_MASK], ids[np.uint64(index)] & CATEGORY_MASK
        if role >= CONJUNCTION:
            pending_boundary = max(pending_boundary, role)
        elif pending_boundary and ids[index] == _COLON_ID:
            pass  # The colon belongs to the boundary, as in "缺点：".
        else:
            if boundary_mask[np.uint64(index)]:
                pending_boundary = max(pending_boundary, COMMA)
            elif (
                follows_topic_content
                and category == HAN
                and role == FUNCTION_WORD
                and phrase_topics
                and not phrase_topics & topic_mask
            ):
                # Chinese is topic-first, so a new topic starts a clause.
                pending_boundary = max(pending_boundary, CONJUNCTION)
            if pending_boundary:
                segments[segment_count, _START], segments[segment_count, _BOUNDARY] = index, pending_boundary
                segment_count += 1
                topic_mask = hint_mask = content_count = pending_boundary = 0
            is_content = role == CONTENT and category != PUNCTUATION
            topic_mask |= phrase_topics
            hint_mask |= attributes[phrase_index, HINT_MASK]
            content_count += is_content
            follows_topic_content = is_content and topic_mask != 0
            segment = segments[segment_count - 1]
            if role == QUANTIFIER and segment[_BOUNDARY] == COMMA:
                segment[_BOUNDARY] = COMMA_CONJUNCTION
            segment[_END], segment[_CONTENT_COUNT] = index + length, content_count
            segment[_TOPIC_MASK], segment[_HINT_MASK] = topic_mask, hint_mask
        index += length
    return segment_count


@compile_inline
def _get_topics(segment: Int64Array) -> int:
    return segment[_TOPIC_MASK] or segment[_HINT_MASK]


@compile_inline
def _extend_segment(segment: Int64Array, next_segment: Int64Array) -> None:
    segment[_END] = next_segment[_END]
    segment[_TOPIC_MASK] |= next_segment[_TOPIC_MASK]
    segment[_HINT_MASK] |= next_segment[_HINT_MASK]
    segment[_CONTENT_COUNT] += next_segment[_CONTENT_COUNT]


@compile_inline
def _is_opinion(segment: Int64Array) -> bool:
    return _get_topics(segment) != 0 and segment[_CONTENT_COUNT] > 0


@compile_inline
def _merge_coordinated_segments(segments: Int64Array, segment_count: int) -> int:
    """Merge segments across "and" in place, unless both are opinions, and return the new count."""
    output_count = 0
    for index in range(segment_count):
        segment, previous = segments[index], segments[output_count - 1]
        if (segment[_BOUNDARY] == CONJUNCTION and not (_is_opinion(previous) and _is_opinion(segment))) or (
            segment[_BOUNDARY] == COMMA_CONJUNCTION and not previous[_CONTENT_COUNT]
        ):
            # Also merge across a list's commas: "food, wine and service were fine", "fine food, wine and service".
            while (
                previous[_BOUNDARY] == COMMA
                and not previous[_CONTENT_COUNT]
                and not (segment[_CONTENT_COUNT] and segments[output_count - 2, _CONTENT_COUNT])
            ):
                output_count -= 1
                _extend_segment(segments[output_count - 1], previous)
                previous = segments[output_count - 1]
            _extend_segment(previous, segment)
        else:
            for column in range(len(segment)):
                segments[output_count, column] = segment[column]
            output_count += 1
    return output_count


@compile_inline
def _continues_clause(clause: Int64Array, segment: Int64Array) -> bool:
    """Return whether the segment after a clause is about the same topics."""
    if _get_topics(segment):
        return _get_topics(segment) == _get_topics(clause) and segment[_BOUNDARY] <= COMMA
    if not clause[_CONTENT_COUNT]:
        return True  # As in "The food? Awful."
    return segment[_BOUNDARY] <= COMMA and segment[_END] - clause[_START] <= _MAX_EXTENDED_CLAUSE_TOKENS


@compile_inline
def _include_closing_parenthesis(ids: UInt64Array, start: int, end: int, text_end: int) -> int:
    """Return `end + 1` if the next token closes a parenthesis opened in the clause, or else `end`."""
    if end < text_end and ids[end] == _CLOSE_PARENTHESIS_ID:
        for index in range(start, end):
            if ids[index] == _OPEN_PARENTHESIS_ID:
                return end + 1
    return end


@compile_kernel
def _extract_clauses(
    ids: UInt64Array,
    offsets: Int64Array,
    spans: Int64Array,
    boundary_mask: BoolArray,
    matches: Int32Array,
    attributes: Int64Array,
    segments: Int64Array,
    clauses: Int64Array,
) -> int:
    """Fill `clauses` with rows of (text index, topic mask, start token, end token), and return their count."""
    clause_count = 0
    for row in range(len(offsets) - 1):
        text_start, text_end = offsets[row], offsets[row + 1]
        segment_count = _merge_coordinated_segments(
            segments,
            _split_segments(ids, text_start, text_end, spans, boundary_mask, matches, attributes, segments),
        )
        next_index = first_unused_index = 0
        while next_index < segment_count:
            index, clause = next_index, segments[next_index]
            topics, start = _get_topics(clause), clause[_START]
            next_index += 1
            if not topics:
                continue
            while next_index < segment_count and _continues_clause(clause, segments[next_index]):
                _extend_segment(clause, segments[next_index])
                next_index += 1
            if not clause[_CONTENT_COUNT] and clause[_BOUNDARY] <= COMMA and index > first_unused_index:
                start = segments[index - 1, _START]  # The opinion comes first: "Simply awful, the food."
            end = _include_closing_parenthesis(ids, start, clause[_END], text_end)
            clauses[clause_count, 0], clauses[clause_count, 1] = row, topics
            clauses[clause_count, 2], clauses[clause_count, 3] = start, end
            clause_count, first_unused_index = clause_count + 1, next_index
    return clause_count


@compile_kernel
def _join_token_ranges(
    ids: UInt64Array,
    token_ranges: Int64Array,
    group_offsets: Int64Array,
    output_ids: UInt64Array,
    output_offsets: Int64Array,
) -> None:
    token_count = 0
    for group in range(len(group_offsets) - 1):
        for clause in range(group_offsets[group], group_offsets[group + 1]):
            output_ids[token_count] = _COMMA_ID
            token_count += clause > group_offsets[group]
            for index in range(token_ranges[clause, 0], token_ranges[clause, 1]):
                output_ids[np.uint64(token_count)] = ids[np.uint64(index)]
                token_count += 1
        output_offsets[group + 1] = token_count
