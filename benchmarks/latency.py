"""The calls that a new user makes first, compared with fastText and SnowNLP. The HTTP rows need wrk."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import baobian
from benchmarks.datasets import Split, read_splits, sample_training_rows, split_into_batches
from benchmarks.measurement import (
    BAOBIAN_COMMAND,
    ROOT,
    Metrics,
    PairedMeasurements,
    get_peer_python,
    measure_mean_seconds,
    run_in_peer_environment,
    time_call,
)
from benchmarks.peers.fasttext_peer import save_fasttext_model, time_fasttext_prediction, time_fasttext_training
from benchmarks.peers.tokenization import tokenize
from benchmarks.reporting import DATA_HELP, Row, format_duration, parse_arguments, print_table
from benchmarks.serve import run_wrk
from benchmarks.servers import Server, start_baobian_server, start_fasttext_server

RUN_COUNT, PROCESS_RUN_COUNT = 3, 9
BULK_TEXT_COUNT = SMALL_ROW_COUNT = 3000
CLASS_COUNT, MAX_MULTICLASS_ROWS = 50, 10_000
EXAMPLE_PATH = ROOT / "examples" / "reviews.csv"

_TEXT = "物流很快，但是噪音太大了，不太满意"
_BAOBIAN_SCRIPT = "import baobian, sys; baobian.load(*sys.argv[2:]).predict(sys.argv[1])"
_FASTTEXT_SCRIPT = (
    "import fasttext, sys; from benchmarks.peers.tokenization import join_tokens; "
    "fasttext.load_model(sys.argv[2]).predict(join_tokens([sys.argv[1]]))"
)
_SNOWNLP_SCRIPT = "import snownlp, sys; snownlp.SnowNLP(sys.argv[1]).sentiments"
_SNOWNLP_FILE_SCRIPT = (
    "import csv, snownlp, sys; rows = csv.DictReader(open(sys.argv[1], encoding='utf-8-sig')); "
    "[snownlp.SnowNLP(row['评论内容']).sentiments for row in rows if row['评论内容']]"
)


def _time_process(*command: Any, **environment: str) -> Metrics:
    run = partial(subprocess.run, check=True, capture_output=True, env=os.environ | environment)
    return {"seconds": time_call(run, list(map(str, command)))[1]}


def _time_first_command(*arguments: Any) -> Metrics:
    with tempfile.TemporaryDirectory() as cache_directory:
        return _time_process(*BAOBIAN_COMMAND, *arguments, NUMBA_CACHE_DIR=cache_directory)


def _time_calls(function: Callable[[Any], Any], inputs: list[Any]) -> Metrics:
    measure_mean_seconds(function, inputs, time.perf_counter)  # Warm-up.
    return {"seconds": measure_mean_seconds(function, inputs, time.perf_counter)}


def _time_request(server: Server, bodies_path: Path) -> Metrics:
    return {"seconds": 1 / run_wrk(f"{server.url}/predict", bodies_path, 1, 1)["rate"]}


def _compare(run_baobian: Callable[[], Metrics], run_peer: Callable[[], Metrics], run_count: int = RUN_COUNT) -> Row:
    runs = PairedMeasurements.measure(run_count, run_baobian, run_peer)
    durations = runs.get_baobian_median("seconds"), runs.get_peer_median("seconds")
    return [*map(format_duration, durations), f"**{runs.compute_speedup('seconds'):.2f}×**"]


def _measure_processes(linear_path: Path, fasttext_path: Path) -> Iterator[Row]:
    for job, arguments, peer_arguments in [
        ("First command, one text", ["-t", _TEXT], [_SNOWNLP_SCRIPT, _TEXT]),
        ("First command, 600 rows", [EXAMPLE_PATH], [_SNOWNLP_FILE_SCRIPT, EXAMPLE_PATH]),
    ]:
        run_snownlp = partial(_time_process, sys.executable, "-c", *peer_arguments)
        yield [job, "bundled", "SnowNLP", *_compare(partial(_time_first_command, "predict", *arguments), run_snownlp)]
    run_fasttext = partial(_time_process, get_peer_python(), "-c", _FASTTEXT_SCRIPT, _TEXT, fasttext_path)
    for job, name, command in [
        ("New Python process, one text", "`linear`", [sys.executable, "-c", _BAOBIAN_SCRIPT, _TEXT, linear_path]),
        ("New Python process, one text", "bundled", [sys.executable, "-c", _BAOBIAN_SCRIPT, _TEXT]),
        ("`baobian predict -t`", "bundled", [*BAOBIAN_COMMAND, "predict", "-t", _TEXT]),
    ]:
        yield [job, name, "fastText", *_compare(partial(_time_process, *command), run_fasttext, PROCESS_RUN_COUNT)]


def _measure_calls(dataset: Path, linear_path: Path, fasttext_path: Path) -> Iterator[Row]:
    train, test = read_splits(dataset)
    linear, single_texts = baobian.load(linear_path), split_into_batches(test.texts, 1)
    for job, name, model, batches in [
        ("One text per call", "`linear`", linear, single_texts),
        ("One text per call", "bundled", baobian.load(), single_texts),
        (f"{BULK_TEXT_COUNT:,} texts per call", "`linear`", linear, [list(islice(cycle(test.texts), BULK_TEXT_COUNT))]),
    ]:
        run_peer = partial(run_in_peer_environment, time_fasttext_prediction, fasttext_path, batches, time.perf_counter)
        yield [job, name, *_compare(partial(_time_calls, model.predict, batches), run_peer)]
    texts = sample_training_rows(dataset, min(len(train.texts), MAX_MULTICLASS_ROWS)).texts
    multiclass = Split(texts, [f"c{zlib.crc32(''.join(tokenize(text)[:1]).encode()) % CLASS_COUNT}" for text in texts])
    for job, split in [
        (f"Training on {SMALL_ROW_COUNT:,} rows", sample_training_rows(dataset, SMALL_ROW_COUNT)),
        (f"Training on {len(texts):,} rows, {CLASS_COUNT} classes", multiclass),
    ]:
        run_baobian = partial(_time_calls, lambda rows: baobian.train(*rows, "linear"), [split])
        run_peer = partial(run_in_peer_environment, time_fasttext_training, split, 1, time.perf_counter)
        yield [job, "`linear`", *_compare(run_baobian, run_peer)]
    bodies_path = linear_path.with_name("bodies")
    bodies_path.write_text(
        "\n".join(json.dumps({"texts": batch}, ensure_ascii=False) for batch in single_texts), "utf-8"
    )
    with start_fasttext_server(fasttext_path) as peer_server:
        for name, model_path in [("`linear`", linear_path), ("bundled", None)]:
            with start_baobian_server(model_path) as server:
                runs = (partial(_time_request, each_server, bodies_path) for each_server in (server, peer_server))
                yield ["HTTP request, one connection", name, *_compare(*runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--sets", nargs="+", default=["jd_balanced", "waimai_10k", "clothing"])
    parser.add_argument("--only", choices=["processes", "calls"])
    arguments = parse_arguments(parser)
    with tempfile.TemporaryDirectory() as directory:
        model_paths = {}
        for name in arguments.sets:
            model_paths[name] = Path(directory, f"{name}.baobian"), Path(directory, f"{name}.bin")
            train, _ = read_splits(arguments.data / name)
            baobian.train(*train, "linear").save(model_paths[name][0])
            run_in_peer_environment(save_fasttext_model, train, model_paths[name][1])
        if arguments.only != "calls":
            rows = _measure_processes(*model_paths[arguments.sets[0]])
            header = ["Job", "Model", "Peer", "baobian", "Peer's time", "Speed-up"]
            print_table("New processes", header, rows, "latency-processes")
        if arguments.only != "processes":
            rows = (
                [name, *row]
                for name, paths in model_paths.items()
                for row in _measure_calls(arguments.data / name, *paths)
            )
            print_table("Calls", ["Set", "Job", "Model", "baobian", "fastText", "Speed-up"], rows, "latency-calls")


if __name__ == "__main__":
    main()
