"""Attributes a prediction to the parts of its text, exactly or by occlusion."""

import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from baobian.methods.base import Method
from baobian.model.decision import Decision
from baobian.text.batch import TextBatch
from baobian.text.segmentation import segment_text
from baobian.text.tokens import CHUNK_TOKENS, TokenBatch, lengths_to_offsets
from baobian.utils.array_types import Float64Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.parallel import map_parallel, split_row_ranges
from baobian.utils.settings import SettingValue

# Occlusion has a budget of scored tokens instead of a time limit, so that its results are reproducible.
_LOW_LATENCY_TOKEN_BUDGET, _HIGH_LATENCY_TOKEN_BUDGET = 3_000_000, 20_000
_BRANCHING_FACTOR = 8  # Number of subspans into which hierarchical occlusion splits a span.

type _Span = tuple[int, int]


@runtime_checkable
class SupportsAttributions(Protocol):
    """A method whose score is a sum over tokens."""

    def compute_token_attributions(self, text: TextBatch, direction: Float64Array) -> tuple[Float64Array, float]:
        """Decompose `compute_scores(text)[0] @ direction` into one term per token and a bias."""


class Part(NamedTuple):
    """A word, short phrase or punctuation sequence, with its attribution.

    Attributes:
        text: The original characters, `explanation.text[start:end]`.
        start: Start offset in the explained text.
        end: End offset in the explained text.
        weight: Contribution to the score. A positive weight supports the label.
    """

    text: str
    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Explanation:
    """The attribution of one label's score to the parts of one text.

    Attributes:
        text: The explained text.
        sentiment: The explained label.
        confidence: The probability of `sentiment`.
        status: The text's status, as in `Model.assess`.
        score: The log-probability of `sentiment` minus the mean log-probability of the other labels.
            With two labels this is the log-odds.
        bias: `score` minus the sum of the weights of `parts`.
        exact: True if the weights are the model's own terms, False if they were estimated by occlusion.
        parts: The parts in text order.
    """

    text: str
    sentiment: SettingValue
    confidence: float
    status: str
    score: float
    bias: float
    exact: bool
    parts: list[Part]

    def strongest(self, count: int) -> list[Part]:
        """Return up to `count` words or emoji with a positive weight, in descending order of weight."""
        words = (part for part in self.parts if part.weight > 0 and _has_word_character(part.text))
        return sorted(words, key=lambda part: -part.weight)[:count]

    def segments(self) -> list[tuple[str, float]]:
        """Return the whole text as (substring, weight) pairs. Text between parts has weight 0."""
        segments, offset = [], 0
        for part in self.parts:
            segments += [(self.text[offset : part.start], 0.0), (part.text, part.weight)]
            offset = part.end
        return [segment for segment in [*segments, (self.text[offset:], 0.0)] if segment[0]]

    def as_dict(self) -> dict[str, Any]:
        """Return the attributes as a JSON-serializable dict."""
        return vars(self) | {"parts": [part._asdict() for part in self.parts]}


