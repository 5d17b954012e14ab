"""Every method through every interface and on unusual input shapes, compared with fastText and scikit-learn."""

import argparse
import csv
import http.client
import json
import statistics
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa

import baobian
from baobian.insight.evaluation import evaluate
from benchmarks.datasets import Split, read_splits, split_into_batches
from benchmarks.measurement import (
    BAOBIAN_COMMAND,
    get_cpu_seconds,
    get_peer_python,
    measure_command,
    measure_mean_seconds,
    run_in_peer_environment,
)
from benchmarks.peers.fasttext_peer import (
    save_fasttext_model,
    time_fasttext_prediction,
    time_fasttext_training,
)
from benchmarks.peers.sklearn_peer import create_classifier, create_vectorizer
from benchmarks.reporting import DATA_HELP, Row, format_duration, parse_arguments, print_table
from benchmarks.servers import AUTHORIZATION, HOST, start_baobian_server, start_fasttext_server

type Batches = list[list[str]]

FAST_METHODS, SLOW_METHODS = ["linear", "auto", "tfidf"], ["doc2vec", "lstm", "gru"]
SETTINGS = {"lstm": {"epochs": 1}, "gru": {"epochs": 1}}  # The epoch count does not affect prediction speed.
INPUT_SHAPE_MODELS = ["linear", "auto", "bundled"]
FASTTEXT = "fastText"
LARGE_INPUT_SIZE, SLOW_METHOD_INPUT_SIZE, MAX_TEXTS_PER_REQUEST = 100_000, 5000, 5000
TABLE_ROW_COUNT, WIDE_COLUMN_COUNT, CLASS_COUNT = 20_000, 200, 50


def _repeat_to_length(values: list[str], length: int) -> list[str]:
    return list(islice(cycle(values), length))


def _train_sklearn(texts: list[str], labels: list[str]) -> None:
    create_classifier().fit(create_vectorizer().fit_transform(texts), labels)


def _write_table(path: Path, texts: list[str], column_count: int = 1) -> Path:
    extra_cells = [f"c{index}" for index in range(column_count - 1)]
    rows = [["text", *extra_cells], *([text, *extra_cells] for text in texts)]
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append([openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("", cell) for cell in row])
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(rows)
    return path


