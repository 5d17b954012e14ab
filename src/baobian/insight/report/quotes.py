"""Selection of review excerpts as examples."""

import html
import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from baobian.insight.report.periods import format_iso_date
from baobian.insight.report.reviews import Reviews
from baobian.insight.report.schema import Quote
from baobian.utils.array_types import AnyArray, BoolArray

_PREFERRED_BYTE_LENGTHS = range(24, 150)  # About 8 to 50 Chinese characters, or 5 to 25 English words.
_MAX_QUOTE_BYTES = 300
_MAX_CANDIDATE_COUNT = 100
_MAX_TERM_OVERLAP = 0.4  # Overlap coefficient with a quote that is already selected.
_SENTENCE_PATTERN = re.compile(r"(?:[^.!?。！？；;\n]|\.(?=\d))+[.!?。！？]*")
_TERM_PATTERN = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([a-z]{3,})")
_WHITESPACE_PATTERN = re.compile(r"<br ?/?>|[\s\x00-\x1f\x7f-\x9f]+")


def build_quote(reviews: Reviews, row: int, excerpt: str, max_bytes: int = _MAX_QUOTE_BYTES) -> Quote:
    """Return `excerpt`, normalized and truncated to `max_bytes`, with the columns of the zero-based `row`."""
    group, day, rating = reviews.groups[row], int(reviews.days[row]), reviews.rating_indices[row]
    data = normalize_text(excerpt).encode(errors="replace")
    return Quote(
        data[:max_bytes].decode(errors="ignore") + ("…" if len(data) > max_bytes else ""),
        row + 1,
        reviews.group_names[group] if group >= 0 else None,
        format_iso_date(day) if day else None,
        reviews.rating_cells[rating] if rating >= 0 else None,
    )


def select_quotes(reviews: Reviews, excerpts: Iterable[tuple[int, str]], max_count: int) -> list[Quote]:
    """Greedily select excerpts with few terms in common, starting with those of a preferred length.

    Args:
        reviews: The rows that `excerpts` refer to.
        excerpts: Pairs of a zero-based row and an excerpt of its text, by descending priority.
        max_count: Maximum number of quotes.

    Returns:
        The selected excerpts.
    """
    quotes: list[Quote] = []
    selected_terms: list[set[str]] = []
    for row, excerpt in sorted(excerpts, key=lambda pair: not _has_preferred_length(pair[1])):
        quote = build_quote(reviews, row, excerpt)
        terms = set(_extract_terms(quote.text))
        if all(len(terms & other) < _MAX_TERM_OVERLAP * min(len(terms), len(other)) for other in selected_terms):
            quotes.append(quote)
            selected_terms.append(terms)
            if len(quotes) == max_count:
                break
    return quotes


def select_review_quotes(reviews: Reviews, mask: BoolArray, max_count: int) -> list[Quote]:
    """Select whole texts among the most confidently labelled rows in `mask`."""
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(-reviews.confidences[rows], kind="stable")[:_MAX_CANDIDATE_COUNT]]
    return select_quotes(reviews, [(row, reviews.texts.read_text(row)) for row in rows.tolist()], max_count)


def select_clause_quotes(reviews: Reviews, matches: AnyArray, max_count: int) -> list[Quote]:
    """Select, among the clauses with a high score, those with the most frequent terms.

    Args:
        reviews: The rows that `matches` refer to.
        matches: Elements of `Topics.matches`.
        max_count: Maximum number of quotes.

    Returns:
        The selected clauses.
    """
    stop = max(len(matches) // 2, 2 * max_count)
    matches = matches[np.argsort(-matches["score"], kind="stable")[: stop : 1 + stop // _MAX_CANDIDATE_COUNT]]
    excerpts = [
        (row, reviews.texts.read_text(row)[start:end]) for row, start, end in matches[["row", "start", "end"]].tolist()
    ]
    terms_by_clause = {clause: _extract_terms(clause) for _, clause in excerpts}
    document_frequencies = Counter(chain.from_iterable(terms_by_clause.values()))
    scores = {
        clause: sum(math.log(document_frequencies[term]) for term in terms) / (len(terms) + 8)
        for clause, terms in terms_by_clause.items()
    }
    return select_quotes(reviews, sorted(excerpts, key=lambda pair: -scores[pair[1]]), max_count)


def normalize_text(text: str) -> str:
    """Decode HTML entities, and collapse whitespace, line break tags and control characters."""
    return _WHITESPACE_PATTERN.sub(" ", html.unescape(text)).strip()


def extract_sentence(phrase: str, text: str) -> str:
    """Return the first sentence of `text` that contains `phrase`, with a long prefix removed, or else `text`."""
    pattern = _compile_phrase_pattern(phrase)
    for sentence in _SENTENCE_PATTERN.findall(text):
        if match := pattern.search(sentence):
            start = max(0, match.start() - (120 if sentence.isascii() else 40))
            return ("…" if start else "") + sentence[start:]
    return text


def _compile_phrase_pattern(phrase: str) -> re.Pattern[str]:
    """Compile a pattern that captures `phrase`, ignoring case, repeated whitespace and apostrophe style."""
    pattern = re.escape(phrase).replace(r"\ ", r"\s+").replace("'", "['’]")
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])" if phrase.isascii() else f"({pattern})", re.IGNORECASE)


def _extract_terms(text: str) -> list[str]:
    """Return the distinct Latin words and Chinese character bigrams of `text`."""
    return list(dict.fromkeys(bigram or word for bigram, word in _TERM_PATTERN.findall(text.lower()))) or [text]


def _has_preferred_length(text: str) -> bool:
    return len(text.encode(errors="replace")) in _PREFERRED_BYTE_LENGTHS
