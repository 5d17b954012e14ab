"""Selection of the latest severe complaints, which the seller should answer."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from baobian.insight.report.quotes import build_quote, normalize_text
from baobian.insight.report.reviews import ANSWERED, FOLLOW_UP_TURNED, UNANSWERED, Reviews
from baobian.insight.report.schema import UrgentReview
from baobian.tables.polarity import NEGATIVE, POLARITIES, POSITIVE

_MAX_CANDIDATE_COUNT = 5_000
_MAX_AGE_DAYS = 90  # Before the latest review.
_MAX_COUNT_PER_REASON = 4
_MAX_SEARCHED_CHARACTERS, _MAX_EXCERPT_BYTES, _CONTEXT_BYTES = 2_000, 330, 120

# By descending severity, with the flag that implies each without a keyword.
_REASON_FLAGS = {"safety": 0, "follow_up": FOLLOW_UP_TURNED, "refund": 0, "unanswered": UNANSWERED}
_REASON_PATTERNS = {
    "safety": re.compile(
        "起火|着火|自燃|冒烟|冒火|火花|(?<!气)爆炸了|(?<![气爆])炸了|烧焦|焦味|漏电(?!保|开关)|触电|短路|鼓包|烫伤|割伤|划伤了?手|受伤|中毒|过敏|送医|住院|急诊|"
        "[去进]了?医院|便血|尿血|拉血|(?<![气得我到死])吐血|发霉|霉变|变质|[有生长]了?活?虫|活虫|蟑螂|异物|安全隐患|[燃煤]气泄?漏|窒息|"
        r"\b(?:(?:caught|catch(?:es|ing)?|on) fire|fire hazard|(?:started|began) (?:smoking|to smoke)"
        r"|smoke (?:came|coming)|emergency room"
        r"|(?:it|now) smokes|sparks|sparked|exploded|electric(?:al)? shock|electrocut\w+|burn(?:ed|t) (?:my|his|her)"
        r"|burning smell|melted|swollen|injur(?:y|ed|ies)|poison\w*|allergic reaction|rash|hospital(?:i[sz]ed)?"
        r"|chok(?:ed|ing)|mou?ldy?|bed ?bugs?|cockroach\w*|unsafe|dangerous|safety hazard|gas leak)\b",
        re.IGNORECASE,
    ),
    "refund": re.compile(
        "退款|退货|退貨|退钱|退费|不给退|不能退|赔偿|索赔|12315|消协|起诉|"
        r"\b(?:refund\w*|money back|charge ?back|reimburs\w+|charged (?:me )?twice|lawsuit|returning (?:it|this))\b",
        re.IGNORECASE,
    ),
    "unanswered": re.compile(
        "[没无]有?人(?:理|管|回|接|处理|联系|解决)|不理人|不回复|不回消息|不处理|联系不上|不理不睬|置之不理|"
        r"\b(?:no (?:response|reply|answer)|(?:never|not|n['’]t) (?:responded|repl[iy]|answer|heard back)\w*"
        r"|(?:nobody|no one) (?:respond|repl[iy]|answer)\w*|ignored? (?:me|my|our))\b",
        re.IGNORECASE,
    ),
}
_NEGATION_PATTERN = re.compile(
    r"(?:[不没无未][有会见]?|怕|担心|以为|差点|懒得|\b(?:no|not|never|without)(?: an?y?)? )\Z", re.IGNORECASE
)


def find_urgent_reviews(reviews: Reviews) -> list[UrgentReview]:
    """Select the latest complaints of each severe kind, except those that have a seller's reply.

    Args:
        reviews: The rows. Without dates, the first rows count as the latest.

    Returns:
        The selected reviews, latest first.
    """
    has_low_rating = reviews.rating_polarities == POLARITIES.index(NEGATIVE)
    is_complaint = reviews.is_negative | (has_low_rating & ~reviews.has_class(POSITIVE))
    is_candidate = (
        reviews.is_analyzed & ~reviews.has_flag(ANSWERED) & (is_complaint | reviews.has_flag(FOLLOW_UP_TURNED))
    )
    is_candidate &= (reviews.days == 0) | (reviews.days >= reviews.days.max() - _MAX_AGE_DAYS)
    selected, reason_counts = [], Counter[str]()
    for row in reviews.sort_latest_first(np.flatnonzero(is_candidate))[:_MAX_CANDIDATE_COUNT].tolist():
        text = normalize_text(reviews.texts.read_text(row)[:_MAX_SEARCHED_CHARACTERS])
        matches = _iter_reasons(text, reviews.flags[row])
        reason, match = next(matches, (None, None))
        if reason and reason_counts[reason] < _MAX_COUNT_PER_REASON:
            reason_counts[reason] += 1
            offset = match.start() if match else len(text) * (reason == "follow_up")  # That part is last.
            quote = build_quote(reviews, row, _trim_prefix(text, offset), _MAX_EXCERPT_BYTES)
            reasons = [reason, *dict(matches)]
            selected.append(UrgentReview(**vars(quote), reasons=reasons, keyword=match[0] if match else None))
    return selected


def _iter_reasons(text: str, flags: int) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Lazily yield each reason that applies to a review, most severe first, with the match of its keyword."""
    for reason, flag in _REASON_FLAGS.items():
        match = _find_affirmed_term(_REASON_PATTERNS[reason], text) if reason in _REASON_PATTERNS else None
        if match or flags & flag:
            yield reason, match


def _find_affirmed_term(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the first match of `pattern` that follows no negation."""
    for match in pattern.finditer(text):
        if not _NEGATION_PATTERN.search(text, max(match.start() - 12, 0), match.start()):
            return match
    return None


def _trim_prefix(text: str, offset: int) -> str:
    """Remove enough of the start of `text` that the excerpt includes `offset`."""
    prefix = text[:offset].encode()
    if len(prefix) <= _MAX_EXCERPT_BYTES - _CONTEXT_BYTES:
        return text
    context = re.sub(r"^[A-Za-z]*\W+", "", prefix[-_CONTEXT_BYTES:].decode(errors="ignore"))  # A partial word.
    return f"…{context}{text[offset:]}"
