"""JSON serialization of the results of `POST /predict`."""

import numpy as np
import orjson

from baobian.methods.base import RATING_COUNT
from baobian.model.assessment import NO_RATING, STATUSES, RatedAssessment
from baobian.model.model import Model


class ResultSerializer:
    """Formats results with one byte template per label, status and rating.

    Building a dict for each text would take as long as the prediction.

    Args:
        model: The model whose labels appear in the results.
    """

    def __init__(self, model: Model) -> None:
        probabilities = b"{" + b",".join(_encode_literal(name) + b":%s" for name in model.class_names) + b"}"
        # For a text without a label, `%.0s` consumes each probability and prints nothing.
        null_probabilities = b"null" + b"%.0s" * len(model.labels)
        rating_members = {NO_RATING: b""}
        if model.has_rating_head:
            rating_members = {
                rating: b',"predicted_rating":' + orjson.dumps(None if rating == NO_RATING else rating)
                for rating in [NO_RATING, *range(1, RATING_COUNT + 1)]
            }
        self._templates = {
            (label, status, rating): b'{"sentiment":%s,"confidence":%%s,"probabilities":%s,"status":%s%s}'
            % (
                _encode_literal(label),
                null_probabilities if label is None else probabilities,
                _encode_literal(status),
                rating_member,
            )
            for label in [*model.labels, None]
            for status in STATUSES
            for rating, rating_member in rating_members.items()
        }
        self._values_per_text = 1 + len(model.labels)

    def serialize_results(self, assessment: RatedAssessment, text_counts: list[int]) -> list[bytes]:
        """Split a batch into requests and serialize each.

        Args:
            assessment: The model's output for the whole batch.
            text_counts: Number of consecutive texts in each request.

        Returns:
            For each request, its results as comma-separated JSON objects.
        """
        sentiments, confidences, probabilities, statuses, ratings = assessment
        keys = zip(sentiments.tolist(), statuses.tolist(), ratings.tolist(), strict=True)
        templates = list(map(self._templates.__getitem__, keys))
        width = self._values_per_text
        if len(templates) == 1:  # For one row, a list is faster than an array.
            numbers = confidences.tolist() + probabilities.tolist()[0]
        else:
            numbers = np.column_stack([confidences, probabilities]).ravel()
        values = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
        results, start = [], 0
        for text_count in text_counts:
            end = start + text_count
            results.append(b",".join(templates[start:end]) % tuple(values[start * width : end * width]))
            start = end
        return results


def _encode_literal(value: object) -> bytes:
    """Return `value` as JSON, escaped for use in a %-format template."""
    return orjson.dumps(value).replace(b"%", b"%%")
