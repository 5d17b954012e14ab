"""Distributing a directory's files with Ray Data.

Only paths pass through Ray. Workers use baobian's readers and writers, so encodings, headers and types are
handled as in a single process.
"""

import gc
import hashlib
import logging
import os
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from baobian.cluster.broadcast import MAX_RETRIES, BroadcastObject
from baobian.cluster.folders import FileLabeller, FileResult
from baobian.cluster.session import get_cluster_cpu_count
from baobian.tables.directories import FilePair


def on_ray(labeller: FileLabeller, pairs: list[FilePair]) -> Iterator[FileResult]:
    """Label files on a pool of Ray actors. Pass this function to `label_folder` as `map_function`.

    Args:
        labeller: Labels one file. It is sent to each actor once.
        pairs: Input and output paths, which every node must be able to access.

    Yields:
        Each file's result, in order of completion.
    """
    import ray.data

    # Binary columns, because a path need not be valid UTF-8.
    rows = [{"source": os.fsencode(pair.source), "output": os.fsencode(pair.output)} for pair in pairs]
    dataset = ray.data.from_items(rows, override_num_blocks=len(pairs))
    dataset.context.enable_progress_bars = False
    dataset.context.execution_no_progress_timeout_s = -1  # A large file reports no progress until it is done.
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # The errors that it logs are also raised.
    actor_pool = ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=min(len(pairs), get_cluster_cpu_count()),
        max_size=len(pairs),
        max_tasks_in_flight_per_actor=1,  # Otherwise files queue at one actor while others are idle.
    )
    results: Any = dataset.map_batches(
        _LabellingActor,
        fn_constructor_args=[BroadcastObject(labeller), os.urandom(8)],
        compute=actor_pool,
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=1,
    )
    for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        yield from map(pickle.loads, batch["result"].to_pylist())


class _LabellingActor:
    def __init__(self, labeller: BroadcastObject[FileLabeller], run_id: bytes) -> None:
        self.labeller, self.run_id = labeller.load_on_worker(), run_id
        gc.freeze()  # Otherwise each batch's allocations trigger a scan of every imported object.

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        pairs = (
            FilePair(Path(os.fsdecode(row["source"])), Path(os.fsdecode(row["output"]))) for row in batch.to_pylist()
        )
        results = (label_with_retry_limit(self.labeller, pair, self.run_id) for pair in pairs)
        return pyarrow.table({"result": list(map(pickle.dumps, results))})


def label_with_retry_limit(labeller: Callable[[FilePair], FileResult], pair: FilePair, run_id: bytes) -> FileResult:
    """Label one file, or return an error once more than `MAX_RETRIES` workers have died on it.

    Attempts are counted in a file beside the output. Ray's `max_task_retries` cannot replace this: it also
    counts failed connections to a dead node, so one node failure exhausts it.

    Args:
        labeller: Labels one file.
        pair: The input and output paths.
        run_id: Random bytes that distinguish this run's counter files from those of earlier runs.
    """
    key = hashlib.sha256(run_id + os.fsencode(pair.output)).hexdigest()[:24]
    counter_path = pair.output.with_name(f".baobian-{key}.partial")
    try:
        with counter_path.open("ab") as stream:
            failure_count = stream.tell()
            stream.write(b".")
    except OSError as error:
        return FileResult(
            pair, error=f"{error.strerror}: {counter_path.parent}. Use a directory that every node can write."
        )
    if failure_count > MAX_RETRIES:
        result = FileResult(pair, error=f"{failure_count} workers died on it. Give them more memory, or split it.")
    else:
        result = labeller(pair)
    counter_path.unlink(missing_ok=True)
    return result
