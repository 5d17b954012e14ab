"""Recovery of planted complaints, the top complaints of real exports, and speed against BERTopic."""

import argparse
import json
import random
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.sampling import ReviewSampler
from baobian.model.scoring import score_polarities
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from benchmarks.measurement import time_call
from benchmarks.reporting import Row, parse_arguments, print_table

EXPORTS = ("app_store_printer.csv", "taobao_cat_food.xlsx", "jd_phones_praise.csv")
ROWS_PER_COMPLAINT, MAX_REVIEWS, TOP_COUNT, MIN_F1 = 40, 2_000, 7, 0.7


def find_complaint_rows(texts: list[str]) -> list[tuple[str, set[int]]]:
    """Return the name and the row indices of each complaint theme, largest first."""
    sampler = ReviewSampler()
    sampler.add(texts)
    theme_set = discover_themes(sampler.get_sample())
    matches = assign_themes(texts, theme_set)
    complaints = [
        (theme.name, set(matches.rows[matches.theme_indices == index].tolist()))
        for index, theme in enumerate(theme_set.themes)
        if theme.sentiment == "negative"
    ]
    return sorted(complaints, key=lambda complaint: -len(complaint[1]))


def measure_planted_f1(reviews: list[str], complaints: list[list[str]]) -> list[float]:
    """Append each complaint to its own rows, and return its best row-level F1 among the top themes."""
    texts, expected = reviews.copy(), []
    planted_rows = random.Random(0).sample(range(len(texts)), ROWS_PER_COMPLAINT * len(complaints))
    for wordings, rows in zip(complaints, np.split(np.array(planted_rows), len(complaints)), strict=True):
        expected.append(set(rows.tolist()))
        for index, row in enumerate(rows):
            stop = ". " if wordings[0].isascii() else "。"
            texts[row] = texts[row].rstrip(".。 ") + stop + wordings[index % len(wordings)]
    top = [rows for _, rows in find_complaint_rows(texts)[:TOP_COUNT]]
    return [max((2 * len(rows & found) / (len(rows) + len(found)) for found in top), default=0) for rows in expected]


def _iter_planted_rows(data_directory: Path) -> Iterator[Row]:
    domains = tomllib.loads(Path(__file__).with_name("planted_complaints.toml").read_text("utf-8"))
    for name, domain in domains.items():
        table = pd.read_csv(data_directory / domain["path"])
        reviews = table.text[table.stars == 5].dropna().tolist()[:MAX_REVIEWS]
        scores = measure_planted_f1(reviews, domain["complaints"])
        recovered_count = sum(score >= MIN_F1 for score in scores)
        yield [name, f"{len(reviews):,}", recovered_count, ", ".join(f"{score:.2f}" for score in scores)]


def _read_reviews(path: Path) -> list[str]:
    with open_table(path, ReadOptions()) as table:
        columns = find_review_columns(table, ReadOptions(), score_polarities)
        return [text for rows in table.iter_batches() for text in columns.read_batch(rows).full_texts]


def _list_top_complaints(path: Path) -> Row:
    texts = _read_reviews(path)
    top = ", ".join(f"{name} ({len(rows)})" for name, rows in find_complaint_rows(texts)[:8])
    return [f"`{path.name}`", f"{len(texts):,}", top]


def _measure_speed(path: Path, bertopic_python: Path) -> Row:
    texts = _read_reviews(path)
    find_complaint_rows(texts[:100])
    cpu_start = time.process_time()
    seconds = time_call(find_complaint_rows, texts)[1]
    own = {"seconds": seconds, "cpu_seconds": time.process_time() - cpu_start}
    with tempfile.TemporaryDirectory() as directory:
        (input_path := Path(directory, "texts.json")).write_text(json.dumps(texts), "utf-8")
        command = [bertopic_python, Path(__file__).with_name("peers") / "bertopic_script.py", input_path]
        peer = json.loads(subprocess.check_output(command).splitlines()[-1])
    cells = (f"{own[key]:.2f} / {peer[key]:.1f} = {peer[key] / own[key]:.0f}×" for key in own)
    return [f"`{path.name}`", f"{len(texts):,}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains exports/ and unseen/")
    parser.add_argument("--only", choices=("planted", "exports", "speed"))
    parser.add_argument("--exports", nargs="+", default=EXPORTS, help="files in DATA/exports")
    parser.add_argument("--bertopic-python", type=Path, help="an interpreter that has BERTopic, for speed")
    arguments = parse_arguments(parser)
    if arguments.only == "speed" and not arguments.bertopic_python:
        parser.error("--only speed needs --bertopic-python")
    paths = [arguments.data / "exports" / name for name in arguments.exports]
    if arguments.only in (None, "planted"):
        header = ["Domain", "Reviews", "Recovered, of 5", "F1 of each complaint"]
        print_table("Planted complaints", header, _iter_planted_rows(arguments.data), "themes-planted")
    if arguments.only in (None, "exports"):
        header = ["Export", "Rows", "Top complaints (reviews)"]
        print_table("Top complaints", header, map(_list_top_complaints, paths), "themes-exports")
    if arguments.only in (None, "speed") and arguments.bertopic_python:
        header = ["Export", "Rows", "Seconds, baobian / BERTopic", "CPU seconds"]
        rows = (_measure_speed(path, arguments.bertopic_python) for path in paths)
        print_table("Discovery and assignment", header, rows, "themes-speed")


if __name__ == "__main__":
    main()
