"""The training corpus, its held-out sources, and the texts that are generated from patterns."""

import random
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

LANGUAGES = ("zh", "en")
LABELS = ["negative", "neutral", "positive"]
STAR_GROUPS = np.array([0, 0, 1, 2, 2])  # The index in `LABELS` of 1 to 5 stars.
# No network trains on these. They serve to choose settings, to calibrate and to measure error rates.
HELD_OUT_SOURCES = [
    *("jd_switch", "jd_phones_2019", "ctrip_rural_kzjia", "product_clauses_senticnet"),
    *("flipkart_headphones", "sephora_cosmetics", "amazon_alexa", "vader_tweets", "product_sentences"),
]
EVERYDAY_SENTENCES = Path(__file__).parents[2] / "benchmarks" / "everyday_sentences.csv"
_DRAWS_PER_PATTERN, _WRITTEN_REPEAT_COUNT = 150, 3


def load_corpus(corpus_directory: Path, language: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training rows, with the generated and written texts, and the rows of the held-out sources."""
    table = pd.read_parquet(corpus_directory / f"{language}_texts.parquet")
    is_held_out = table.source.isin(HELD_OUT_SOURCES)
    training = pd.concat(
        [table[~is_held_out], generate_pattern_texts(language), load_written_texts(language)],
        ignore_index=True,
    )
    return training[~is_check_sentence(training.text)].reset_index(drop=True), table[is_held_out]


def load_entries(corpus_directory: Path, language: str) -> list[str]:
    """Return the candidate vocabulary, most frequent first."""
    return (corpus_directory / f"{language}_entries.txt").read_text("utf-8").split("\n")


def is_check_sentence(texts: pd.Series) -> np.ndarray:
    """Return a mask of the texts that equal a benchmark sentence, ignoring case and punctuation."""
    punctuation = re.compile(r"\W+")
    checks = {punctuation.sub("", text.lower()) for text in pd.read_csv(EVERYDAY_SENTENCES).text}
    return np.array([len(text) < 100 and punctuation.sub("", text.lower()) in checks for text in texts])


def load_written_texts(language: str) -> pd.DataFrame:
    """Return the model-written texts as corpus rows. A line starts with -, 0 or +, which is its polarity."""
    lines = Path(__file__).with_name(f"written_{language}.txt").read_text("utf-8").splitlines()
    rows = [(line[1:], LABELS["-0+".index(line[0])]) for line in lines if not line.startswith("#")]
    table = pd.DataFrame(rows, columns=["text", "polarity"])
    return table.assign(source="written_kinds", min_stars=0, max_stars=0, repeat_count=_WRITTEN_REPEAT_COUNT)


def load_patterns(language: str) -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_name(f"patterns_{language}.toml").read_text("utf-8"))


def generate_pattern_texts(language: str) -> pd.DataFrame:
    """Fill each pattern's slots at random, and return the distinct texts as corpus rows."""
    document, random_generator = load_patterns(language), random.Random(0)
    slots, polarities = document["slots"], {}
    for polarity, patterns in document["patterns"].items():
        for pattern in patterns * _DRAWS_PER_PATTERN:
            text = re.sub(r"{(\w+)}", lambda match: random_generator.choice(slots[match[1]]), pattern).strip()
            if text:
                polarities[text[0].upper() + text[1:] if random_generator.random() < 0.5 else text] = polarity
    table = pd.DataFrame({"text": list(polarities), "polarity": list(polarities.values())})
    return table.assign(source="written_patterns", min_stars=0, max_stars=0, repeat_count=1)
