"""Valid table and model files, and seeded mutations of them."""

import copy
import csv
import datetime
import gzip
import io
import json
import random
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import baobian
from baobian.model.serialization import read_state, write_state
from baobian.utils.state import State
from benchmarks.measurement import ROOT

TEXTS = ["物流很快，很满意", 'Far too "noisy",\nsadly', "", "一般 😐", "=1+1", "not bad " * 40]
_BYTE_SNIPPETS = [
    *(bytes([byte]) for byte in b'\0\xff\x80"\\,;\t\r\n{}[]<>:-'),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\\ud800", b"1e999", b"9" * 30, b"\xff\xff\xff\x7f", b"\0" * 8, b"null"),
]
_JSON_NUMBERS = [-1, 0, 1, 2, 7, 31, 64, 10**6, 2**31, 10**400, 0.5, 1e308, float("nan")]
_JSON_VALUES = [None, True, *_JSON_NUMBERS, "", "x", [], {}]


@cache
def build_table_files() -> dict[str, bytes]:
    """Return one small valid table in each supported format and encoding, by file name."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    import xlsxwriter
    import xlwt

    day = datetime.datetime(2024, 5, 1)
    rows = [
        ["id", "text", "stars", "day"],
        *([index, text, index % 5 + 1, day] for index, text in enumerate(TEXTS)),
    ]
    records = [dict(zip(rows[0], row, strict=True)) | {"more": {"tags": ["a"], "n": 1.5}} for row in rows[1:]]
    csv_text = io.StringIO()
    csv.writer(csv_text).writerows(rows)
    files = {f"{encoding}.csv": csv_text.getvalue().encode(encoding) for encoding in ("utf-8", "gb18030", "utf-16")}
    files["a.csv.gz"] = gzip.compress(files["utf-8.csv"], mtime=0)
    files["a.tsv"] = files["utf-8.csv"].replace(b",", b"\t")
    files["a.txt"] = "\n".join(TEXTS).encode()
    files["a.json"] = json.dumps(records, default=str).encode()
    files["a.jsonl"] = "\n".join(json.dumps(record, default=str, ensure_ascii=False) for record in records).encode()
    streams = {name: io.BytesIO() for name in ("a.xlsx", "a.xls", "none.parquet", "snappy.parquet")}
    for compression in ("none", "snappy"):
        table = pa.Table.from_pylist([record | {"price": Decimal("1.10")} for record in records])
        pq.write_table(table, streams[f"{compression}.parquet"], compression=compression, row_group_size=4)
    xlsx_workbook = xlsxwriter.Workbook(streams["a.xlsx"], {"default_date_format": "yyyy-mm-dd"})
    xlsx_workbook.set_properties({"created": day})
    xls_workbook = xlwt.Workbook()
    for sheet in (xlsx_workbook.add_worksheet(), xls_workbook.add_sheet("reviews")):
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                sheet.write(row_index, column_index, cell)
    xlsx_workbook.close()
    xls_workbook.save(streams["a.xls"])
    return files | {name: stream.getvalue() for name, stream in streams.items()}


@cache
def load_model_states() -> dict[Path, State]:
    """Return the state of every released test model and of the bundled model, by path."""
    paths = sorted((ROOT / "tests" / "released").glob("*/*.baobian"))
    paths.append(Path(baobian.__file__).parent / "model" / "bundled.baobian")
    return {path: read_state(path, lambda state: state) for path in paths}


def write_mutated_table(directory: Path, generator: random.Random) -> Path:
    """Write a randomly damaged table file in `directory`, and return its path."""
    name, content = generator.choice(list(build_table_files().items()))
    mutate = _mutate_zip_member if name == "a.xlsx" and generator.random() < 0.7 else _mutate_bytes
    (directory / name).write_bytes(mutate(content, generator))
    return directory / name


def write_mutated_model(directory: Path, generator: random.Random) -> Path:
    """Write a randomly damaged model file in `directory`, and return its path."""
    source_path, state = generator.choice(list(load_model_states().items()))
    path, selector = directory / "m.baobian", generator.random()
    if selector < 0.2:
        content = source_path.read_bytes()
        end = 8 + int.from_bytes(content[:8], "little") if selector < 0.15 else len(content)
        path.write_bytes(_mutate_bytes(content[:end], generator) + content[end:])
        return path
    # The remaining mutations get a valid digest, so that they reach the checks behind it.
    values, arrays = copy.deepcopy(state.values), dict(state.arrays)
    if selector < 0.6:
        container, key = generator.choice(list(_iter_json_entries(values)))
        container[key] = generator.choice(_JSON_VALUES)
        if generator.random() < 0.1:
            del container[key]
    else:
        name = generator.choice(sorted(arrays))
        with np.errstate(all="ignore"):
            arrays[name] = _mutate_array(arrays[name], generator)
    write_state(State(values, arrays), path)
    return path


def _mutate_bytes(content: bytes, generator: random.Random) -> bytes:
    data = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 4, 12])):
        offset = generator.randrange(len(data) + 1)
        length, snippet = generator.choice([1, 4, 60]), generator.choice(_BYTE_SNIPPETS)
        match generator.randrange(12):
            case 0:
                del data[offset:]
            case 1:
                del data[offset : offset + length]
            case 2:
                data[offset:offset] = data[offset : offset + length] * generator.choice([1, 200])
            case 3 | 4:
                data[offset:offset] = snippet
            case 5 | 6 | 7:
                data[offset : offset + len(snippet)] = snippet
            case _:
                data[offset : offset + 1] = generator.randbytes(1)
    return bytes(data)


def _mutate_zip_member(content: bytes, generator: random.Random) -> bytes:
    """Mutate one member and repack it, because ZIP checksums reject almost any damage to the archive."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(stream, "w") as target:
        mutated_name = generator.choice(
            [name for name in source.namelist() if name.startswith("xl/") and "theme" not in name]
        )
        for name in source.namelist():
            member = source.read(name)
            target.writestr(name, _mutate_bytes(member, generator) if name == mutated_name else member)
    return stream.getvalue()


def _iter_json_entries(container: Any) -> Iterator[tuple[Any, Any]]:
    """Yield every nested container with each of its keys. Only the first three items of a list are visited."""
    for key in list(container) if isinstance(container, dict) else range(min(3, len(container))):
        yield container, key
        if isinstance(container[key], dict | list) and key != "history":
            yield from _iter_json_entries(container[key])


def _mutate_array(array: np.ndarray, generator: random.Random) -> np.ndarray:
    array = np.atleast_1d(array).copy()
    match generator.randrange(9):
        case 0:
            return array[: generator.choice([0, 1, len(array) // 2, -1])]
        case 1:
            return np.concatenate([array, array], axis=-1)
        case 2:
            return generator.choice([array.T, array.reshape(-1), array[None], array[::-1]])
        case 3:
            return array.astype(generator.choice([np.int8, np.int32, np.int64, np.float16, np.float64]))
    if array.dtype.kind in "iu":
        bounds = np.iinfo(array.dtype)
        extreme_values = [0, 1, bounds.min, bounds.max, bounds.max // 99]
    else:
        extreme_values = [0, -1, 1e30, -1e30, np.nan, np.inf]
    strided_slice = slice(generator.randrange(array.size + 1), None, 99)
    selection = generator.choice([slice(None), slice(0, 1), slice(-1, None), strided_slice])
    array.reshape(-1)[selection] = generator.choice(extreme_values)
    return array
