"""Simulate an analyst who corrects the bundled model with a data set's labels, and time one update."""

import argparse
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

import baobian
from baobian.stats import metrics
from benchmarks.reporting import Row, parse_arguments, print_table

# The three largest sets of each language.
_DEFAULT_SETS = [
    *("weibo_smp2020_virus", "douban_tv_woaying", "taptap_goose_cosolo"),
    *("playstore_dating", "stackoverflow_senti4sd", "tweets_airline"),
]
_COUNTS = (25, 50, 100, 200)
_STRATEGIES = {
    "queue": "review queue",
    "random": "random rows",
    "errors": "wrong rows only",
    "one_class": "wrong rows of one class only",
    "mostly_errors": "three wrong rows per right one",
}
_UPDATE_INTERVAL = 25
_SAMPLE_FRACTION = 0.8  # The queue is deterministic, so each seed draws a different table.
_TIMED_ROW_COUNTS = (10_000, 100_000)


def compute_macro_f1(true_classes: np.ndarray, predicted_classes: np.ndarray) -> float:
    """Return the mean F1 of the classes that occur, in percent. Predicting any other class is an error."""
    confusion = metrics.compute_confusion_matrix(true_classes, predicted_classes, 3)
    return 100 * float(metrics.compute_f1_scores(confusion)[np.unique(true_classes)].mean())


