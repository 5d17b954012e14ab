"""The compiled parts of the opinion tagger: a GRU that keeps every state, and decoding of tags into opinions."""

from typing import NamedTuple

import numpy as np

from baobian.methods.gru_kernels import LOCKSTEP_SIZE, SIMD_WIDTH, apply_affine, apply_gru_cell
from baobian.utils.array_types import Float32Array, Int64Array
from baobian.utils.jit import compile_inline, compile_kernel
from baobian.utils.simd import store_vector

# A token's outputs are three logits each for its aspect tag, its opinion tag and its polarity. A query and a key
# follow, whose dot product links an opinion term to an aspect term.
ASPECT_COLUMN, OPINION_COLUMN, POLARITY_COLUMN, QUERY_COLUMN = 0, 3, 6, 9
OUTSIDE, BEGIN, INSIDE = range(3)
LINK_SIZE = 32
MAX_LINKS = 3  # Aspect terms per opinion term.
MAX_DISTANCE = 32  # In tokens. The link bias is constant beyond it.
_KEY_COLUMN = QUERY_COLUMN + LINK_SIZE


class Thresholds(NamedTuple):
    """The minimum probabilities of a token in a term, the minimum logit of a link, and the minimum confidence."""

    aspect: float
    opinion: float
    link: float
    confidence: float = 0.0


@compile_kernel
def run_gru(
    input_gates: Float32Array,
    gate_rows: Int64Array,
    offsets: Int64Array,
    longest_first: Int64Array,
    recurrent_weights: Float32Array,
    direction: int,
    states: Float32Array,
    recurrent_gates: Float32Array,
    outputs: Float32Array,
) -> None:
    """Write each token's state to the half of `outputs` for `direction`.

    A token's inputs are `input_gates[gate_rows[token]]`. `states` and `recurrent_gates` are scratch arrays.
    """
    hidden_size = states.shape[1]
    for batch_start in range(0, len(longest_first), LOCKSTEP_SIZE):
        batch = longest_first[batch_start : batch_start + LOCKSTEP_SIZE]
        states.fill(0)
        active_count = len(batch)
        for step in range(offsets[batch[0] + 1] - offsets[batch[0]]):
            while offsets[batch[active_count - 1]] + step >= offsets[batch[active_count - 1] + 1]:
                active_count -= 1
            apply_affine(states, active_count, recurrent_weights, recurrent_gates)
            for row in range(active_count):
                token = offsets[batch[row] + 1] - 1 - step if direction else offsets[batch[row]] + step
                for column in range(0, hidden_size, SIMD_WIDTH):
                    state = apply_gru_cell(input_gates, gate_rows[token], recurrent_gates, states, row, column)
                    store_vector(outputs, token, direction * hidden_size + column, state)


@compile_inline
def _apply_softmax(outputs: Float32Array, token: int, column: int) -> None:
    first, second, third = outputs[token, column], outputs[token, column + 1], outputs[token, column + 2]
    maximum = max(first, second, third)
    first, second, third = np.exp(first - maximum), np.exp(second - maximum), np.exp(third - maximum)
    total = first + second + third
    outputs[token, column], outputs[token, column + 1] = first / total, second / total
    outputs[token, column + 2] = third / total


@compile_inline
def _find_span(outputs: Float32Array, column: int, threshold: float, start: int, end: int) -> tuple[int, int]:
    """Return the first term within the tokens from `start` to `end`. It is empty if there is none."""
    while start < end and 1 - outputs[start, column + OUTSIDE] < threshold:
        start += 1
    stop = min(start + 1, end)
    while (
        stop < end
        and 1 - outputs[stop, column + OUTSIDE] >= threshold
        and outputs[stop, column + INSIDE] >= outputs[stop, column + BEGIN]
    ):
        stop += 1
    return start, stop


@compile_inline
def _compute_link_logit(
    outputs: Float32Array, distance_bias: Float32Array, opinion: tuple[int, int], aspect: tuple[int, int]
) -> np.float32:
    """Return the mean logit over the pairs of an opinion token and an aspect token."""
    total = np.float32(0)
    for query in range(*opinion):
        for key in range(*aspect):
            total += distance_bias[min(max(query - key, -MAX_DISTANCE), MAX_DISTANCE) + MAX_DISTANCE]
            for index in range(LINK_SIZE):
                total += outputs[query, np.uint64(QUERY_COLUMN + index)] * outputs[key, np.uint64(_KEY_COLUMN + index)]
    return total / ((opinion[1] - opinion[0]) * (aspect[1] - aspect[0]))


@compile_inline
def _select_polarity(outputs: Float32Array, start: int, stop: int) -> tuple[int, float]:
    """Return an opinion term's polarity, and the mean probability that its tokens are an opinion of that polarity."""
    best_polarity, best_total = 0, 0.0
    for polarity in range(3):
        total = 0.0
        for token in range(start, stop):
            total += outputs[token, POLARITY_COLUMN + polarity] * (1 - outputs[token, OPINION_COLUMN + OUTSIDE])
        if total > best_total:
            best_polarity, best_total = polarity, total
    return best_polarity, best_total / (stop - start)


@compile_kernel
def decode_opinions(
    outputs: Float32Array,
    offsets: Int64Array,
    distance_bias: Float32Array,
    thresholds: Thresholds,
    opinions: Int64Array,
    confidences: Float32Array,
) -> int:
    """Fill `opinions` and `confidences`, which need `MAX_LINKS` rows per token, and return the opinion count.

    A row of `opinions` holds the token ranges of the aspect term and of the opinion term, and the polarity. The
    range of an implicit aspect is empty. The logits in `outputs` are replaced by probabilities.
    """
    for token in range(offsets[-1]):
        for column in (ASPECT_COLUMN, OPINION_COLUMN, POLARITY_COLUMN):
            _apply_softmax(outputs, token, column)
    count = 0
    for text in range(len(offsets) - 1):
        first, end = offsets[text], offsets[text + 1]
        start, stop = _find_span(outputs, OPINION_COLUMN, thresholds.opinion, first, end)
        while start < end:
            first_row, aspect = count, _find_span(outputs, ASPECT_COLUMN, thresholds.aspect, first, end)
            opinions[count, 0] = opinions[count, 1] = start
            while aspect[0] < min(end, stop + MAX_DISTANCE) and count - first_row < MAX_LINKS:
                is_near = aspect[1] > start - MAX_DISTANCE
                if is_near and _compute_link_logit(outputs, distance_bias, (start, stop), aspect) > thresholds.link:
                    opinions[count, 0], opinions[count, 1] = aspect
                    count += 1
                aspect = _find_span(outputs, ASPECT_COLUMN, thresholds.aspect, aspect[1], end)
            polarity, confidence = _select_polarity(outputs, start, stop)
            count = max(count, first_row + 1) if confidence >= thresholds.confidence else first_row
            for row in range(first_row, count):
                opinions[row, 2], opinions[row, 3], opinions[row, 4] = start, stop, polarity
                confidences[row] = confidence
            start, stop = _find_span(outputs, OPINION_COLUMN, thresholds.opinion, stop, end)
    return count
