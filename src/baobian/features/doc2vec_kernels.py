"""Compiled PV-DBOW and PV-DM with negative sampling (Le and Mikolov 2014).

Every matrix is padded with zeros to a multiple of `SIMD_WIDTH` columns.
"""

from typing import NamedTuple

import numpy as np

from baobian.utils.array_types import (
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt32Array,
    UInt64Array,
)
from baobian.utils.jit import compile_inline, compile_kernel
from baobian.utils.simd import create_vector_intrinsics, prefetch_element, store_vector, sum_lanes

SIMD_WIDTH = 16
NOISE_BITS = 12  # The noise table has 2**NOISE_BITS intervals.
_MAX_LOGIT, _TABLE_SIZE = 8, 2048
_LOGITS = (np.arange(_TABLE_SIZE) + 0.5) * (2 * _MAX_LOGIT / _TABLE_SIZE) - _MAX_LOGIT
# For each logit of the correct outcome: the probability of the other outcome, and the logistic loss.
_SIGMOID_LOSS_TABLE = np.column_stack([1 / (1 + np.exp(_LOGITS)), np.log1p(np.exp(-_LOGITS))]).astype(np.float32)

load_vector, create_zero_vector = create_vector_intrinsics(SIMD_WIDTH)


class Network(NamedTuple):
    """The weights and sampling tables of a doc2vec model."""

    output_vectors: Float32Array
    word_vectors: Float32Array  # PV-DM's input vectors; no rows for PV-DBOW.
    keep_thresholds: UInt32Array  # Subsampling keeps a term if a random uint32 is at most its threshold.
    noise_quantiles: Float64Array  # Evenly spaced quantiles of the term index under the noise distribution.
    window: int  # 0 for PV-DBOW.


class ScratchBuffers(NamedTuple):
    """The working memory of one thread."""

    hidden: Float32Array
    targets: Int32Array  # Double buffer of a true term and its negative samples: in use, and prefetched.
    errors: Float32Array
    sampled_terms: Int32Array  # The terms of a text that remain after subsampling.
    target_positions: Int32Array  # The positions in `sampled_terms` to predict.


