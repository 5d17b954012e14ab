import csv
import datetime
import io
import json
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from baobian.model.annotation import Annotator
from baobian.tables import limits
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.tables.writers import open_writer
from baobian.tables.writers.vectors import write_vectors
from baobian.utils import extras
from baobian.utils.errors import BaobianError

NOON = datetime.datetime(2024, 5, 1, 12)
TYPED_TABLE = pa.table(
    {
        "id": pa.array([2**63 + 1, 2, None], pa.uint64()),
        "review": ["很好 满意", None, "awful broken"],
        "stars": pa.array([5, None, 1], pa.int8()),
        "price": pa.array([Decimal("1.10"), None, Decimal("0.00")], pa.decimal128(9, 2)),
        "weight": pa.array([0.1, float("inf"), None], pa.float32()),
        "bought": pa.array([NOON, None, NOON], pa.timestamp("ns")),
        "zoned": pa.array([NOON, None, NOON], pa.timestamp("ms", "Asia/Shanghai")),
        "exact": pa.array([1, None, 2], pa.timestamp("ns")),
        "born": [datetime.date(1850, 1, 2), None, datetime.date(2000, 1, 2)],
        "shop": pa.array(["a", "b", "a"]).dictionary_encode(),
        "tags": [["x", "y"], [], None],
        "buyer": [{"age": float("nan"), "vip": True}, None, {"age": 3.0, "vip": False}],
        "photo": [b"\xff\x00", "文".encode(), None],
        "counts": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    }
)


@pytest.fixture
def write_parquet(tmp_path):
    def write_parquet(table, **options):
        pq.write_table(table, tmp_path / "in.parquet", **options)
        return tmp_path / "in.parquet"

    return write_parquet


@pytest.fixture
def label_file(model, tmp_path):
    def label_file(source, suffix=".parquet"):
        with open_table(source, ReadOptions()) as table:
            Annotator(model).label_tables([table], ReadOptions(), tmp_path / f"out{suffix}")
        return tmp_path / f"out{suffix}"

    return label_file


@pytest.mark.parametrize("rows", [3, 0])
def test_parquet_round_trip_preserves_types_and_values(write_parquet, label_file, monkeypatch, rows):
    monkeypatch.setattr(limits, "BATCH_ROWS", 2)
    source = write_parquet(TYPED_TABLE.slice(0, rows))
    before, after = pq.read_table(source), pq.read_table(label_file(source))
    assert after.select(before.column_names).schema == before.schema
    assert repr(after.select(before.column_names).to_pylist()) == repr(before.to_pylist())  # NaN != NaN.
    assert after.schema.types[-6:] == [pa.string(), *[pa.float64()] * 4, pa.string()]
    assert after["sentiment"].to_pylist() == ["positive", None, "negative"][:rows]
    assert after["confidence"].is_null().to_pylist() == [False, True, False][:rows]


def test_parquet_writer_preserves_types_of_selected_rows(write_parquet, tmp_path):
    source, path = write_parquet(TYPED_TABLE.drop_columns("buyer")), tmp_path / "selected.parquet"
    with open_table(source, ReadOptions()) as table, open_writer(path, table.columns, ["why"]) as writer:
        rows = [row for rows in table.iter_batches() for row in rows]
        writer.write_rows([rows[2], rows[0]], [["last", "first"]])
    assert pq.read_table(path).drop_columns("why").to_pylist() == pq.read_table(source).take([2, 0]).to_pylist()
    assert pq.read_schema(path).types[:-1] == pq.read_schema(source).types


def test_parquet_input_keeps_exact_values_in_other_formats(write_parquet, label_file):
    source = write_parquet(TYPED_TABLE)
    first, second, _ = csv.DictReader(label_file(source, ".csv").read_text("utf-8-sig").splitlines())
    assert list(first.values())[:14] == [
        *["9223372036854775809", "很好 满意", "5", "1.10", "0.1", "2024-05-01 12:00:00"],
        *["2024-05-01 20:00:00+08:00", "1970-01-01 00:00:00.000000001", "1850-01-02", "a", '["x", "y"]'],
        *['{"age": null, "vip": true}', "/wA=", '[["a", 1]]'],
    ]
    assert (second["photo"], second["stars"], second["status"]) == ("文", "", "empty")
    lines = label_file(source, ".jsonl").read_text("utf-8").splitlines()
    first, second, _ = (json.loads(line, parse_constant=pytest.fail) for line in lines)
    assert (first["id"], first["price"], first["tags"], second["weight"]) == (
        2**63 + 1,
        1.1,
        ["x", "y"],
        "inf",
    )
    first = dict(zip(*list(openpyxl.load_workbook(label_file(source, ".xlsx")).active.values)[:2], strict=True))
    assert (first["bought"], first["zoned"], first["born"]) == (
        NOON,
        "2024-05-01 20:00:00+08:00",
        "1850-01-02",
    )


