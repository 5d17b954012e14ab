"""A randomly initialized BERT model that is small enough to fine-tune in a test."""

import tempfile
from functools import cache

from reviews import make_reviews


@cache
def _create_model_directory():
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
    )
    text = tokenizer.normalizer.normalize_str(" ".join(make_reviews(500)[0]))
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *sorted({word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)}),
    ]
    tokenizer.model = models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    directory = tempfile.TemporaryDirectory()
    special_tokens = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens).save_pretrained(directory.name)
    sizes = {
        "hidden_size": 32,
        "initializer_range": 0.05,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=66, **sizes)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(directory.name)
    return directory


def get_tiny_encoder_settings():
    """Return `encoder` settings with which the model learns the synthetic reviews."""
    return {"model": _create_model_directory().name, "learning_rate": 0.005, "epochs": 6}
