"""A small sample of the cases in `benchmarks/fuzzing.py`."""

import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs process resource limits")
@pytest.mark.parametrize(("target", "case_count"), [("tables", 600), ("models", 120)])
def test_damaged_file_gives_result_or_baobian_error(target, case_count, tmp_path):
    from benchmarks.fuzzing import ACCEPTED, REJECTED, run_cases

    outcomes = list(run_cases(target, range(case_count), tmp_path))
    assert len(outcomes) == case_count
    assert set(outcomes) == {ACCEPTED, REJECTED}