def simulate_table(table: pd.DataFrame, seed: int, keep_mixed: bool) -> Iterator[dict[str, object]]:
    """Yield one record per strategy and number of corrections, for a random sample of `table`."""
    table = table.assign(is_scored=~table.stars.isin([3, 4]) if "stars" in table else True)
    all_rows = table if keep_mixed else table[table.is_scored]
    table = all_rows.sample(frac=_SAMPLE_FRACTION, random_state=seed)
    new_rows = all_rows.drop(table.index).query("is_scored")
    model, labels = baobian.load(), table.label.tolist()
    corrector, classes = baobian.Corrector(model, table.text), np.array(list(map(model.labels.index, labels)))
    base = corrector.assess_rows({})
    has_review = ~np.isnan(base.confidences)
    base_classes = model.decision.select_classes(base.probabilities)
    is_wrong = has_review & (base_classes != classes)
    wrong_rows, class_rows = (np.flatnonzero(mask) for mask in (is_wrong, is_wrong & (classes == (0, 2)[seed % 2])))
    new_classes = np.array(list(map(model.labels.index, new_rows.label)))

    def score_new_rows(model: baobian.Model) -> float:
        return compute_macro_f1(new_classes, model.decision.select_classes(model.predict_proba(new_rows.text)))

    bundled_new_score = score_new_rows(model)
    # The analyst finds at most half of the wrong rows.
    found_rows, right_rows = wrong_rows[: len(wrong_rows) // 2], np.flatnonzero(has_review & ~is_wrong)
    right_offsets = range(0, len(found_rows), 3)
    orders = {
        "queue": [],
        "random": np.flatnonzero(has_review).tolist(),
        "errors": found_rows.tolist(),
        "one_class": class_rows[: len(class_rows) // 2].tolist(),
        "mostly_errors": np.insert(found_rows, right_offsets, right_rows[: len(right_offsets)]).tolist(),
    }
    for strategy, rows in orders.items():
        for count in _COUNTS:
            while strategy == "queue" and len(rows) < count:
                rows.extend(corrector.select_rows({row: labels[row] for row in rows}, _UPDATE_INTERVAL))
            corrections = {row: labels[row] for row in rows[:count]}
            predicted = model.decision.select_classes(corrector.assess_rows(corrections).probabilities)
            is_untouched = has_review & ~table.text.isin(table.text.iloc[rows[:count]]).to_numpy()
            is_scored = is_untouched & table.is_scored.to_numpy()
            record: dict[str, object] = {
                "strategy": strategy,
                "count": count,
                "adjusted": compute_macro_f1(classes[is_scored], predicted[is_scored]),
                "bundled": compute_macro_f1(classes[is_scored], base_classes[is_scored]),
                "adjusted_new": score_new_rows(corrector.adjust_model(corrections)),
                "bundled_new": bundled_new_score,
                "net_fixed": int(((predicted == classes) * 1 - (base_classes == classes))[is_untouched].sum()),
            }
            if strategy in ("queue", "random") and count in (50, 200):
                record |= vars(corrector.estimate_gain(corrections))
            yield record


def format_scores(records: pd.DataFrame, suffix: str = "") -> list[str]:
    """Return the mean macro-F1 after each count, with its difference from the bundled model's on those rows."""
    means = records.groupby("count")[[f"adjusted{suffix}", f"bundled{suffix}"]].mean()
    return [f"{adjusted:.1f} ({adjusted - bundled:+.1f})" for adjusted, bundled in means.to_numpy()]


def summarize_estimates(records: pd.DataFrame) -> Iterator[Row]:
    """Compare the estimates of the gain with the true gain."""
    for (strategy, count), group in records.dropna(subset="net_fixed_rows").groupby(["strategy", "count"]):
        is_covered = group.net_fixed.between(group.net_fixed_low, group.net_fixed_high)
        gains = group.net_fixed[group.verdict == "better"]
        yield [
            f"{_STRATEGIES[strategy]}, {count}",
            float(group.net_fixed.mean()),
            float(group.net_fixed_rows.mean()),
            f"{is_covered.sum()} of {len(group)}",
            f"{(gains > 0).sum()} of {len(gains)}",
        ]


def time_updates(tables: dict[str, pd.DataFrame], use_cpu_time: bool) -> Iterator[Row]:
    """Time everything that one update needs, starting from the texts, with 200 labels."""
    clock = time.process_time if use_cpu_time else time.perf_counter
    table = pd.concat(tables.values()).sample(frac=1, random_state=0)
    corrections = dict(enumerate(table.label[:200]))
    for row_count in _TIMED_ROW_COUNTS:
        texts, seconds = list(islice(cycle(table.text), row_count)), []
        for _ in range(3):
            start = clock()
            corrector = baobian.Corrector(baobian.load(), texts)
            corrector.assess_rows(corrections)
            corrector.estimate_gain(corrections)
            corrector.select_rows(corrections)
            seconds.append(clock() - start)
        yield [f"{row_count:,}", f"{np.median(seconds):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of NAME.csv.gz files with text, label and stars")
    parser.add_argument("--sets", nargs="+", default=_DEFAULT_SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--keep-mixed", action="store_true", help="let the analyst label 3- and 4-star rows")
    parser.add_argument("--speed", action="store_true", help="time an update instead of simulating")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time instead of wall-clock time")
    arguments = parse_arguments(parser)
    tables = {name: pd.read_csv(arguments.data / f"{name}.csv.gz") for name in arguments.sets}
    if arguments.speed:
        header = ["Rows", "CPU seconds" if arguments.cpu else "Seconds"]
        print_table("One update", header, time_updates(tables, arguments.cpu), "corrections-speed")
        return
    records = pd.DataFrame(
        record | {"set": name}
        for name, table in tables.items()
        for seed in range(arguments.seeds)
        for record in simulate_table(table, seed, arguments.keep_mixed)
    )
    count_names = [f"{count} labels" for count in _COUNTS]
    rows = [[title, *format_scores(records[records.strategy == key])] for key, title in _STRATEGIES.items()]
    result_name = "corrections-mixed" if arguments.keep_mixed else "corrections"
    print_table("Macro-F1 on untouched rows", ["Labelled rows", *count_names], rows, result_name)
    if not arguments.keep_mixed:
        rows = [[title, *format_scores(records[records.strategy == key], "_new")] for key, title in _STRATEGIES.items()]
        print_table("Macro-F1 on rows outside the table", ["Labelled rows", *count_names], rows, "corrections-new")
        queue = records[records.strategy == "queue"]
        rows = [[name, *format_scores(queue[queue["set"] == name])] for name in tables]
        print_table("The queue, by set", ["Set", *count_names], rows, "corrections-sets")
        header = ["Labelled rows", "True gain", "Estimate", "Interval covers it", '"Better" is right']
        print_table("The estimate of the gain", header, summarize_estimates(records), "corrections-gain")


if __name__ == "__main__":
    main()
