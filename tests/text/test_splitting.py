import numpy as np
import pytest

from baobian.text.splitting import split_clauses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("物流很快，但是噪音太大", ["物流很快", "噪音太大"]),
        ("3天后追评：发霉了 客服不理人", ["发霉了", "客服不理人"]),
        ("外观：好看 待机时间：很长\n【音质】一般", ["好看", "很长", "一般"]),
        ("Pros: light. It cost 1,000.50 at 10:30", ["light", "It cost 1,000.50 at 10:30"]),
        (
            "Soft and warm but the zip broke early and it pills",
            ["Soft and warm", "the zip broke early", "it pills"],
        ),
        ("Tiny room No hot water when I came", ["Tiny room", "No hot water when I came"]),
        ("Short walk to Soho for lunch Good beds", ["Short walk to Soho for lunch", "Good beds"]),
        ("I sent it back last week: it leaked", ["I sent it back last week", "it leaked"]),
        ("... 👍", []),
    ],
)
def test_split_clauses_returns_clauses_without_headings(text, expected):
    clauses = split_clauses(["", text])
    assert clauses.get_strings(np.arange(len(clauses.rows))) == expected


def test_split_clauses_bounds_the_length_of_unpunctuated_text():
    assert np.diff(split_clauses(["长" * 1000]).token_ranges).max() <= 28
