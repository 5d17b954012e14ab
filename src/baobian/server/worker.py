"""The upload subprocess. It reads a pickled job from stdin and writes a pickled result to stdout."""

import io
import json
import os
import pickle
import sys
import zipfile
from collections import Counter
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from starlette.responses import HTMLResponse, Response

from baobian.insight.report import ReportOptions, build_report
from baobian.insight.report.builder import FileTables
from baobian.insight.report.columns import detect_report_columns
from baobian.insight.themes.column import create_theme_formatter
from baobian.insight.themes.theme_file import load_themes, save_themes
from baobian.insight.themes.theme_set import ThemeSet
from baobian.model.annotation import Annotator
from baobian.model.model import Model
from baobian.server.corrected_model import CorrectedModel
from baobian.server.correction_results import CorrectionRequest, build_correction_response
from baobian.server.errors import HttpError, InternalError
from baobian.server.row_listing import RowListing
from baobian.server.schemas import LabelQuery, ReportQuery, RowsQuery, ThemeQuery
from baobian.server.upload_files import UploadFiles, read_sheet_names
from baobian.server.uploads import Upload, UploadJob
from baobian.tables.options import ReadOptions
from baobian.tables.sheets import make_names_unique
from baobian.tables.table import get_column_strings
from baobian.utils.errors import BaobianError, Message
from baobian.utils.logging import log_info, redirect_logging, suppress_logging

_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 5, 80
_MAX_HEADER_MESSAGES, _MAX_HEADER_MESSAGE_BYTES = 20, 2_000  # nginx allows 4 kB for all response headers.
_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}


def run_job(job: UploadJob, directory: Path) -> Response | HttpError | InternalError:
    """Return the response to `job`, or the error that the server process should raise.

    Args:
        job: The request and the model.
        directory: An empty directory for the input and output files.
    """
    try:
        if isinstance(job.task, CorrectionRequest):
            return build_correction_response(job.task, Model.from_state(job.model_state), job.limits)
        return _UploadWorker(job, job.task, directory).build_response()
    except HttpError as error:
        return error
    except Exception as error:  # noqa: BLE001  (The server logs it without its message.)
        return InternalError.from_exception(error)


