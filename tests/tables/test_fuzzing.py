"""Seeded round trips and mutations. BAOBIAN_FUZZ sets the number of mutations per format."""

import gzip
import os
import random
from collections import Counter

import pytest

from baobian.tables.datasets import read_labelled_texts
from baobian.tables.labels import encode_labels
from baobian.tables.options import ReadOptions
from baobian.tables.writers import open_writer
from baobian.utils.errors import BaobianError

TEXT_FRAGMENTS = [
    "好",
    "good",
    " ",
    ",",
    ";",
    '"',
    '""',
    "\n",
    "\r\n",
    "\r",
    "😀",
    "\\",
    "=",
    "007",
    "\u2028",
    "_x0041_",
    "<&>",
]
BYTE_FRAGMENTS = [
    *(fragment.encode() for fragment in TEXT_FRAGMENTS),
    b"\t",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"{",
    b"}",
    b"[",
    b"]",
    b"",
]
HEADER = ["id", "text", "stars"]


def write_and_read_bytes(path, rows):
    with open_writer(path, HEADER, [], escape_formulas=False) as writer:
        writer.write_rows(rows, [])
    return path.read_bytes()


def generate_rows(random_generator, count):
    texts = ("".join(random_generator.choices(TEXT_FRAGMENTS, k=random_generator.randrange(6))) for _ in range(count))
    return [[f"{index:03}", text, str(random_generator.randint(1, 5))] for index, text in enumerate(texts)]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.xlsx"])
def test_write_then_read_returns_same_rows(read_rows, tmp_path, small_blocks, name):
    for seed in range(4):
        rows = generate_rows(random.Random(seed), 600)
        assert read_rows(write_and_read_bytes(tmp_path / name, rows), name) == [HEADER, *rows]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt", "a.jsonl", "a.json", "a.xlsx", "a.csv.gz"])
def test_mutated_file_yields_rectangular_table_or_baobian_error(read_rows, write_file, tmp_path, name):
    random_generator = random.Random(name)
    source = {"a.txt": "a.tsv", "a.json": "a.jsonl", "a.csv.gz": "a.csv"}.get(name, name)
    valid_content = write_and_read_bytes(tmp_path / source, generate_rows(random_generator, 6))
    if name == "a.json":
        valid_content = b"[" + valid_content.strip().replace(b"\n", b",\n") + b"]"
    if name == "a.csv.gz":
        valid_content = gzip.compress(valid_content, mtime=0)
    outcomes = Counter()
    for _ in range(int(os.environ.get("BAOBIAN_FUZZ", 150))):
        content = bytearray(valid_content)
        for _ in range(random_generator.randint(1, 4)):
            start = random_generator.randrange(len(content) + 1)
            content[start : start + random_generator.choice([0, 1, 1, 20])] = random_generator.choice(
                [*BYTE_FRAGMENTS, random_generator.randbytes(1)]
            )
        try:
            table = read_rows(bytes(content), name)
            assert len(set(map(len, table))) == 1
            outcomes["read"] += 1
            encode_labels(read_labelled_texts([write_file(bytes(content), name)], ReadOptions()).labels)
        except BaobianError:
            outcomes["rejected"] += 1
    assert outcomes["rejected"]
    assert outcomes["read"] or name in ("a.xlsx", "a.csv.gz")  # These formats have checksums.
