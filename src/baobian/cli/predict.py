"""`baobian predict`."""

import gc
import os.path
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from baobian.cli import options
from baobian.cli.optional_values import Aspects, RayAddress
from baobian.cli.output import print_stderr, print_table, show_progress, truncate_text
from baobian.cli.theme_options import SaveThemesOption, ThemeFileOption, make_rereadable
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.cluster.folders import FileLabeller
    from baobian.insight.themes.theme_set import ThemeSet
    from baobian.model.annotation import Annotator
    from baobian.tables.directories import FilePair
    from baobian.tables.reviews import ReviewColumns
    from baobian.tables.table import OutputColumn, Rows, Table

_MAX_PREVIEW_ROWS = 200
_MAX_PREVIEW_CHARACTERS = 120


@options.add_read_options
def predict(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]", help="A table of reviews, or a directory of tables; - is standard input."),
    ] = None,
    texts: Annotated[list[str] | None, Option("--text", "-t", help="Reviews to label instead of a file.")] = None,
    model_path: options.InputModel = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file, or a directory."),
    ] = None,
    precision: options.Precision = None,
    perplexities: Annotated[bool, Option("--perplexities", help="Add each class's perplexity (lstm, gru).")] = False,
    aspects: Aspects = None,
    themes: Annotated[
        bool, Option("--themes", help="Add each review's complaint and praise themes, as in the report.")
    ] = False,
    theme_file: ThemeFileOption = None,
    save_themes: SaveThemesOption = None,
    ray: RayAddress = None,
    escape_formulas: Annotated[
        bool, Option(help="In CSV and TSV, put ' before text that a spreadsheet would run as a formula.")
    ] = True,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Predict the sentiment of every review, keeping the file's rows and columns."""
    from baobian.model.annotation import Annotator
    from baobian.model.packs import get_pack_path, load_pack
    from baobian.model.scoring import score_polarities
    from baobian.tables.directories import map_input_to_output_files
    from baobian.tables.predictions import PREDICTIONS_OUTPUT
    from baobian.tables.readers import open_tables
    from baobian.tables.writers import check_output_format

    sources = sources or []
    if any(map(os.path.isfile, sources)) if texts else len(sources) != 1:
        raise BaobianError("Pass one file or directory, or - for standard input, or reviews after -t.")
    source = None if texts else Path(sources[0])
    inputs = [model_path, get_pack_path(aspects), theme_file, source]
    file_pairs = None
    if source and source.is_dir():
        if output is None:
            raise BaobianError(f"{source} is a directory. Specify an output directory with -o.")
        file_pairs = map_input_to_output_files(source, output, overwrite, inputs)
    elif ray is not None:
        raise BaobianError("--ray distributes the files of a directory. Pass a directory, or omit --ray.")
    else:
        if output:
            check_output_format(output)
        check_outputs([(output, PREDICTIONS_OUTPUT)], inputs, overwrite)
    if save_themes:
        from baobian.insight.themes.theme_file import THEME_FILE_OUTPUT

        outputs = [(None if file_pairs else output, PREDICTIONS_OUTPUT), (save_themes, THEME_FILE_OUTPUT)]
        check_outputs(outputs, [*inputs, *(pair.source for pair in file_pairs or ())], overwrite)
    model = options.load_model(model_path, precision)
    annotator = Annotator(model, perplexities, None if aspects is None else load_pack(aspects))
    annotator.get_column_names()  # Rejects unsupported outputs before any file is opened.
    if not source:
        read_options = ReadOptions(text_column="text")
    inline_texts = [*(texts or []), *sources]
    with ExitStack() as stack:
        if themes or theme_file or save_themes:
            from baobian.insight.themes.column import create_theme_formatter, iter_readable_tables

            first_pass: Iterable[Table] = [_build_inline_table(inline_texts)]
            if source:
                source = stack.enter_context(make_rereadable(source))
                paths = [source] if file_pairs is None else [pair.source for pair in file_pairs]
                first_pass = iter_readable_tables(paths, read_options)
            theme_set = _discover_themes(first_pass, read_options, theme_file)
            annotator = replace(annotator, format_themes=create_theme_formatter(theme_set))
        gc.freeze()  # Otherwise each batch's allocations trigger a scan of every imported object.
        if source and output and file_pairs is not None:
            from baobian.cluster.folders import FileLabeller

            labeller = FileLabeller(annotator, read_options, escape_formulas)
            status_counts = _label_directory(labeller, file_pairs, source, output, ray)
        else:
            tables = (
                stack.enter_context(open_tables(source, read_options, score_polarities, keep_hidden=True))
                if source
                else [_build_inline_table(inline_texts)]
            )
            if output is None and sys.stdout.isatty():
                _print_previews(annotator, tables, read_options)
            else:
                status_counts = annotator.label_tables(tables, read_options, output, escape_formulas)
    if save_themes:
        from baobian.insight.themes.theme_file import save_themes as save_theme_file

        save_theme_file(theme_set, save_themes, overwrite=overwrite)
    if output:
        summary = "".join(f", {count:,} {status}" for status, count in status_counts.most_common())
        print_stderr(f"Wrote {output}: {status_counts.total():,} rows{summary}.")


