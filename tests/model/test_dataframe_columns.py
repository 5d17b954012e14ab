import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import baobian


@pytest.mark.parametrize("cell", [None, np.nan, pd.NA, pd.NaT, 666])
def test_series_apply_accepts_missing_or_numeric_cell(cell):
    model, series = baobian.load(), pd.Series(["太差了", cell], dtype=object)
    assert [labels[0] for labels in series.apply(model.predict)] == model.predict(series).tolist()


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [(("bad", "good"), pl.String), ((0, 1), pl.Int64), ((False, True), pl.Boolean), ((0.5, 1.5), pl.Float64)],
)
def test_sentiments_with_leading_null_become_typed_columns(labels, dtype):
    sentiments = baobian.train(["太差", "很好"], labels, "linear").assess([None, "很好", "太差"]).sentiments
    expected_values = [None, labels[1], labels[0]]
    for series in (pl.Series(sentiments), pl.DataFrame({"a": sentiments})["a"]):
        assert (series.dtype, series.to_list()) == (dtype, expected_values)
    assert pa.array(sentiments).to_pylist() == pickle.loads(pickle.dumps(sentiments)).tolist() == expected_values
    assert pd.Series(sentiments).isna().tolist() == [True, False, False]
    assert (sentiments[0], type(sentiments == labels[1])) == (None, np.ndarray)


@pytest.mark.parametrize("texts", [[], [None, ""]])
def test_sentiments_without_labels_become_polars_string_column(texts):
    series = pl.Series(baobian.load().assess(texts).sentiments)
    assert (series.dtype, series.null_count()) == (pl.String, len(texts))
