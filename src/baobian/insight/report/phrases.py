"""Extraction of the word n-grams that are over-represented in a class of reviews."""

import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files

import rjieba

from baobian.insight.report.quotes import extract_sentence, select_quotes
from baobian.insight.report.reviews import Reviews, sample_rows
from baobian.insight.report.schema import Phrase
from baobian.stats.proportions import Proportion, compute_fisher_p_value
from baobian.tables.polarity import NEGATIVE, POSITIVE
from baobian.text.splitting import split_clauses

SAMPLE_SIZE_PER_CLASS = 5_000

_MAX_REVIEW_BYTES = 750
_MAX_CANDIDATE_COUNT = 400
_MIN_DOCUMENT_FREQUENCY = 3
_MIN_FREQUENCY_RATIO = 3  # Relative frequency in the class, divided by that in the reference classes.
_MAX_P_VALUE = 0.01
_MAX_IMBALANCE_RATIO, _MIN_REFERENCE_SIZE = 5, 100
_MIN_EXTENSION_FRACTION = 0.4  # A phrase is replaced by a longer one that is in this fraction of its reviews.
_MAX_OVERLAP = 0.7  # Of reviews or stems, with a phrase that is already selected.

_STEM_PATTERN = re.compile(r"[\u4e00-\u9fff]|(?<![^ ])[^ ]{1,5}")
_SPAN_PATTERN = re.compile(r"([\u4e00-\u9fff]+)|((?:[a-zß-ÿ]+(?:['-][a-zß-ÿ]+)* ?)+)")
_WORD_LISTS = tomllib.loads((files(__package__) / "word_lists.toml").read_text("utf-8"))
_STOP_WORDS, _MODIFIERS, _GENERIC_WORDS, _SENTIMENT_WORDS = (
    frozenset(_WORD_LISTS[name].split()) for name in ("stop_words", "modifiers", "generic_words", "sentiment_words")
)

type _Ngram = tuple[str, ...]


def find_phrases_by_class(reviews: Reviews) -> dict[str, list[Phrase]]:
    """Find the distinctive phrases of each class.

    If both exist, only the negative and positive classes are compared, because neutral reviews are often
    mild complaints.

    Args:
        reviews: The rows, of which `SAMPLE_SIZE_PER_CLASS` per class are searched.

    Returns:
        The phrases of each compared class, by descending document frequency.
    """
    class_names = [NEGATIVE, POSITIVE] if {NEGATIVE, POSITIVE} <= set(reviews.class_names) else reviews.class_names
    indexes = {name: _PhraseIndex(reviews, name) for name in class_names}
    return {
        name: index.find_distinctive_phrases(
            [other for other in indexes.values() if other is not index],
            10 if name == NEGATIVE else 8,
        )
        for name, index in indexes.items()
    }


