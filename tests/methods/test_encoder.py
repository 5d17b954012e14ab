import shutil

import numpy as np
import pytest
import torch
import transformers
from reviews import make_reviews
from tiny_encoder import get_tiny_encoder_settings

import baobian
from baobian import BaobianError
from baobian.methods import encoder
from baobian.model.serialization import write_state
from baobian.text.batch import TextBatch


@pytest.fixture(scope="module")
def encoder_model():
    return baobian.train(*make_reviews(60), "encoder", **get_tiny_encoder_settings() | {"epochs": 1, "max_tokens": 16})


def test_select_pretrained_model_follows_majority_language():
    chinese, english = ["很好 ok"] * 20, ["fine"] * 20
    model_names = [
        encoder.select_pretrained_model(TextBatch(texts))
        for texts in ([*chinese, "ok"], [*english, "好"], chinese + english)
    ]
    assert model_names == [encoder.CHINESE_MODEL, encoder.ENGLISH_MODEL, encoder.MULTILINGUAL_MODEL]


def test_tokenize_texts_keeps_start_and_end_of_long_text(encoder_model):
    tokens = encoder_model.method.tokenize_texts(TextBatch(["awful " + "the " * 5000 + "great"]))
    words = [encoder_model.method.tokenizer.backend.id_to_token(token_id) for token_id in tokens.ids.tolist()]
    assert (len(words), words[:2], words[-2:]) == (16, ["[CLS]", "awful"], ["great", "[SEP]"])


def test_saved_encoder_loads_without_pretrained_directory(tmp_path):
    settings = get_tiny_encoder_settings() | {
        "model": str(shutil.copytree(get_tiny_encoder_settings()["model"], tmp_path / "base")),
        "epochs": 1,
    }
    model = baobian.train(*make_reviews(60), "encoder", **settings)
    model.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "base")
    np.testing.assert_array_equal(baobian.load(tmp_path / "model").predict_proba("很好"), model.predict_proba("很好"))


def test_load_ignores_code_loading_config_keys(encoder_model, tmp_path):
    state = encoder_model.get_state()
    config = state.values["method"]["own"]["config"]
    config |= dict.fromkeys(["attn_implementation", "_attn_implementation_internal"], "someone/kernel")
    config |= {"auto_map": {"AutoModelForSequenceClassification": "someone/code--model.Class"}}
    write_state(state, tmp_path / "model")
    loaded = baobian.load(tmp_path / "model")
    assert "someone" not in str(vars(loaded.method.network.config))


@pytest.mark.parametrize("model_type", ["timm_wrapper", "gpt2", "unregistered"])
def test_load_rejects_model_type_that_is_not_a_text_encoder(encoder_model, model_type, tmp_path):
    state = encoder_model.get_state()
    state.values["method"]["own"]["config"]["model_type"] = model_type
    write_state(state, tmp_path / "model")
    with pytest.raises(BaobianError, match="not a text encoder"):
        baobian.load(tmp_path / "model")


def test_resumed_encoder_training_matches_uninterrupted_training(tmp_path):
    def interrupt_in_second_epoch(event):
        if event.done > 1.5:
            raise KeyboardInterrupt

    dataset, settings, events = make_reviews(60), get_tiny_encoder_settings() | {"epochs": 3}, []
    with pytest.raises(KeyboardInterrupt):
        baobian.train(*dataset, "encoder", checkpoints=tmp_path, progress=interrupt_in_second_epoch, **settings)
    resumed = baobian.train(*dataset, "encoder", checkpoints=tmp_path, progress=events.append, **settings)
    assert min(event.done for event in events) == 1
    uninterrupted = baobian.train(*dataset, "encoder", **settings)
    np.testing.assert_allclose(resumed.predict_proba(dataset[0]), uninterrupted.predict_proba(dataset[0]), atol=1e-4)


def test_train_rejects_directory_without_encoder(tmp_path):
    with pytest.raises(BaobianError, match="Cannot load the encoder"):
        baobian.train(*make_reviews(20), "encoder", model=str(tmp_path))


@pytest.mark.parametrize(("frozen", "frozen_count"), [(0, 0), (0.5, 2), (1, 4)])
def test_fine_tuning_leaves_frozen_layers_unchanged(tmp_path, frozen, frozen_count):
    settings = get_tiny_encoder_settings() | {
        "model": str(shutil.copytree(get_tiny_encoder_settings()["model"], tmp_path / "base"))
    }
    before = transformers.BertModel(transformers.BertConfig.from_pretrained(settings["model"], num_hidden_layers=4))
    before.save_pretrained(settings["model"])
    model = baobian.train(*make_reviews(40), "encoder", **settings | {"epochs": 1, "frozen": frozen})
    after = model.method.network.bert.cpu()
    unchanged = [
        all(map(torch.equal, original.parameters(), trained.parameters(), strict=True))
        for original, trained in zip(
            [before.embeddings, *before.encoder.layer], [after.embeddings, *after.encoder.layer], strict=True
        )
    ]
    assert unchanged == [frozen_count > 0] + [index < frozen_count for index in range(4)]
