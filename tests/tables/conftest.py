import logging

import pytest

from baobian.tables import limits
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table


@pytest.fixture
def write_file(tmp_path):
    """A function that writes bytes or UTF-8 text to a temporary file and returns its path."""

    def write_file(content, name="reviews.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_rows(write_file):
    """A function that returns the header and the data rows of a file with the given content."""

    def read_rows(content, name="reviews.csv", **options):
        with open_table(write_file(content, name), ReadOptions(**options)) as table:
            return [table.columns, *(row for rows in table.iter_batches() for row in rows)]

    return read_rows


@pytest.fixture
def read_dataset(write_file):
    """A function that returns the `LabelledTexts` of a CSV file with the given content."""

    def read_dataset(content, ratings=None, **options):
        return read_labelled_texts([write_file(content)], ReadOptions(**options), ratings)

    return read_dataset


@pytest.fixture
def info_log(caplog):
    caplog.set_level(logging.INFO, "baobian")
    return caplog


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 256)
