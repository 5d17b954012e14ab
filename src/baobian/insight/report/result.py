"""The `Report` object, and its output formats."""

import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.rendering import PAGE_OUTPUT, render_html, render_notebook_frame
from baobian.insight.report.schema import ReportData
from baobian.insight.report.workbook import WORKBOOK_OUTPUT, write_workbook
from baobian.insight.themes.theme_file import THEME_FILE_OUTPUT, save_themes
from baobian.insight.themes.theme_set import ThemeSet
from baobian.utils.errors import BaobianError
from baobian.utils.files import open_atomic_writer
from baobian.utils.outputs import OutputKind, check_outputs


@dataclass(frozen=True, repr=False)
class Report(ReportData):
    """The result of `report`: the fields of `ReportData`, with JSON, HTML and xlsx output."""

    analysis: Analysis = field(compare=False)
    theme_set: ThemeSet = field(compare=False)
    shows_aspects: bool = field(default=False, compare=False)
    input_paths: tuple[Path, ...] = field(default=(), compare=False)  # `save` never replaces these.

    def __repr__(self) -> str:
        return f"<baobian report: {self.reviews:,} reviews of {self.source}>"

    def _repr_html_(self) -> str:
        return render_notebook_frame(self, self.analysis, self.shows_aspects)

    def as_dict(self) -> dict[str, Any]:
        """Return the fields of `ReportData` as JSON-compatible values."""
        values = asdict(ReportData(**{each.name: getattr(self, each.name) for each in fields(ReportData)}))
        for theme in values["themes"]:
            theme["rows"] = list(theme["rows"])
        return values

    def html(self, language: str | None = None) -> str:
        """Render the report as a self-contained HTML page.

        Args:
            language: "en" or "zh". Defaults to the language of the reviews.

        Returns:
            The HTML document.

        Raises:
            BaobianError: If `language` is not supported.
        """
        return render_html(self, self.analysis, language or self.language, self.shows_aspects)

    def save(self, path: str | os.PathLike[str], language: str | None = None, *, overwrite: bool = False) -> None:
        """Write the report atomically: a workbook if `path` ends in .xlsx, or else the HTML page.

        Args:
            path: Output file. An earlier report at this path is replaced, unless it is an edited workbook.
            language: "en" or "zh". Defaults to the language of the reviews.
            overwrite: Whether to replace a file that is not a report.

        Raises:
            BaobianError: If `language` is not supported, `path` is an input, or `path` is another type of
                file and `overwrite` is False.
        """
        kind = get_output_kind(Path(path))
        check_outputs([(Path(path), kind)], self.input_paths, overwrite)
        with open_atomic_writer(Path(path)) as stream:
            if kind is WORKBOOK_OUTPUT:
                write_workbook(stream, self, self.analysis, language or self.language, self.shows_aspects)
            else:
                stream.write(self.html(language).encode())

    def save_themes(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the themes to an editable TOML file, which the option `theme_file` applies to other reviews.

        Args:
            path: Output file.
            overwrite: Whether to replace an existing file.

        Raises:
            BaobianError: If `path` is an input, or exists and `overwrite` is False.
        """
        check_outputs([(Path(path), THEME_FILE_OUTPUT)], self.input_paths, overwrite)
        save_themes(self.theme_set, path, overwrite=overwrite)


def get_output_kind(path: Path) -> OutputKind:
    """Return the kind of report that the extension of `path` selects."""
    return WORKBOOK_OUTPUT if path.suffix.lower() == ".xlsx" else PAGE_OUTPUT


def validate_output_suffix(path: Path) -> None:
    """Raise `BaobianError` if the extension of `path` names a format that a report does not have."""
    if path.suffix.lower() not in ("", ".html", ".htm", ".xlsx"):
        raise BaobianError(f"A report cannot be a {path.suffix} file. End the name in .html or .xlsx.")
