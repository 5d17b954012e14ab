"""The scanner that converts code points to token ids.

A token id has 64 bits, of which the lowest two are its category. A single-character token stores its code
point above them. A word stores a hash of its letters and, in the top 30 bits, a hash of its stem (the first
five letters). Saved models depend on every detail of this encoding.
"""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from baobian.text.hashing import HASH_MULTIPLIER, mix_hash
from baobian.utils.array_types import BoolArray, Int64Array, UInt32Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel, interpret_or_compile

# Character categories. The first four are also token categories.
HAN, WORD, PUNCTUATION, EMOJI, SPACE, INVISIBLE = range(6)
CATEGORY_BITS = 2
CATEGORY_MASK = np.uint64(3)
NUMBER_BIT = 4  # Set in a word that starts with a digit.
NUMBER, NUMBER_MASK = np.uint64(NUMBER_BIT | WORD), np.uint64(NUMBER_BIT) | CATEGORY_MASK
STEM_SHIFT = 34

_STEM_LENGTH = 5
_MAX_ENTITY_LENGTH = 33
_MAX_CODE_POINT = 0x10FFFF


@cache
def load_character_tables() -> tuple[UInt32Array, Int64Array]:
    """Load the scanner's lookup tables.

    Returns:
        Per code point, its normalized form with its category in the top byte; and the sorted
        (key, code point) pairs of the named HTML entities.
    """
    tables = safetensors.numpy.load_file(Path(__file__).with_name("characters.safetensors"))
    character_table = np.arange(_MAX_CODE_POINT + 1, dtype=np.uint32)
    character_table ^= tables["run_values"].repeat(tables["run_lengths"])
    return character_table, tables["entities"]


def compute_entity_key(name: str) -> int:
    """Return the key under which the scanner looks up the HTML entity `name`."""
    key = 0
    for letter in name:
        key = (key * 131 + ord(letter)) & 0xFFFFFFFFFFFF
    return key


@compile_inline
def _parse_entity(code_points: UInt32Array, start: int, end: int, entities: Int64Array) -> tuple[int, int]:
    """Return the code point of the HTML entity at `start` and the next index, or "&" if there is none."""
    is_numeric = start + 2 < end and code_points[start + 1] == ord("#")
    is_hexadecimal = is_numeric and code_points[start + 2] | 32 == ord("x")
    key = 0
    for index in range(start + 1 + is_numeric + is_hexadecimal, min(end, start + _MAX_ENTITY_LENGTH)):
        code = int(np.int64(code_points[index]))
        if code == ord(";"):
            if is_numeric:
                return (key, index + 1) if 0 < key <= _MAX_CODE_POINT else (ord("&"), start + 1)
            low, high = 0, len(entities) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if entities[middle, 0] < key else (low, middle)
            return (entities[low, 1], index + 1) if entities[low, 0] == key else (ord("&"), start + 1)
        digit = code - ord("0") if ord("0") <= code <= ord("9") else -1
        letter = (code | 32) - ord("a") if ord("a") <= code | 32 <= ord("z") else -1
        if not is_numeric and (digit >= 0 or letter >= 0):
            key = (key * 131 + code) & 0xFFFFFFFFFFFF
        elif key <= _MAX_CODE_POINT and (digit >= 0 or (is_hexadecimal and 0 <= letter < 6)):
            key = key * (16 if is_hexadecimal else 10) + (digit if digit >= 0 else letter + 10)
        else:
            break
    return ord("&"), start + 1


@compile_inline
def _parse_line_break(code_points: UInt32Array, start: int, end: int) -> tuple[int, int]:
    """Return a space and the index after the `<br>` tag at `start`, or "<" if there is no such tag."""
    if start + 3 < end and code_points[start + 1] | 32 == ord("b") and code_points[start + 2] | 32 == ord("r"):
        for index in range(start + 3, min(end, start + 8)):
            if code_points[index] == ord(">"):
                return ord(" "), index + 1
            if code_points[index] != ord(" ") and code_points[index] != ord("/"):
                break
    return ord("<"), start + 1


@compile_inline
def _encode_word_id(word_hash: np.uint64, stem_hash: np.uint64, is_number: bool) -> np.uint64:
    shift = np.uint64(STEM_SHIFT)
    stem_bits = (mix_hash(stem_hash, np.uint64(0)) | np.uint64(1 << 63)) >> shift << shift
    return stem_bits | word_hash >> np.uint64(33) << np.uint64(3) | np.uint64(WORD + NUMBER_BIT * is_number)


