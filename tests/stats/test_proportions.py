import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from baobian.stats.proportions import Proportion, apply_benjamini_hochberg, compute_fisher_p_value

PROPORTIONS = st.integers(1, 3000).flatmap(
    lambda total: st.builds(Proportion.from_counts, st.integers(0, total), st.just(total))
)


@given(PROPORTIONS)
def test_proportion_interval_matches_scipy_wilson_interval(proportion):
    expected = stats.binomtest(proportion.count, proportion.total).proportion_ci(method="wilson")
    assert (proportion.low, proportion.high) == pytest.approx(expected, abs=1e-4)


@given(PROPORTIONS, PROPORTIONS)
def test_fisher_p_value_matches_doubled_one_sided_scipy_test(first, second):
    lower, higher = sorted([first, second], key=lambda proportion: proportion.count / proportion.total)
    table = [[proportion.count, proportion.total - proportion.count] for proportion in (higher, lower)]
    expected = min(1, 2 * stats.fisher_exact(table, alternative="greater").pvalue)
    assert compute_fisher_p_value(first, second) == pytest.approx(expected, rel=1e-6, abs=1e-12)


@given(st.lists(st.floats(0, 0.2).map(lambda p_value: round(p_value, 3) + 1e-7), min_size=1, max_size=20))
def test_benjamini_hochberg_matches_scipy(p_values):
    assert apply_benjamini_hochberg(p_values) == (stats.false_discovery_control(p_values) <= 0.05).tolist()
