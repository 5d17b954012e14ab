"""Loading and validation of a pretrained Hugging Face encoder, without executing code from its repository."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers import CONFIG_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, AutoModelForSequenceClassification

from baobian.methods.encoder_tokenizer import EncoderTokenizer
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

# Config keys through which Transformers can download and execute code.
_CODE_LOADING_KEYS = {"auto_map", "quantization_config", "transformers_weights"}
_HEAD_KEYS = {"num_labels", "id2label", "label2id", "problem_type"}
_EXCLUDED_KEYS = _CODE_LOADING_KEYS | _HEAD_KEYS | {"dtype", "transformers_version", "architectures"}
_DATA_DICT_KEYS = {"rope_parameters"}  # Any other dictionary can be a nested config with code-loading keys.

_MIN_VOCABULARY_SIZE = 3  # Without its files, a tokenizer has only special tokens and a word-boundary marker.
_LOGGED_UNKNOWN_FRACTION, _MAX_UNKNOWN_FRACTION = 0.2, 0.9


def sanitize_config(values: dict[str, Any]) -> dict[str, Any]:
    """Drop private keys (which contain local paths), nested configs, code-loading keys and overridden keys."""
    excluded = _EXCLUDED_KEYS | {key for key in values if key.startswith("_") or "implementation" in key}
    excluded |= {key for key, value in values.items() if isinstance(value, dict)} - _DATA_DICT_KEYS
    return {key: value for key, value in values.items() if key not in excluded}


def build_config(values: dict[str, Any], class_count: int) -> Any:
    """Return the Transformers config of a classifier with `class_count` outputs, from untrusted `values`.

    Raises:
        BaobianError: If the `model_type` of `values` is not a text encoder.
    """
    # Check the class first, so that only text encoders' constructors receive untrusted values.
    model_type = values["model_type"]
    config_class = CONFIG_MAPPING[model_type] if model_type in CONFIG_MAPPING else None  # noqa: SIM401
    if config_class is None or config_class not in MODEL_FOR_MASKED_LM_MAPPING or config_class.sub_configs:
        raise BaobianError(f"a {model_type} model is not a text encoder")
    return transformers.AutoConfig.for_model(**sanitize_config(values), num_labels=class_count)


def load_network(name: str, class_count: int) -> Any:
    """Return the pretrained network `name` on the CPU, with a classification head of `class_count` outputs.

    Raises:
        BaobianError: If it is not a text encoder, or its checkpoint lacks weights of the encoder.
    """
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    network, loading_info = AutoModelForSequenceClassification.from_pretrained(
        name,
        config=build_config(config.to_dict(), class_count),
        dtype=torch.float32,
        ignore_mismatched_sizes=True,  # Reinitialize a head that has a different class count.
        output_loading_info=True,
        trust_remote_code=False,
    )
    random_keys = {*loading_info["missing_keys"], *(key for key, *_ in loading_info["mismatched_keys"])}
    # A masked language model's checkpoint has no pooler.
    prefix = f"{network.base_model_prefix}."
    if keys := sorted(key for key in random_keys if key.startswith(prefix) and "pooler" not in key):
        raise BaobianError(f"its weights do not match its config.json: {keys[0]} is missing or has another shape")
    return network


def load_tokenizer(name: str, embedding_count: int, sample_strings: list[str]) -> EncoderTokenizer:
    """Return the tokenizer of the pretrained model `name`.

    Args:
        name: A Hugging Face model name or directory.
        embedding_count: Number of token embeddings in the network.
        sample_strings: Training texts, on which the result must equal Transformers' own tokenizer.

    Raises:
        BaobianError: If the tokenizer is missing, cannot be saved, or does not match the network or the texts.
    """
    reference = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    special_tokens, special_ids = reference.all_special_tokens, set(reference.all_special_ids)
    ordinary_ids = set(reference.get_vocab().values()) - special_ids - reference.added_tokens_decoder.keys()
    if len(ordinary_ids) < _MIN_VOCABULARY_SIZE:
        raise BaobianError("it has no tokenizer files. Write them with the tokenizer's save_pretrained")
    tokenizer = EncoderTokenizer.from_transformers(reference)
    strings = [text for text in sample_strings if not any(token in text for token in special_tokens)]
    rows = tokenizer.encode_strings(strings)
    if rows != [reference.encode(text) for text in strings]:
        raise BaobianError(f"its {type(reference).__name__} cannot be saved with the same token ids")
    added_ids = {index for index, token in reference.added_tokens_decoder.items() if not token.special}
    if (max_id := max(ordinary_ids | added_ids)) >= embedding_count:
        raise BaobianError(f"its tokenizer has the id {max_id:,}, but it has {embedding_count:,} embeddings")
    unknown_id = reference.unk_token_id
    is_unknown = [
        index == unknown_id for row in rows for index in row if index == unknown_id or index not in special_ids
    ]
    unknown_fraction = sum(is_unknown) / max(len(is_unknown), 1)
    if unknown_fraction > _MAX_UNKNOWN_FRACTION:
        raise BaobianError(f"{unknown_fraction:.0%} of the texts' tokens are not in its vocabulary")
    if unknown_fraction > _LOGGED_UNKNOWN_FRACTION:
        log_info(f"{unknown_fraction:.0%} of the tokens are unknown to {name}. Check the model's language.")
    return tokenizer


@contextmanager
def suppress_transformers_warnings() -> Iterator[None]:
    """Hide this thread's warnings, such as the expected one that the classification head is newly initialized."""
    thread_id, handlers = threading.get_ident(), list(logging.getLogger("transformers").handlers)

    def filter_record(record: logging.LogRecord) -> bool:
        return record.thread != thread_id or record.levelno >= logging.ERROR

    for handler in handlers:
        handler.addFilter(filter_record)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(filter_record)
