from baobian.insight.comparison import Comparison, MethodResult
from baobian.insight.plots import plot_comparison


def test_plot_comparison_labels_throughput_without_mathtext(tmp_path):
    results = [MethodResult("a", 0.7, (0.6, 0.8), 0.7, 1, throughput, 1) for throughput in (2000, 400_000)]
    plot_comparison(Comparison(9, 9, results, {}, "a"), tmp_path / "plot.svg")
    svg = (tmp_path / "plot.svg").read_text("utf-8")
    assert "100,000" in svg and "mathdefault" not in svg