def explain_prediction(
    text: str,
    label: SettingValue | None,
    *,
    method: Method[Any],
    is_low_latency: bool,
    decision: Decision,
    labels: list[SettingValue],
    status: str,
) -> Explanation:
    """Attribute the score of `label` to the parts of `text`.

    Args:
        text: The text to explain.
        label: The label to explain, or None for the predicted one.
        method: The trained method.
        is_low_latency: Whether `method` is fast enough for the larger occlusion budget.
        decision: The model's decision rule.
        labels: The model's labels, in class order.
        status: The status to report for `text`.

    Returns:
        The explanation.

    Raises:
        BaobianError: If `label` is not in `labels`.
    """
    tokens, character_spans, boundaries = segment_text(text)
    batch = TextBatch.from_tokens(tokens, lambda: [text])
    scores, calibration = method.compute_scores(batch), decision.calibration
    probabilities = calibration.compute_probabilities(scores)
    class_index = int(decision.select_classes(probabilities)[0]) if label is None else _find_class_index(label, labels)
    # The calibrated logits are linear in the method's scores, so this contrast of log-probabilities is too.
    contrast = np.where(np.arange(len(labels)) == class_index, 1, -1 / (len(labels) - 1))
    direction, calibration_bias = contrast @ calibration.weights, float(contrast @ calibration.bias)
    score = float(scores[0] @ direction)
    if isinstance(method, SupportsAttributions):
        attributions, bias = method.compute_token_attributions(batch, direction)
        weights = np.add.reduceat(attributions, boundaries[:-1])
        score = bias + float(weights.sum())  # The same value without float32 rounding.
    else:
        scorer = _OcclusionScorer(method, text, tokens, character_spans)
        token_budget = _LOW_LATENCY_TOKEN_BUDGET if is_low_latency else _HIGH_LATENCY_TOKEN_BUDGET
        boundaries, weights = _compute_occlusion_weights(
            boundaries,
            max(token_budget // max(len(tokens.ids), 1), _BRANCHING_FACTOR),
            lambda token_spans: score - scorer.compute_scores(token_spans) @ direction,
        )
        bias = score - float(weights.sum())
    starts, ends = character_spans[boundaries[:-1], 0], character_spans[boundaries[1:] - 1, 1]
    fields = zip(starts.tolist(), ends.tolist(), weights.tolist(), strict=True)
    return Explanation(
        text=text,
        sentiment=labels[class_index],
        confidence=float(probabilities[0, class_index]),
        status=status,
        score=score + calibration_bias,
        bias=bias + calibration_bias,
        exact=isinstance(method, SupportsAttributions),
        parts=[Part(text[start:end], start, end, weight) for start, end, weight in fields],
    )


def _has_word_character(text: str) -> bool:
    return any(character.isalnum() or unicodedata.category(character) == "So" for character in text)


def _find_class_index(label: SettingValue, labels: list[SettingValue]) -> int:
    class_names = list(map(str, labels))
    if str(label) not in class_names:
        raise BaobianError(f"The model has no label {label!r}. Choose from: {', '.join(class_names)}.")
    return class_names.index(str(label))


def _compute_occlusion_weights(
    boundaries: Int64Array, evaluation_budget: int, compute_score_drops: Callable[[Int64Array], Float64Array]
) -> tuple[Int64Array, Float64Array]:
    """Return token boundaries and weights: per part if the budget allows, else per hierarchically split span."""
    part_count = len(boundaries) - 1
    if part_count == 0:
        return boundaries, np.empty(0)
    weights: dict[_Span, float] = {}  # Keyed by half-open ranges of part indices.
    span_count = part_count if part_count <= evaluation_budget else max(evaluation_budget // 2, _BRANCHING_FACTOR)
    pending_spans = _split_span((0, part_count), span_count)
    while pending_spans:
        score_drops = compute_score_drops(boundaries[np.array(pending_spans)])
        weights.update(zip(pending_spans, score_drops.tolist(), strict=True))
        evaluation_budget -= len(pending_spans)
        candidates = sorted((span for span in weights if span[1] - span[0] > 1), key=lambda span: -abs(weights[span]))
        # Use half of the remaining budget per round, so that the resulting subspans can be split as well.
        selected = candidates[: math.ceil(evaluation_budget // _BRANCHING_FACTOR / 2)]
        pending_spans = [subspan for span in selected for subspan in _split_span(span, _BRANCHING_FACTOR)]
        for span in selected:
            del weights[span]
    spans = sorted(weights)
    return boundaries[[start for start, _ in spans] + [part_count]], np.array([weights[span] for span in spans])


def _split_span(span: _Span, max_count: int) -> list[_Span]:
    start, length = span[0], span[1] - span[0]
    count = min(max_count, length)
    return [(start + length * index // count, start + length * (index + 1) // count) for index in range(count)]


@dataclass(frozen=True)
class _OcclusionScorer:
    method: Method[Any]
    text: str
    tokens: TokenBatch
    character_spans: Int64Array

    def compute_scores(self, token_spans: Int64Array) -> Float64Array:
        """Return the method's scores for the text with each (start, end) token span removed."""

        def score_chunk(rows: slice) -> Any:
            return self.method.compute_scores(self._remove_spans(token_spans[rows]))

        chunks = split_row_ranges(np.arange(len(token_spans) + 1) * len(self.tokens.ids), CHUNK_TOKENS)
        map_chunks: Any = map if self.method.is_multithreaded else map_parallel
        return np.concatenate(list(map_chunks(score_chunk, chunks)))

    def _remove_spans(self, token_spans: Int64Array) -> TextBatch:
        ids, text, characters, spans = self.tokens.ids, self.text, self.character_spans, token_spans.tolist()
        remaining_ids = np.concatenate([side for start, end in spans for side in (ids[:start], ids[end:])])
        offsets = lengths_to_offsets(len(ids) - (token_spans[:, 1] - token_spans[:, 0]))

        def build_strings() -> list[str]:
            # The space keeps "good,but" two words after the comma is removed.
            return [f"{text[: characters[start, 0]]} {text[characters[end - 1, 1] :]}" for start, end in spans]

        return TextBatch.from_tokens(TokenBatch(remaining_ids, offsets), build_strings)
