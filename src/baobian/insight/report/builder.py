"""Construction of a report from files or tables."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from baobian.insight.report.agreement import build_rating_agreement
from baobian.insight.report.analysis import Analysis
from baobian.insight.report.aspects import build_aspects, find_aspects, select_pack
from baobian.insight.report.categories import MAX_GROUP_COUNT
from baobian.insight.report.classes import map_labels_to_classes
from baobian.insight.report.groups import build_groups
from baobian.insight.report.options import ReportOptions
from baobian.insight.report.periods import PeriodBins, find_implausible_dates, validate_period_unit
from baobian.insight.report.result import Report
from baobian.insight.report.reviews import COUNTED, OUT_OF_DOMAIN, STATUS_NAMES, UNSURE, Reviews, sample_rows
from baobian.insight.report.scanning import ReviewScanner
from baobian.insight.report.schema import ClassProportions, RatingAgreement
from baobian.insight.report.themes import build_themes, find_themes
from baobian.insight.report.topics import Topics
from baobian.insight.report.trend import build_trend
from baobian.insight.report.urgent import find_urgent_reviews
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.theme_file import load_themes
from baobian.model.model import Model, load
from baobian.model.packs import get_pack_path, load_pack
from baobian.model.scoring import score_polarities
from baobian.stats.proportions import Proportion
from baobian.tables.frames import convert_frame_to_table, is_frame
from baobian.tables.limits import SAMPLE_ROWS
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import NEGATIVE
from baobian.tables.readers import open_tables
from baobian.tables.table import Table, format_count, quote_value
from baobian.utils.array_types import BoolArray, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

type FileTables = tuple[str, Sequence[Table]]  # The name of a file, and its sheets.

_HAN_PATTERN = re.compile(r"[\u4e00-\u9fff]")
_SHARE_SAMPLE_SIZE = 20_000
# Thresholds of the notices.
_MIN_REVIEW_COUNT = 30
_MAX_OUT_OF_DOMAIN_FRACTION, _MAX_UNSURE_FRACTION, _MAX_OPPOSITE_FRACTION = 0.1, 0.3, 0.2


def report(path: Any, model: Model | None = None, **options: Any) -> Report:
    """Build the report of one or more files of reviews, or of a data frame.

    Args:
        path: An input file, a list of them, or a pandas, Polars or Arrow table. Rows that an earlier file
            also has are counted once.
        model: The model that labels the reviews. Defaults to the bundled model.
        **options: Fields of `ReportOptions`, such as `by` and `date`, and of `ReadOptions`, such as
            `text_column` and `encoding`.

    Returns:
        The report.

    Raises:
        BaobianError: If a file cannot be read, there is no review, or an option is invalid.
    """
    read_options = ReadOptions(
        **{option.name: options.pop(option.name) for option in fields(ReadOptions) if option.name in options}
    )
    report_options = ReportOptions(**options)
    paths = [] if is_frame(path) else [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    files = convert_frame_to_table(path) if is_frame(path) else open_files(paths, read_options)
    result = build_report(files, model or load(), read_options, report_options)
    input_paths = map(Path, filter(None, (*paths, get_pack_path(report_options.aspects), report_options.theme_file)))
    return replace(result, input_paths=tuple(each if str(each) == "-" else each.absolute() for each in input_paths))


def open_files(paths: list[Path], read_options: ReadOptions) -> Iterator[FileTables]:
    """Open each of `paths` in turn. Files with equal names are named by their paths."""
    name_counts = Counter(path.name for path in paths)
    for path in paths:
        name = str(path) if name_counts[path.name] > 1 else path.name
        with open_tables(path, read_options, score_polarities) as tables:
            for table in tables:
                table.name = table.name.replace(path.name, name, 1)
            yield (name if len(tables) > 1 else tables[0].name), tables


def build_report(
    files: Table | Iterable[FileTables],
    model: Model,
    read_options: ReadOptions | None = None,
    options: ReportOptions | None = None,
    *,
    skip_json_sections: bool = False,
) -> Report:
    """Build the report of open tables, reading each once.

    Args:
        files: One table, or the name and the tables of each file.
        model: The model that labels the reviews.
        read_options: Selects the text column and, with `label_column`, the rating column.
        options: The report's options.
        skip_json_sections: Whether to skip what only the JSON has: phrases, and aspects of an unnamed pack.

    Returns:
        The report.

    Raises:
        BaobianError: If there is no review, or an option is invalid.
    """
    options = options or ReportOptions()
    validate_period_unit(options.period)
    label_mapping = map_labels_to_classes(model.class_names, options.negative, options.positive)
    pack = None if options.aspects in (None, "none") else load_pack(options.aspects)
    known_themes = load_themes(options.theme_file) if options.theme_file else None
    scanner = ReviewScanner(model, label_mapping, read_options or ReadOptions(), options)
    for name, tables in [(files.name, [files])] if isinstance(files, Table) else files:
        scanner.add_file(name, tables)
    reviews = scanner.build_reviews()
    _check_dates(scanner, is_requested=options.date is not None)
    is_misdated = find_implausible_dates(reviews.days * reviews.is_analyzed, date.today().toordinal())
    reviews.days[is_misdated] = 0
    days = reviews.days[reviews.is_analyzed & (reviews.days > 0)]

    has_negative_class = NEGATIVE in reviews.class_names
    shows_aspects = pack is not None and has_negative_class
    if options.aspects is None and has_negative_class and not skip_json_sections:
        pack = select_pack(reviews, model)
    pack = pack if has_negative_class else None
    theme_set = discover_themes(scanner.theme_sampler.get_sample(), known_themes)
    themes = find_themes(reviews, theme_set, keep_unmatched=known_themes is not None)
    analysis = Analysis(
        reviews,
        PeriodBins.from_days(days, options.period) if len(days) else None,
        themes,
        find_aspects(reviews, model, label_mapping, pack) if pack else Topics(reviews, reviews.is_counted),
    )
    phrases = {}
    if not skip_json_sections:
        from baobian.insight.report.phrases import find_phrases_by_class  # Loads the Chinese dictionary.

        phrases = find_phrases_by_class(reviews)

    status_counts = np.bincount(reviews.statuses, minlength=len(STATUS_NAMES)).tolist()
    class_counts = [reviews.count_classes(reviews.statuses == status) for status in range(len(STATUS_NAMES))]
    out_of_domain_count = int(((reviews.statuses == UNSURE) & reviews.has_flag(OUT_OF_DOMAIN)).sum())
    is_complaint = reviews.is_counted & reviews.is_negative
    agreement, (groups, worst_group) = build_rating_agreement(reviews), build_groups(analysis)
    return Report(
        source=", ".join(scanner.file_names),
        sources=reviews.sources,
        language=_detect_language(reviews),
        columns=scanner.column_names,
        text_columns=list(scanner.text_column_names),
        labels=label_mapping,
        rows=len(reviews.statuses),
        reviews=status_counts[COUNTED],
        left_out=dict(zip(STATUS_NAMES[1:], status_counts[1:], strict=True)),
        predicted={
            name: {
                status: int(counts[index])
                for status, counts in zip(STATUS_NAMES, class_counts, strict=True)
                if status not in ("empty", "placeholder")
            }
            for index, name in enumerate(reviews.class_names)
        },
        undated=int((reviews.is_counted & (reviews.days == 0)).sum()) if scanner.date_parser else 0,
        misdated=(np.flatnonzero(is_misdated) + 1).tolist(),
        ungrouped=int((reviews.is_counted & (reviews.groups < 0)).sum()) if reviews.group_names else 0,
        unfamiliar=out_of_domain_count,
        notices=_list_notices(scanner, reviews, agreement, out_of_domain_count),
        shares=reviews.compute_shares(class_counts[COUNTED]),
        estimated_shares=_estimate_shares(reviews, model, label_mapping),
        negative_with_unsure=_compute_proportion(reviews.is_negative, reviews.is_analyzed)
        if has_negative_class
        else None,
        groups=groups,
        worst_group=worst_group,
        trend=build_trend(analysis),
        themes=build_themes(analysis, theme_set),
        complaints_without_theme=_compute_proportion(~themes.has_complaint, is_complaint),
        to_answer=find_urgent_reviews(reviews),
        aspects=build_aspects(analysis, pack) if pack else [],
        phrases=phrases,
        stars=agreement,
        analysis=analysis,
        theme_set=theme_set,
        shows_aspects=shows_aspects,
    )


def _compute_proportion(mask: BoolArray, population_mask: BoolArray) -> Proportion:
    return Proportion.from_counts(int((mask & population_mask).sum()), int(population_mask.sum()))


def _estimate_shares(reviews: Reviews, model: Model, label_mapping: dict[str, str]) -> ClassProportions:
    """Estimate the class shares of the counted and unsure reviews, corrected for the model's errors."""
    probabilities = reviews.probabilities[sample_rows(reviews.is_analyzed, _SHARE_SAMPLE_SIZE)].astype(np.float64)
    classes = [reviews.class_names.index(name) for name in label_mapping.values()]
    cumulative_shares = np.bincount(classes, model.estimate_shares(probabilities)).cumsum()
    # Rounding the cumulative counts preserves their total.
    cumulative_counts: Int64Array = np.rint(cumulative_shares * int(reviews.is_analyzed.sum())).astype(np.int64)
    return reviews.compute_shares(np.ediff1d(cumulative_counts, to_begin=cumulative_counts[0]))


