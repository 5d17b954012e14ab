"""Parsing of the notations in which sites export a rating."""

import re
import unicodedata
from typing import NamedTuple

_NUMBER = r"-?\d{1,9}(?:[.,]\d{1,20})?(?:e[-+]?\d{1,2})?"
_UNIT = r"(?:stars?|[颗顆]?星[级級]?|★|⭐\ufe0f?)"
_RATING_PATTERN = re.compile(
    rf"(?:rated|scored|rating:?|[评評]分:?)?\s*(?P<prefix>stars?[\s:]*)?(?P<value>{_NUMBER})[\s-]*(?P<unit>{_UNIT})?分?\s*"
    rf"(?:(?:/|out of|of|,\s*最多)\s*(?P<scale>\d{{1,3}})(?:[.,]0)?)?\s*(?:{_UNIT}|分|bubbles|points?)?"
    r"(?:\s*(?:rating|[好中差][评評]))?"
    r"(?: [-–=] [^\W\d_][^\d]*| ?\([^\d()]+\))?"  # A survey's caption: "5 - Excellent".
)
# Scrapers export the CSS class of the star image: `s-star5`, `allstar40 rating`, `a-star-4-5`, `bubble_45`.
_CSS_CLASS_PATTERN = re.compile(r"[a-z_ -]*(?:star|str|bubble)s?[_-]?(?:small-)?([0-5])[_-]?([05])?(?: [a-z_ -]+)?")
_STAR_SYMBOLS_PATTERN = re.compile(r"[★⭐🌟☆\ufe0f ]+(1⁄2)?")
_NUMERAL_TRANSLATION = str.maketrans("一二两三四五−", "122345-")
_ENGLISH_NUMERALS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_ENGLISH_NUMERAL_PATTERN = re.compile(rf"^(?:{'|'.join(_ENGLISH_NUMERALS)})(?=[ -]star|$)")
_STATED_SCALE_PATTERN = re.compile(
    r"(?<![\d.-])([01])\s*(?:[-–~_]|to|到|至)\s*(\d+)(?![\d-])"
    r"|(?:out[ _]of[ _]?|满分|滿分|(?<!\d)/)\s*(\d+)|(\d+)\s*(?:分制|-point)"
)
_DOUBAN_STARS = {
    "很差": 1,
    "较差": 2,
    "还行": 3,
    "推荐": 4,
    "力荐": 5,
    "較差": 2,
    "還行": 3,
    "推薦": 4,
    "力薦": 5,
}
_UNRATED_VALUES = frozenset(
    [
        "-",
        "--",
        "—",
        "/",
        "none",
        "unrated",
        "not rated",
        "no rating",
        "无",
        "暂无",
        "未评分",
        "无评分",
        "暂无评分",
    ]
)
_MAX_RATING_CHARACTERS = 60


class Rating(NamedTuple):
    """A parsed rating.

    Attributes:
        value: The number of stars or points.
        scale: The maximum of the scale, if the notation implies one.
        has_unit: Whether the notation identifies the value as stars.
    """

    value: float
    scale: int | None = None
    has_unit: bool = False


def is_unrated(cell: str) -> bool:
    """Return whether `cell` states that the reviewer gave no rating."""
    return cell.strip().lower() in _UNRATED_VALUES


def parse_stated_scale(column_name: str) -> tuple[int, int] | None:
    """Return the minimum and maximum of the scale that `column_name` states, or None.

    >>> [parse_stated_scale(name) for name in ["Rating (1-5)", "评分（满分10分）", "NPS 0 to 10", "Q1-5"]]
    [(1, 5), (1, 10), (0, 10), None]
    """
    text = re.sub(r"q\d[\d_-]*", "", unicodedata.normalize("NFKC", column_name[:300]).lower())
    if not (match := _STATED_SCALE_PATTERN.search(text)):
        return None
    low, high = int(match[1] or 1), int(match[2] or match[3] or match[4])
    return (low, high) if 3 <= high <= 100 else None


def parse_rating(cell: str) -> Rating | None:
    """Parse a rating, or return None if `cell` is not one.

    >>> [parse_rating(cell).value for cell in ["4,5", "四星", "4 out of 5", "s-star4", "推荐", "★★★★☆"]]
    [4.5, 4.0, 4.0, 4.0, 4, 4.0]
    """
    if len(cell) > _MAX_RATING_CHARACTERS:
        return None
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    if text in _DOUBAN_STARS:
        return Rating(_DOUBAN_STARS[text], 5)
    if match := _STAR_SYMBOLS_PATTERN.fullmatch(text):
        return Rating(sum(map(text.count, "★⭐🌟")) + (0.5 if match[1] else 0.0), has_unit=True)
    if match := _CSS_CLASS_PATTERN.fullmatch(text):
        return Rating(float(f"{match[1]}.{match[2] or 0}"), 5, has_unit=True)
    text = _ENGLISH_NUMERAL_PATTERN.sub(lambda match: _ENGLISH_NUMERALS[match[0]], text)
    text = re.sub("星半$", ".5星", text.translate(_NUMERAL_TRANSLATION))
    if not (match := _RATING_PATTERN.fullmatch(text)):
        return None
    scale = int(match["scale"]) if match["scale"] else None
    return Rating(float(match["value"].replace(",", ".")), scale, bool(match["prefix"] or match["unit"]))
