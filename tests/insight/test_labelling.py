import csv
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.model.annotation import Annotator
from baobian.tables import frames
from baobian.tables.options import ReadOptions

COLUMNS = {
    "订单号": [11, 12, 13, 14],
    "评论时间": [datetime(2024, 1, 5), None, datetime(2024, 2, 5), datetime(2024, 3, 5)],
    "评论内容": [None, "物流很快，质量很好", "系统默认好评", "质量不错，很满意"],
    "追评": [None, None, None, "用了两天就坏了，太差了，退货"],
}
FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def convert_to_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False) if isinstance(frame, pd.DataFrame) else pa.table(frame)


@pytest.fixture(scope="module")
def expected_rows(tmp_path_factory):
    """The rows that `predict` writes for COLUMNS."""
    directory = tmp_path_factory.mktemp("predict")
    pd.DataFrame(COLUMNS).to_csv(directory / "input.csv", index=False)
    Annotator(baobian.load()).label_file(directory / "input.csv", ReadOptions(), directory / "output.csv")
    return list(csv.DictReader((directory / "output.csv").read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("create_frame", FRAME_TYPES)
def test_label_frame_returns_same_type_with_columns_of_predict(create_frame, expected_rows):
    frame = create_frame(COLUMNS)
    result = baobian.label_frame(frame)
    table = convert_to_arrow(result)
    assert (type(result), frame.shape, table.column_names) == (type(frame), (4, 4), list(expected_rows[0]))
    assert table["sentiment"].to_pylist() == [None, "positive", None, "negative"]
    for name in table.column_names[4:]:
        expected_values = [row[name] or None for row in expected_rows]
        if name not in ("sentiment", "status"):
            expected_values = pytest.approx([value and float(value) for value in expected_values], abs=1e-4)
        assert table[name].to_pylist() == expected_values


@pytest.mark.parametrize("create_frame", FRAME_TYPES[:3])
@pytest.mark.parametrize("row_count", [0, 1, 4])
@pytest.mark.parametrize("labels", [("bad", "good"), (-1, 1), (False, True), (0.5, 1.5)])
def test_label_frame_column_types_are_independent_of_missing_values(create_frame, row_count, labels):
    model = baobian.train(["太差", "很好"], labels, "linear")
    frame = create_frame(COLUMNS)[:row_count]
    table = convert_to_arrow(baobian.label_frame(frame, model, text_column="评论内容", aspects="product"))
    types = {field.name: str(field.type).removeprefix("large_").removesuffix("_view") for field in table.schema}
    label_type = str(pa.array(labels).type)
    assert {types[name] for name in types if name.startswith(("sentiment", "aspect_"))} == {label_type}
    assert {types[name] for name in types if name.startswith(("status", "clause_"))} == {"string"}
    assert {types[name] for name in types if name.startswith(("confidence", "p_"))} == {"double"}
    assert table["sentiment"].to_pylist()[:2] == [None, labels[1]][:row_count]


@pytest.mark.parametrize("create_frame", FRAME_TYPES[:3])
def test_label_frame_returns_nullable_integer_ratings(create_frame, monkeypatch):
    monkeypatch.setattr(
        Annotator,
        "compute_columns",
        lambda _, texts, *__: {"predicted_rating": np.array([-1, 5, -1, 1])[: len(texts)]},
    )
    column = convert_to_arrow(baobian.label_frame(create_frame(COLUMNS)))["predicted_rating"]
    assert (column.type, column.to_pylist()) == (pa.int64(), [None, 5, None, 1])


@pytest.mark.parametrize("create_frame", FRAME_TYPES)
def test_label_frame_is_independent_of_batch_size(create_frame, monkeypatch):
    expected = convert_to_arrow(baobian.label_frame(create_frame(COLUMNS)))
    monkeypatch.setattr(frames, "_BATCH_ROW_COUNT", 3)
    actual = baobian.label_frame(create_frame(COLUMNS), text_column=["评论内容", "追评"])
    assert convert_to_arrow(actual).equals(expected)


def test_label_frame_keeps_pandas_index_dtypes_and_conflicting_columns():
    index = pd.MultiIndex.from_arrays([["b", "a", "b"], [2, 1, 2]], names=["shop", None])
    frame = pd.DataFrame(
        {
            "review": ["awful, broke at once", pd.NA, 666],
            "sentiment": pd.Categorical(["x", "y", "x"]),
            7: [np.zeros(2)] * 3,
        },
        index,
    )
    frame.insert(3, 7, [1, 2, 3], allow_duplicates=True)
    result = baobian.label_frame(frame)
    pd.testing.assert_frame_equal(result.iloc[:, :4], frame)
    assert (result["sentiment_2"].iloc[0], result["status"].iloc[1]) == ("negative", "empty")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"text": pd.Categorical(["太差了", None])}),
        pd.DataFrame({"text": pd.array(["太差了", None], "string[pyarrow]")}),
        pd.DataFrame({"text": ["太差了".encode(), None]}),
        pd.DataFrame([["太差了"], [None]]),
        pl.DataFrame({"text": ["太差了", None]}, {"text": pl.Categorical}),
        pl.DataFrame({"id": [1, 2], "review": [{"text": "太差了"}, None]}),
        pa.table({"text": pa.chunked_array([[], ["太差了"], [None]], pa.string()).dictionary_encode()}),
    ],
)
def test_label_frame_reads_each_column_representation(frame):
    assert convert_to_arrow(baobian.label_frame(frame))["sentiment"].to_pylist() == ["negative", None]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([["很好"]], "type list"),
        ([pl.LazyFrame(COLUMNS)], "type LazyFrame"),
        ([pd.DataFrame(COLUMNS), "评论内容"], "`text_column`"),
        ([pd.DataFrame({"id": [1, 2], "price": [3.5, 4.5]})], "no review column"),
    ],
)
def test_label_frame_rejects_invalid_input(arguments, expected_message):
    with pytest.raises(BaobianError, match=expected_message):
        baobian.label_frame(*arguments)


