from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baobian import BaobianError
from baobian.tables.dates import DateColumnParser, parse_date_candidates


def parse_dates(*batches, order=None):
    parser = DateColumnParser("when", order)
    ordinals = [row for batch in batches for row in parser.parse_batch(batch)]
    return [
        str(date.fromordinal(row[parser.resolve_order_index()])) if row[parser.resolve_order_index()] else None
        for row in ordinals
    ]


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "2021-08-10",
            "2021/8/10 7:30",
            "2021.8.10",
            " 2021 / 8 / 10 ",
            "２０２１－０８－１０",
            "'2021-08-10",
        ],
        *[
            "2021-08-10T23:30:00+08:00",
            "2021-08-10T07:30:00.123Z",
            "2021-08-10 7:30 PM",
            "2021-08-10 07:30:00 -0500",
        ],
        *[
            "2021年8月10日",
            "2021年08月10日 下午3:20",
            "21年8月10号",
            "二〇二一年八月十日",
            "发布于2021-08-10",
            "2021年8月10日7时",
        ],
        *[
            "20210810",
            "20210810073000",
            "20210810 073000",
            "44418",
            "44418.75",
            "44418,75",
            "1628580600",
            "1628580600000",
        ],
        *["Aug 10, 2021", "10 August 2021", "10-Aug-21", "August 10th, 2021", "2021-Aug-10", "10AUG2021"],
        *["Tue Aug 10 07:30:00 +0000 2021", "Reviewed in the United States on August 10, 2021"],
        str(datetime(2021, 8, 10, 7, 30)),
    ],
)
def test_date_parser_accepts_common_formats(cell):
    assert parse_dates([cell]) == ["2021-08-10"]


@pytest.mark.parametrize("cell", ["2021-08", "2021年8月", "August 2021", "8/2021", "202108"])
def test_date_parser_maps_year_and_month_to_first_day(cell):
    assert parse_dates([cell]) == ["2021-08-01"]


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "3天前",
        "8月10日",
        "08-10",
        "2021",
        "5",
        "2021-02-30",
        "0000-00-00",
        "1970-01-01",
        "v1.2.10",
        "1e400",
    ],
)
def test_parse_date_candidates_returns_zeros_for_non_date(cell):
    assert not any(parse_date_candidates(cell))


def test_date_parser_infers_order_from_later_batch():
    assert parse_dates(["01/02/2024"], ["13/02/2024"]) == ["2024-02-01", "2024-02-13"]
    assert parse_dates(["01/02/2024"], ["2/13/24", "2024-03-04"]) == [
        "2024-01-02",
        "2024-02-13",
        "2024-03-04",
    ]
    assert parse_dates(["03/03/2024"]) == ["2024-03-03"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-05-06", "01/02/2024"], "'01/02/2024' in data row 2.*`date_order` to dmy or mdy"),
        (["21/08/10"], "`date_order` to dmy or ymd"),
        (["13/02/2024", "02/13/2024"], "mixed orders.*`date_order`"),
    ],
)
def test_date_parser_raises_when_order_is_ambiguous_or_mixed(cells, message):
    with pytest.raises(BaobianError, match=message):
        parse_dates(cells)


def test_date_parser_with_explicit_order_counts_invalid_cells():
    parser = DateColumnParser("when", "mdy")
    ordinals = parser.parse_batch(["01/02/2024", "13/02/2024", "n/a"])[:, parser.resolve_order_index()]
    assert ordinals.tolist() == [date(2024, 1, 2).toordinal(), 0, 0]
    assert (parser.invalid_count, parser.first_invalid_cell) == (1, "13/02/2024")


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2079, 12, 31)),
    st.sampled_from(
        [
            *[
                ("%d.%m.%Y %H:%M", "dmy"),
                ("%m/%d/%y %I:%M %p", "mdy"),
                ("%y-%m-%d", "ymd"),
                ("%m %d, %Y", "mdy"),
            ],
            *[
                ("%Y%m%d", None),
                ("%a, %d %b %Y %H:%M:%S GMT", None),
                ("%B %d, %Y", None),
                ("%Y-%m-%dT%H:%M", None),
            ],
        ]
    ),
)
def test_date_parser_inverts_strftime(timestamp, format_and_order):
    assert parse_dates([timestamp.strftime(format_and_order[0])], order=format_and_order[1]) == [str(timestamp.date())]


@given(st.text("0123456789٣²/-.,: 年月日十二augT+", max_size=24))
def test_parse_date_candidates_returns_zero_or_date_in_supported_range(cell):
    assert all(ordinal == 0 or 1980 <= date.fromordinal(ordinal).year < 2080 for ordinal in parse_date_candidates(cell))