class _UploadWorker:
    def __init__(self, job: UploadJob, upload: Upload, directory: Path) -> None:
        self.job, self.upload, self.directory = job, upload, directory
        self.files = UploadFiles(upload.files, directory, job.limits)
        self.theme_path = directory / "themes.toml"
        self.log_messages: list[str] = []
        query = upload.query
        label_column = query.label_column if isinstance(query, RowsQuery) else None
        self.read_options = ReadOptions(
            query.text_column, label_column, None, query.encoding, query.delimiter, query.header_row
        )

    @cached_property
    def model(self) -> Model:
        return Model.from_state(self.job.model_state)

    def build_response(self) -> Response:
        query = self.upload.query
        try:
            with redirect_logging(lambda message: self.log_messages.append(self._format_message(message))):
                self.files.write_files()
                if isinstance(query, LabelQuery):
                    return self._label_files(query)
                if isinstance(query, ReportQuery):
                    return self._render_report(query)
                return self._list_rows(query) if isinstance(query, RowsQuery) else self._detect_columns()
        except BaobianError as error:
            raise HttpError("bad_file", self._format_message(error.message)) from None

    def _open_files(self, max_rows: int, keep_hidden: bool = False) -> AbstractContextManager[list[FileTables]]:
        return self.files.open_files(self.read_options, self.upload.query.sheet, max_rows, keep_hidden)

    def _detect_columns(self) -> Response:
        with self._open_files(self.job.limits.rows) as files:
            _, tables = files[0]
            table = tables[0]
        indices: dict[str, int | None] = dict.fromkeys(("text_column", "label_column", "by", "date"))
        text_indices = []
        try:
            columns = detect_report_columns(table, self.read_options, None, None)
            text_indices = columns.text.indices
            indices.update(
                text_column=columns.text.primary_index,
                label_column=columns.stars,
                by=columns.group,
                date=columns.date,
            )
        except BaobianError as error:  # The client can still select columns from the response.
            log_info(error.message)
        preview_columns = [get_column_strings(table.sample_rows[:_PREVIEW_ROWS], index) for index in table.fields]
        body = {
            "columns": list(table.fields.values()),
            "rows": [[cell[:_PREVIEW_CHARACTERS] for cell in row] for row in zip(*preview_columns, strict=True)],
            "sheets": read_sheet_names(self.upload.files[0].content),
            "selected_sheets": [table.sheet_name for table in tables if table.sheet_name is not None],
            **{key: None if index is None else index + 1 for key, index in indices.items()},
            "text_columns": [index + 1 for index in text_indices],
            "notes": self.log_messages,
        }
        return Response(json.dumps(body), media_type="application/json")

    def _list_rows(self, query: RowsQuery) -> Response:
        known_themes = self._load_themes(query)
        with self._open_files(self.job.limits.listed_rows) as files:
            listing = RowListing(files, self.read_options, query.by)
        theme_set = listing.discover_themes(known_themes)
        save_themes(theme_set, self.theme_path, overwrite=True)
        body: dict[str, Any] = listing.build_fields(self.model, theme_set) | {
            "theme_file": self.theme_path.read_text("utf-8"),
            "notes": self.log_messages,
        }
        # A lone surrogate from a JSON file becomes "?", because the `/corrections` endpoints would reject it.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        return Response(content, media_type="application/json")

    def _label_files(self, query: LabelQuery) -> Response:
        annotator = Annotator(self.model)
        known_themes = self._load_themes(query)
        has_themes = query.themes or known_themes is not None
        if query.corrections or has_themes:
            listing = self._read_first_pass(query.corrections)
            annotator = Annotator(
                self._correct_model(listing, query.corrections) if query.corrections else self.model,
                format_themes=create_theme_formatter(listing.discover_themes(known_themes)) if has_themes else None,
            )
        output_path, outputs = self.directory / f"labelled.{query.format}", []
        status_counts: Counter[str] = Counter()
        with self._open_files(self.job.limits.rows, keep_hidden=True) as files:
            for _, tables in files:
                status_counts += annotator.label_tables(list(tables), self.read_options, output_path)
                outputs.append(output_path.read_bytes())
        messages = self.log_messages[:_MAX_HEADER_MESSAGES]
        while len(json.dumps(messages)) > _MAX_HEADER_MESSAGE_BYTES:
            messages.remove(max(messages, key=len))
        headers = {"baobian-summary": json.dumps({"statuses": status_counts, "notes": messages})}
        if len(outputs) == 1:
            return _create_file_response(outputs[0], "labelled", query.format, headers)
        archive = _create_archive([name for name, _ in files], outputs, query.format)
        return _create_file_response(archive, "labelled", "zip", headers)

    def _render_report(self, query: ReportQuery) -> Response:
        options = ReportOptions(
            query.by,
            query.date,
            query.date_order,
            self.upload.pack,
            query.ratings,
            keep_repeats=query.keep_repeats,
            period=query.period,
            show_contacts=query.show_contacts,
            theme_file=self.theme_path if self._load_themes(query) else None,
        )
        model = self.model
        if query.corrections:
            model = self._correct_model(self._read_first_pass(query.corrections), query.corrections)
        with self._open_files(self.job.limits.rows) as files:
            report = build_report(files, model, self.read_options, options, skip_json_sections=True)
        if query.format == "html":
            return HTMLResponse(report.html(query.language))
        report.save(output_path := self.directory / "report.xlsx", query.language)
        return _create_file_response(output_path.read_bytes(), "report", query.format, {})

    def _read_first_pass(self, corrections: dict[int, str]) -> RowListing:
        max_rows = self.job.limits.listed_rows if corrections else self.job.limits.rows
        with suppress_logging(), self._open_files(max_rows) as files:
            return RowListing(files, self.read_options, "none")

    def _correct_model(self, listing: RowListing, corrections: dict[int, str]) -> Model:
        try:
            return CorrectedModel.from_corrections(self.model, listing.texts, corrections)
        except BaobianError as error:
            raise HttpError("bad_request", str(error)) from None

    def _load_themes(self, query: ThemeQuery) -> ThemeSet | None:
        if query.theme_file is None:
            return None
        self.theme_path.write_text(query.theme_file, "utf-8", newline="")
        try:
            return load_themes(self.theme_path)
        except BaobianError as error:
            detail = str(error).replace(str(self.theme_path), "`theme_file`")
            raise HttpError("bad_request", detail) from None

    def _format_message(self, message: Message) -> str:
        """Name query parameters in backticks, which the page maps to its fields, and use the client's file names."""
        text = message.format_parameters("`{}`".format)
        text = text.replace(" or set `no_escape_formulas`", "")  # The API always escapes formulas.
        return self.files.restore_names(text)


def _create_file_response(content: bytes, stem: str, extension: str, headers: dict[str, str]) -> Response:
    headers = headers | {"content-disposition": f'attachment; filename="{stem}.{extension}"'}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[extension])


def _create_archive(file_names: list[str], contents: list[bytes], extension: str) -> bytes:
    """Return a zip archive of `contents`, each named after the last path segment of its input file."""
    stems = [PurePosixPath(name.replace("\\", "/").replace(":", "_").replace("\0", "")).stem for name in file_names]
    with suppress_logging():
        stems = make_names_unique(stems, [])
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for stem, content in zip(stems, contents, strict=True):
            archive.writestr(f"{stem}-labelled.{extension}", content)
    return stream.getvalue()


def main() -> None:
    """Process one job."""
    job = pickle.load(sys.stdin.buffer)
    result_stream, sys.stdout = sys.stdout.buffer, sys.stderr  # Printed text must not corrupt the result.
    # A Rust panic is not an `Exception`. Exit status 2 distinguishes it from a failed start.
    sys.excepthook = lambda *_: os._exit(2)
    # The worker removes its own files too, in case the server is killed first.
    with TemporaryDirectory() as directory:
        result = run_job(job, Path(directory))
    pickle.dump(result, result_stream)


if __name__ == "__main__":
    main()
