"""Encoding detection with charset-normalizer, and strict incremental decoding."""

import codecs
import io
import math
from collections.abc import Iterator
from itertools import chain

from baobian.tables.readers.streams import DECOMPRESSION_ERRORS, count_lines, read_blocks
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_LEGACY_ENCODINGS = ["gb18030", "cp950", "cp1252"]  # In order of precedence in a tie.
_MAX_CP1252_CHAOS = 0.2  # Almost any bytes are valid cp1252, so it keeps the library's default threshold.


def decode_stream(name: str, stream: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """Decode a stream, which may be compressed, in blocks of about `limits.BLOCK_BYTES`.

    Args:
        name: File name, for messages.
        stream: The bytes to decode.
        encoding: A Python codec name, or None to detect it from the first block that is not ASCII.

    Yields:
        The text without a leading byte order mark. The last block may be empty.

    Raises:
        BaobianError: If `encoding` is unknown or undetectable, or the bytes or the compressed data are invalid.
    """
    decoder = _create_decoder(encoding) if encoding else None
    line_number = 1
    try:
        for block_index, block in enumerate(chain(read_blocks(stream), [b""])):
            if decoder is None and not block.isascii():  # ASCII decodes identically in every candidate.
                encoding = _detect_encoding(name, block)
                decoder = _create_decoder(encoding)
                if encoding != "utf-8":
                    message = f"Reading {name} as {encoding.upper()}. If that is wrong, pass {{parameter}}."
                    log_info(message, "encoding")
            text = decoder.decode(block, final=not block) if decoder else block.decode("ascii")
            yield text if block_index else text.removeprefix("\ufeff")
            line_number += count_lines(text)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line_number += count_lines(error.object[: error.start].decode(error.encoding, "replace"))
        problem = f"Line {line_number:,} of {name} has bytes that are not valid {str(encoding).upper()}."
        raise BaobianError(f"{problem} Fix that line, or pass {{parameter}}.", "encoding") from None
    except DECOMPRESSION_ERRORS as error:
        if getattr(error, "errno", None):  # An I/O error, not corrupt data.
            raise
        problem = f"The compressed file {name} is truncated or corrupt at about line {line_number:,}."
        raise BaobianError(f"{problem} Copy or export it again.") from None


def _create_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # Raises for binary codecs, such as base64.
        if codecs.lookup(encoding).name in ("unicode-escape", "raw-unicode-escape", "utf-7"):
            raise LookupError  # These can produce lone surrogates.
        return codecs.getincrementaldecoder(encoding)()
    except LookupError, ValueError:
        hint = "Set {parameter} to utf-8, gb18030, big5, utf-16 or cp1252."
        raise BaobianError(f"The encoding {encoding!r} is not supported. {hint}", "encoding") from None


def _detect_encoding(name: str, block: bytes) -> str:
    """Return the encoding of a block that contains non-ASCII bytes, or raise if no candidate fits."""
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # The library ranks a legacy encoding first for UTF-8 that has emoji or a few invalid bytes.
    lines = [line for line in block.splitlines() if not line.isascii()]
    invalid_line_count = sum(line.decode(errors="ignore").encode() != line for line in lines)
    if block.startswith(codecs.BOM_UTF8) or 2 * invalid_line_count < len(lines):
        return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(
        b"\n".join(lines),
        steps=16,
        threshold=math.inf,  # Repeated punctuation, which is common in reviews, exceeds the default.
        cp_isolation=_LEGACY_ENCODINGS,
        preemptive_behaviour=False,
    )
    plausible = [match for match in matches if match.encoding != "cp1252" or match.chaos <= _MAX_CP1252_CHAOS]
    if not plausible:
        hint = "Set {parameter} to its encoding, such as utf-8, gb18030, big5 or cp1252."
        raise BaobianError(f"Cannot detect the encoding of {name}. {hint}", "encoding")
    # Matches are ordered best first by `<`, and `min` returns the first of equal ones.
    return min(sorted(plausible, key=lambda match: _LEGACY_ENCODINGS.index(match.encoding))).encoding
