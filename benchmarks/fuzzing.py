"""Fuzz the table and model readers. Each damaged file must give a result or a BaobianError.

Set NUMBA_BOUNDSCHECK=1 and a separate NUMBA_CACHE_DIR to also detect out-of-bounds reads in kernels.
"""

import argparse
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import baobian
from baobian.model.annotation import Annotator
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.tables.writers import OUTPUT_SUFFIXES, open_writer
from benchmarks.fuzzing_inputs import TEXTS, write_mutated_model, write_mutated_table
from benchmarks.reporting import parse_arguments, print_table

ACCEPTED, REJECTED = "result", "clear error"
MAX_MEMORY_BYTES = 2_000_000_000
CASE_TIMEOUT_SECONDS = 120  # The first case may include compilation.


def limit_memory() -> None:
    """Limit this process's data segment to `MAX_MEMORY_BYTES`."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _run_table_case(directory: Path, generator: random.Random) -> None:
    path, options = write_mutated_table(directory, generator), ReadOptions()
    output_path = directory / f"out{generator.choice(OUTPUT_SUFFIXES)}"
    with open_table(path, options) as table, open_writer(output_path, table.columns, ["new"]) as writer:
        find_review_columns(table, options, None)
        for rows in table.iter_batches():
            writer.write_rows(rows, [["x"] * len(rows)])
    read_labelled_texts([path], options)


def _run_model_case(directory: Path, generator: random.Random) -> None:
    model = baobian.load(write_mutated_model(directory, generator))
    Annotator(model).compute_columns(TEXTS)
    model.predict(TEXTS)
    if not np.isfinite(model.predict_proba(TEXTS)).all():
        raise ArithmeticError("a probability is not finite")


CASE_RUNNERS = {"tables": _run_table_case, "models": _run_model_case}


def _run_worker(target: str, seeds: range, directory: Path, sender: Connection) -> None:
    limit_memory()
    os.environ["OMP_NUM_THREADS"] = "1"  # Under load, PyTorch's threads busy-wait for seconds.
    warnings.simplefilter("ignore")
    for seed in seeds:
        try:
            CASE_RUNNERS[target](directory, random.Random(seed))
        except baobian.BaobianError:
            sender.send(REJECTED)
        except BaseException as error:  # noqa: BLE001 - a Rust panic does not derive from Exception.
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "baobian" in frame.filename]
            location = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames[-1:])
            sender.send(f"FAILED {type(error).__name__}{location}: {str(error)[:60]!r}")
        else:
            sender.send(ACCEPTED)


def run_cases(target: str, seeds: range, directory: Path) -> Iterator[str]:
    """Run one case per seed in a worker process, which is replaced after a crash or a timeout.

    Args:
        target: "tables" or "models".
        seeds: The seed of each case.
        directory: A directory for the damaged files.

    Yields:
        For each seed, `ACCEPTED`, `REJECTED` or a description of the failure.
    """
    context = multiprocessing.get_context("spawn")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_run_worker, args=(target, seeds, directory, sender))
        worker.start()
        sender.close()
        while seeds:
            seeds = seeds[1:]
            try:
                if not receiver.poll(CASE_TIMEOUT_SECONDS):
                    yield "FAILED timeout"
                    break
                yield receiver.recv()
            except EOFError:
                worker.join()
                yield f"FAILED crash with status {worker.exitcode}"
                break
        worker.kill()
        worker.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=CASE_RUNNERS)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parse_arguments(parser)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    with tempfile.TemporaryDirectory() as directory:
        outcomes = list(run_cases(arguments.target, seeds, Path(directory)))
    counts = sorted(Counter(outcomes).items())
    rows = ([outcome, f"{count:,}", seeds[outcomes.index(outcome)]] for outcome, count in counts)
    print_table(f"Damaged {arguments.target}", ["Outcome", "Cases", "First seed"], rows, f"fuzzing-{arguments.target}")
    sys.exit(not {*outcomes} <= {ACCEPTED, REJECTED})


if __name__ == "__main__":
    main()
