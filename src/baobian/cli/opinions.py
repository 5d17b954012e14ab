"""`baobian opinions`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import print_stderr
from baobian.tables.options import ReadOptions
from baobian.utils.outputs import check_outputs


@options.add_read_options
def opinions(
    file: options.InputFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file.")
    ] = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Write one row per opinion: what it is about, what is said, and its sentiment."""
    from baobian.model.opinion_table import OPINIONS_OUTPUT, write_opinion_table
    from baobian.tables.table import format_count
    from baobian.tables.writers import check_output_format

    if output:
        check_output_format(output)
    check_outputs([(output, OPINIONS_OUTPUT)], [file], overwrite)
    gc.freeze()  # Otherwise each batch's allocations trigger a scan of every imported object.
    opinion_count = write_opinion_table(file, read_options, output)
    if output:
        print_stderr(f"Wrote {output}: {format_count(opinion_count, 'opinion')}.")
