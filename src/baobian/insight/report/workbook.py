"""Rendering of a report as an xlsx workbook with native charts."""

import io
import zipfile
from collections.abc import Sequence
from datetime import date
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.findings import FindingWriter
from baobian.insight.report.links import LinkBuilder
from baobian.insight.report.messages import Translator
from baobian.insight.report.schema import ReportData
from baobian.insight.report.sheets import Sheet, SheetBuilder
from baobian.tables import limits
from baobian.tables.polarity import NEGATIVE
from baobian.utils.outputs import OutputKind

# A spreadsheet program drops the archive comment when it saves, so an edited report is not replaced.
_ARCHIVE_COMMENT = b"baobian report"
_COLUMN_WIDTHS = {"label": 14, "name": 32, "text": 80, "count": 11, "number": 11, "percent": 12, "date": 12}
_NUMBER_FORMATS = {"count": "#,##0", "percent": "0.0%", "date": "yyyy-mm-dd"}
_NEGATIVE_COLOR = "#c8402f"
_MAX_CHART_BAR_COUNT = 12
_SUMMARY_WIDTHS = (34, 14, 14, 14, 14, 14, 14, 14)
_MAX_CELL_CHARACTERS = limits.MAX_XLSX_CELL_CHARACTERS // 2  # Excel counts an emoji twice.


