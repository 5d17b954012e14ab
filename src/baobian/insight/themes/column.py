"""The `themes` column of `predict`, whose themes are discovered in a first pass over the input."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.sampling import ReviewSampler
from baobian.insight.themes.theme_file import NAME_SEPARATOR
from baobian.insight.themes.theme_set import ThemeSet
from baobian.model.scoring import score_polarities
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.reviews import ReviewBatch
from baobian.tables.table import Table
from baobian.utils.errors import BaobianError
from baobian.utils.logging import suppress_logging


def discover_table_themes(
    tables: Iterable[Table], read_options: ReadOptions, known: ThemeSet | None = None
) -> ThemeSet:
    """Read `tables` to their end, and discover one theme set in a sample of all their reviews.

    Nothing is logged, and a table that cannot be read is skipped: the pass that labels it reports both.
    """
    sampler = ReviewSampler()
    with suppress_logging():
        for table in tables:
            with suppress(BaobianError):
                columns = find_review_columns(table, read_options, score_polarities)
                for rows in table.iter_batches():
                    sampler.add(columns.read_batch(rows))
    return discover_themes(sampler.get_sample(), known)


def iter_readable_tables(paths: Iterable[Path], read_options: ReadOptions) -> Iterator[Table]:
    """Yield the tables of each file that can be opened."""
    for path in paths:
        with suppress(BaobianError, OSError), open_tables(path, read_options, score_polarities) as tables:
            yield from tables


def create_theme_formatter(theme_set: ThemeSet) -> Callable[[ReviewBatch], list[str]]:
    """Return the picklable function that `Annotator.format_themes` expects."""
    return partial(_format_theme_cells, theme_set)


def _format_theme_cells(theme_set: ThemeSet, reviews: ReviewBatch) -> list[str]:
    matches = assign_themes(reviews, theme_set)
    names = [theme_set.themes[index].name for index in matches.theme_indices.tolist()]
    bounds = np.searchsorted(matches.rows, np.arange(len(reviews.full_texts) + 1)).tolist()
    return [NAME_SEPARATOR.join(names[start:end]) for start, end in pairwise(bounds)]
