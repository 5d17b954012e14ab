"""The size limits, lowered so that small files exceed them."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

import baobian
from baobian.tables import limits
from baobian.tables.datasets import read_texts
from baobian.tables.options import ReadOptions


@pytest.mark.parametrize("limit_name", ["MAX_MODEL_BYTES", "MAX_MODEL_HEADER_BYTES"])
def test_model_over_size_limit_is_neither_loaded_nor_saved(model, tmp_path, monkeypatch, limit_name):
    model.save(tmp_path / "m")
    monkeypatch.setattr(limits, limit_name, 100)
    for operation in (baobian.load, model.save):
        with pytest.raises(baobian.BaobianError, match="100 bytes") as error:
            operation(tmp_path / "m")
        assert ("header" in str(error.value)) == ("HEADER" in limit_name)


def build_xlsx():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["text", *["long " * 2000] * 100])
    return stream.getvalue()


def build_xls():
    stream, workbook = io.BytesIO(), xlwt.Workbook()
    sheet = workbook.add_sheet("reviews")
    sheet.write(0, 0, "text")
    sheet.write(99, 99, "stray")
    workbook.save(stream)
    return stream.getvalue()


def build_parquet():
    stream = io.BytesIO()
    pq.write_table(pa.table({"text": ["short"] * 50 + ["long " * 2000]}), stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("build_file", "limit_name", "sufficient_limit", "exceeded_limit"),
    [
        (build_xlsx, "MAX_WORKBOOK_FILE_BYTES", 10_000, 1000),
        # One shared string is stored once and referenced 100 times.
        (build_xlsx, "MAX_WORKBOOK_UNCOMPRESSED_BYTES", 1_100_000, 900_000),
        (build_xls, "MAX_WORKBOOK_CELLS", 10_000, 9999),
        (build_parquet, "MAX_ROW_CHARACTERS", 10_000, 9999),
    ],
)
def test_table_is_rejected_only_over_limit(
    tmp_path, monkeypatch, build_file, limit_name, sufficient_limit, exceeded_limit
):
    path, options = tmp_path / "in", ReadOptions(text_column="1")
    path.write_bytes(build_file())
    monkeypatch.setattr(limits, limit_name, sufficient_limit)
    assert read_texts([path], options)
    monkeypatch.setattr(limits, limit_name, exceeded_limit)
    with pytest.raises(baobian.BaobianError, match=f"{exceeded_limit:,}"):
        read_texts([path], options)