def _discover_themes(tables: Iterable[Table], read_options: ReadOptions, theme_file: Path | None) -> ThemeSet:
    from baobian.insight.themes.column import discover_table_themes
    from baobian.insight.themes.theme_file import NAME_SEPARATOR, load_themes

    theme_set = discover_table_themes(tables, read_options, load_themes(theme_file) if theme_file else None)
    if new_names := [theme.name for theme in theme_set.themes if theme.is_new]:
        print_stderr(f"New themes: {NAME_SEPARATOR.join(new_names)}")
    return theme_set


def _print_previews(annotator: Annotator, tables: list[Table], read_options: ReadOptions) -> None:
    from baobian.model.scoring import score_polarities
    from baobian.tables.detection.reviews import find_review_columns

    for table in tables:
        review_columns = find_review_columns(table, read_options, score_polarities)
        preview = _PreviewWriter(review_columns)
        annotator.write_table(table, review_columns, preview)
        text_name = " + ".join(table.fields[index] for index in review_columns.indices)
        preview.print_rows(
            f"{table.sheet_name}: {text_name}" if len(tables) > 1 else text_name, annotator.get_column_names()
        )


def _label_directory(
    labeller: FileLabeller, file_pairs: list[FilePair], source: Path, output: Path, ray_address: str | None
) -> Counter[str]:
    from baobian.cluster.folders import label_file_pairs
    from baobian.cluster.labelling import on_ray
    from baobian.cluster.session import connect

    with nullcontext() if ray_address is None else connect(ray_address), show_progress() as progress:
        return label_file_pairs(labeller, file_pairs, source, output, map if ray_address is None else on_ray, progress)


def _build_inline_table(texts: list[str]) -> Table:
    from baobian.tables.table import Table

    return Table("the --text values", ["text"], iter([[[text] for text in texts]]))


class _PreviewWriter:
    """A table writer that keeps the text and predictions of the first rows, for display on a terminal."""

    def __init__(self, review_columns: ReviewColumns) -> None:
        self.review_columns = review_columns
        self.rows: list[list[object]] = []
        self.row_count = 0

    def write_rows(self, rows: Rows, output_columns: Sequence[OutputColumn]) -> None:
        self.row_count += len(rows)
        texts = self.review_columns.read_batch(rows[: _MAX_PREVIEW_ROWS - len(self.rows)]).full_texts
        for text, *values in zip(texts, *output_columns, strict=False):
            self.rows.append([truncate_text(text, _MAX_PREVIEW_CHARACTERS), *values])

    def print_rows(self, text_name: str, output_names: list[str]) -> None:
        # One column per class or aspect would leave no width for the text.
        visible_names = [name for name in output_names if not name.startswith(("p_", "aspect_", "clause_"))]
        aspect_names = [name for name in output_names if name.startswith("aspect_")]
        header = [text_name, *visible_names, *(["aspects"] if aspect_names else [])]
        rows = []
        for text, *values in self.rows:
            cells = dict(zip(output_names, values, strict=True))
            cells["aspects"] = ", ".join(
                f"{name.removeprefix('aspect_')} {cells[name]}" for name in aspect_names if cells[name]
            )
            rows.append([text, *map(cells.get, header[1:])])
        print_table(header, rows, text_column_count=2)
        if self.row_count > len(rows):
            print_stderr(f"These are the first {len(rows)} of {self.row_count:,} rows. Write them all with -o FILE.")
