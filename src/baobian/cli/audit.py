"""`baobian audit`."""

import pickle
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import print_json, print_stderr, print_stdout, print_table, truncate_text
from baobian.tables.options import ReadOptions
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.insight.audit import Audit, DataIssue
    from baobian.tables.table import Row

_PROBLEM_HINTS = {
    "suspect_label": "review them in order, and fix the wrong labels",
    "conflict": "give each text one label",
    "leak": "remove them, or the test score will be inflated",
    "duplicate": "remove them, unless they are separate reviews",
    "placeholder": "nothing: training skips them",
    "empty": "nothing: training skips them",
}
_OUTPUT_COLUMN_NAMES = ["problem", "suggested", "label_probability", "data_row", "same_as_row"]
_MAX_IN_MEMORY_ROW_BYTES = 1 << 23
_MAX_PREVIEW_ROWS = 10
_MAX_PREVIEW_CHARACTERS = 80


@options.add_read_options
def audit(
    file: options.InputFile,
    test: Annotated[Path | None, Option(help="A test file, to detect reviews that are also in FILE.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the flagged rows, most severe first: .csv, .xlsx and so on."),
    ] = None,
    as_json: options.JsonFlag = False,
    seed: options.Seed = 0,
    ratings: options.Ratings = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Check a labelled file for wrong labels, duplicates and leaks before training on it."""
    from baobian.insight import audit as audit_module
    from baobian.model.scoring import score_polarities
    from baobian.tables.datasets import convert_label_columns, find_labelled_tables, read_texts
    from baobian.tables.existing import create_table_kind
    from baobian.tables.readers import open_tables
    from baobian.tables.sheets import SheetUnion
    from baobian.tables.table import format_count, get_column_strings
    from baobian.tables.writers import check_output_format

    if output:
        check_output_format(output)
    check_outputs([(output, create_table_kind("an output of `audit`", _OUTPUT_COLUMN_NAMES))], [file, test], overwrite)
    texts: list[str] = []
    label_columns = []
    # Holds all columns until the flagged rows are known.
    with tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_ROW_BYTES) as row_file:
        with open_tables(file, read_options, score_polarities) as tables:
            labelled_tables = find_labelled_tables(tables, read_options, score_polarities, ratings)
            union = SheetUnion([table for table, *_ in labelled_tables], keep_hidden=False)
            for table, review_columns, label_reader in labelled_tables:
                label_cells: list[str] = []
                for rows in table.iter_batches():
                    texts += review_columns.read_batch(rows).texts
                    label_cells += map(sys.intern, get_column_strings(rows, label_reader.column_index))
                    if output:
                        pickle.dump(list(union.align_rows(table, rows)), row_file)
                label_columns.append((label_reader, label_cells))
        # The test file needs no labels.
        test_texts = read_texts([test], replace(read_options, label_column=None), score_polarities) if test else None
        result = audit_module.audit(texts, convert_label_columns(label_columns), test_texts, seed)
        if output:
            _write_issues(output, union.columns, _iter_stored_rows(row_file), result.doubts)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_audit(result, texts)
    if output:
        print_stderr(f"Wrote {output}: {format_count(len(result.doubts), 'row')}.")
    elif result.doubts and not as_json:
        print_stderr("Write all the flagged rows with -o FILE.")


def _iter_stored_rows(row_file: IO[bytes]) -> Iterator[Row]:
    """Yield the rows of the batches that were pickled to `row_file`, up to its current position."""
    file_size = row_file.tell()
    row_file.seek(0)
    while row_file.tell() < file_size:
        yield from pickle.load(row_file)


def _write_issues(path: Path, columns: list[str], rows: Iterator[Row], issues: list[DataIssue]) -> None:
    import numpy as np

    from baobian.tables.table import OutputColumn, format_cell
    from baobian.tables.writers import open_writer

    output_columns: list[OutputColumn] = [
        [issue.problem for issue in issues],
        [format_cell(issue.suggested) for issue in issues],
        np.array([issue.probability for issue in issues], np.float64),
        [str(issue.row + 1) for issue in issues],
        ["" if issue.same_as is None else str(issue.same_as + 1) for issue in issues],
    ]
    flagged_indices = {issue.row for issue in issues}
    row_by_index = {index: row for index, row in enumerate(rows) if index in flagged_indices}
    with open_writer(path, columns, _OUTPUT_COLUMN_NAMES) as writer:
        writer.write_rows([row_by_index[issue.row] for issue in issues], output_columns)


def _print_audit(result: Audit, texts: list[str]) -> None:
    labelled_count = sum(result.classes.values())
    print_stdout(f"{result.rows:,} rows: {labelled_count:,} labelled reviews, {result.unlabelled:,} without a label")
    print_stdout()
    print_table(
        ["label", "rows", "share"],
        ([name, count, count / labelled_count] for name, count in result.classes.items()),
    )
    if result.rare_classes:
        print_stdout(
            f"Under 10% of the largest class: {', '.join(result.rare_classes)}. Look for a misspelling, or add rows."
        )
    if result.unjudged_classes:
        print_stdout(f"Too few rows to check these labels: {', '.join(result.unjudged_classes)}.")
    print_stdout()
    print_table(
        ["problem", "what to do", "rows"],
        (
            [problem, _PROBLEM_HINTS[problem] if count else "", count]
            for problem, count in result.problems.items()
            if result.test or problem != "leak"
        ),
        text_column_count=2,
    )
    if result.test:
        print_stdout(
            f"Test rows whose review is also in this file: {result.test['leaked']:,} of {result.test['rows']:,}."
        )
    if suspect_issues := [
        issue for issue in result.doubts[:_MAX_PREVIEW_ROWS] if issue.suggested not in (None, issue.label)
    ]:
        print_stdout()
        print_table(
            ["most suspect reviews", "label", "suggested", "probability of label", "data row"],
            (
                [
                    truncate_text(texts[issue.row], _MAX_PREVIEW_CHARACTERS),
                    issue.label,
                    issue.suggested,
                    issue.probability,
                    issue.row + 1,
                ]
                for issue in suspect_issues
            ),
            text_column_count=3,
        )