class _PhraseIndex:
    """An inverted index from n-grams of up to three words to the sampled rows of one class."""

    def __init__(self, reviews: Reviews, class_name: str) -> None:
        self.reviews = reviews
        self.rows = sample_rows(reviews.is_counted & reviews.has_class(class_name), SAMPLE_SIZE_PER_CLASS).tolist()
        self.postings: defaultdict[_Ngram, list[int]] = defaultdict(list)
        prefixes = [_get_prefix(reviews.texts.read_text(row)) for row in self.rows]
        clauses = split_clauses(prefixes)  # This omits a site's headings, such as "3天后追评：".
        ngrams: list[set[_Ngram]] = [set() for _ in prefixes]
        for index, (start, end) in zip(clauses.rows.tolist(), clauses.spans.tolist(), strict=True):
            ngrams[index].update(_iter_ngrams(prefixes[index][start:end]))
        for row, row_ngrams in zip(self.rows, ngrams, strict=True):
            for ngram in row_ngrams:
                self.postings[ngram].append(row)

    def find_distinctive_phrases(self, references: list[_PhraseIndex], max_count: int) -> list[Phrase]:
        """Return up to `max_count` phrases that are significantly more frequent here than in `references`."""
        size, reference_size = len(self.rows), sum(len(reference.rows) for reference in references)
        # If the reference sample is too small for a significance test, rank mainly by frequency.
        is_imbalanced = size >= _MAX_IMBALANCE_RATIO * (reference_size + 1) and reference_size < _MIN_REFERENCE_SIZE
        proportions: dict[_Ngram, tuple[Proportion, Proportion]] = {}
        scores: dict[_Ngram, float] = {}
        for ngram in sorted(key for key, rows in self.postings.items() if len(rows) >= _MIN_DOCUMENT_FREQUENCY):
            count = len(self.postings[ngram])
            reference_count = sum(len(reference.postings.get(ngram, ())) for reference in references)
            ratio = count / size / ((reference_count + 1) / (reference_size + 1))
            if is_imbalanced and reference_count * size * _MIN_FREQUENCY_RATIO <= count * reference_size:
                ratio = _MIN_FREQUENCY_RATIO
            if ratio >= _MIN_FREQUENCY_RATIO and not _is_uninformative(ngram):
                proportions[ngram] = (
                    Proportion.from_counts(count, size),
                    Proportion.from_counts(reference_count, reference_size),
                )
                if is_imbalanced or compute_fisher_p_value(*proportions[ngram]) < _MAX_P_VALUE:
                    # Double the score of multi-word phrases: "not cooling" is more specific than "cooling".
                    scores[ngram] = math.sqrt(count) * math.log(ratio) * min(len(ngram), 2)
        candidates = sorted(scores, key=lambda ngram: -scores[ngram])[:_MAX_CANDIDATE_COUNT]
        selected = self._select_diverse_ngrams(candidates, max_count)
        phrases, quoted_rows = [], set[int]()
        for ngram in sorted(selected, key=lambda ngram: -len(self.postings[ngram])):
            rows = sorted(
                self.postings[ngram], key=lambda row: (row + 1 in quoted_rows, -self.reviews.confidences[row])
            )
            phrase = _join_words(ngram)
            excerpts = [(row, extract_sentence(phrase, self.reviews.texts.read_text(row))) for row in rows[:40]]
            quotes = select_quotes(self.reviews, excerpts, 2)
            quoted_rows.update(quote.row for quote in quotes)
            phrases.append(Phrase(phrase, *proportions[ngram], quotes))
        return phrases

    def _select_diverse_ngrams(self, candidates: list[_Ngram], max_count: int) -> list[_Ngram]:
        """Greedily select each candidate's longest frequent extension, unless it overlaps a selected one."""
        selected: dict[_Ngram, set[int]] = {}
        for candidate in candidates:
            phrase, min_count = (
                _join_words(candidate),
                _MIN_EXTENSION_FRACTION * len(self.postings[candidate]),
            )
            extensions = [
                other for other in candidates if phrase in _join_words(other) and len(self.postings[other]) >= min_count
            ]
            ngram = max(extensions, key=len)
            rows = set(self.postings[ngram])
            if not any(
                _have_overlapping_stems(ngram, other) or len(rows & other_rows) > _MAX_OVERLAP * len(rows)
                for other, other_rows in selected.items()
            ):
                selected[ngram] = rows
                if len(selected) == max_count:
                    break
        return list(selected)


def _get_prefix(text: str) -> str:
    return re.sub(r"&\w+;", ",", text.encode()[:_MAX_REVIEW_BYTES].decode(errors="ignore"))


def _iter_ngrams(clause: str) -> Iterator[_Ngram]:
    for chinese, latin in _SPAN_PATTERN.findall(clause.lower().replace("’", "'")):
        words = rjieba.cut(chinese) if chinese else latin.split()
        for last, word in enumerate(words):
            if word not in _STOP_WORDS and word not in _MODIFIERS:
                if len(word) > 1 and word not in _GENERIC_WORDS:  # A single character is too ambiguous.
                    yield (word,)
                for first in range(max(last - 2, 0), last):
                    if words[first] not in _STOP_WORDS:
                        yield tuple(words[first : last + 1])


def _is_uninformative(ngram: _Ngram) -> bool:
    """Return whether `ngram` is generic, or expresses sentiment without a cause."""
    content_words, phrase = set(ngram) - _STOP_WORDS - _MODIFIERS, _join_words(ngram)
    is_sentiment_only = bool(content_words & _SENTIMENT_WORDS) and not content_words - _SENTIMENT_WORDS - _GENERIC_WORDS
    return is_sentiment_only or phrase in _GENERIC_WORDS or phrase in _SENTIMENT_WORDS


def _join_words(ngram: _Ngram) -> str:
    return ("" if ngram[0] >= "\u4e00" else " ").join(ngram)


def _have_overlapping_stems(first: _Ngram, second: _Ngram) -> bool:
    """Detect paraphrases, such as 没人安装 and 没有人来安装, by the overlap coefficient of their stems."""
    first_stems, second_stems = (set(_STEM_PATTERN.findall(" ".join(ngram))) for ngram in (first, second))
    return len(first_stems & second_stems) > _MAX_OVERLAP * min(len(first_stems), len(second_stems))
