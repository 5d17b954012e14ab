"""Each encoder family, as a tiny randomly initialized model with the family's own tokenizer class."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from reviews import make_reviews
from tokenizers import ByteLevelBPETokenizer

import baobian
from baobian import BaobianError
from baobian.text.batch import TextBatch

TEXTS, LABELS = make_reviews(40)
UNSEEN_TEXTS = ["物流很好，非常满意", "great  quality\nawful service 😀", "Zzz qx", "", "很好 " * 200]
CHARACTERS = sorted(set("".join(TEXTS).lower()) - {" "})
CONFIG_VALUES = {
    "hidden_size": 16,
    "embedding_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 66,
    "initializer_range": 0.5,  # Large weights make the outputs sensitive to positions and padding.
}


def save_wordpiece_tokenizer(directory, tokenizer_class=transformers.BertTokenizer):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "物流", "满意", "非常", *CHARACTERS]
    tokens += [f"##{character}" for character in CHARACTERS]
    tokenizer_class(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)


def save_jieba_tokenizer(directory):
    save_wordpiece_tokenizer(directory, transformers.RoFormerTokenizer)


def save_byte_level_tokenizer(directory):
    backend = ByteLevelBPETokenizer()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend.train_from_iterator(TEXTS, 400, special_tokens=special_tokens, show_progress=False)
    model = json.loads(backend.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    transformers.RobertaTokenizer(vocab=model["vocab"], merges=merges).save_pretrained(directory)


def save_unigram_tokenizer(directory):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", *CHARACTERS, "<mask>"]
    transformers.XLMRobertaTokenizer(vocab=[(token, -1.0) for token in tokens]).save_pretrained(directory)


def save_fast_bpe_tokenizer(directory, **options):
    """Write BERTweet's files. The merged symbols "gr" and "gre" are not in the vocabulary."""
    tokens = ["great", "qu@@", *CHARACTERS, *(f"{character}@@" for character in CHARACTERS)]
    (directory / "vocab.txt").write_text("".join(f"{token} 1\n" for token in tokens), "utf-8")
    (directory / "bpe.codes").write_text("g r 9\ngr e 8\na t</w> 7\ngre at</w> 6\nq u 5\ns e 4\n")
    config = {"tokenizer_class": "BertweetTokenizer"} | options
    (directory / "tokenizer_config.json").write_text(json.dumps(config))


FAMILIES = {
    "bert": ("bert", save_wordpiece_tokenizer, {}),
    "distilbert": ("distilbert", save_wordpiece_tokenizer, {"hidden_dim": 16}),
    "albert": ("albert", save_wordpiece_tokenizer, {}),
    "electra": ("electra", save_wordpiece_tokenizer, {}),
    "ernie": ("ernie", save_wordpiece_tokenizer, {}),
    "deberta-v2": ("deberta-v2", save_unigram_tokenizer, {"relative_attention": True}),
    "mpnet": ("mpnet", save_unigram_tokenizer, {}),
    "roberta": ("roberta", save_byte_level_tokenizer, {}),
    "xlm-roberta": ("xlm-roberta", save_unigram_tokenizer, {}),
    "modernbert": (
        "modernbert",
        save_byte_level_tokenizer,
        {"global_rope_theta": 7.0, "local_rope_theta": 3.0, "local_attention": 8},
    ),
    "roformer": ("roformer", save_jieba_tokenizer, {}),
    "bertweet": ("roberta", save_fast_bpe_tokenizer, {}),
}


@pytest.fixture(autouse=True)
def limit_to_one_thread(monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "1")  # More threads slow down such small networks.


def save_pretrained_model(directory, model_type, save_tokenizer, config_values):
    directory.mkdir()
    transformers.AutoConfig.for_model(model_type).save_pretrained(directory)
    save_tokenizer(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    token_ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "bos_token_id": tokenizer.cls_token_id,
        "cls_token_id": tokenizer.cls_token_id,
        "eos_token_id": tokenizer.sep_token_id,
        "sep_token_id": tokenizer.sep_token_id,
    }
    values = CONFIG_VALUES | token_ids | {"vocab_size": len(tokenizer)} | config_values
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.for_model(model_type, **values))
    network.save_pretrained(directory)
    return directory


def train_encoder(directory, texts=TEXTS, **settings):
    return baobian.train(texts, LABELS, "encoder", model=str(directory), epochs=1, batch_size=16, **settings)


def assert_rejected_before_training(directory, expected_message, texts=TEXTS):
    events = []
    with pytest.raises(BaobianError, match=expected_message):
        train_encoder(directory, texts, progress=events.append)
    assert events == []


@pytest.mark.parametrize("family", FAMILIES)
def test_encoder_family_matches_transformers_and_reloads_with_same_probabilities(family, tmp_path):
    directory = save_pretrained_model(tmp_path / "base", *FAMILIES[family])
    model = train_encoder(directory, frozen=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(directory, num_labels=len(model.labels))
    reference.load_state_dict(model.method.network.state_dict())
    with torch.inference_mode():
        expected_scores = [
            reference(torch.tensor([tokenizer.encode(text)])).logits[0].numpy() for text in UNSEEN_TEXTS[:-1]
        ]
    scores = model.method.compute_scores(TextBatch(UNSEEN_TEXTS))
    np.testing.assert_allclose(scores[:-1], expected_scores, atol=1e-3)

    model.save(tmp_path / "model")
    shutil.rmtree(directory)
    for restored in (baobian.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(restored.method.compute_scores(TextBatch(UNSEEN_TEXTS)), scores)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta-v2", "modernbert", "roformer"])
def test_train_rejects_directory_without_tokenizer_files(family, tmp_path):
    directory = save_pretrained_model(tmp_path / "base", *FAMILIES[family])
    for path in directory.iterdir():
        if path.name not in ("config.json", "model.safetensors"):
            path.unlink()
    assert_rejected_before_training(directory, "tokenizer files")


def test_train_rejects_tokenizer_that_runs_python_code(tmp_path):
    directory = save_pretrained_model(tmp_path / "base", *FAMILIES["bertweet"])
    save_fast_bpe_tokenizer(directory, normalization=True)
    assert_rejected_before_training(directory, "BertweetTokenizer runs Python code")


def test_train_rejects_tokenizer_with_more_tokens_than_embeddings(tmp_path):
    directory = save_pretrained_model(tmp_path / "base", "bert", save_wordpiece_tokenizer, {"vocab_size": 20})
    assert_rejected_before_training(directory, "20 embeddings")


def test_train_rejects_texts_outside_vocabulary(tmp_path):
    directory = save_pretrained_model(tmp_path / "base", *FAMILIES["bert"])
    texts = [f"{'очень ' * index}хорошо" for index in range(len(LABELS))]
    assert_rejected_before_training(directory, "100% of the texts' tokens", texts)


@pytest.mark.parametrize("config_values", [{"num_hidden_layers": 3}, {"intermediate_size": 32}])
def test_train_rejects_weights_that_do_not_match_config(config_values, tmp_path):
    directory = save_pretrained_model(tmp_path / "base", *FAMILIES["bert"])
    transformers.AutoConfig.from_pretrained(directory, **config_values).save_pretrained(directory)
    assert_rejected_before_training(directory, "weights do not match")


@pytest.mark.parametrize("model_type", ["convbert", "fnet"])
def test_train_rejects_family_whose_output_depends_on_padding(model_type, tmp_path):
    directory = save_pretrained_model(tmp_path / "base", model_type, save_wordpiece_tokenizer, {})
    assert_rejected_before_training(directory, "depends on the other texts")
