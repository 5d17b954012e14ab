"""Comparison of methods by score, speed and model size on one dataset."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from baobian.insight.evaluation import select_test_rows
from baobian.methods.registry import METHODS, get_methods_in_tier, group_settings_by_method
from baobian.model.model import Model, parse_settings
from baobian.model.training import TrainingExamples, fit_model
from baobian.stats import metrics
from baobian.stats.permutation_test import run_paired_permutation_test
from baobian.text.batch import TextBatch
from baobian.utils.array_types import Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.extras import MissingExtraError
from baobian.utils.logging import log_info, suppress_logging
from baobian.utils.progress import ProgressCallback, ignore_progress

_MAX_SMALL_DATA_TOKENS = 1_000_000
_WARM_UP_ROW_COUNT = 40


@dataclass(frozen=True)
class MethodResult:
    """One method's measurements. The field names are JSON keys.

    Attributes:
        within_noise: Whether `macro_f1` is not significantly below that of the best method.
    """

    method: str
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    accuracy: float
    training_seconds: float
    texts_per_second: float
    model_bytes: int
    within_noise: bool = True


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_methods`. The field names are JSON keys.

    Attributes:
        results: One result per method, by descending macro-F1.
        skipped: The reason for each method that was not trained.
        pick: The method with the highest throughput among those with `within_noise`.
    """

    training_rows: int
    test_rows: int
    results: list[MethodResult]
    skipped: dict[str, str]
    pick: str


def compare_methods(
    examples: TrainingExamples,
    test: tuple[Any, Any] | None = None,
    methods: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Comparison:
    """Train and evaluate several methods on the same rows.

    Args:
        examples: The labelled rows.
        test: Test texts and labels. If None, 20% of `examples` are held out.
        methods: Names of the methods. By default, a selection that depends on the size of `examples`.
        settings: Settings with keys of the form "linear.epochs".
        progress: Callback that receives training progress.

    Returns:
        The measurements and the recommended method.

    Raises:
        BaobianError: If the data or a setting is invalid, or every method needs a missing extra.
    """
    if test:
        test_strings, true_classes = select_test_rows(examples.labels, *test)
    else:
        examples, test_texts, true_classes = examples.split_train_test()
        test_strings = test_texts.strings
    skipped: dict[str, str] = {}
    if not methods:
        methods, slow_methods = get_methods_in_tier("always"), get_methods_in_tier("small_data")
        if len(examples.training_set.texts.get_tokens().ids) <= _MAX_SMALL_DATA_TOKENS:
            methods = [*methods, *slow_methods]
        else:
            reason = f"Above {_MAX_SMALL_DATA_TOKENS:,} tokens, this method is trained only if it is requested."
            skipped = dict.fromkeys(slow_methods, reason)
    results, predictions = [], {}
    for method, method_settings in group_settings_by_method(settings or {}, methods).items():
        try:
            parse_settings(method, method_settings)
            log_info(f"Training {method}.")
            result, predictions[method] = _measure_method(
                method, method_settings, examples, test_strings, true_classes, progress
            )
            results.append(result)
        except MissingExtraError as error:
            skipped[method] = str(error)
    if not results:
        raise BaobianError(" ".join(skipped.values()))
    results.sort(key=lambda result: -result.macro_f1)
    best_predictions = predictions[results[0].method]
    fingerprints = TextBatch(test_strings).get_tokens().compute_fingerprints()
    for index, result in enumerate(results):
        significance = run_paired_permutation_test(
            true_classes, predictions[result.method], best_predictions, fingerprints, metrics.compute_macro_f1
        )
        results[index] = replace(result, within_noise=significance.within_noise)
    recommended = max(results, key=lambda result: (result.within_noise, result.texts_per_second))
    training_row_count = len(examples.training_set.classes)
    return Comparison(training_row_count, len(true_classes), results, skipped, recommended.method)


def _measure_method(
    method: str,
    settings: dict[str, Any],
    examples: TrainingExamples,
    test_strings: list[str],
    true_classes: Int64Array,
    progress: ProgressCallback,
) -> tuple[MethodResult, Int64Array]:
    """Return the measurements of `method` and its predicted classes."""
    _warm_up_method(method, settings, examples)
    # A new batch has no cached tokens or features, so every method is timed on the same work.
    uncached_set = replace(examples.training_set, texts=TextBatch(examples.training_set.texts.strings))
    examples = replace(examples, training_set=uncached_set)
    start_time = time.perf_counter()
    model = fit_model(examples, method, settings, lambda event: progress(replace(event, figures={})))
    training_end_time = time.perf_counter()
    predicted_classes = model.decision.select_classes(model.predict_proba(test_strings))
    prediction_seconds = time.perf_counter() - training_end_time
    confusion = metrics.compute_confusion_matrix(true_classes, predicted_classes, len(model.labels))
    result = MethodResult(
        method,
        macro_f1=metrics.compute_macro_f1(confusion),
        macro_f1_interval=metrics.compute_macro_f1_interval(confusion),
        accuracy=metrics.compute_accuracy(confusion),
        training_seconds=training_end_time - start_time,
        texts_per_second=len(test_strings) / prediction_seconds,
        model_bytes=_measure_file_size(model),
    )
    return result, predicted_classes


def _warm_up_method(method: str, settings: dict[str, Any], examples: TrainingExamples) -> None:
    """Train on synthetic rows, to exclude imports and JIT compilation from the timings."""
    names = [method, *map(str.strip, settings.get("members", "").split(","))]
    if any(METHODS[name].downloads_weights for name in names if name in METHODS):
        return  # It would download weights for the language of the synthetic rows.
    classes = np.arange(_WARM_UP_ROW_COUNT) % examples.training_set.class_count
    synthetic_set = replace(
        examples.training_set,
        texts=TextBatch([f"warm up {class_index} {row}" for row, class_index in enumerate(classes)]),
        classes=classes,
        positions=np.linspace(0, 0.99, len(classes)),
        unlabelled=TextBatch([]),
    )
    member_settings = {key: settings[key] for key in settings.keys() & {"members"}}
    with suppress_logging():
        fit_model(replace(examples, training_set=synthetic_set), method, member_settings).predict("warm up")


def _measure_file_size(model: Model) -> int:
    with tempfile.TemporaryDirectory() as temporary_directory:
        model.save(path := Path(temporary_directory, "model"))
        return path.stat().st_size
