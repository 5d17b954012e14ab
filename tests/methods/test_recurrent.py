from dataclasses import replace

import numpy as np
import pytest
import torch

import baobian
from baobian.methods import language_model
from baobian.methods.base import TrainingSet
from baobian.methods.language_model import BOUNDARY_TOKEN, SPECIAL_TOKEN_COUNT, UNKNOWN_TOKEN, TreeSoftmax
from baobian.methods.naive_bayes import NaiveBayes
from baobian.methods.recurrent import Gru, Lstm
from baobian.methods.recurrent_models import ClassLanguageModels, RecurrentSettings, create_models
from baobian.stats.splits import compute_split_positions
from baobian.text.batch import TextBatch
from baobian.utils.errors import BaobianError

FILLERS = ["red", "green", "blue", "one", "two", "three", "up", "down"]
TEST_TEXTS = ["", "cat", "red cat dog up", "never seen 字", "dog blue cat two " * 40]
FORMS = [(cell, form) for cell in (Lstm, Gru) for form in ("shared", "paper")]
parametrize_forms = pytest.mark.parametrize(("cell", "form"), FORMS)


@pytest.fixture(autouse=True)
def single_thread(monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "1")  # More threads slow down such small networks.


@pytest.fixture
def forward_calls(monkeypatch):
    """Record the (network, window) arguments of every `LanguageModel.forward` call."""
    calls, forward = [], language_model.LanguageModel.forward

    def record_call(network, window, state):
        calls.append((network, window))
        return forward(network, window, state)

    monkeypatch.setattr(language_model.LanguageModel, "forward", record_call)
    return calls


def build_training_set(strings, classes, **fields):
    texts, classes = TextBatch(list(strings)), np.array(classes)
    positions = compute_split_positions(texts.get_tokens().compute_fingerprints(), classes, 0)
    return TrainingSet(texts, classes, int(classes.max()) + 1, positions, **fields)


def generate_word_order_data(count, seed=0, **fields):
    """Two classes with the same words: `cat` comes before `dog` in one, and after it in the other."""
    generator, classes = np.random.default_rng(seed), np.arange(count) % 2
    strings = []
    for index in classes:
        before, between, after = (generator.choice(FILLERS, generator.integers(1, 3)) for _ in range(3))
        first, second = ("cat", "dog") if index else ("dog", "cat")
        strings.append(" ".join([*before, first, *between, second, *after]))
    return build_training_set(strings, classes, **fields)


def fit_method(cell, data, **settings):
    defaults = {"hidden_size": 12, "embedding_size": 8, "epochs": 2, "batch_size": 16, "num_steps": 5}
    return cell.fit(data, RecurrentSettings(**defaults | settings))


def compute_reference_probabilities(softmax, context, output):
    """Return every token's probability by propagating probability mass from the root to the leaves."""
    count = len(softmax.vectors)
    left = torch.sigmoid(softmax.vectors @ context + softmax.bias[:, 0] + softmax.class_bias[:, output])
    mass = {1: 1.0}
    for node, probability in enumerate(left.tolist()[1:], 1):
        mass[2 * node], mass[2 * node + 1] = mass[node] * probability, mass[node] * (1 - probability)
    return [mass[count + token] for token in range(count)]


def compute_reference_perplexity(method, text, class_index):
    index_by_id = {key: SPECIAL_TOKEN_COUNT + index for index, key in enumerate(method.models.vocabulary.ids.tolist())}
    indices = [index_by_id.get(key, UNKNOWN_TOKEN) for key in TextBatch([text]).get_tokens().ids.tolist()]
    networks = method.models.networks
    if not method.settings.is_shared:
        return np.exp(-np.mean(compute_reference_log_probs(networks[class_index], indices, 0)))
    forwards, backwards = networks
    bidirectional = compute_reference_log_probs(forwards, indices, class_index) + compute_reference_log_probs(
        backwards, indices[::-1], class_index
    )
    return np.exp(-np.mean(bidirectional))