@interpret_or_compile(microseconds_per_item=3)
def scan_tokens(
    code_points: UInt32Array,
    offsets: Int64Array,
    character_table: UInt32Array,
    entities: Int64Array,
    ids: UInt64Array,
    spans: Int64Array,
) -> int:
    """Tokenize concatenated texts into preallocated arrays.

    Args:
        code_points: The concatenated texts.
        offsets: Offsets of the texts in `code_points`, starting with 0. They are replaced by offsets in `ids`.
        character_table: First result of `load_character_tables`.
        entities: Second result of `load_character_tables`.
        ids: Output token ids, with capacity for one per code point.
        spans: Output (start, end) of each token in its text, or an empty array to skip them.

    Returns:
        The number of tokens.
    """
    token_count = text_end = 0
    for row in range(len(offsets) - 1):
        text_start, text_end = text_end, int(offsets[row + 1])
        index = text_start
        word_hash = stem_hash = np.uint64(0)
        word_length = word_start = word_end = 0
        is_number = False
        apostrophe_index = -1  # A pending apostrophe, which is part of the word if a letter follows it.
        while index <= text_end:
            start = index
            # A sentinel space terminates the last word.
            code = np.int64(code_points[np.uint64(index)]) if index < text_end else ord(" ")
            index += 1
            if code == ord("&"):
                code, index = _parse_entity(code_points, start, text_end, entities)
            elif code == ord("<"):
                code, index = _parse_line_break(code_points, start, text_end)
            entry = character_table[np.uint64(code)]
            category, normalized = entry >> 24, np.uint64(entry & 0xFFFFFF)
            if category == WORD:
                if word_length == 0:
                    word_hash, word_start = np.uint64(0), start
                    is_number = bool(ord("0") <= normalized <= ord("9"))
                elif apostrophe_index >= 0:
                    word_hash, apostrophe_index = (word_hash ^ np.uint64(ord("'"))) * HASH_MULTIPLIER, -1
                while True:  # Fast path for consecutive letters, which need none of the checks above.
                    word_hash = (word_hash ^ np.uint64(entry & 0xFFFFFF)) * HASH_MULTIPLIER
                    word_length += 1
                    stem_hash = word_hash if word_length <= _STEM_LENGTH else stem_hash
                    entry = character_table[code_points[np.uint64(index)]] if index < text_end else np.uint32(0)
                    if entry >> 24 != WORD:
                        break
                    index += 1
                word_end = index
                continue
            if category == INVISIBLE:
                continue
            if word_length > 0:
                if normalized == ord("'") and apostrophe_index < 0:
                    apostrophe_index = start
                    continue
                ids[np.uint64(token_count)] = _encode_word_id(word_hash, stem_hash, is_number)
                if len(spans):
                    spans[token_count, 0], spans[token_count, 1] = (
                        word_start - text_start,
                        word_end - text_start,
                    )
                token_count += 1
                word_length = 0
                if apostrophe_index >= 0:  # It is a closing quote: backtrack and emit it as punctuation.
                    index, apostrophe_index = apostrophe_index, -1
                    continue
            if category != SPACE:
                ids[np.uint64(token_count)] = normalized << np.uint64(CATEGORY_BITS) | np.uint64(category)
                if len(spans):
                    spans[token_count, 0], spans[token_count, 1] = start - text_start, index - text_start
                token_count += 1
        offsets[row + 1] = token_count
    return token_count


@interpret_or_compile(microseconds_per_item=1)
def hash_texts(ids: UInt64Array, offsets: Int64Array, fingerprints: UInt64Array) -> None:
    """Fill `fingerprints` with a hash of each text. Punctuation is ignored unless there is no other token."""
    for row in range(len(offsets) - 1):
        content_hash = punctuation_hash = np.uint64(0)
        for token_id in ids[offsets[row] : offsets[row + 1]]:
            if token_id & CATEGORY_MASK == PUNCTUATION:
                punctuation_hash = mix_hash(punctuation_hash, token_id)
            else:
                content_hash = mix_hash(content_hash, token_id)
        fingerprints[row] = content_hash if content_hash else punctuation_hash


@compile_kernel
def merge_han_tokens(ids: UInt64Array, is_word_start: BoolArray, word_ids: UInt64Array) -> None:
    """Fill `word_ids` with one id per word of `ids`. A single-token word keeps the id of its token."""
    word_count = 0
    for index in range(len(ids)):
        if is_word_start[index]:
            word_ids[word_count] = ids[index]
            word_count += 1
        else:
            word_hash = mix_hash(mix_hash(np.uint64(0), word_ids[word_count - 1]), ids[index])
            word_ids[word_count - 1] = word_hash & ~CATEGORY_MASK | np.uint64(HAN)