class _InterfaceBenchmark:
    """Trains each model once, and yields the rows of each table."""

    def __init__(self, dataset: Path, work_directory: Path, use_cpu_time: bool) -> None:
        self.train, self.test = read_splits(dataset)
        self.work_directory, self.use_cpu_time = work_directory, use_cpu_time
        self.clock = get_cpu_seconds if use_cpu_time else time.perf_counter
        self.estimators = {
            method: baobian.SentimentClassifier(method, **SETTINGS.get(method, {})).fit(*self.train)
            for method in FAST_METHODS + SLOW_METHODS
        }
        self.models = {method: estimator.model_ for method, estimator in self.estimators.items()}
        self.models["bundled"] = baobian.load()
        for name, model in self.models.items():
            model.assess(self.test.texts[:500])  # Compiles any kernel that is not cached.
            model.save(work_directory / name)
        run_in_peer_environment(save_fasttext_model, self.train, work_directory / FASTTEXT)

    def measure_calls(self) -> Iterator[Row]:
        calls = [
            *(("`predict`", name, model.predict) for name, model in self.models.items()),
            *(("`assess`", name, model.assess) for name, model in self.models.items()),
            *(("estimator", name, estimator.predict) for name, estimator in self.estimators.items()),
        ]
        for interface, name, function in calls:
            yield [interface, name, *self._measure_sizes(name, partial(self._time_calls, function))]
        yield ["`predict`", FASTTEXT, *self._measure_sizes(FASTTEXT, self._time_fasttext)]

        def time_file(name: str, batches: Batches) -> float:
            return self._time_command(name, _write_table(self.work_directory / "in.csv", batches[0]))

        for name in [*self.models, FASTTEXT]:
            yield ["command", name, *self._measure_sizes(name, partial(time_file, name))]
        for name in [*self.models, FASTTEXT]:
            yield ["HTTP", name, *self._measure_server(name)]

    def measure_shapes(self) -> Iterator[Row]:
        texts, labels = (_repeat_to_length(column, TABLE_ROW_COUNT) for column in self.test)
        inputs = {
            "a list": texts,
            "4 characters each": [text[:4] for text in texts],
            "400 reviews each": ["".join(batch) for batch in split_into_batches(texts, 400)],
            "a pandas column of objects": pd.Series(texts, dtype=object),
            "a pandas column of Arrow strings": pd.Series(texts, dtype="string[pyarrow]"),
            "an Arrow column": pa.chunked_array([texts]),
            "a Polars column": pl.Series(texts),
        }
        models = [self.models[name] for name in INPUT_SHAPE_MODELS]
        for title, column in inputs.items():
            cells = [self._measure_per_text(model.predict, column) for model in models]
            is_list = isinstance(column, list)
            yield [
                title,
                *cells,
                format_duration(self._time_fasttext([column]) / len(column)) if is_list else "",
            ]
        for model in models:
            model.mentions(texts[:500])
        evaluators = [partial(evaluate, model, labels=labels) for model in models]
        yield ["`evaluate`", *(self._measure_per_text(evaluator, texts) for evaluator in evaluators), ""]
        yield ["`mentions`", *(self._measure_per_text(model.mentions, texts) for model in models), ""]

    def measure_files(self) -> Iterator[Row]:
        texts = _repeat_to_length(self.test.texts, TABLE_ROW_COUNT)
        for title, file_name, column_count in [
            ("CSV", "narrow.csv", 1),
            (f"CSV of {WIDE_COLUMN_COUNT} columns", "wide.csv", WIDE_COLUMN_COUNT),
            ("xlsx", "workbook.xlsx", 1),
        ]:
            path = _write_table(self.work_directory / file_name, texts, column_count)
            peer_cell = format_duration(self._time_command(FASTTEXT, path)) if path.suffix == ".csv" else ""
            yield [title, format_duration(self._time_command("linear", path)), peer_cell]

    def measure_training(self) -> Iterator[Row]:
        texts = self.train.texts
        sample = self.train.select_rows([index * len(texts) // 3000 for index in range(3000)])
        multiclass = Split(texts, [f"c{zlib.crc32(text[:1].encode()) % CLASS_COUNT}" for text in texts])
        for title, split, run_count in [
            ("3,000 rows of 20 characters", Split([text[:20] for text in sample.texts], sample.labels), 3),
            (f"{len(texts):,} rows", self.train, 3),
            (f"{len(texts):,} rows, {CLASS_COUNT} classes", multiclass, 1),
        ]:
            seconds = [
                self._time_training(partial(baobian.train, method=method), split, run_count) for method in FAST_METHODS
            ]
            seconds.append(run_in_peer_environment(time_fasttext_training, split, run_count, self.clock)["seconds"])
            seconds.append(self._time_training(_train_sklearn, split, run_count))
            yield [title, *map(format_duration, seconds)]
        cells = [
            self._measure_per_text(baobian.train(*multiclass, method).predict, self.test.texts)
            for method in FAST_METHODS
        ]
        run_in_peer_environment(save_fasttext_model, multiclass, self.work_directory / "multiclass")
        peer_seconds = self._time_fasttext([self.test.texts], "multiclass") / len(self.test.texts)
        yield [f"Predicting a text, {CLASS_COUNT} classes", *cells, format_duration(peer_seconds), ""]

    def _time_calls(self, function: Callable[[Any], Any], inputs: list[Any]) -> float:
        return measure_mean_seconds(function, inputs, self.clock)

    def _time_training(self, train: Callable[..., Any], split: Split, run_count: int) -> float:
        return statistics.median(self._time_calls(lambda rows: train(*rows), [split]) for _ in range(run_count))

    def _time_fasttext(self, batches: Batches, model_name: str = FASTTEXT) -> float:
        model_path = self.work_directory / model_name
        return run_in_peer_environment(time_fasttext_prediction, model_path, batches, self.clock)["seconds"]

    def _time_command(self, name: str, input_path: Path) -> float:
        model_path, output_path = self.work_directory / name, self.work_directory / "out.csv"
        if name == FASTTEXT:
            command = [
                get_peer_python(),
                "-m",
                "benchmarks.peers.fasttext_script",
                model_path,
                input_path,
                output_path,
            ]
        else:
            command = [
                *BAOBIAN_COMMAND,
                "predict",
                input_path,
                "-m",
                model_path,
                "-o",
                output_path,
                "--overwrite",
            ]
        return self._time_calls(lambda args: measure_command(*args), [command])

    def _measure_per_text(self, function: Callable[[Any], Any], texts: Any) -> str:
        return format_duration(self._time_calls(function, [texts]) / len(texts))

    def _measure_sizes(self, name: str, time_batches: Callable[[Batches], float]) -> list[str]:
        """Return the durations for one text and for 1,000, and the throughput on a large input."""
        durations = [time_batches(split_into_batches(self.test.texts, size)) for size in (1, 1000)]
        large_size = SLOW_METHOD_INPUT_SIZE if name in SLOW_METHODS else LARGE_INPUT_SIZE
        throughput = large_size / time_batches([_repeat_to_length(self.test.texts, large_size)])
        return [*map(format_duration, durations), f"{float(f'{throughput:.3g}'):,.0f}"]

    def _measure_server(self, name: str) -> list[str]:
        """Measure sequential requests on one connection."""
        start_server = start_fasttext_server if name == FASTTEXT else start_baobian_server
        headers = {"authorization": AUTHORIZATION, "content-type": "application/json"}
        with (
            start_server(self.work_directory / name) as server,
            closing(http.client.HTTPConnection(HOST, server.port)) as connection,
        ):

            def post_bodies(bodies: list[bytes]) -> None:
                for body in bodies:
                    connection.request("POST", "/predict", body, headers)
                    response = connection.getresponse()
                    assert response.read() and response.status == 200

            def encode_bodies(texts: list[str]) -> list[bytes]:
                batches = split_into_batches(texts, min(len(texts), MAX_TEXTS_PER_REQUEST))
                return [json.dumps({"texts": batch}, ensure_ascii=False).encode() for batch in batches]

            post_bodies(encode_bodies(self.test.texts[:10]))
            clock = (lambda: sum(server.process.cpu_times()[:2])) if self.use_cpu_time else time.perf_counter
            return self._measure_sizes(
                name,
                lambda batches: measure_mean_seconds(post_bodies, list(map(encode_bodies, batches)), clock),
            )


TABLES = {
    "calls": ("Calls", ["Interface", "Model", "One text", "1,000 texts", "Large input, texts/s"]),
    "shapes": ("Input shapes, per text", ["Input", *INPUT_SHAPE_MODELS, FASTTEXT]),
    "files": (f"`baobian predict` on {TABLE_ROW_COUNT:,} rows", ["File", "linear", "pandas and fastText"]),
    "training": ("Training", ["Set", *FAST_METHODS, FASTTEXT, "scikit-learn"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--set", default="jd_balanced")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--cpu", action="store_true", help="report CPU time, for a computer under other load")
    arguments = parse_arguments(parser)
    with tempfile.TemporaryDirectory() as directory:
        benchmark = _InterfaceBenchmark(arguments.data / arguments.set, Path(directory), arguments.cpu)
        for name in arguments.only:
            print_table(*TABLES[name], getattr(benchmark, f"measure_{name}")(), f"interfaces-{name}")


if __name__ == "__main__":
    main()