@pytest.mark.parametrize("create_frame", FRAME_TYPES[:3])
def test_audit_of_frame_equals_audit_of_its_columns(create_frame):
    texts, labels = make_reviews(60)
    classes = [int(label == "positive") for label in labels]
    frame = create_frame({"id": list(range(60)), "review": texts, "label": classes})
    assert baobian.audit(frame, test=frame[:5]) == baobian.audit(texts, classes, texts[:5])


def test_audit_of_frame_converts_ratings_to_labels():
    texts, labels = make_reviews(60)
    frame = pd.DataFrame({"a": texts, "b": [5 if label == "positive" else 1 for label in labels]})
    result = baobian.audit(frame, text_column="a", label_column="b", ratings="1-3=bad,4-5=good")
    assert result.classes["good"] == labels.count("positive")


@pytest.mark.parametrize("create_frame", [*FRAME_TYPES[:3], lambda columns: pd.DataFrame(columns).set_index("date")])
def test_report_of_frame_equals_report_of_its_file(create_frame, tmp_path):
    texts, labels = make_reviews(90)
    columns = {
        "date": [datetime(2024, 1 + row % 6, 15) for row in range(90)],
        "product": [f"Model {'ABC'[row % 3]}" for row in range(90)],
        "rating": [5 if label == "positive" else 1 for label in labels],
        "review": texts,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "reviews.csv", index=False)
    expected, actual = (
        baobian.report(source).as_dict() for source in (tmp_path / "reviews.csv", create_frame(columns))
    )
    assert {key for key in expected if expected[key] != actual[key]} == {"source", "sources"}


@pytest.mark.parametrize(("text_column", "expected"), [(0, "negative"), (1, "positive"), (pd.Index([1]), "positive")])
def test_label_frame_selects_integer_column_names(text_column, expected):
    frame = pd.DataFrame([["It broke at once", "I love it"]])
    assert baobian.label_frame(frame, text_column=text_column).sentiment.tolist() == [expected]
