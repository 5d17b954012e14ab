"""The options of a report."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from baobian.model.packs import PackSource


@dataclass(frozen=True)
class ReportOptions:
    """The options of a report.

    Attributes:
        by: Name or one-based number of the group column, "file", "sheet" or "none". Detected by default.
        date: Name or one-based number of the date column, or "none". Detected by default.
        date_order: "dmy", "mdy" or "ymd", for ambiguous dates.
        aspects: An aspect pack, or "none". By default, the bundled pack with the most mentions, which
            the page and the workbook do not show.
        ratings: The rating scale, such as "1-4=negative,5-6=neutral,7-10=positive". By default, five stars.
        negative: Model labels to count as negative.
        positive: Model labels to count as positive.
        keep_repeats: Whether to count rows that repeat an earlier row's text, group, date and ids.
        period: "day", "week", "month", "quarter" or "year". By default, it depends on the date range.
        show_contacts: Whether to leave phone numbers and e-mail addresses unmasked.
        theme_file: A saved theme set to apply. Any other theme that is found is marked as new.
    """

    by: str | None = None
    date: str | None = None
    date_order: str | None = None
    aspects: PackSource | None = None
    ratings: str | None = None
    negative: Sequence[str] = ()
    positive: Sequence[str] = ()
    keep_repeats: bool = False
    period: str | None = None
    show_contacts: bool = False
    theme_file: str | os.PathLike[str] | None = None
