import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reviews import make_reviews
from threadpoolctl import threadpool_info

import baobian
from baobian.stats.probe import fit_linear_probe
from baobian.text.tokens import lengths_to_offsets
from baobian.utils.parallel import limit_blas_threads, map_ahead, map_parallel, split_row_ranges


def test_map_parallel_preserves_order_when_nested(monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "3")
    results = map_parallel(lambda count: sum(map_parallel(abs, range(count))), range(50))
    assert results == [sum(range(count)) for count in range(50)]


def test_map_parallel_propagates_exception(monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "3")
    with pytest.raises(ZeroDivisionError):
        map_parallel(lambda value: 1 / (value - 30), range(50))


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_map_parallel_returns_results_in_forked_child():
    # In a new process, because a fork of one in which Ray has run crashes in Ray's destructors.
    code = """
import multiprocessing
from baobian.utils.parallel import map_parallel
map_parallel(abs, range(9))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(map_parallel, (abs, [-1, -2])).get(30))
"""
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"BAOBIAN_THREADS": "2"}, text=True)
    assert output == "[1, 2]\n"


@given(st.lists(st.integers(0, 30)), st.integers(1, 40))
def test_split_row_ranges_covers_each_row_once(lengths, chunk_size):
    ranges = split_row_ranges(lengths_to_offsets(np.array(lengths, np.int64)), chunk_size)
    assert [length for rows in ranges for length in lengths[rows]] == lengths


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def initial_thread_counts():
    import scipy.linalg  # noqa: F401 - Loads SciPy's own BLAS before the counts are read.

    if max(thread_counts := get_blas_thread_counts(), default=1) == 1:
        pytest.skip("needs a multithreaded BLAS")
    return thread_counts


def test_limit_blas_threads_restores_count_when_first_block_exits_before_second(initial_thread_counts):
    second_entered, first_exited = threading.Event(), threading.Event()

    def run_second_block():
        with limit_blas_threads():
            second_entered.set()
            first_exited.wait(30)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as executor:
        with limit_blas_threads():
            future = executor.submit(run_second_block)
            second_entered.wait(0.3)  # Allows the blocks to overlap, if the implementation permits it.
        first_exited.set()
        assert future.result() == {1}
    assert get_blas_thread_counts() == initial_thread_counts


def test_limit_blas_threads_restores_count_after_exception_in_nested_block(initial_thread_counts):
    with pytest.raises(ZeroDivisionError), limit_blas_threads(), limit_blas_threads():
        raise ZeroDivisionError
    assert get_blas_thread_counts() == initial_thread_counts


def test_concurrent_pca_and_probe_fits_leave_blas_thread_count_unchanged(initial_thread_counts):
    texts, _ = make_reviews(200)
    values = np.random.default_rng(0).normal(size=(2000, 65)).astype(np.float32)
    rows = np.arange(len(values))
    with ThreadPoolExecutor(4) as executor:
        for _ in range(5):
            futures = [
                executor.submit(fit_linear_probe, values[:, 1:], [values[:3]], rows % 2, 2, rows % 5) for _ in range(2)
            ]
            futures += [executor.submit(baobian.Tfidf(components=5).fit, texts) for _ in range(2)]
            for future in futures:
                future.result()
            assert get_blas_thread_counts() == initial_thread_counts


@pytest.mark.parametrize("thread_count", ["1", "2"])
def test_map_ahead_preserves_order_and_propagates_exception(monkeypatch, thread_count):
    monkeypatch.setenv("BAOBIAN_THREADS", thread_count)
    results = map_ahead(lambda divisor: 6 // divisor, [1, 2, 3, 0])
    assert [next(results) for _ in range(3)] == [6, 3, 2]
    with pytest.raises(ZeroDivisionError):
        next(results)
