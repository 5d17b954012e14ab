"""Mapping of class labels to the polarities negative, neutral and positive."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from baobian.tables.rating_notation import parse_rating

POLARITIES = NEGATIVE, NEUTRAL, POSITIVE = "negative", "neutral", "positive"

# Standard class names. Unlike the synonyms, they are unlikely to be the entire text of a review.
_CLASS_NAMES = {
    NEGATIVE: "negative neg 差评 差評 负面 負面 消极 负向",
    NEUTRAL: "neutral neu mixed 中评 中評 中性 中立",
    POSITIVE: "positive pos 好评 好評 正面 积极 正向",
}
_SYNONYMS = {
    NEGATIVE: "bad poor terrible awful unhappy dissatisfied unsatisfied dislike complaint 👎 "
    "消極 負向 负 負 差 坏 壞 不好 不满 不滿 不满意 不滿意 贬 貶 贬义 貶義 投诉",
    NEUTRAL: "fair average ok okay 中 中等 一般 普通",
    POSITIVE: "good great excellent happy satisfied like praise 👍 積極 正 好 满意 滿意 褒 褒义 褒義 表扬",
}
CLASS_NAME_POLARITIES = {name: polarity for polarity, names in _CLASS_NAMES.items() for name in names.split()}
SENTIMENT_CLASS_NAMES = frozenset(CLASS_NAME_POLARITIES)
_WORD_POLARITIES = {
    word: polarity for polarity, words in (*_CLASS_NAMES.items(), *_SYNONYMS.items()) for word in words.split()
}
_AFFIX_PATTERN = re.compile(
    r"^(?:__label__)?(?:(?:very|somewhat|slightly|strongly)[ _-]?|非常|比较|很|较)?|(?:情感|情绪|评价|评论)$"
)


def infer_polarities(labels: Iterable[Any]) -> list[str | None]:
    """Infer the polarity of each class label.

    >>> infer_polarities(["好评", "Neg", "spam"]), infer_polarities([0, 1])
    (['positive', 'negative', None], ['negative', 'positive'])
    >>> infer_polarities([0, 1, 2])  # Datasets disagree on which of these is neutral.
    [None, None, None]

    Args:
        labels: All labels of a model or a file. A numeric label is interpreted on the scale
            that the numeric labels span together.

    Returns:
        `NEGATIVE`, `NEUTRAL`, `POSITIVE` or None (unknown) for each label.
    """
    normalized_labels = (unicodedata.normalize("NFKC", str(label)).casefold().strip() for label in labels)
    keys = [label if parse_rating(label) else _AFFIX_PATTERN.sub("", label) for label in normalized_labels]
    numeric_labels = {key: parsed for key in keys if (parsed := _parse_numeric_label(key))}
    values = {value for value, _ in numeric_labels.values()}
    has_star_units = all(has_star_unit for _, has_star_unit in numeric_labels.values())
    polarities = dict(_WORD_POLARITIES)
    if values and (neutral_range := _find_neutral_range(values, has_star_units)):
        low, high = neutral_range
        for key, (value, _) in numeric_labels.items():
            polarities[key] = NEGATIVE if value < low else POSITIVE if value > high else NEUTRAL
    return [polarities.get(key) for key in keys]


def _parse_numeric_label(key: str) -> tuple[float, bool] | None:
    """Return the label's value and whether it has a star unit, or None if it is not numeric."""
    if key in ("false", "true"):
        return float(key == "true"), False
    rating = parse_rating(key.removeprefix("+"))
    if rating is None or rating.scale not in (None, 5):
        return None
    return rating.value, rating.has_unit or rating.scale == 5


def _find_neutral_range(values: set[float], has_star_units: bool) -> tuple[float, float] | None:
    """Return the inclusive neutral range of the standard scale that `values` span, if there is one."""
    low, high = min(values), max(values)
    if (low, high) == (1, 5) or (has_star_units and low >= 0 and high <= 5):
        return 2.51, 3.5
    if values == {0, 1}:
        return 0.5, 0.5
    if low == -high != 0:
        return 0, 0
    return (5, 6) if (low, high) == (1, 10) else None
