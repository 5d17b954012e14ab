"""A write that fails or is killed leaves the earlier output intact."""

import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from reviews import make_reviews

from baobian.model.annotation import Annotator
from baobian.tables.options import ReadOptions
from baobian.tables.table import Table
from baobian.tables.writers import OUTPUT_SUFFIXES
from baobian.tables.writers.vectors import write_vectors

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs process resource limits")


@contextmanager
def limit_file_size(max_bytes):
    import resource

    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [*OUTPUT_SUFFIXES, ".npy", ".npz", ".baobian"])
def test_writer_keeps_earlier_file_when_disk_is_full(model, tmp_path, suffix):
    path, rows = tmp_path / f"结果 1{suffix}", [[text] for text in make_reviews(500)[0]]

    def write_output():
        if suffix in OUTPUT_SUFFIXES:
            Annotator(model).label_tables([Table("rows", ["text"], iter([rows]))], ReadOptions(), path)
        elif suffix == ".baobian":
            model.save(path)
        else:
            write_vectors(np.ones((500, 20)), path)

    write_output()
    expected_content = path.read_bytes()
    with pytest.raises(OSError), limit_file_size(len(expected_content) // 2):
        write_output()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == expected_content


def test_predict_keeps_earlier_file_when_killed_or_disk_is_full(tmp_path):
    from benchmarks.faults import PASSED, WRITE_COMMANDS, check_interrupted_write

    outcomes = check_interrupted_write(WRITE_COMMANDS["predict to parquet"], tmp_path)
    assert outcomes == {"killed": PASSED, "disk full": PASSED}