@compile_inline
def _generate_random_bits(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Advance a linear congruential generator. Return its new state and 32 random bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, state >> np.uint64(32)


@compile_inline
def _sample_targets(
    network: Network, term: int, shards: int, targets: Int32Array, slot: int, state: np.uint64
) -> np.uint64:
    """Fill `targets[slot]` with `term` and negative samples from its block, and prefetch their vectors."""
    targets[slot, 0] = term
    for target in range(1, targets.shape[1]):
        state, bits = _generate_random_bits(state)
        interval = bits >> np.uint64(32 - NOISE_BITS)
        fraction = np.float64(bits & np.uint64((1 << 32 - NOISE_BITS) - 1)) / (1 << 32 - NOISE_BITS)
        low, high = network.noise_quantiles[interval], network.noise_quantiles[interval + np.uint64(1)]
        targets[slot, target] = np.int64(low + fraction * (high - low)) & -shards | term & shards - 1
    for target in range(targets.shape[1]):
        for column in range(0, min(network.output_vectors.shape[1], 8 * SIMD_WIDTH), SIMD_WIDTH):
            prefetch_element(network.output_vectors, targets[slot, target], column)
    return state


@compile_inline
def _run_sgd_step(
    network: Network,
    document_vectors: Float32Array,
    document: int,
    buffers: ScratchBuffers,
    slot: int,
    first: int,
    position: int,
    last: int,
    rate: np.float32,
    update_weights: bool,
) -> np.float32:
    """Predict the term at `position` from the document and the context `first` to `last`. Return the loss."""
    outputs, words, targets = network.output_vectors, network.word_vectors, buffers.targets
    scale = np.float32(1) / np.float32(last - first + 1)
    for column in range(0, outputs.shape[1], SIMD_WIDTH):
        hidden = load_vector(document_vectors, document, column)
        for neighbour in range(first, last + 1):
            if neighbour != position:
                hidden = hidden + load_vector(words, buffers.sampled_terms[np.uint64(neighbour)], column)
        store_vector(buffers.hidden, 0, column, hidden * scale)
    loss = np.float32(0)
    for target in range(targets.shape[1]):
        row, product = targets[slot, target], create_zero_vector()
        for column in range(0, outputs.shape[1], SIMD_WIDTH):
            product = product + load_vector(outputs, row, column) * load_vector(buffers.hidden, 0, column)
        # The sign is 0 for a negative sample that equals the true term, which skips it.
        sign = np.float32(1 if target == 0 else -np.int64(row != targets[slot, 0]))
        table_index = int(
            (sign * sum_lanes(product) + np.float32(_MAX_LOGIT)) * np.float32(_TABLE_SIZE / 2 / _MAX_LOGIT)
        )
        table_index = min(max(table_index, 0), _TABLE_SIZE - 1)
        buffers.errors[target] = sign * _SIGMOID_LOSS_TABLE[table_index, 0] * rate
        loss += _SIGMOID_LOSS_TABLE[table_index, 1] * abs(sign)
    for column in range(0, outputs.shape[1], SIMD_WIDTH):
        hidden, gradient = load_vector(buffers.hidden, 0, column), create_zero_vector()
        for target in range(targets.shape[1]):
            row, error = targets[slot, target], buffers.errors[target]
            output = load_vector(outputs, row, column)
            gradient = gradient + output * error
            if update_weights:
                store_vector(outputs, row, column, output + hidden * error)
        # As in word2vec, each input vector receives the full gradient of their mean.
        store_vector(document_vectors, document, column, load_vector(document_vectors, document, column) + gradient)
        for neighbour in range(first, last + 1 if update_weights else first):
            if neighbour != position:
                word = buffers.sampled_terms[np.uint64(neighbour)]
                store_vector(words, word, column, load_vector(words, word, column) + gradient)
    return loss


@compile_kernel
def update_document_vectors(
    network: Network,
    term_indices: Int32Array,
    offsets: Int64Array,
    order: Int64Array,
    document_vectors: Float32Array,
    seeds: UInt64Array,
    rates: Float64Array,
    block: int,
    shards: int,
    update_weights: bool,
    buffers: ScratchBuffers,
) -> tuple[float, int]:
    """Run SGD passes over documents, for training or inference.

    Args:
        network: The weights and sampling tables.
        term_indices: The vocabulary indices of all documents, concatenated.
        offsets: Each document's offset in `term_indices`, followed by the total length.
        order: The documents to process.
        document_vectors: One row per document, updated in place.
        seeds: One random seed per element of `order`.
        rates: Learning rates, one pass per column. One row per element of `order`, or a single shared row.
        block: Only terms whose index is `block` modulo `shards` are predicted.
        shards: The number of vocabulary blocks, a power of two.
        update_weights: Whether to update the output and word vectors too.
        buffers: Working memory for the longest document.

    Returns:
        The summed loss and the number of predictions.
    """
    loss, prediction_count = np.float64(0), 0
    for order_index in range(len(order)):
        document, state = order[order_index], seeds[order_index]
        for rate in rates[min(order_index, len(rates) - 1)]:
            sampled_count = target_count = 0
            for index in range(offsets[document], offsets[document + 1]):
                term = term_indices[np.uint64(index)]
                state, bits = _generate_random_bits(state)
                is_sampled = bits <= network.keep_thresholds[np.uint32(term)]
                buffers.sampled_terms[np.uint64(sampled_count)] = term
                buffers.target_positions[np.uint64(target_count)] = sampled_count
                target_count += is_sampled & (term & shards - 1 == block)
                sampled_count += is_sampled
            # Sample and prefetch one target ahead of the SGD step.
            for lookahead in range(target_count + 1):
                if lookahead < target_count:
                    term = buffers.sampled_terms[buffers.target_positions[lookahead]]
                    state = _sample_targets(network, term, shards, buffers.targets, lookahead & 1, state)
                if lookahead > 0:
                    position = int(np.int64(buffers.target_positions[lookahead - 1]))
                    state, bits = _generate_random_bits(state)
                    radius = min(int(np.int64(bits) * network.window >> 32) + 1, network.window)
                    first, last = max(position - radius, 0), min(position + radius, sampled_count - 1)
                    loss += _run_sgd_step(
                        network,
                        document_vectors,
                        document,
                        buffers,
                        lookahead - 1 & 1,
                        first,
                        position,
                        last,
                        np.float32(rate),
                        update_weights,
                    )
            prediction_count += target_count
    return loss, prediction_count


@compile_kernel
def merge_word_vectors(
    word_vectors: Float32Array, copies: Float32Array, weights: Float32Array, start: int, end: int
) -> None:
    """Apply the shards' updates to `word_vectors`, and reset their copies to the result.

    Args:
        word_vectors: The values before the epoch, updated in place.
        copies: Each shard's trained copy of `word_vectors`, stacked vertically.
        weights: Per word, the factor of the summed updates.
        start: The first word index to merge.
        end: The end of the range, exclusive.
    """
    for word in range(start, end):
        for column in range(0, word_vectors.shape[1], SIMD_WIDTH):
            previous, update = load_vector(word_vectors, word, column), create_zero_vector()
            for row in range(word, len(copies), len(word_vectors)):
                update = update + (load_vector(copies, row, column) + previous * -1)
            merged = previous + update * weights[word]
            store_vector(word_vectors, word, column, merged)
            for row in range(word, len(copies), len(word_vectors)):
                store_vector(copies, row, column, merged)