def test_parquet_writer_stores_cells_of_other_formats_as_strings(write_file, label_file):
    result = pq.read_table(label_file(write_file("id,text,id,sentiment\n007,很好,=1,mine\n".encode("gbk"))))
    assert list(result.to_pylist()[0].items())[:5] == [
        *{"id": "007", "text": "很好", "id_2": "=1", "sentiment": "mine", "sentiment_2": "positive"}.items()
    ]
    result = pq.read_table(label_file(write_file('{"text": "a\\ud800", "n": 1.10}\n{"text": "b"}\n', "in.jsonl")))
    assert result.select(["text", "n"]).to_pydict() == {"text": ["a\\ud800", "b"], "n": ["1.10", None]}


def test_parquet_writer_keeps_pandas_metadata_and_drops_spark_metadata(write_parquet, label_file):
    frame = pd.DataFrame({"text": ["great", "awful"], "n": pd.array([1, None], "Int64")}, index=[7, 3])
    table = pa.Table.from_pandas(frame)
    spark = b"org.apache.spark.sql.parquet.row.metadata"
    path = label_file(write_parquet(table.replace_schema_metadata(table.schema.metadata | {spark: b"{}"})))
    pd.testing.assert_frame_equal(pd.read_parquet(path)[["text", "n"]], frame)
    assert spark not in pq.read_metadata(path).metadata


def test_read_labelled_texts_maps_parquet_ratings_to_labels(write_parquet):
    assert read_labelled_texts([write_parquet(TYPED_TABLE)], ReadOptions()).labels == [
        "positive",
        None,
        "negative",
    ]


def test_parquet_batches_and_row_groups_respect_byte_limits(write_parquet, label_file, monkeypatch):
    monkeypatch.setattr(limits, "PARQUET_BATCH_BYTES", 10_000)
    monkeypatch.setattr(limits, "PARQUET_ROW_GROUP_BYTES", 30_000)
    source = write_parquet(pa.table({"text": ["great " * 200] * 100}))  # Stored once, in a dictionary.
    with open_table(source, ReadOptions()) as table:
        assert max(map(len, table.iter_batches())) == 8
    metadata = pq.read_metadata(label_file(source))
    assert (metadata.num_rows, metadata.num_row_groups) == (100, 5)


def test_open_parquet_reads_non_seekable_stream(write_parquet, monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(write_parquet(TYPED_TABLE).read_bytes())))
    assert read_labelled_texts([Path("-")], ReadOptions()).texts == ["很好 满意", "", "awful broken"]


def test_open_parquet_rejects_corrupt_file(write_parquet, read_rows):
    valid_content = write_parquet(TYPED_TABLE, compression=None).read_bytes()
    for content in (valid_content[:-30], valid_content.replace("满意".encode(), b"\xff" * 6)):
        with pytest.raises(BaobianError, match="truncated or corrupt"):
            read_rows(content, "in.parquet")


def test_parquet_io_without_pyarrow_names_the_extra(write_parquet, read_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(BaobianError, match=r"baobian\[parquet\]"):
        read_rows(write_parquet(TYPED_TABLE).read_bytes())
    with (
        pytest.raises(BaobianError, match=r"baobian\[parquet\]"),
        open_writer(tmp_path / "a.parquet", [], []),
    ):
        pass


def test_write_vectors_stores_one_parquet_list_column(tmp_path):
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2)
    write_vectors(vectors, tmp_path / "v.parquet")
    assert pq.read_table(tmp_path / "v.parquet")["vector"].to_pylist() == vectors.tolist()


def test_parquet_passes_through_pandas_periods_and_formats_them_in_csv(tmp_path, label_file):
    frame = pd.DataFrame({"text": ["good", "bad"], "month": pd.PeriodIndex(["2024-01", None], freq="M")})
    frame.to_parquet(tmp_path / "in.parquet")
    assert pd.read_parquet(label_file(tmp_path / "in.parquet"))[["text", "month"]].equals(frame)
    assert "good,2024-01," in label_file(tmp_path / "in.parquet", ".csv").read_text("utf-8")


def test_parquet_passes_through_column_without_python_values(write_parquet, label_file):
    column = pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["key", "key"])
    source = write_parquet(pa.table({"text": ["good"], "pair": column}))
    assert pq.ParquetFile(label_file(source)).read()["pair"].chunk(0).equals(column)
    with pytest.raises(BaobianError, match=r"'pair' .* cannot be converted"):
        label_file(source, ".csv")
