"""The build step of the term table that themes use. It takes about ten minutes on a CPU."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from baobian.insight.themes.terms import TERM_TABLE_PATH
from scripts.bundled.corpus import LANGUAGES
from scripts.bundled.entry_vectors import load_entry_vectors
from scripts.bundled.theme_table import write_term_table
from scripts.bundled.vocabulary import select_entries


def run_theme_vectors(corpus_directory: Path, work_directory: Path) -> None:
    """Write the package's term table. The encoders' vectors of the entries are cached in `work_directory`."""
    entries = select_entries(corpus_directory)[1].text.tolist()
    tables = [pd.read_parquet(corpus_directory / f"{language}_texts.parquet") for language in LANGUAGES]
    encode_entries = partial(load_entry_vectors, work_directory)
    write_term_table(pd.concat(tables, ignore_index=True), entries, encode_entries, TERM_TABLE_PATH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("work_directory", type=Path)
    run_theme_vectors(**vars(parser.parse_args()))
