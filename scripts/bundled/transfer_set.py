"""The unlabelled texts that the teachers score and the student imitates.

Whole reviews do not show which word decided the label. Sentences, clauses and one-word edits do.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from scripts.bundled.corpus import is_check_sentence, load_patterns

# Texts of each type, as a multiple of the corpus's row count.
_SENTENCE_RATIO, _CLAUSE_RATIO, _EDIT_RATIO, _JOIN_RATIO = 1.8, 2.0, 1.5, 0.6
_MAX_CHINESE_ENTRY_LENGTH = 4


@dataclass(frozen=True)
class Grammar:
    sentence: re.Pattern[str]
    clause: re.Pattern[str]
    separator: str
    negations: list[str]
    conjunctions: list[str]


GRAMMARS = {
    "zh": Grammar(
        re.compile(r"[^。！？!?；;\n]{1,64}(?:[。！？!?；;]+|$|(?=\n))|[^。！？!?；;\n]{8,64}[，, ]"),
        re.compile(r"[^，,。！？!?；;\s]{2,30}"),
        "",
        ["不", "不", "没", "没有", "不太", "并不", "不是很", "一点也不", "不算", "不会", "从来不", "有点", "太"],
        [
            "{}，但是{}",
            "{}，不过{}",
            "{}可是{}",
            "虽然{}，但{}",
            "{}，就是{}",
            "{}，{}",
            "{}，{}",
            "{} {}",
            "本来以为{}，结果{}",
        ],
    ),
    "en": Grammar(
        re.compile(r"\S[^\n]{1,300}?(?:[.!?]+(?=\s)|$|(?=\n))"),
        re.compile(r"(?<![\w'’])\w(?:(?! but | and (?:the|it|i) )[^,.;!?()\n]){3,120}(?![\w'’])", re.I),
        " ",
        ["not", "not", "never", "no", "hardly", "not very", "don't", "didn't", "doesn't", "too", "a bit"],
        [
            "{}, but {}",
            "{} but {}",
            "{}. However, {}",
            "Although {}, {}",
            "{} and {}",
            "{}. {}",
            "{}, {}",
            "I thought {}, but {}",
        ],
    ),
}


def build_transfer_set(corpus: pd.DataFrame, entries: list[str], language: str) -> pd.DataFrame:
    """Return the columns `text` and `type`. The first rows are those of `corpus`, in order."""
    grammar, random_generator = GRAMMARS[language], random.Random(0)
    texts = corpus.text.tolist()
    seen = set(texts)

    def take_distinct(candidates: Iterator[str], ratio: float) -> list[str]:
        distinct = [text for text in dict.fromkeys(candidates) if text not in seen]
        sample = random_generator.sample(distinct, min(len(distinct), int(ratio * len(texts))))
        seen.update(sample)
        return sample

    sentences = take_distinct(_find_segments(grammar.sentence, texts), _SENTENCE_RATIO)
    clauses = take_distinct(_find_segments(grammar.clause, texts), _CLAUSE_RATIO)
    written = corpus.text[corpus.source.str.startswith("written")].tolist()
    short_texts = [text for text in clauses + 5 * written if len(text.encode()) <= 70]
    edits = _generate_edits(short_texts, entries, grammar, int(_EDIT_RATIO * len(texts)), random_generator)
    joins = _generate_joins(short_texts, language, int(_JOIN_RATIO * len(texts)), random_generator)
    parts = {
        "sentence": sentences,
        "clause": clauses,
        "edit": take_distinct(edits, _EDIT_RATIO),
        "join": take_distinct(joins, _JOIN_RATIO),
    }
    derived = pd.concat([pd.DataFrame({"text": part, "type": name}) for name, part in parts.items()])
    whole = pd.DataFrame({"text": texts, "type": "whole"})
    return pd.concat([whole, derived[~is_check_sentence(derived.text)]], ignore_index=True)


def _find_segments(pattern: re.Pattern[str], texts: list[str]) -> Iterator[str]:
    return (segment for text in texts for match in pattern.findall(text) if (segment := match.strip()))


def _generate_edits(
    texts: list[str], entries: list[str], grammar: Grammar, count: int, random_generator: random.Random
) -> Iterator[str]:
    """Yield texts with one word replaced or one negation inserted."""
    known = set(entries)
    samples = [
        text.split() if grammar.separator else _split_chinese_words(text, known)
        for text in random_generator.choices(texts, k=count)
    ]
    frequencies = Counter(word for words in samples for word in words) + Counter(entries)
    weights = [frequency**0.6 for frequency in frequencies.values()]
    for words, replacement in zip(samples, random_generator.choices(list(frequencies), weights, k=count), strict=True):
        index = random_generator.randrange(len(words))
        if random_generator.random() < 0.8:
            words[index] = replacement
        else:
            words.insert(index, random_generator.choice(grammar.negations))
        yield grammar.separator.join(words)


def _split_chinese_words(text: str, entries: set[str]) -> list[str]:
    words, start = [], 0
    while start < len(text):
        length = _MAX_CHINESE_ENTRY_LENGTH
        while length > 1 and text[start : start + length] not in entries:
            length -= 1
        words.append(text[start : start + length])
        start += length
    return words


def _generate_joins(texts: list[str], language: str, count: int, random_generator: random.Random) -> Iterator[str]:
    """Yield pairs of clauses with a conjunction, and clauses under a review template's heading."""
    slots, choose = load_patterns(language)["slots"], random_generator.choice
    for _ in range(count):
        first, second = choose(texts).rstrip(".。!！"), choose(texts)
        draw = random_generator.random()
        if draw < 0.1:
            yield f"{choose(slots['heading'])}: {second}"
        elif draw < 0.2:
            yield first + choose(slots["thanks"])
        else:
            yield choose(GRAMMARS[language].conjunctions).format(first, second)
