"""Splitting of byte streams into blocks, and of text blocks into lines."""

import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from compression import bz2, gzip, zstd
from pathlib import Path
from typing import Any

from baobian.tables import limits
from baobian.utils.errors import BaobianError

COMPRESSION_SUFFIXES = (".gz", ".zst", ".xz", ".bz2")
DECOMPRESSION_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)  # bz2 raises OSError.
_CODECS = {
    re.compile(rb"\x1f\x8b"): gzip,
    re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"): zstd,  # A data frame or a skippable frame.
    re.compile(rb"\xfd7zXZ\0"): lzma,
    re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"): bz2,
}
_MIN_TRAIL_BYTE = 0x30  # No multi-byte character of UTF-8, GB18030 or Big5 contains a smaller byte.
_MAX_BOUNDARY_SEARCH_BYTES = 1 << 16


def open_decompressed(stream: io.BufferedReader[Any]) -> io.BufferedIOBase:
    """Return a reader that decompresses gzip, Zstandard, xz or bzip2 data, or else `stream` itself."""
    magic_bytes = stream.peek(16)
    return next((codec.open(stream) for pattern, codec in _CODECS.items() if pattern.match(magic_bytes)), stream)


def strip_compression_suffix(path: Path) -> Path:
    """Return `path` without its last extension if that is one of `COMPRESSION_SUFFIXES`."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def read_blocks(stream: io.BufferedReader) -> Iterator[bytes]:
    """Read `stream`, decompressing it if it is compressed.

    Yields:
        Blocks of about `limits.BLOCK_BYTES`. Each ends at a line break if one is near, and otherwise
        at a character boundary if one is near, because encoding detection needs complete characters.

    Raises:
        DECOMPRESSION_ERRORS: For corrupt compressed data, after yielding the lines before it.
    """
    source = open_decompressed(stream)
    block = bytearray()
    try:
        while data := source.read1(limits.BLOCK_BYTES):
            block += data
            if len(block) >= limits.BLOCK_BYTES:
                block += source.readline(limits.BLOCK_BYTES)
                max_size = len(block) + _MAX_BOUNDARY_SEARCH_BYTES
                while block[-1] >= _MIN_TRAIL_BYTE and len(block) < max_size and (data := source.read(1)):
                    block += data
                yield bytes(block)
                block.clear()
    except DECOMPRESSION_ERRORS:
        if complete_lines := block[: block.rfind(b"\n") + 1]:
            yield bytes(complete_lines)
        raise
    if block:
        yield bytes(block)


def count_lines(text: str) -> int:
    """Return the number of LF characters in `text`, or of CR characters if it has no LF."""
    return text.count("\n") or text.count("\r")


def split_lines(text: str) -> Iterator[str]:
    """Iterate over lines with their terminators. Unlike `str.splitlines`, split only at CR and LF."""
    return io.StringIO(text, newline="")


def align_to_lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """Yield the text of `blocks` again, in blocks that consist of complete lines.

    Args:
        name: File name, for messages.
        blocks: Text split at arbitrary offsets.

    Raises:
        BaobianError: If a line exceeds `limits.MAX_ROW_CHARACTERS`.
    """
    remainder, line_number = "", 1
    for block in blocks:
        text = remainder + block
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # A final CR can be the start of a CRLF.
        complete_lines, remainder = text[:end], text[end:]
        line_number += count_lines(complete_lines)
        if len(remainder) > limits.MAX_ROW_CHARACTERS:
            problem = f"Line {line_number:,} of {name} has over {limits.MAX_ROW_CHARACTERS:,} characters."
            raise BaobianError(f"{problem} Put each review on its own line.")
        if complete_lines:
            yield complete_lines
    if remainder:
        yield remainder
