"""The bundled networks' shared vocabulary."""

from pathlib import Path

import numpy as np
import pandas as pd

from baobian.features.sequences import encode_texts
from baobian.features.vocabulary import Vocabulary, compute_word_ids
from baobian.text.batch import TextBatch
from baobian.text.tokens import tokenize_texts
from scripts.bundled.corpus import LANGUAGES, load_entries


def select_entries(corpus_directory: Path) -> tuple[Vocabulary, pd.DataFrame]:
    """Return the vocabulary, most frequent first, and each entry's `text`, `language` and `list_index`."""
    tables = [
        pd.DataFrame({"text": load_entries(corpus_directory, language), "language": language}) for language in LANGUAGES
    ]
    table = pd.concat(tables).sort_index(kind="stable").reset_index(names="list_index")
    table["id"] = compute_word_ids(tokenize_texts(table.text.tolist()))
    # Mojibake is repaired before encoding, so it needs no entries.
    table = table[~table.text.str.contains("[âãð]")].drop_duplicates("id")
    paths = (corpus_directory / f"{language}_texts.parquet" for language in LANGUAGES)
    texts = pd.concat(pd.read_parquet(path, columns=["text"]) for path in paths).text.tolist()
    indices = encode_texts(TextBatch(texts), Vocabulary(table.id.to_numpy().copy())).indices
    counts = np.bincount(indices, minlength=len(table) + 1)[:-1]
    table = table.iloc[np.argsort(-counts, kind="stable")].reset_index(drop=True)
    return Vocabulary(table.id.to_numpy().copy()), table