def _detect_language(reviews: Reviews) -> str:
    rows = sample_rows(reviews.is_analyzed, SAMPLE_ROWS).tolist()
    chinese_count = sum(bool(_HAN_PATTERN.search(reviews.texts.read_text(row))) for row in rows)
    return "zh" if 2 * chinese_count > len(rows) else "en"


def _list_notices(
    scanner: ReviewScanner, reviews: Reviews, agreement: RatingAgreement | None, out_of_domain_count: int
) -> list[str]:
    total, review_count = int(reviews.is_analyzed.sum()), int(reviews.is_counted.sum())
    notices = {
        "unfamiliar": out_of_domain_count > _MAX_OUT_OF_DOMAIN_FRACTION * total,
        "unsure": total - review_count - out_of_domain_count > _MAX_UNSURE_FRACTION * total,
        "disagrees": agreement is not None and agreement.opposite.low > _MAX_OPPOSITE_FRACTION,
        "few": review_count < _MIN_REVIEW_COUNT,
        "labels": NEGATIVE not in reviews.class_names,
        "scale": scanner.has_invalid_scale,
        "groups": len(reviews.group_names) == MAX_GROUP_COUNT,
        "yearless": scanner.yearless_count > 0,
    }
    return [name for name, applies in notices.items() if applies]


def _check_dates(scanner: ReviewScanner, is_requested: bool) -> None:
    """Log unparsable dates, or raise if a column that the user requested has no valid date."""
    parser = scanner.date_parser
    if not parser or parser.first_invalid_cell is None:
        return
    message = (
        f"No date can be read in {format_count(parser.invalid_count, 'cell')} of {quote_value(parser.name)}, "
        f"such as {quote_value(parser.first_invalid_cell)}."
    )
    if scanner.yearless_count:
        message += f" The year is missing in {format_count(scanner.yearless_count, 'cell')}."
    if is_requested and not parser.parsed_count:
        raise BaobianError(f"{message} Set {{parameter}} to a column of dates like 2021-08-10.", parameter_name="date")
    log_info(f"{message} Those rows are excluded from the trend only.")
