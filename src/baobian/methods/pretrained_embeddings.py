"""The words and embeddings that the recurrent methods take from a pretrained `compact` network."""

import numpy as np

from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.methods.compact import Compact
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import Float32Array
from baobian.utils.parallel import limit_blas_threads


def build_word_vocabulary(network: Compact, tokens: TokenBatch, min_count: int, max_size: int) -> Vocabulary:
    """Select the most frequent of the character-level `tokens` and of the Chinese words that `network` finds in them.

    Args:
        network: Supplies the candidate words.
        tokens: The training texts.
        min_count: The minimum number of occurrences of an entry.
        max_size: The maximum number of entries.

    Returns:
        A vocabulary for `encode_longest_matches`, which encodes any other word as its characters.
    """
    indices, _, _ = network.vocabulary.encode_longest_matches(tokens)
    entry_ids = network.vocabulary.ids[indices[indices < len(network.vocabulary)]]
    word_ids = entry_ids[~np.isin(entry_ids, tokens.ids)]
    return Vocabulary.from_ids(np.concatenate([tokens.ids, word_ids]), min_count, max_size)[0]


@limit_blas_threads()  # The last digits of a BLAS result depend on its thread count.
def copy_embeddings(network: Compact, vocabulary: Vocabulary, embeddings: Float32Array, scale: float) -> None:
    """Overwrite the rows of `embeddings` whose entry `network` knows with principal components of its embeddings.

    Args:
        network: The source of the embeddings.
        vocabulary: The entry of each row of `embeddings`.
        embeddings: Modified in place. Columns beyond the embedding size of `network` keep their values.
        scale: The root mean square of the written values.
    """
    indices = network.vocabulary.get_indices(vocabulary.ids)
    if not len(rows := np.flatnonzero(indices != UNKNOWN_INDEX)):
        return
    weights, indices = network.weights, indices[rows]
    vectors = weights.embeddings[indices] * weights.embedding_scales[indices, None].astype(np.float64)
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -embeddings.shape[1] :]
    components = vectors @ axes
    embeddings[rows, : axes.shape[1]] = components * scale / (np.sqrt(np.mean(components**2)) or 1)
