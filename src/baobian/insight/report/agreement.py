"""The comparison of the model's predictions with the buyers' ratings."""

import numpy as np

from baobian.insight.report.quotes import select_review_quotes
from baobian.insight.report.reviews import CONTRADICTS_RATING, Reviews
from baobian.insight.report.schema import Contradiction, RatingAgreement
from baobian.model.model import Model
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE, POLARITIES, POSITIVE
from baobian.utils.array_types import AnyArray, BoolArray, Int8Array

# The rating polarity and the predicted class of each kind of contradiction.
CONTRADICTIONS = {"complaint": (POSITIVE, NEGATIVE), "praise": (NEGATIVE, POSITIVE)}

_MIN_CONFIDENCE = 0.8  # Below this, the prediction is wrong more often than the rating.
_STAR_SLICES = {NEGATIVE: slice(0, 2), POSITIVE: slice(3, 5)}


def find_contradictions(
    model: Model,
    texts: list[str],
    class_names: list[str],
    classes: Int8Array,
    confidences: AnyArray,
    polarities: Int8Array,
) -> BoolArray:
    """Find the reviews whose text is confidently opposite to their rating.

    The rating head decides, if there is one: a mild complaint is negative, but does not contradict four stars.

    Args:
        model: The model that predicted `classes`.
        texts: The reviews.
        class_names: The names that `classes` indexes.
        classes: The predicted class of each text.
        confidences: The probability of each predicted label.
        polarities: The index in `POLARITIES` of each rating.

    Returns:
        A mask of `texts`.
    """
    is_contradiction = np.zeros(len(texts), np.bool_)
    for rating, predicted in CONTRADICTIONS.values():
        if predicted in class_names:
            rows = np.flatnonzero((polarities == POLARITIES.index(rating)) & (classes == class_names.index(predicted)))
            probabilities = confidences[rows]
            if model.has_rating_head and len(rows):
                star_probabilities = model.predict_rating_proba([texts[row] for row in rows.tolist()])
                probabilities = star_probabilities[:, _STAR_SLICES[predicted]].sum(axis=1)
            is_contradiction[rows] = probabilities >= _MIN_CONFIDENCE
    return is_contradiction


def build_rating_agreement(reviews: Reviews) -> RatingAgreement | None:
    """Compare predictions with ratings, or return None if no counted review has a valid rating."""
    masks = {name: reviews.is_counted & (reviews.rating_polarities == index) for index, name in enumerate(POLARITIES)}
    counts = {name: reviews.count_classes(mask) for name, mask in masks.items()}
    if not (total := sum(int(class_counts.sum()) for class_counts in counts.values())):
        return None
    shares = {name: reviews.compute_shares(class_counts) for name, class_counts in counts.items()}
    opposite_count, opposite_total, contradictions = 0, 0, {}
    for name, (rating, predicted) in CONTRADICTIONS.items():
        if opposite := shares[rating].get(predicted):
            opposite_count += opposite.count
            opposite_total += opposite.total
            mask = masks[rating] & reviews.has_flag(CONTRADICTS_RATING)
            contradictions[name] = Contradiction(
                Proportion.from_counts(int(mask.sum()), opposite.total),
                select_review_quotes(reviews, mask, 4),
            )
    return RatingAgreement(
        words_by_stars={name: shares[name] for name in counts if counts[name].any()},
        low=Proportion.from_counts(int(counts[NEGATIVE].sum()), total),
        opposite=Proportion.from_counts(opposite_count, opposite_total),
        contradictions=contradictions,
        silent_negative=int(((reviews.classes < 0) & (reviews.rating_polarities == POLARITIES.index(NEGATIVE))).sum()),
    )
