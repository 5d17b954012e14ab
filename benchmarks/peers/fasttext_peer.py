"""fastText measurements. Call them through `run_in_peer_environment`."""

import multiprocessing
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.datasets import Split, read_splits
from benchmarks.measurement import (
    PEER_CORE_COUNT,
    WARM_UP_TEXT_COUNT,
    Metrics,
    compute_scores,
    measure_mean_seconds,
    time_call,
)
from benchmarks.peers.tokenization import join_tokens


class Schedule(NamedTuple):
    """fastText's training length and step size."""

    epochs: int
    learning_rate: float


SHORT_SCHEDULE, LONG_SCHEDULE = Schedule(5, 0.5), Schedule(25, 0.3)


def measure_fasttext(dataset: Path, schedule: Schedule = SHORT_SCHEDULE) -> Metrics:
    """Return the test scores, and the seconds to train and predict with and without tokenization."""
    import fasttext  # noqa: F401 - excludes the import from the training time.

    train, test = read_splits(dataset)
    train_lines, train_tokenization_seconds = time_call(join_tokens, train.texts)
    model, train_seconds = time_call(_train_model, train_lines, train.labels, schedule)
    _predict_labels(model, train_lines[:WARM_UP_TEXT_COUNT])
    test_lines, test_tokenization_seconds = time_call(join_tokens, test.texts)
    predictions, predict_seconds = time_call(_predict_labels, model, test_lines)
    return {
        "train": train_tokenization_seconds + train_seconds,
        "train_tokenized": train_seconds,
        "predict": test_tokenization_seconds + predict_seconds,
        "predict_tokenized": _time_parallel_prediction(model, test_lines),
        **compute_scores(test.labels, predictions),
    }


def save_fasttext_model(train: Split, path: Path) -> Metrics:
    """Train on `train` and save the model to `path`."""
    _train_model(join_tokens(train.texts), train.labels).save_model(str(path))
    return {}


def time_fasttext_training(train: Split, run_count: int, clock: Callable[[], float]) -> Metrics:
    """Return the median `seconds` to tokenize and train."""
    import fasttext  # noqa: F401 - excludes the import from the training time.

    def train_model(split: Split) -> None:
        _train_model(join_tokens(split.texts), split.labels)

    return {"seconds": statistics.median(measure_mean_seconds(train_model, [train], clock) for _ in range(run_count))}


def time_fasttext_prediction(path: Path, batches: list[list[str]], clock: Callable[[], float]) -> Metrics:
    """Return the mean `seconds` to tokenize and label one of `batches` with the model at `path`."""
    import fasttext

    model = fasttext.load_model(str(path))

    def predict(texts: list[str]) -> None:
        _predict_labels(model, join_tokens(texts))

    predict(batches[0][:WARM_UP_TEXT_COUNT])
    return {"seconds": measure_mean_seconds(predict, batches, clock)}


def _train_model(lines: list[str], labels: list[str], schedule: Schedule = SHORT_SCHEDULE) -> Any:
    import fasttext

    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "train.txt")
        path.write_text(
            "".join(f"__label__{label} {line}\n" for line, label in zip(lines, labels, strict=True)), "utf-8"
        )
        return fasttext.train_supervised(
            str(path),
            epoch=schedule.epochs,
            lr=schedule.learning_rate,
            wordNgrams=2,
            dim=10,
            thread=PEER_CORE_COUNT,
            verbose=0,
        )


def _predict_labels(model: Any, lines: list[str]) -> list[str]:
    return [top_labels[0].removeprefix("__label__") for top_labels in model.predict(lines)[0]]


def _time_parallel_prediction(model: Any, lines: list[str]) -> float:
    """Time prediction with one forked process per core, as fastText uses one thread. Forking is not timed."""
    context = multiprocessing.get_context("fork")
    barrier, durations = context.Barrier(PEER_CORE_COUNT), context.Queue()

    def predict_shard(shard: list[str]) -> None:
        _predict_labels(model, shard[:WARM_UP_TEXT_COUNT])
        barrier.wait()
        durations.put(time_call(_predict_labels, model, shard)[1])

    for index in range(PEER_CORE_COUNT):
        context.Process(target=predict_shard, args=(lines[index::PEER_CORE_COUNT],)).start()
    return max(durations.get() for _ in range(PEER_CORE_COUNT))
