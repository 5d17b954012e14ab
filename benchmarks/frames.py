"""Time of `label_frame` on each frame type, relative to `predict_proba` on the same texts."""

import argparse
import statistics
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

import baobian
from benchmarks.datasets import read_split
from benchmarks.reporting import parse_arguments, print_table

_FRAME_TYPES = {"pandas": pd.DataFrame, "Polars": pl.DataFrame, "Arrow": pa.table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains the data set")
    parser.add_argument("--set", default="jd_balanced", help="the data set, whose texts are repeated")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--frames", nargs="+", choices=_FRAME_TYPES, default=list(_FRAME_TYPES))
    parser.add_argument("--cpu", action="store_true", help="measure CPU time instead of wall-clock time")
    arguments = parse_arguments(parser)
    texts = list(islice(cycle(read_split(arguments.data / arguments.set, "train").texts), arguments.rows))
    model, clock = baobian.load(), time.process_time if arguments.cpu else time.perf_counter
    rows = []
    for name in arguments.frames:
        frame = _FRAME_TYPES[name]({"id": range(len(texts)), "review": texts})
        baobian.label_frame(frame[:1000])  # Loads the kernels.
        calls = [partial(model.predict_proba, frame["review"]), partial(baobian.label_frame, frame)]
        durations: list[list[float]] = [[], []]
        for _ in range(arguments.runs):
            for call, seconds in zip(calls, durations, strict=True):
                start = clock()
                call()
                seconds.append(clock() - start)
        baseline_seconds, frame_seconds = map(statistics.median, durations)
        rows.append([name, baseline_seconds, frame_seconds, f"{frame_seconds / baseline_seconds:.2f}"])
    unit = "CPU seconds" if arguments.cpu else "seconds"
    header = ["Frame", f"predict_proba, {unit}", f"label_frame, {unit}", "Ratio"]
    print_table(f"label_frame on {len(texts):,} rows", header, rows, "frames")


if __name__ == "__main__":
    main()