def compute_reference_log_probs(network, indices, output):
    hidden_state, log_probs = None, []
    for previous, target in zip([BOUNDARY_TOKEN, *indices], [*indices, BOUNDARY_TOKEN], strict=True):
        state, hidden_state = network.recurrent(network.embeddings[previous][None], hidden_state)
        context = network.context(state[0]) + network.class_context[output] @ state[0]
        log_probs.append(np.log(compute_reference_probabilities(network.softmax, context, output)[target]))
    return log_probs


@pytest.mark.parametrize("vocabulary_size", [2, 3, 7, 8, 9, 100])
def test_tree_softmax_is_normalized_and_initialized_to_unigram_distribution(vocabulary_size):
    torch.manual_seed(vocabulary_size)
    softmax, tokens = TreeSoftmax(vocabulary_size, 4, 3), torch.arange(vocabulary_size)
    counts = np.random.default_rng(0).integers(0, 50, vocabulary_size)
    softmax.initialize_bias(counts)
    with torch.no_grad():
        initial = softmax(torch.zeros(vocabulary_size, 3, 4), tokens).exp()
        softmax.class_bias.normal_()
        perturbed = softmax(20 * torch.randn(3, 4).expand(vocabulary_size, 3, 4), tokens).exp()
    np.testing.assert_allclose(initial[:, 0], (counts + 1) / (counts + 1).sum(), rtol=1e-5)
    np.testing.assert_allclose(perturbed.sum(dim=0), 1, rtol=1e-5)


@parametrize_forms
def test_perplexities_match_token_by_token_reference(cell, form):
    method, _ = fit_method(cell, generate_word_order_data(60), form=form, layers=2)
    expected = [[compute_reference_perplexity(method, text, index) for index in (0, 1)] for text in TEST_TEXTS]
    np.testing.assert_allclose(method.compute_perplexities(TextBatch(TEST_TEXTS)), expected, rtol=1e-5)


@parametrize_forms
@pytest.mark.parametrize(
    ("hidden_size", "embedding_size", "layers"), [(1, 1, 1), (16, 16, 1), (21, 35, 3), (100, 32, 1)]
)
def test_cpu_kernels_match_pytorch_for_any_layer_size(cell, form, hidden_size, embedding_size, layers):
    data = generate_word_order_data(40)
    data = replace(data, classes=np.arange(40) % 5, class_count=5)
    settings = RecurrentSettings(form=form, hidden_size=hidden_size, embedding_size=embedding_size, layers=layers)
    models = create_models(cell.cell, data, settings).eval()
    with torch.no_grad():
        generator = torch.Generator().manual_seed(0)
        for parameter in models.parameters():  # Class-specific parameters are initially zero.
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    inputs = models.encode_texts(TextBatch(TEST_TEXTS + data.texts.strings))
    expected = models.compute_log_likelihoods(inputs, None)
    np.testing.assert_allclose(models.compute_log_likelihoods(inputs, models.pack_networks()), expected, rtol=1e-5)


def build_chinese_training_set(**fields):
    strings = ["质量很好 great zqxv", "非常失望 awful zqxv"] * 4 + ["物流 rare"]
    return build_training_set(strings, [0, 1] * 4 + [0], teacher=baobian.load(), **fields)


def test_second_network_reads_bundled_words_and_falls_back_to_characters():
    models = create_models(Gru.cell, build_chinese_training_set(), RecurrentSettings())
    characters, words = models.encode_texts(TextBatch(["失望", "望失", "物流", ""]))
    assert (characters.lengths.tolist(), words.lengths.tolist()) == ([3, 3, 3, 1], [2, 3, 3, 1])
    assert words.indices.tolist().count(UNKNOWN_TOKEN) == 2  # The characters of 物流 occur once.