def _is_unedited_report(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == _ARCHIVE_COMMENT


WORKBOOK_OUTPUT = OutputKind("an unedited baobian report", _is_unedited_report)


def write_workbook(
    stream: BinaryIO, report: ReportData, analysis: Analysis, language: str, shows_aspects: bool
) -> None:
    """Write the figures of `report` and every row of `analysis` to `stream`.

    Args:
        stream: The output file.
        report: The statistics.
        analysis: The rows behind them.
        language: The language of the titles and sentences.
        shows_aspects: Whether to include the aspects.

    Raises:
        BaobianError: If `language` is not supported.
    """
    from xlsxwriter import Workbook

    translate, buffer = Translator(language), io.BytesIO()
    builder = SheetBuilder(report, analysis, translate)
    with TemporaryDirectory(prefix="baobian-") as directory:
        workbook = Workbook(buffer, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        writer = _WorkbookWriter(workbook, report, translate)
        writer.write_summary(FindingWriter(report, translate, LinkBuilder(analysis.reviews)))
        for sheet in (
            builder.build_theme_sheet(),
            builder.build_period_sheet(),
            builder.build_group_sheet(),
            builder.build_comparison_sheet(),
            *([builder.build_aspect_sheet()] if shows_aspects else []),
            builder.build_answer_sheet(),
            builder.build_review_sheet(shows_aspects),
            builder.build_mention_sheet(),
        ):
            writer.write_sheet(sheet)
        writer.add_charts()
        workbook.close()
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = _ARCHIVE_COMMENT
    stream.write(buffer.getbuffer())


class _WorkbookWriter:
    """Writes the sheets of one XlsxWriter workbook, each from top to bottom."""

    def __init__(self, workbook: Any, report: ReportData, translate: Translator) -> None:
        self._workbook, self._report, self._translate = workbook, report, translate
        self._formats = {kind: workbook.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
        self._header_format = workbook.add_format(
            {"bold": True, "bg_color": "#dfe3e7", "align": "center", "text_wrap": True, "valign": "top"}
        )
        self._summary = workbook.add_worksheet(translate.messages["sheet_summary"])
        self._summary_row = 0

    def write_summary(self, finding_writer: FindingWriter) -> None:
        """Write the findings, the shares and the row counts."""
        report, translate, messages = self._report, self._translate, self._translate.messages
        for index, width in enumerate(_SUMMARY_WIDTHS):
            self._summary.set_column(index, index, width)
        self._summary.hide_gridlines(2)
        self._summary.set_paper(9)  # A4
        self._summary.fit_to_pages(1, 0)
        self._summary.write_string(0, 0, messages["title"], self._workbook.add_format({"bold": True, "font_size": 16}))
        self._summary_row = 1
        self._append_paragraph(messages["header_source"], report.source)
        for name in report.notices:
            self._append_paragraph("", translate.format_text(f"notice_{name}"))
        for finding in finding_writer.write_findings(is_complete=True):
            for index, statement in enumerate(finding.statements):
                self._append_paragraph("" if index else finding.question.striptags(), statement.text.striptags())
        self._append_table(
            [messages[f"header_{key}"] for key in ("sentiment", "reviews", "share", "low", "high", "estimated")],
            [
                [
                    translate.format_class(name),
                    share.count,
                    share.share,
                    share.low,
                    share.high,
                    report.estimated_shares[name].share,
                ]
                for name, share in report.shares.items()
            ],
        )
        predicted = report.predicted.values()
        self._append_table(
            [messages["rows"], messages["all_rows"], *map(translate.format_class, report.predicted)],
            [
                [
                    translate.format_text("rows_all"),
                    report.rows,
                    *(sum(counts.values()) for counts in predicted),
                ],
                *(
                    [
                        f"{messages[f'excluded_{reason}']} ({reason})",
                        -count,
                        *(-counts.get(reason, 0) for counts in predicted),
                    ]
                    for reason, count in report.left_out.items()
                ),
                [messages["rows_counted"], report.reviews, *(counts["counted"] for counts in predicted)],
            ],
        )
        self._summary_row += 1
        self._append_paragraph("", messages["workbook_help"])

    def write_sheet(self, sheet: Sheet) -> None:
        """Write `sheet` with a filter, continuing on further worksheets beyond Excel's row limit."""
        rows, title = iter(sheet.rows), self._translate.messages[f"sheet_{sheet.key}"]
        formats = [self._formats.get(column.kind) for column in sheet.columns]
        # The inner loop consumes the rest of each worksheet's rows from the same iterator.
        for part, first_row in enumerate(rows, 1):
            worksheet = self._workbook.add_worksheet(title if part == 1 else f"{title} {part}")
            worksheet.set_landscape()
            worksheet.fit_to_pages(1, 0)
            worksheet.freeze_panes(1, 1)
            worksheet.set_row(0, 32)
            for index, column in enumerate(sheet.columns):
                worksheet.set_column(index, index, _COLUMN_WIDTHS[column.kind])
                _write_cell(worksheet, 0, index, column.title, self._header_format)
            for row_index, cells in enumerate(chain([first_row], islice(rows, limits.MAX_XLSX_ROWS - 2)), 1):
                for index, cell in enumerate(cells):
                    _write_cell(worksheet, row_index, index, cell, formats[index])
            worksheet.autofilter(0, 0, row_index, len(sheet.columns) - 1)

    def add_charts(self) -> None:
        """Chart the top complaints, the periods and the worst groups below the summary."""
        report, translate = self._report, self._translate
        complaint_count = sum(theme.sentiment == NEGATIVE for theme in report.themes)
        self._add_chart("bar", translate.format_text("themes_complaints"), "themes", complaint_count, 2)
        has_negative, column = NEGATIVE in report.shares, translate.format_group_column(report)
        if report.trend:
            title = translate.format_text("trend_negative", unit=translate(report.trend.unit))
            self._add_chart(
                "column",
                title if has_negative else translate.messages["header_reviews"],
                "periods",
                len(report.trend.periods),
                1,
            )
        title = translate.messages["header_negative_share" if has_negative else "header_reviews"]
        self._add_chart(
            "bar",
            f"{title} · {column}",
            "groups",
            sum(group.ranked for group in report.groups) or len(report.groups),
            1,
        )

    def _add_chart(self, kind: str, title: str, sheet_key: str, row_count: int, value_column: int) -> None:
        if not row_count:
            return
        sheet_name = self._translate.messages[f"sheet_{sheet_key}"]
        row_count = min(row_count, _MAX_CHART_BAR_COUNT) if kind == "bar" else row_count
        chart = self._workbook.add_chart({"type": kind})
        chart.add_series(
            {
                "name": [sheet_name, 0, value_column],
                "categories": [sheet_name, 1, 0, row_count, 0],
                "values": [sheet_name, 1, value_column, row_count, value_column],
                "fill": {"color": _NEGATIVE_COLOR},
                "gap": 50,
            }
        )
        # XlsxWriter reads a title with an exclamation mark as a cell reference.
        chart.set_title({"name": title.replace("!", " "), "name_font": {"size": 12}})
        chart.set_legend({"none": True})
        is_share = sheet_key != "themes" and NEGATIVE in self._report.shares
        value_axis = {
            "num_format": "0%" if is_share else "#,##0",
            "major_gridlines": {"visible": True, "line": {"color": "#dfe3e7"}},
        }
        chart.set_x_axis(value_axis if kind == "bar" else {})
        chart.set_y_axis({"reverse": True} if kind == "bar" else value_axis)
        chart.set_size({"width": 940, "height": 360})
        self._summary.insert_chart(self._summary_row + 1, 0, chart)
        self._summary_row += 19

    def _append_paragraph(self, label: str, text: str) -> None:
        row, wrapped = self._summary_row, {"text_wrap": True, "valign": "top"}
        line_count = 1 + len(text.encode("gb18030", "replace")) // (
            sum(_SUMMARY_WIDTHS[1:]) - 6
        )  # CJK is double width.
        self._summary.set_row(row, min(15 * line_count + 4, 409))
        self._summary.write_string(row, 0, label, self._workbook.add_format(wrapped | {"bold": True}))
        text_format = self._workbook.add_format(wrapped)
        self._summary.merge_range(row, 1, row, len(_SUMMARY_WIDTHS) - 1, "", text_format)
        _write_cell(self._summary, row, 1, text, text_format)
        self._summary_row += 1

    def _append_table(self, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self._summary_row += 1
        for index, title in enumerate(header):
            _write_cell(self._summary, self._summary_row, index, title, self._header_format)
        formats = {
            int: self._formats["count"],
            float: self._formats["percent"],
            str: self._workbook.add_format({"text_wrap": True}),
        }
        for row_index, cells in enumerate(rows, self._summary_row + 1):
            for index, cell in enumerate(cells):
                _write_cell(self._summary, row_index, index, cell, formats[type(cell)])
        self._summary_row += len(rows) + 1


def _write_cell(worksheet: Any, row: int, column: int, value: Any, cell_format: Any) -> None:
    """Write `value` by its type. A string is always text, never a formula or a link."""
    if isinstance(value, str):
        text = value[:_MAX_CELL_CHARACTERS].encode(errors="replace").decode()
        if text:  # XlsxWriter would emit a string of the form <r>…</r> as raw XML.
            worksheet.write_string(row, column, text + " " * text.endswith("</r>"), cell_format)
    elif isinstance(value, bool):
        worksheet.write_boolean(row, column, value)
    elif isinstance(value, date):
        worksheet.write_datetime(row, column, value, cell_format)
    elif value is not None:
        worksheet.write_number(row, column, value, cell_format)
