import numpy as np
import pytest
import torch

from baobian.methods import tagger_kernels
from baobian.methods.tagger import HIDDEN_SIZE, LAYER_COUNT, OUTPUT_SIZE
from baobian.methods.tagger_kernels import MAX_DISTANCE, MAX_LINKS, Thresholds
from baobian.model.opinions import load_bundled_tagger
from baobian.text.tokens import lengths_to_offsets


def test_tagger_outputs_match_pytorch_gru():
    tagger, generator = load_bundled_tagger(), np.random.default_rng(0)
    weights = tagger.network.weights
    gru = torch.nn.GRU(weights.embeddings.shape[1], HIDDEN_SIZE, LAYER_COUNT, bidirectional=True)
    parameters = {}
    for layer, direction, code in np.ndindex(LAYER_COUNT, 2, 2):
        suffix = f"{['ih', 'hh'][code]}_l{layer}{'_reverse' * direction}"
        matrix = torch.from_numpy(tagger.layers[layer][code][direction])
        parameters |= {f"weight_{suffix}": matrix[:-1].T, f"bias_{suffix}": matrix[-1]}
    gru.load_state_dict(parameters)
    offsets = lengths_to_offsets(np.array([0, 1, 70, *generator.integers(0, 20, 34)]))
    indices = generator.integers(0, 2000, offsets[-1], np.int32)
    embeddings = torch.from_numpy(weights.embeddings[indices] * weights.embedding_scales[indices, None])
    states = torch.cat([gru(part)[0] for part in embeddings.split(np.diff(offsets).tolist()) if len(part)])
    expected = states.detach().numpy() @ tagger.output_weights[:-1] + tagger.output_weights[-1]
    np.testing.assert_allclose(tagger.compute_outputs(indices, offsets), expected, atol=0.02)


def decode_tags(aspect_tags, opinion_tags, offsets):
    """Decode tag strings such as "OBI", linking every pair of terms, with negative polarity throughout."""
    outputs = np.zeros((len(aspect_tags), OUTPUT_SIZE), np.float32)
    for token, (aspect, opinion) in enumerate(zip(aspect_tags, opinion_tags, strict=True)):
        outputs[token, ["OBI".index(aspect), 3 + "OBI".index(opinion), 6]] = 9
    opinions = np.empty((MAX_LINKS * len(outputs), 5), np.int64)
    bias, confidences = np.ones(2 * MAX_DISTANCE + 1, np.float32), np.empty(len(opinions), np.float32)
    thresholds = Thresholds(0.5, 0.5, 0.0)
    count = tagger_kernels.decode_opinions(outputs, np.array(offsets), bias, thresholds, opinions, confidences)
    return opinions[:count, :4].tolist()


@pytest.mark.parametrize(
    ("aspect_tags", "opinion_tags", "offsets", "expected"),
    [
        ("BIOO", "OOBI", [0, 4], [[0, 2, 2, 4]]),
        ("BIOO", "OOBB", [0, 4], [[0, 2, 2, 3], [0, 2, 3, 4]]),
        ("BIOO", "OOII", [0, 2, 2, 3, 4], [[2, 2, 2, 3], [3, 3, 3, 4]]),  # Nothing crosses texts.
        ("BBBBO", "OOOOB", [0, 5], [[0, 1, 4, 5], [1, 2, 4, 5], [2, 3, 4, 5]]),
        ("BI", "OO", [0, 2], []),
    ],
)
def test_decode_opinions_pairs_spans_within_each_text(aspect_tags, opinion_tags, offsets, expected):
    assert decode_tags(aspect_tags, opinion_tags, offsets) == expected