@pytest.mark.parametrize("embedding_size", [32, 100])
def test_initial_embeddings_preserve_similarities_of_bundled_embeddings(embedding_size):
    models = create_models(Gru.cell, build_chinese_training_set(), RecurrentSettings(embedding_size=embedding_size))
    source = baobian.load().method
    for network, vocabulary in zip(models.networks, models.vocabularies, strict=True):
        indices = source.vocabulary.get_indices(vocabulary.ids)
        known = indices[indices >= 0]
        expected = source.weights.embeddings[known] * source.weights.embedding_scales[known, None]
        actual = network.embeddings.detach().numpy()[SPECIAL_TOKEN_COUNT:][indices >= 0, : expected.shape[1]]
        assert 0 < len(known) < len(indices)
        np.testing.assert_allclose(
            actual @ actual.T / (actual**2).sum(), expected @ expected.T / (expected**2).sum(), atol=1e-6
        )


@pytest.mark.parametrize("settings", [{"pretrained": False}, {"form": "paper"}])
def test_bundled_model_is_unused_if_disabled_or_in_paper_form(settings):
    data = build_chinese_training_set()
    with_teacher, _ = fit_method(Gru, data, **settings)
    without_teacher, _ = fit_method(Gru, replace(data, teacher=None), **settings)
    np.testing.assert_equal(with_teacher.get_state().arrays, without_teacher.get_state().arrays)


@pytest.mark.parametrize("method", ["lstm", "gru"])
def test_train_uses_bundled_words_by_default_and_saves_them(method, tmp_path):
    data = build_chinese_training_set()
    model = baobian.train(data.texts.strings, data.classes, method, epochs=1, hidden_size=4)
    model.save(tmp_path / "model")
    loaded = baobian.load(tmp_path / "model")
    assert loaded.method.models.encode_texts(TextBatch(["失望"]))[1].lengths.tolist() == [2]
    np.testing.assert_array_equal(loaded.predict_proba(["非常失望"]), model.predict_proba(["非常失望"]))


@parametrize_forms
def test_scores_are_unchanged_by_batching_and_state_round_trip(cell, form):
    method, _ = fit_method(cell, generate_word_order_data(60), form=form)
    batched = method.compute_scores(TextBatch(TEST_TEXTS))
    unbatched = np.concatenate([method.compute_scores(TextBatch([text])) for text in TEST_TEXTS])
    np.testing.assert_array_equal(batched, unbatched)
    restored = cell.from_state(method.get_state(), method.settings, 2)
    np.testing.assert_array_equal(restored.compute_scores(TextBatch(TEST_TEXTS)), batched)
    assert method.compute_scores(TextBatch([])).shape == (0, 2)


@parametrize_forms
def test_recurrent_method_learns_word_order(cell, form):
    settings = {"form": form, "ngram_weight": 0, "epochs": 6, "learning_rate": 0.03, "keep_prob": 0.9}
    method, _ = fit_method(cell, generate_word_order_data(240), **settings)
    unseen = generate_word_order_data(100, seed=1)
    assert (method.compute_perplexities(unseen.texts).argmin(axis=1) == unseen.classes).mean() >= 0.95


