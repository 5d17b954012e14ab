"""Accuracy against throughput for every method and peer, as a table and a plot."""

import argparse
import json
from pathlib import Path

import baobian
from benchmarks.datasets import read_split
from benchmarks.measurement import (
    Metrics,
    compute_scores,
    run_in_peer_environment,
    run_in_subprocess,
    time_call,
)
from benchmarks.peers.fasttext_peer import measure_fasttext
from benchmarks.peers.pretrained import create_pretrained_predictor, is_chinese
from benchmarks.peers.sklearn_peer import measure_sklearn
from benchmarks.reporting import parse_arguments, print_table

CASCADE, PRETRAINED_PEER = "linear,encoder", "SnowNLP or VADER"
METHODS = ["linear", "auto", "tfidf", "doc2vec", "lstm", "gru", "ensemble", "encoder", CASCADE, "compact"]
PEERS = ["fastText", "scikit-learn", PRETRAINED_PEER]


def _measure_candidate(name: str, dataset: Path, work_directory: Path, encoder_settings: dict[str, str]) -> Metrics:
    test = read_split(dataset, "test")
    if name in ("fastText", "scikit-learn"):
        run = run_in_peer_environment(measure_fasttext, dataset) if name == "fastText" else measure_sklearn(dataset)
        return {"macro_f1": run["macro_f1"], "throughput": len(test.texts) / run["predict"]}
    if name == PRETRAINED_PEER:
        predict = create_pretrained_predictor(is_chinese(test.texts), "neutral" in test.labels)
    else:
        predict = _load_or_train_model(name, dataset, work_directory, encoder_settings).predict
    predict(test.texts[:200])
    predictions, seconds = time_call(predict, test.texts)
    return {
        "macro_f1": compute_scores(test.labels, predictions)["macro_f1"],
        "throughput": len(predictions) / seconds,
    }


def _load_or_train_model(
    name: str, dataset: Path, work_directory: Path, encoder_settings: dict[str, str]
) -> baobian.Model:
    """Cache models in `work_directory`, so that they can be trained concurrently and timed later."""
    path = work_directory / f"{name}.baobian"
    if not path.exists():
        method, settings = name, encoder_settings if name == "encoder" else {}
        if name == CASCADE:
            method = "ensemble"
            settings = {"members": name} | {f"encoder.{key}": value for key, value in encoder_settings.items()}
        baobian.train(*read_split(dataset, "train"), method, checkpoints=work_directory, **settings).save(path)
    return baobian.load(path)


def _plot_results(results: dict[str, Metrics], title: str, path: Path) -> None:
    from baobian.insight.plots import add_throughput_axes
    from baobian.utils.plotting import create_figure

    with create_figure(path, 8, 5) as figure:
        axes = add_throughput_axes(figure, ylabel="macro-F1", title=title)
        for name, metrics in results.items():
            point = metrics["throughput"], metrics["macro_f1"]
            axes.plot(*point, "s" if name in PEERS else "o", color="grey" if name in PEERS else "C0")
            axes.annotate(name, point, xytext=(6, 0), textcoords="offset points", va="center")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a directory with train.csv.gz and test.csv.gz")
    parser.add_argument("work", type=Path, help="a directory for the models, the metrics and overview.png")
    parser.add_argument("--only", nargs="+", default=METHODS + PEERS, choices=METHODS + PEERS)
    parser.add_argument("--encoder", nargs="+", default=[], metavar="KEY=VALUE", help="the encoder's settings")
    arguments = parse_arguments(parser)
    arguments.work.mkdir(parents=True, exist_ok=True)
    encoder_settings = dict(pair.split("=", 1) for pair in arguments.encoder)
    paths = {name: arguments.work / f"{name}.json" for name in METHODS + PEERS}
    for name in arguments.only:
        metrics = run_in_subprocess(_measure_candidate, name, arguments.dataset, arguments.work, encoder_settings)
        paths[name].write_text(json.dumps(metrics))
    results = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    rows = ([name, metrics["macro_f1"], f"{metrics['throughput']:,.0f}"] for name, metrics in results.items())
    print_table(arguments.dataset.name, ["Method", "Macro-F1", "Texts/s"], rows, "overview")
    results.pop(PRETRAINED_PEER, None)  # Its much lower score would compress the rest of the plot.
    _plot_results(results, arguments.dataset.name, arguments.work / "overview.png")


if __name__ == "__main__":
    main()
