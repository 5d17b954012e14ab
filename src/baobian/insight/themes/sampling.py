"""The bounded sample of reviews in which themes are discovered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baobian.tables.reviews import ReviewBatch, Role
from baobian.text.hashing import HASH_MULTIPLIER

type Reviews = ReviewBatch | Sequence[str]

MAX_SAMPLE_REVIEWS = 20_000
MAX_SAMPLE_CHARACTERS = 2_000_000
_MAX_REVIEW_CHARACTERS = 3_000


class _SampledReview(NamedTuple):
    key: int
    text: str
    pros: str
    cons: str


class ReviewSampler:
    """Keeps a uniform sample of the reviews that it is given. The sample does not depend on batch sizes."""

    def __init__(self) -> None:
        self._reviews: list[_SampledReview] = []
        self._row_count = self._retained_count = 0
        self._max_key = np.iinfo(np.uint64).max

    def add(self, reviews: Reviews) -> None:
        """Offer the next rows of a file to the sample."""
        batch = convert_to_batch(reviews)
        keys = _hash_row_indices(self._row_count, len(batch.full_texts))
        self._row_count += len(keys)
        columns = batch.full_texts, get_role_cells(batch, Role.PROS), get_role_cells(batch, Role.CONS)
        self._reviews += [
            _SampledReview(int(keys[row]), *(cells[row][:_MAX_REVIEW_CHARACTERS] for cells in columns))
            for row in np.flatnonzero(keys < self._max_key).tolist()
            if batch.full_texts[row]
        ]
        if len(self._reviews) > 1.25 * self._retained_count:
            self._evict_reviews()

    def get_sample(self) -> ReviewBatch:
        """Return the sampled reviews, in a pseudorandom order."""
        self._evict_reviews()
        texts = [review.text for review in self._reviews]
        pros, cons = [review.pros for review in self._reviews], [review.cons for review in self._reviews]
        return ReviewBatch(texts, texts, [(Role.PROS, pros), (Role.CONS, cons)], [0] * len(texts))

    def _evict_reviews(self) -> None:
        """Keep the reviews with the smallest keys that fit both limits."""
        self._reviews.sort()
        total_lengths = np.cumsum([len(review.text) for review in self._reviews])
        count = min(int(np.searchsorted(total_lengths, MAX_SAMPLE_CHARACTERS, "right")), MAX_SAMPLE_REVIEWS)
        if count < len(self._reviews):
            self._max_key = self._reviews[count].key
            del self._reviews[count:]
        self._retained_count = count


def convert_to_batch(reviews: Reviews) -> ReviewBatch:
    """Return `reviews` as a batch. Each string is an entire review."""
    return reviews if isinstance(reviews, ReviewBatch) else ReviewBatch.from_texts(list(reviews))


def get_role_cells(batch: ReviewBatch, role: Role) -> list[str]:
    """Return the cells of the first column with `role`, or "" for each row if there is none."""
    return next((cells for own_role, cells in batch.parts if own_role == role), [""] * len(batch.full_texts))


def _hash_row_indices(start: int, count: int) -> np.ndarray:
    """Return a distinct pseudorandom key for each row index."""
    keys = np.arange(start + 1, start + count + 1, dtype=np.uint64)
    for _ in range(2):
        keys *= HASH_MULTIPLIER
        keys ^= keys >> np.uint64(32)
    return keys
