"""Detection of the placeholder texts that a platform inserts when a buyer leaves no review."""

from functools import cache, reduce

import numpy as np

from baobian.text.hashing import mix_hash
from baobian.text.missing import MISSING_TEXTS
from baobian.text.tokens import tokenize_texts
from baobian.utils.array_types import BoolArray, UInt64Array

_SUBJECTS = ["", "此用户", "该用户", "用户", "此买家", "该买家", "买家", "评价方", "您"]
_NO_REVIEW_PREDICATES = [
    f"{negation}{verb}{noun}"
    for negation in ("未", "没有", "未及时", "暂未", "超时未")
    for verb in ("填写", "做出", "作出", "")
    for noun in ("评价", "评论", "内容", "评价内容", "评论内容", "文字评价", "文字评论")
]
_DEFAULT_RATING_NOTICES = [
    "系统默认好评",
    "系统默认评价",
    "系统默认评论",
    "系统自动好评",
    "默认好评",
    "默认评价",
]
_FIXED_PLACEHOLDERS = [
    "15天内买家未作出评价",
    "该用户觉得商品不错",
    "该用户觉得商品一般",
    "该用户觉得商品较差",
    "该用户觉得商品很好",
    "该用户觉得商品非常好，给出了5星好评",
    "该用户觉得商品很好，给出了5星好评",
    "暂无评价",
    "暂无评论",
    "n a",
    "no comment",
    "no comments",
    "no review",
    "no review text",
    "no written review",
    "rating only",
    "This user didn't write a review",
    "This user did not write a review",
    "The user didn't write a review, and has left just a rating.",
    "This guest didn't leave a comment.",
    "There are no comments available for this review",
]


@cache
def _get_placeholder_fingerprints() -> UInt64Array:
    """Return the sorted fingerprints of every concatenation of a subject, a predicate and a notice."""
    subjects = tokenize_texts(_SUBJECTS).compute_fingerprints()
    sentences = _extend_fingerprints(subjects, _NO_REVIEW_PREDICATES)
    # For a book or a film, this is a real opinion.
    sentences = sentences[sentences != tokenize_texts(["没有内容"]).compute_fingerprints()]
    others = tokenize_texts([*_DEFAULT_RATING_NOTICES, *_FIXED_PLACEHOLDERS]).compute_fingerprints()
    return np.sort(np.concatenate([sentences, _extend_fingerprints(sentences, _DEFAULT_RATING_NOTICES), others]))


def _extend_fingerprints(fingerprints: UInt64Array, suffixes: list[str]) -> UInt64Array:
    """Return the fingerprint of each text followed by each suffix, without tokenizing the thousands of combinations."""
    tokens = tokenize_texts(suffixes)
    return np.concatenate([reduce(mix_hash, ids, fingerprints) for ids in np.split(tokens.ids, tokens.offsets[1:-1])])


def is_placeholder(fingerprints: UInt64Array) -> BoolArray:
    """Detect placeholder texts.

    Args:
        fingerprints: The result of `TokenBatch.compute_fingerprints`.

    Returns:
        Per text, whether all of it is a placeholder. A review that only quotes one is not.
    """
    return _is_member(fingerprints, _get_placeholder_fingerprints())


def may_be_placeholder_or_missing(fingerprints: UInt64Array) -> BoolArray:
    """Like `is_placeholder`, but also true for `MISSING_TEXTS` and texts that differ only in punctuation."""
    return _is_member(fingerprints, _get_placeholder_and_missing_fingerprints())


@cache
def _get_placeholder_and_missing_fingerprints() -> UInt64Array:
    missing_fingerprints = tokenize_texts(list(MISSING_TEXTS)).compute_fingerprints()
    return np.sort(np.concatenate([_get_placeholder_fingerprints(), missing_fingerprints]))


def _is_member(fingerprints: UInt64Array, sorted_fingerprints: UInt64Array) -> BoolArray:
    return sorted_fingerprints.take(sorted_fingerprints.searchsorted(fingerprints), mode="clip") == fingerprints
