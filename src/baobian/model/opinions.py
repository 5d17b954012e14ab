"""Extraction of (aspect, opinion, sentiment) triplets with the bundled tagger."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from baobian.methods.compact import Compact
from baobian.methods.tagger import OpinionTagger
from baobian.model.assessment import OK, compute_content_statuses
from baobian.model.model import load
from baobian.model.serialization import read_state
from baobian.tables.polarity import POLARITIES
from baobian.text.batch import TextBatch
from baobian.text.tokens import compute_text_offsets, tokenize_with_spans
from baobian.text.validation import convert_to_strings
from baobian.utils.parallel import map_parallel, split_row_ranges

_CHUNK_CHARACTERS = 1 << 13
_POLARITY_NAMES = np.array(POLARITIES, object)
# The tokenizer skips zero-width spaces, so this repair keeps the offsets.
_DAMAGED_APOSTROPHE, _PADDED_APOSTROPHE = "â€™", "'\u200b\u200b"


class Opinion(NamedTuple):
    """One opinion in a text. The three aspect fields are None if the aspect is implicit, as in "开不了机".

    Attributes:
        aspect_term: What the opinion is about: `text[aspect_start:aspect_end]`.
        opinion_term: What is said about it: `text[opinion_start:opinion_end]`.
        sentiment: `negative`, `neutral` or `positive`.
        confidence: The estimated probability that `opinion_term` is an opinion with this sentiment.
        aspect_start: Offset of `aspect_term` in the text, in code points.
        aspect_end: Its end offset.
        opinion_start: Offset of `opinion_term`.
        opinion_end: Its end offset.
    """

    aspect_term: str | None
    opinion_term: str
    sentiment: str
    confidence: float
    aspect_start: int | None
    aspect_end: int | None
    opinion_start: int
    opinion_end: int


def extract_opinions(texts: Any) -> list[list[Opinion]]:
    """Find what each text praises and criticises, with no labels or keyword list.

    Args:
        texts: A list, a NumPy array, or a pandas, Polars or Arrow column. A single string is one text.

    Returns:
        For each text, its opinions in order of `opinion_start`. An empty or placeholder text has none.

    Raises:
        BaobianError: If `texts` is not a sequence of texts.
    """
    return tag_strings(load_bundled_tagger(), convert_to_strings(texts))


@cache
def load_bundled_tagger() -> OpinionTagger:
    """Return the tagger that shares the bundled model's embeddings."""
    network = cast("Compact", load().method)
    return read_state(
        Path(__file__).with_name("tagger.baobian"), lambda state: OpinionTagger.from_state(state, network)
    )


def tag_strings(tagger: OpinionTagger, strings: list[str]) -> list[list[Opinion]]:
    """Return the opinions that `tagger` finds in each of `strings`."""
    chunks = split_row_ranges(compute_text_offsets(strings), _CHUNK_CHARACTERS)
    return list(chain.from_iterable(map_parallel(lambda rows: _tag_chunk(tagger, strings[rows]), chunks)))


def _tag_chunk(tagger: OpinionTagger, strings: list[str]) -> list[list[Opinion]]:
    tokens, spans = tokenize_with_spans([text.replace(_DAMAGED_APOSTROPHE, _PADDED_APOSTROPHE) for text in strings])
    tagged = tagger.tag_tokens(tokens)
    rows = np.searchsorted(tokens.offsets, tagged.opinion_ranges[:, 0], "right") - 1
    in_review = (compute_content_statuses(TextBatch.from_tokens(tokens, lambda: strings)) == OK)[rows]
    aspect_ranges, opinion_ranges, polarities, confidences = (values[in_review] for values in tagged)
    rows = rows[in_review]
    texts = list(map(strings.__getitem__, rows.tolist()))
    aspect_spans, opinion_spans = (
        np.array([spans[ranges[:, 0], 0], spans[ranges[:, 1] - 1, 1]], object)
        for ranges in (aspect_ranges, opinion_ranges)
    )
    aspect_spans[:, aspect_ranges[:, 0] == aspect_ranges[:, 1]] = None
    aspect_starts, aspect_ends = map(list, aspect_spans)
    opinion_starts, opinion_ends = map(list, opinion_spans)
    fields = zip(
        _slice_terms(texts, aspect_starts, aspect_ends),
        _slice_terms(texts, opinion_starts, opinion_ends),
        _POLARITY_NAMES[polarities].tolist(),
        confidences.clip(max=1).tolist(),
        aspect_starts,
        aspect_ends,
        opinion_starts,
        opinion_ends,
        strict=True,
    )
    opinions = list(map(tuple.__new__, repeat(Opinion), fields))  # `Opinion._make`, without a Python call.
    bounds = np.searchsorted(rows, np.arange(len(strings) + 1)).tolist()
    return [opinions[start:end] for start, end in pairwise(bounds)]


def _slice_terms(texts: list[str], starts: Sequence[int | None], ends: Sequence[int | None]) -> list[str | None]:
    return [None if end is None else text[start:end] for text, start, end in zip(texts, starts, ends, strict=True)]
