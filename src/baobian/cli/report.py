"""`baobian report`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import print_json, print_stderr
from baobian.cli.theme_options import SaveThemesOption, ThemeFileOption
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError
from baobian.utils.outputs import check_outputs

_COLUMN_HELP = "Name or position, or none. Default: detected."


@options.add_read_options
def report(
    files: options.InputFiles,
    output: Annotated[Path | None, Option("--output", "-o", help="The .html or .xlsx file to write.")] = None,
    model_path: options.InputModel = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help=f"Group by this, such as the product, or by file. {_COLUMN_HELP}"),
    ] = None,
    date: Annotated[str | None, Option(metavar="COLUMN", help=f"The reviews' dates. {_COLUMN_HELP}")] = None,
    date_order: Annotated[str | None, Option(help="dmy, mdy or ymd, for dates such as 01/02/2024.")] = None,
    period: Annotated[
        str | None,
        Option(metavar="UNIT", help="day, week, month, quarter or year. Default: by the date range."),
    ] = None,
    aspects: Annotated[
        str | None, Option(help="Also show fixed aspects: product, restaurant, hotel or a TOML file.")
    ] = None,
    language: Annotated[str | None, Option(help="en or zh. Default: the language of most reviews.")] = None,
    negative: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A model label to count as negative; repeat for more."),
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A model label to count as positive; repeat for more.")
    ] = None,
    keep_repeats: Annotated[
        bool,
        Option("--keep-repeats", help="Count a review again when its text, group, date and ids are repeated."),
    ] = False,
    show_contacts: Annotated[
        bool, Option("--show-contacts", help="Do not mask phone numbers and e-mail addresses.")
    ] = False,
    theme_file: ThemeFileOption = None,
    save_themes: SaveThemesOption = None,
    as_json: options.JsonFlag = False,
    ratings: options.Ratings = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Write a page or a workbook on what buyers complain about, what got worse, and how far to trust it."""
    from baobian.insight.report import ReportOptions, build_report, messages
    from baobian.insight.report.builder import open_files
    from baobian.insight.report.result import get_output_kind, validate_output_suffix
    from baobian.insight.themes.theme_file import THEME_FILE_OUTPUT
    from baobian.model.packs import get_pack_path
    from baobian.tables.table import format_count

    if not (output or as_json or save_themes):
        raise BaobianError("Specify an output: -o report.html, -o report.xlsx, or --json for the statistics.")
    if language:
        messages.validate_language(language)
    outputs = [(save_themes, THEME_FILE_OUTPUT)]
    if output:
        validate_output_suffix(output)
        outputs.append((output, get_output_kind(output)))
    check_outputs(outputs, [*files, model_path, get_pack_path(aspects), theme_file], overwrite)
    model = options.load_model(model_path)
    report_options = ReportOptions(
        by=by,
        date=date,
        date_order=date_order,
        aspects=aspects,
        ratings=ratings,
        negative=negative or (),
        positive=positive or (),
        keep_repeats=keep_repeats,
        period=period,
        show_contacts=show_contacts,
        theme_file=theme_file,
    )
    gc.freeze()  # Otherwise each batch's allocations trigger a scan of every imported object.
    result = build_report(
        open_files(files, read_options), model, read_options, report_options, skip_json_sections=not as_json
    )
    for notice in messages.format_notices(result):
        print_stderr(notice)
    if output:
        result.save(output, language, overwrite=overwrite)
        excluded_summary = "".join(f", {count:,} {reason}" for reason, count in result.left_out.items() if count)
        print_stderr(
            f"Wrote {output}: {format_count(result.rows, 'row')}, {result.reviews:,} counted{excluded_summary}."
        )
    if save_themes:
        result.save_themes(save_themes, overwrite=overwrite)
        print_stderr(f"Wrote {save_themes}: {format_count(len(result.theme_set.themes), 'theme')}.")
    if as_json:
        print_json(result.as_dict())
