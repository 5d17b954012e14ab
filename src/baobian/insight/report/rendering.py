"""Rendering of a report as one HTML page, without external resources."""

import base64
import hashlib
from dataclasses import fields
from datetime import date
from functools import cache, partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.aspects import get_aspect_topic
from baobian.insight.report.embedding import (
    MAX_EMBEDDED_CHARACTERS,
    select_embedded_rows,
    serialize_json,
    serialize_rows,
)
from baobian.insight.report.findings import FindingWriter
from baobian.insight.report.links import LinkBuilder
from baobian.insight.report.messages import Translator, format_interval, format_percent
from baobian.insight.report.quotes import build_quote
from baobian.insight.report.reviews import sample_rows
from baobian.insight.report.schema import Group, Period, Quote, ReportData
from baobian.insight.report.significance import MIN_RANKED_REVIEW_COUNT
from baobian.tables.polarity import POLARITIES
from baobian.utils.outputs import OutputKind, read_file_prefix

MAX_PAGE_BYTES = 9_000_000

_MAX_EMBEDDED_BYTES, _MAX_NOTEBOOK_EMBEDDED_BYTES = 6_000_000, 1_000_000
_MAX_DETAILED_GROUP_COUNT, _MAX_GROUP_LIST_BYTES = 600, 1_500_000
_MAX_LISTED_REVIEW_COUNT = 30  # A file with at most this many reviews shows them all.
_OTHER_COLOR_COUNT = 6  # The `.otherN` classes of page.css.
# Part of the head in templates/page.html, which distinguishes a report from any other HTML file.
_REPORT_SIGNATURE = b"""style-src 'unsafe-inline'; img-src data:">\n<link rel="icon" href="data:,">"""

PAGE_OUTPUT = OutputKind("a baobian report", lambda path: _REPORT_SIGNATURE in read_file_prefix(path))


def render_html(
    report: ReportData,
    analysis: Analysis,
    language: str,
    shows_aspects: bool,
    max_embedded_bytes: int = _MAX_EMBEDDED_BYTES,
) -> str:
    """Render `report` as an HTML document of at most `MAX_PAGE_BYTES`.

    Args:
        report: The statistics to render.
        analysis: The rows to embed.
        language: One of `LANGUAGES`.
        shows_aspects: Whether to include the aspects.
        max_embedded_bytes: The approximate budget for embedded reviews.

    Returns:
        The document, in which all user data is escaped.

    Raises:
        BaobianError: If `language` is not supported.
    """
    translate, link, class_names = Translator(language), LinkBuilder(analysis.reviews), list(report.shares)
    writer = FindingWriter(report, translate, link)

    def get_color_class(name: str) -> str:
        return name if name in POLARITIES else f"other{class_names.index(name) % _OTHER_COLOR_COUNT}"

    aspect_titles = {aspect.name: aspect.titles[language].replace("_", " ") for aspect in report.aspects}
    settings = {
        "messages": {
            key: text
            for key, text in translate.messages.items()
            if key.startswith(("dialog_", "excluded_", "row", "source_row"))
        },
        "classes": [[translate.format_class(name), get_color_class(name)] for name in class_names],
        "themes": [[theme.name, theme.sentiment] for theme in report.themes],
        "aspects": [aspect_titles.get(name, "") for name in analysis.aspects.names],
        "sources": [[source.name, source.first_row] for source in report.sources],
    }
    render = partial(
        _load_template().render,
        {each.name: getattr(report, each.name) for each in fields(ReportData)},
        page_language=language,
        translate=translate,
        link=link,
        get_color_class=get_color_class,
        get_aspect_topic=partial(get_aspect_topic, analysis.aspects),
        aspect_titles=aspect_titles if shows_aspects else {},
        group_column=translate.format_group_column(report),
        findings=writer.write_findings(),
        changes=writer.write_changes(),
        detailed_groups=report.groups[:_MAX_DETAILED_GROUP_COUNT],
        listed_groups=_limit_groups(report.groups[_MAX_DETAILED_GROUP_COUNT:]),
        listed_reviews=_list_few_reviews(analysis),
        settings=serialize_json(settings),
    )
    rows = select_embedded_rows(report, analysis, max_embedded_bytes)
    while True:
        document = render(embedded_count=len(rows), embedded_rows=serialize_rows(analysis, rows))
        data = document.encode(errors="replace")  # JSON input can contain lone surrogates.
        if len(data) <= MAX_PAGE_BYTES or not len(rows):
            return data.decode()
        rows = rows[: len(rows) * 2 // 3]


def render_notebook_frame(report: ReportData, analysis: Analysis, shows_aspects: bool) -> str:
    """Return the page in a sandboxed frame, which keeps its styles and script apart from a notebook's."""
    document = render_html(report, analysis, report.language, shows_aspects, _MAX_NOTEBOOK_EMBEDDED_BYTES)
    frame = Markup(
        '<iframe sandbox="allow-scripts" title="{}" style="width:100%;height:48rem;border:0" srcdoc="{}"></iframe>'
    )
    return str(frame.format(report.source, document))


def get_script_hash() -> str:
    """Return the Content Security Policy source that allows the page's script, such as `'sha256-…'`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(_load_script().encode()).digest()).decode()}'"


def _follows_gap(previous: Period, period: Period) -> bool:
    return (date.fromisoformat(period.start) - date.fromisoformat(previous.end)).days > 1


def _limit_groups(groups: list[Group]) -> list[Group]:
    """Return the first of `groups` whose list items fit in about `_MAX_GROUP_LIST_BYTES`."""
    size = 0
    for index, group in enumerate(groups):
        size += len(Markup.escape(group.name).encode()) + 110
        if size > _MAX_GROUP_LIST_BYTES:
            return groups[:index]
    return groups


def _list_few_reviews(analysis: Analysis) -> list[tuple[Quote, str, bool]]:
    """Return each review of a small file, with its class and whether it is counted."""
    reviews = analysis.reviews
    if min(reviews.is_counted.sum() + 1, reviews.is_analyzed.sum()) > _MAX_LISTED_REVIEW_COUNT:
        return []
    return [
        (
            build_quote(reviews, row, reviews.texts.read_text(row), MAX_EMBEDDED_CHARACTERS),
            reviews.class_names[reviews.classes[row]],
            bool(reviews.is_counted[row]),
        )
        for row in sample_rows(reviews.is_analyzed, 2 * _MAX_LISTED_REVIEW_COUNT).tolist()
    ]


@cache
def _load_script() -> str:
    return (files(__package__) / "templates" / "page.js").read_text("utf-8")


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_percent=format_percent,
        format_interval=format_interval,
        format_integer="{:,}".format,
        format_length=lambda value, maximum=1: f"{100 * value / (maximum or 1):.1f}%",
    )
    environment.globals.update(
        min_ranked_review_count=MIN_RANKED_REVIEW_COUNT,
        max_embedded_characters=MAX_EMBEDDED_CHARACTERS,
        follows_gap=_follows_gap,
        polarities=POLARITIES,
        script=Markup(_load_script()),
        script_hash=Markup(get_script_hash()),
    )
    return environment.get_template("page.html")