def test_paper_form_predicts_lowest_perplexity_class_despite_imbalance():
    data = generate_word_order_data(80)
    skewed = build_training_set(data.texts.strings, np.arange(80) % 8 // 6 + (np.arange(80) == 0) * 2)
    method, _ = fit_method(Gru, skewed, form="paper", tokens="words")
    predicted = method.compute_scores(data.texts).argmax(axis=1)
    np.testing.assert_array_equal(predicted, method.compute_perplexities(data.texts).argmin(axis=1))
    assert len(set(predicted)) > 1


@pytest.mark.parametrize("num_steps", [3, 7])
def test_paper_form_batches_num_steps_rows_of_one_class(num_steps, forward_calls):
    data = build_training_set([f"{word} {word}" for word in ["cat", "dog"] * 30], np.arange(60) % 2)
    fit_method(Gru, data, form="paper", batch_size=0, num_steps=num_steps, epochs=1)
    training_calls = [(network, window) for network, window in forward_calls if network.training]
    assert max(window.inputs.shape[1] for _, window in training_calls) == num_steps
    pairs = {(network, token) for network, window in training_calls for token in window.targets[0].tolist()}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 2


def test_windowed_training_loss_equals_unpadded_sequence_log_loss(forward_calls):
    events = []
    data = generate_word_order_data(40, progress=events.append)
    # A negligible learning rate keeps the weights constant during the epoch.
    settings = {"num_steps": 2, "epochs": 1, "learning_rate": 1e-8, "keep_prob": 1, "batch_size": 16}
    method, _ = fit_method(Lstm, data, form="paper", **settings)
    update_count = sum(network.training for network, _ in forward_calls)
    rows, _ = data.split_rows(method.settings.validation)
    perplexities = method.compute_perplexities(data.texts)[rows, data.classes[rows]]
    expected = np.log(perplexities) @ (data.texts.get_tokens().lengths[rows] + 1)
    assert events[-1].figures["loss"] * update_count * 16 == pytest.approx(expected, rel=1e-5)


def test_held_out_scores_are_independent_of_validation_labels():
    data = generate_word_order_data(100)
    is_held_out = data.get_validation_mask(0.1)
    _, scores = fit_method(Gru, data, epochs=1)
    _, flipped = fit_method(Gru, replace(data, classes=data.classes ^ is_held_out), epochs=1)
    np.testing.assert_array_equal(np.isnan(scores[:, 0]), ~is_held_out)
    np.testing.assert_array_equal(scores, flipped)


def test_naive_bayes_held_out_scores_match_model_without_validation_rows():
    data = generate_word_order_data(60)
    is_held_out = data.get_validation_mask(0.3)
    _, held_out = NaiveBayes.fit(data, "characters", is_held_out)
    training_data = build_training_set(
        data.texts.take_rows(np.flatnonzero(~is_held_out)).strings, data.classes[~is_held_out]
    )
    reference, _ = NaiveBayes.fit(training_data, "characters", np.zeros(len(training_data.classes), bool))
    np.testing.assert_allclose(
        held_out, reference.compute_log_likelihoods(data.texts.get_tokens())[is_held_out], atol=1e-5
    )
    assert np.abs(held_out).max() > 1


def test_uninformative_text_is_assigned_to_majority_class():
    data = generate_word_order_data(100)
    method, _ = fit_method(Gru, replace(data, classes=(np.arange(100) >= 10).astype(np.int64)))
    assert method.compute_scores(TextBatch(["", "unseen"])).argmax(axis=1).tolist() == [1, 1]


def test_early_stopping_returns_best_epoch():
    events, data = [], generate_word_order_data(120)
    noise = replace(data, classes=np.random.default_rng(0).integers(0, 2, 120), progress=events.append)
    _, stopped = fit_method(Gru, noise, epochs=50, patience=2)
    epochs = sum(bool(event.figures) for event in events)
    assert epochs < 50
    assert [event.done for event in events] == sorted(event.done for event in events)
    np.testing.assert_array_equal(stopped, fit_method(Gru, noise, epochs=epochs - 2)[1])


def interrupt_in_epoch_3(event):
    if event.done > 2.3:
        raise KeyboardInterrupt


@parametrize_forms
def test_resumed_training_matches_uninterrupted_training(cell, form, tmp_path):
    settings = {"form": form, "epochs": 4, "patience": 9, "layers": 2, "learning_rate": 0.02}
    uninterrupted_events, resumed_events = [], []
    uninterrupted, _ = fit_method(cell, generate_word_order_data(60, progress=uninterrupted_events.append), **settings)
    with pytest.raises(KeyboardInterrupt):
        fit_method(
            cell,
            generate_word_order_data(60, progress=interrupt_in_epoch_3, checkpoint_directory=tmp_path / "new"),
            **settings,
        )
    data = generate_word_order_data(60, progress=resumed_events.append, checkpoint_directory=tmp_path / "new")
    resumed, _ = fit_method(cell, data, **settings)
    assert min(event.done for event in resumed_events if not event.figures) == 2
    assert [event for event in resumed_events if event.figures] == [
        event for event in uninterrupted_events if event.figures
    ]
    np.testing.assert_equal(resumed.get_state().arrays, uninterrupted.get_state().arrays)


@pytest.mark.parametrize("change", ["texts", "labels", "seed", "settings", "cell", "corruption"])
def test_mismatched_or_corrupt_checkpoint_is_ignored(change, tmp_path):
    data, events = generate_word_order_data(30, checkpoint_directory=tmp_path), []
    fit_method(Gru, data, epochs=1)
    changes = {
        "texts": {"texts": TextBatch(["other", *data.texts.strings[1:]])},
        "labels": {"classes": 1 - data.classes},
        "seed": {"seed": 1},
    }
    if change == "corruption":
        (checkpoint,) = tmp_path.iterdir()
        checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    data = replace(data, progress=events.append, **changes.get(change, {}))
    fit_method(Lstm if change == "cell" else Gru, data, epochs=1, keep_prob=0.5 if change == "settings" else 0.6)
    assert events[0].done == 0


def test_fit_and_predict_preserve_torch_random_state_and_thread_count():
    before, thread_count = torch.get_rng_state(), torch.get_num_threads()
    method, _ = fit_method(Lstm, generate_word_order_data(30))
    Lstm.from_state(method.get_state(), method.settings, 2).compute_scores(TextBatch(TEST_TEXTS))
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.get_num_threads() == thread_count


@pytest.mark.parametrize("form", ["shared", "paper"])
@pytest.mark.parametrize(
    "strings", [["good", "bad"], ["", ""], ["same", "same"], [f"word{index} " * 2 for index in range(50)]]
)
def test_fit_with_one_text_per_class_gives_finite_scores(strings, form):
    method, held_out = fit_method(Gru, build_training_set(strings, range(len(strings))), form=form)
    scores = method.compute_scores(TextBatch(strings + TEST_TEXTS))
    assert np.isnan(held_out).all()
    assert np.isfinite(scores).all()
    if len(strings) == 50:
        np.testing.assert_array_equal(scores[:50].argmax(axis=1), np.arange(50))


def test_long_text_is_processed_in_bounded_windows_by_pytorch(forward_calls, monkeypatch):
    monkeypatch.setattr(ClassLanguageModels, "is_on_cpu", False)
    strings = ["cat dog " * 2500, "dog"]
    method, _ = fit_method(Lstm, build_training_set(strings, [0, 1]), epochs=1, num_steps=64, directions=1)
    training_call_count = len(forward_calls)
    method.compute_scores(TextBatch(strings))
    shapes = [window.inputs.shape for _, window in forward_calls]
    assert max(step_count for step_count, _ in shapes) == 64
    inference_shapes = shapes[training_call_count:]
    assert sum(step_count for step_count, _ in inference_shapes) == 5001
    assert {text_count for _, text_count in inference_shapes[1:]} == {1}  # The short text is not padded.


@pytest.mark.parametrize("cell", [Lstm, Gru])
def test_bfloat16_training_approximates_float32(cell, monkeypatch):
    data = generate_word_order_data(30)
    float32_method, _ = fit_method(cell, data, epochs=1)
    monkeypatch.setattr(language_model, "_MIN_BFLOAT16_HIDDEN_SIZE", 1)
    monkeypatch.setattr(language_model, "has_native_bfloat16", lambda device: device.type == "cpu")
    bfloat16_method, _ = fit_method(cell, data, epochs=1)
    np.testing.assert_allclose(
        bfloat16_method.compute_perplexities(data.texts),
        float32_method.compute_perplexities(data.texts),
        rtol=0.02,
    )


def test_non_finite_loss_raises_error_that_names_learning_rate(monkeypatch):
    monkeypatch.setattr(TreeSoftmax, "initialize_bias", lambda softmax, counts: softmax.bias.detach().fill_(np.nan))
    with pytest.raises(BaobianError, match="learning_rate"):
        fit_method(Gru, generate_word_order_data(30))
