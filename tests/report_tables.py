"""Synthetic review tables, and helpers that build reports from them."""

import random
from datetime import date, timedelta
from functools import cache
from itertools import batched

from reviews import make_reviews

import baobian
from baobian.insight.report import ReportOptions, build_report
from baobian.tables.options import ReadOptions
from baobian.tables.table import Table

COLUMNS = ["product", "date", "review", "stars"]
POSITIVE_TEXT, NEGATIVE_TEXT = "物流很好，满意", "噪音大，太差"
# JavaScript that returns the links whose count differs from the number of reviews that they open.
FIND_WRONG_LINKS = """() => {
  loadData();
  return [...document.querySelectorAll("[data-count]")]
    .filter((link) => data.reviews.filter((review) => matchesFilter(review, link.dataset)).length != link.dataset.count)
    .map((link) => link.outerHTML);
}"""


@cache
def train_test_model(*class_labels):
    """Train on synthetic reviews, with `class_labels` in place of negative, neutral and positive."""
    polarities = ["negative", "neutral", "positive"]
    label_by_polarity = dict(zip(polarities, class_labels or polarities, strict=True))
    texts, labels = make_reviews(600)
    return baobian.train(texts, [label_by_polarity[label] for label in labels], method="linear")


def generate_annual_reviews(product, row_count, earlier_rate, recent_rate, seed=0):
    """Return rows dated through 2024. The negative rate changes to `recent_rate` on 1 October."""
    random_generator, rows = random.Random(seed), []
    for index in range(row_count):
        day = date(2024, 1, 1) + timedelta(366 * index // row_count)
        is_negative = random_generator.random() < (recent_rate if day.month >= 10 else earlier_rate)
        rows.append([product, str(day), *((NEGATIVE_TEXT, "1") if is_negative else (POSITIVE_TEXT, "5"))])
    return rows


def build_test_report(rows, columns=COLUMNS, model=None, batch_size=1000, label_column=None, **options):
    """Build a report from in-memory `rows`. `options` are fields of `ReportOptions`."""
    table = Table("synthetic.csv", columns, map(list, batched(rows, batch_size, strict=False)))
    return build_report(
        table, model or train_test_model(), ReadOptions(label_column=label_column), ReportOptions(**options)
    )
