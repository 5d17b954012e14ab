"""Chinese word segmentation of tokenized texts. Importing this module loads Jieba's dictionary."""

from itertools import pairwise

import numpy as np
import rjieba

from baobian.text.scanner import CATEGORY_BITS, CATEGORY_MASK, HAN, merge_han_tokens
from baobian.text.tokens import TokenBatch, compute_text_offsets, lengths_to_offsets


def segment_chinese_words(tokens: TokenBatch) -> list[str]:
    """Segment texts with Jieba. It receives normalized characters, so traditional and simplified text agree.

    Args:
        tokens: Texts with one token per Chinese character.

    Returns:
        The words of all texts, in order, with a comma for each token that is not Chinese.
    """
    is_han = tokens.ids & CATEGORY_MASK == HAN
    code_points = np.where(is_han, tokens.ids >> np.uint64(CATEGORY_BITS), ord(",")).astype("<u4")
    characters = code_points.tobytes().decode("utf-32-le")
    offsets = tokens.offsets.tolist()
    return [word for start, end in pairwise(offsets) for word in rjieba.cut(characters[start:end])]


def merge_chinese_words(tokens: TokenBatch) -> TokenBatch:
    """Return `tokens` with one token per Chinese word. All other tokens are unchanged."""
    is_han = tokens.ids & CATEGORY_MASK == HAN
    is_word_start = ~is_han
    is_word_start[compute_text_offsets(segment_chinese_words(tokens))[:-1]] = True
    is_word_start[1:] |= ~is_han[:-1]
    word_offsets = lengths_to_offsets(is_word_start)
    word_ids = np.empty(word_offsets[-1], np.uint64)
    merge_han_tokens(tokens.ids, is_word_start, word_ids)
    return TokenBatch(word_ids, word_offsets[tokens.offsets])
