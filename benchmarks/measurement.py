"""Measuring time, memory and accuracy, in this process or in a new one."""

import json
import multiprocessing
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, Self

import psutil

type Metrics = dict[str, Any]

ROOT = Path(__file__).parents[1]
BAOBIAN_COMMAND = (sys.executable, "-m", "baobian")
WARM_UP_TEXT_COUNT = 5000
PEER_CORE_COUNT = 2
_MIN_MEASURED_SECONDS = 0.3


def time_call[Result](function: Callable[..., Result], *args: Any, **kwargs: Any) -> tuple[Result, float]:
    """Return the result of a call and its wall-clock seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def get_child_cpu_seconds() -> float:
    """Return the CPU time of the child processes that have terminated."""
    times = os.times()
    return times.children_user + times.children_system


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its terminated children."""
    return time.process_time() + get_child_cpu_seconds()


def measure_mean_seconds(function: Callable[[Any], Any], inputs: Sequence[Any], clock: Callable[[], float]) -> float:
    """Return the mean duration of a call by `clock`, cycling through `inputs` for at least 0.3 seconds."""
    start, call_count, input_cycle = clock(), 0, cycle(inputs)
    while not call_count or clock() - start < _MIN_MEASURED_SECONDS:
        for _ in range(batch_size := call_count // 2 + 1):  # Growing batches amortize reading the clock.
            function(next(input_cycle))
        call_count += batch_size
    return (clock() - start) / call_count


def get_peak_megabytes(pid: int) -> float:
    """Return the peak resident memory of a process on Linux, and its current resident memory elsewhere."""
    status_path = Path(f"/proc/{pid}/status")
    if not status_path.exists():
        return psutil.Process(pid).memory_info().rss / 1e6
    lines = status_path.read_text().splitlines()
    return next((int(line.split()[1]) / 1e3 for line in lines if "VmHWM" in line), 0)


def call_with_peak_memory(function: Callable[..., Metrics], args: Sequence[Any]) -> Metrics:
    """Return the metrics of `function(*args)`, with this process's peak memory as `megabytes`."""
    return function(*args) | {"megabytes": get_peak_megabytes(os.getpid())}


def run_in_subprocess(function: Callable[..., Metrics], *args: Any) -> Metrics:
    """Return the metrics of `function(*args)` and its peak memory, from a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call_with_peak_memory, function, args).result()


def get_peer_python() -> Path:
    """Return the interpreter that has fastText and gensim, or exit if its environment is missing."""
    environment = ROOT / "benchmarks" / "peers" / ".venv"
    if not environment.is_dir():
        sys.exit("The peers' environment is missing. Run `make bench-env` first.")
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_in_peer_environment(function: Callable[..., Metrics], *args: Any) -> Metrics:
    """Like `run_in_subprocess`, in the peers' environment. `function` must be in `benchmarks.peers`."""
    command = [get_peer_python(), "-m", "benchmarks.peers"]
    stdout = subprocess.check_output(command, input=pickle.dumps((function, args)))
    return json.loads(stdout.splitlines()[-1])


def measure_command(*args: Any) -> Metrics:
    """Run a command, and return its `seconds`, `cpu_seconds` and peak `megabytes`.

    Raises:
        subprocess.CalledProcessError: If the command fails.
    """
    start, cpu_start, megabytes = time.perf_counter(), get_child_cpu_seconds(), 0.0
    with subprocess.Popen(list(map(str, args)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            megabytes = max(megabytes, get_peak_megabytes(process.pid))
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": get_child_cpu_seconds() - cpu_start,
        "megabytes": megabytes,
    }


@dataclass(frozen=True)
class PairedMeasurements:
    """Interleaved runs of baobian and a peer."""

    baobian_runs: list[Metrics]
    peer_runs: list[Metrics]

    @classmethod
    def measure(cls, run_count: int, run_baobian: Callable[[], Metrics], run_peer: Callable[[], Metrics]) -> Self:
        """Call `run_baobian` and `run_peer` alternately, `run_count` times each."""
        pairs = [(run_baobian(), run_peer()) for _ in range(run_count)]
        return cls(*map(list, zip(*pairs, strict=True)))

    def get_baobian_median(self, key: str) -> float:
        """Return baobian's median of the metric `key`."""
        return statistics.median(run[key] for run in self.baobian_runs)

    def get_peer_median(self, key: str) -> float:
        """Return the peer's median of the metric `key`."""
        return statistics.median(run[key] for run in self.peer_runs)

    def compute_speedup(self, key: str, peer_key: str | None = None) -> float:
        """Return the median ratio of the peer's time (`peer_key`, by default `key`) to baobian's."""
        pairs = zip(self.baobian_runs, self.peer_runs, strict=True)
        return statistics.median(peer_run[peer_key or key] / baobian_run[key] for baobian_run, peer_run in pairs)

    def format_times(self, key: str, peer_key: str | None = None) -> str:
        """Return both median times and the speedup as one table cell."""
        times = f"{self.get_baobian_median(key):.3g} s / {self.get_peer_median(peer_key or key):.3g} s"
        return f"{times} = **{self.compute_speedup(key, peer_key):.1f}×**"

    def format_memory(self) -> str:
        """Return both median memory peaks as one table cell."""
        return f"{self.get_baobian_median('megabytes'):,.0f} / {self.get_peer_median('megabytes'):,.0f}"


def compute_scores(true_labels: Sequence[str], predicted_labels: Sequence[str]) -> Metrics:
    """Return `macro_f1` and `accuracy` in percent, computed by scikit-learn independently of baobian."""
    from sklearn.metrics import accuracy_score, f1_score

    return {
        "macro_f1": 100 * f1_score(true_labels, list(predicted_labels), average="macro"),
        "accuracy": 100 * accuracy_score(true_labels, list(predicted_labels)),
    }
