"""Reader for JSON Lines and JSON arrays."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any

from baobian.tables import limits
from baobian.tables.detection.column_names import TEXT_NAMES, normalize_column_name
from baobian.tables.readers.row_filter import log_skipped_rows
from baobian.tables.readers.streams import align_to_lines, split_lines
from baobian.tables.table import JsonNumber, Row, Table, check_column_count, quote_value
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

type _Record = dict[str, Any]

_JSON_START = re.compile(r'\s*(?:\{\s*"(?:[^"\\\n]|\\.)*+"\s*:|\[\s*(?:\{\s*"|"(?:[^"\\\n]|\\.)*+"\s*[,\]]))')


def _build_record(pairs: list[tuple[str, Any]]) -> _Record:
    record = dict(pairs)
    if len(record) < len(pairs):  # By default, the json module silently keeps only the last value.
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {quote_value(key)} twice")
    return record


_decode_json = json.JSONDecoder(
    object_pairs_hook=_build_record,
    parse_float=JsonNumber,
    parse_constant=lambda constant: None if constant == "NaN" else constant,
    strict=False,  # An unescaped control character inside a string is unambiguous.
).decode


def starts_with_json(head: str) -> bool:
    """Return whether `head` starts with an object key, or an array of objects or strings.

    A leading bracket is not sufficient, because a review can start with one.
    """
    return _JSON_START.match(head) is not None


def read_json(name: str, suffix: str, head: str, blocks: Iterator[str]) -> Table:
    """Read JSON Lines or a JSON array. The columns are the union of the keys of all records.

    Args:
        name: File name, for messages.
        suffix: The lowercase file extension.
        head: The first of `blocks`.
        blocks: The entire text.

    Raises:
        BaobianError: If the JSON is invalid, empty, over a limit or not a collection of records.
    """
    if _is_json_lines(head, suffix):
        batches = _iter_json_lines_batches(name, align_to_lines(name, blocks))
    else:
        batches = _iter_array_batches(name, blocks)
    [columns] = next(batches)
    return Table(name, columns, batches)


def _is_json_lines(head: str, suffix: str) -> bool:
    head = head.lstrip()
    if head.startswith("["):
        return False
    lines = list(islice(filter(str.strip, split_lines(head)), 2))
    if suffix in (".jsonl", ".ndjson"):
        return not lines or lines[0].strip() != "{"
    return len(lines) == 2 and lines[0].rstrip().endswith("}") and lines[1].startswith("{")


def _iter_json_lines_batches(name: str, blocks: Iterator[str]) -> Iterator[list[Row]]:
    """Yield the header as a batch, then the rows. Any line can add a key, so this takes two passes."""
    keys: _Record = {}
    block_sizes = []
    line_number = blank_count = 0
    with SpooledTemporaryFile(16 * limits.BLOCK_BYTES) as spool_file:
        for block in blocks:
            for line in split_lines(block):
                line_number += 1
                if line.isspace():
                    blank_count += 1
                else:
                    keys.update(_parse_line(name, line, line_number))
            if keys:
                check_column_count(name, len(keys))
            block_sizes.append(spool_file.write(block.encode()))
        columns = list(keys)
        yield [columns]
        spool_file.seek(0)
        for block_size in block_sizes:
            lines = filter(str.strip, split_lines(spool_file.read(block_size).decode()))
            yield from _batch_records((_parse_line(name, line, 0) for line in lines), columns)
    log_skipped_rows(name, Counter({"blank row": blank_count}))


def _parse_line(name: str, line: str, line_number: int) -> _Record:
    value = _parse_json(name, line.lstrip("\ufeff").rstrip(), line_number)
    return value if type(value) is dict else _wrap_scalar(value, f"Line {line_number:,} of {name}")


def _iter_array_batches(name: str, blocks: Iterator[str]) -> Iterator[list[Row]]:
    """Yield the header as a batch, then the rows."""
    text = _join_within_limits(name, blocks)
    items = _parse_json(name, text, 1) if text.strip() else []
    del text
    if isinstance(items, dict):
        items = _extract_items(name, items)
    if not isinstance(items, list):
        raise BaobianError(f"{name} contains a single JSON value. Pass an array of objects or of strings.")

    def iter_records() -> Iterator[_Record]:
        for item_number, item in enumerate(items, 1):
            yield item if type(item) is dict else _wrap_scalar(item, f"Item {item_number:,} of {name}")

    columns = list(dict.fromkeys(chain.from_iterable(iter_records())))
    yield [columns]
    yield from _batch_records(iter_records(), columns)


def _join_within_limits(name: str, blocks: Iterable[str]) -> str:
    buffered_blocks, character_count, value_count = [], 0, 0
    for block in blocks:
        buffered_blocks.append(block)
        character_count += len(block)
        # An upper bound on the number of values, each of which needs far more memory than its text.
        value_count += sum(map(block.count, ",[{"))
        if character_count > limits.MAX_JSON_ARRAY_CHARACTERS or value_count > limits.MAX_JSON_ARRAY_VALUES:
            raise BaobianError(
                f"{name} is a JSON array of over {limits.MAX_JSON_ARRAY_CHARACTERS:,} characters or "
                f"{limits.MAX_JSON_ARRAY_VALUES:,} values. Save it as JSON Lines, which has no size limit."
            )
    return "".join(buffered_blocks)


def _extract_items(name: str, root: _Record) -> list[Any]:
    """Return `[root]` if it has a text field, or else the list of an object like {"reviews": [...]}."""
    if _has_text_field(root):
        return [root]
    lists = dict(_iter_nested_lists(root))
    review_lists = {path: items for path, items in lists.items() if _has_text_field(items[0])}
    lists = review_lists or {path: items for path, items in lists.items() if "." not in path} or lists
    if len(lists) != 1:
        raise BaobianError(f"{name} is a JSON object with no single list of reviews. Pass an array.")
    [(path, items)] = lists.items()
    log_info(f"Reading the list {quote_value(path)} in {name}.")
    return items


def _has_text_field(value: Any) -> bool:
    fields = value.items() if isinstance(value, dict) else ()
    return any(isinstance(field, str) and normalize_column_name(key) in TEXT_NAMES for key, field in fields)


def _iter_nested_lists(record: _Record, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the dotted path and the value of each non-empty list in `record` or in its nested objects."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _iter_nested_lists(value, f"{prefix}{key}.")
        elif value and isinstance(value, list):
            yield prefix + key, value


def _parse_json(name: str, text: str, line_number: int) -> Any:
    """Parse `text`, which starts on line `line_number` of the file."""
    try:
        value = _decode_json(text)
        if text.count("{") + text.count("[") > limits.MAX_JSON_DEPTH:
            _check_depth(value)
        return value
    except json.JSONDecodeError as error:
        location = f"Line {line_number + error.lineno - 1:,}"
        problem = f"{error.msg.lower()}, column {error.colno:,}"
    except RecursionError:
        location = f"The value on line {line_number:,}"
        problem = f"values are nested over {limits.MAX_JSON_DEPTH} deep"
    except ValueError as error:
        location, problem = f"The value on line {line_number:,}", str(error).partition(";")[0]
    raise BaobianError(f"{location} of {name} is truncated or invalid JSON ({problem}). Fix or re-export it.")


def _check_depth(value: Any) -> None:
    """Raise `RecursionError`, as the decoder does at its own limit, beyond `limits.MAX_JSON_DEPTH`."""
    level = [value]
    for _ in range(limits.MAX_JSON_DEPTH + 1):
        nodes = [value for value in level if isinstance(value, dict | list)]
        if not nodes:
            return
        level = [child for node in nodes for child in (node.values() if isinstance(node, dict) else node)]
    raise RecursionError


def _wrap_scalar(value: Any, location: str) -> _Record:
    if isinstance(value, list):
        raise BaobianError(f'{location} is a list. Write each review as an object, like {{"text": "..."}}.')
    return {"text": value}


def _batch_records(records: Iterator[_Record], columns: list[str]) -> Iterator[list[Row]]:
    batch_size = limits.compute_rows_per_batch(len(columns))
    while rows := [list(map(record.get, columns)) for record in islice(records, batch_size)]:
        yield rows
