"""Cell references, and byte-level edits of SpreadsheetML that leave the surrounding markup unchanged."""

import re
from functools import cache, lru_cache
from typing import NamedTuple, Self

PREFIX = rb"(?:[\w.-]+:)?"  # An optional namespace prefix.
ATTRIBUTES = rb"""(?:\s(?:[^<>"'/]++|"[^"<]*+"|'[^'<]*+')*+)?"""

_RANGE_PATTERN = re.compile(rb"\$?([A-Za-z]{1,3})\$?(\d{1,9})(?::\$?([A-Za-z]{1,3})\$?(\d{1,9}))?")
# Excel decodes _xHHHH_ in strings, so a literal one is escaped too.
_ESCAPED_CHARACTER_PATTERN = re.compile(r'[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})')
_ENTITIES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}


class CellRange(NamedTuple):
    """An inclusive range of 1-based row and column numbers."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int

    @classmethod
    def from_reference(cls, reference: bytes | None) -> Self | None:
        """Parse a reference such as `B2` or `$A$1:$C$9`, or return None if it has another form."""
        if not (match := _RANGE_PATTERN.fullmatch(reference or b"")):
            return None
        first_column, last_column = map(parse_column_letters, (match[1], match[3] or match[1]))
        return cls(int(match[2]), first_column, int(match[4] or match[2]), last_column)

    def format_reference(self, marker: bytes = b"") -> bytes:
        """Return the range in A1 notation, with `marker` before each coordinate: `$` makes it absolute."""
        return b":".join(
            b"%b%b%b%d" % (marker, format_column_letters(column), marker, row) for row, column in (self[:2], self[2:])
        )


@lru_cache(maxsize=1 << 15)
def parse_column_letters(letters: bytes) -> int:
    """Return the 1-based column number: 1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[:8].upper()[::-1]))


def format_column_letters(number: int) -> bytes:
    """Return the letters of the 1-based column `number`."""
    quotient, remainder = divmod(number - 1, 26)
    return (format_column_letters(quotient) if quotient else b"") + bytes([ord("A") + remainder])


def escape_text(text: str) -> bytes:
    """Encode `text` as the content of an element or a double-quoted attribute."""
    return _ESCAPED_CHARACTER_PATTERN.sub(
        lambda match: _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_", text
    ).encode()


@cache
def compile_element_pattern(name: bytes) -> re.Pattern[bytes]:
    """Return a pattern for a non-recursive element, with the groups `prefix`, `attributes` and `content`."""
    start_tag = rb"<(?P<prefix>%b)%b(?P<attributes>%b)" % (PREFIX, name, ATTRIBUTES)
    # The content stops at the next start tag, so that a missing end tag does not cause quadratic time.
    content = rb"(?P<content>(?:[^<]++|<(?!/?(?P=prefix)%b[\s/>]))*+)" % name
    return re.compile(rb"%b(?:/>|>%b</(?P=prefix)%b\s*>)" % (start_tag, content, name))


def format_element(prefix: bytes, name: bytes, attributes: bytes, content: bytes | None = None) -> bytes:
    """Serialize an element. `attributes` is empty or starts with whitespace."""
    if not content:
        return b"<%b%b%b/>" % (prefix, name, attributes)
    return b"<%b%b%b>%b</%b%b>" % (prefix, name, attributes, content, prefix, name)


def replace_match(match: re.Match[bytes], replacement: bytes) -> bytes:
    """Return the searched document with `replacement` instead of `match`."""
    return match.string[: match.start()] + replacement + match.string[match.end() :]


@cache
def _compile_attribute_pattern(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"""\s%b\s*=\s*(["'])(.*?)\1""" % name, re.DOTALL)


def get_attribute(attributes: bytes, name: bytes) -> bytes | None:
    """Return the undecoded value of the attribute `name`, or None if `attributes` lacks it."""
    match = _compile_attribute_pattern(name).search(attributes)
    return match[2] if match else None


def set_attribute(attributes: bytes, name: bytes, value: bytes | None) -> bytes:
    """Return `attributes` with `name` set to the escaped `value`, or removed if `value` is None."""
    replacement = b"" if value is None else b' %b="%b"' % (name, value)
    match = _compile_attribute_pattern(name).search(attributes)
    return replace_match(match, replacement) if match else attributes + replacement
