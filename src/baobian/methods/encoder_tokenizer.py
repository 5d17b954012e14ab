"""A serializable subword tokenizer that reproduces the ids of a Transformers tokenizer."""

import json
from itertools import batched
from typing import Any, Self

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
from transformers.models.roformer.tokenization_utils import JiebaPreTokenizer

from baobian.text.tokens import TokenBatch, compute_text_offsets
from baobian.utils.errors import BaobianError
from baobian.utils.state import State

_MAX_CHARACTERS_PER_TOKEN = 16
_BATCH_SIZE = 20_000
_FAST_BPE_CLASSES = {"BertweetTokenizer", "PhobertTokenizer"}  # Python implementations of fastBPE.
_CONTINUATION_SUFFIX, _END_OF_WORD_SUFFIX = "@@", "</w>"


class EncoderTokenizer:
    """A `tokenizers.Tokenizer`, with the steps that its JSON format cannot express.

    Args:
        tokenizer_json: The result of `Tokenizer.to_str`.
        uses_jieba: Whether RoFormer's word segmenter replaces the pre-tokenizer.
        id_limit: If set, ids from this value up are intermediate BPE symbols, which become the unknown token.
    """

    def __init__(self, tokenizer_json: str, uses_jieba: bool = False, id_limit: int | None = None) -> None:
        self._json, self._uses_jieba, self._id_limit = tokenizer_json, uses_jieba, id_limit
        json.loads(tokenizer_json)  # Raises ValueError on invalid JSON; `from_str` raises a bare Exception.
        self.backend: Any = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # Tokenize a literal "[SEP]" in a review as text.
        if uses_jieba:
            segmenter = JiebaPreTokenizer(self.backend.get_vocab(with_added_tokens=False))
            self.backend.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(segmenter)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._json, self._uses_jieba, self._id_limit)

    @classmethod
    def from_transformers(cls, tokenizer: Any) -> Self:
        """Convert the result of `AutoTokenizer.from_pretrained`.

        Raises:
            BaobianError: If `tokenizer` has no equivalent in the `tokenizers` library.
        """
        class_name = type(tokenizer).__name__
        if class_name in _FAST_BPE_CLASSES and not getattr(tokenizer, "normalization", False):
            id_limit = max(tokenizer.get_vocab().values()) + 1
            return cls(_convert_fast_bpe(tokenizer, id_limit).to_str(), id_limit=id_limit)
        if not tokenizer.is_fast:
            raise BaobianError(f"its {class_name} runs Python code, which a model file cannot contain")
        backend = tokenizer.backend_tokenizer
        if class_name != "RoFormerTokenizer":
            return cls(backend.to_str())
        segmenter, backend.pre_tokenizer = backend.pre_tokenizer, pre_tokenizers.BertPreTokenizer()
        tokenizer_json, backend.pre_tokenizer = backend.to_str(), segmenter
        return cls(tokenizer_json, uses_jieba=True)

    def encode_strings(self, strings: list[str]) -> list[list[int]]:
        """Return the token ids of each string, including special tokens, without truncation."""
        rows = [encoding.ids for encoding in self.backend.encode_batch_fast(strings)]
        if (id_limit := self._id_limit) is None:
            return rows
        unknown_id = self.backend.token_to_id(self.backend.model.unk_token)
        return [[token_id if token_id < id_limit else unknown_id for token_id in row] for row in rows]

    def tokenize_strings(self, strings: list[str], max_tokens: int) -> TokenBatch:
        """Return at most `max_tokens` ids per string: a quarter from its start, and the rest from its end."""
        batches = [TokenBatch(np.empty(0, np.uint64), np.zeros(1, np.int64))]
        for batch in batched(strings, _BATCH_SIZE, strict=False):
            encoded = self.encode_strings([clean_text(text, max_tokens) for text in batch])
            rows = [_truncate_middle(row, max_tokens // 4, max_tokens) for row in encoded]
            token_ids = np.array([token_id for row in rows for token_id in row], np.uint64)
            batches.append(TokenBatch(token_ids, compute_text_offsets(rows)))
        return TokenBatch.concatenate(batches)

    def get_state(self) -> State:
        """Return the values and arrays that `from_state` requires."""
        values = {"uses_jieba": self._uses_jieba, "id_limit": self._id_limit}
        arrays = {"tokenizer": np.frombuffer(self._json.encode(), np.uint8)}
        return State({name: value for name, value in values.items() if value}, arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `get_state`."""
        tokenizer_json = state.get_array("tokenizer", np.uint8, None).tobytes().decode()
        return cls(tokenizer_json, bool(state.values.get("uses_jieba")), state.values.get("id_limit"))


def clean_text(text: str, max_tokens: int) -> str:
    """Drop the middle of `text` that cannot fit in `max_tokens`, and replace lone surrogates and HTML breaks."""
    head_length = max_tokens // 4 * _MAX_CHARACTERS_PER_TOKEN
    truncated = _truncate_middle(text, head_length, max_tokens * _MAX_CHARACTERS_PER_TOKEN)
    return truncated.encode(errors="replace").decode().replace("<br />", " ")


def _truncate_middle(items: Any, head_length: int, max_length: int) -> Any:
    return items if len(items) <= max_length else items[:head_length] + items[head_length - max_length :]


def _convert_fast_bpe(tokenizer: Any, id_limit: int) -> Tokenizer:
    """Convert a vocabulary that marks non-final pieces with "@@" to one that marks final pieces with "</w>"."""
    special_tokens = set(tokenizer.all_special_tokens)
    vocabulary = {}
    for token, token_id in tokenizer.encoder.items():
        if token.endswith(_CONTINUATION_SUFFIX):
            vocabulary[token.removesuffix(_CONTINUATION_SUFFIX)] = token_id
        else:
            vocabulary[token if token in special_tokens else token + _END_OF_WORD_SUFFIX] = token_id
    merges = sorted((pair for pair in tokenizer.bpe_ranks if len(pair) == 2), key=tokenizer.bpe_ranks.get)
    # Unlike fastBPE, `models.BPE` needs an id for every operand and result of a merge.
    symbols = {symbol for left, right in merges for symbol in (left, right, left + right)} - vocabulary.keys()
    vocabulary |= {symbol: token_id for token_id, symbol in enumerate(sorted(symbols), id_limit)}
    backend: Any = Tokenizer(
        models.BPE(vocabulary, merges, unk_token=tokenizer.unk_token, end_of_word_suffix=_END_OF_WORD_SUFFIX)
    )
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S+\n?"), "removed", invert=True)
    backend.post_processor = processors.BertProcessing(
        (tokenizer.sep_token, tokenizer.sep_token_id), (tokenizer.cls_token, tokenizer.cls_token_id)
    )
    return backend
