"""Calibrate the trained networks on held-out rows, and write the files that the package ships."""

import itertools
import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from baobian.features.vocabulary import Vocabulary
from baobian.methods.compact import Compact
from baobian.methods.compact_kernels import Weights
from baobian.methods.tagger import OUTPUT_SIZE, OpinionTagger
from baobian.methods.tagger_kernels import Thresholds
from baobian.model.decision import DecisionSettings
from baobian.model.model import Model, TrainingSummary
from baobian.model.opinions import tag_strings
from baobian.model.out_of_domain import OutOfDomainDetector
from baobian.model.serialization import write_state
from baobian.model.training import fit_decision, prepare_examples
from baobian.text.batch import TextBatch
from baobian.utils.state import State
from benchmarks.opinions import compute_triplet_f1
from scripts.bundled.corpus import LABELS, LANGUAGES, STAR_GROUPS, load_corpus
from scripts.bundled.student import SETTINGS
from scripts.bundled.tagger import VALIDATION_STRIDE

_CLASS_PRIORS = [1.0, 1.0, 1.0]  # Of those tried, these estimate the held-out sources' shares best.
_CALIBRATION_ROWS = 300  # Per held-out source and class.


def export_networks(corpus_directory: Path, work_directory: Path, package_directory: Path) -> None:
    """Write `bundled.baobian` and `tagger.baobian` to `package_directory`."""
    arrays = {name: np.ascontiguousarray(array) for name, array in np.load(work_directory / "student.npz").items()}
    corpora, held_out_parts = zip(*(load_corpus(corpus_directory, language) for language in LANGUAGES), strict=True)
    weights = Weights(*(arrays[name] for name in Weights._fields))
    network = Compact(Vocabulary(arrays["vocabulary"]), weights, arrays["output"][:3], arrays["output"][3:])
    held_out = pd.concat(held_out_parts).sample(frac=1, random_state=0)
    model = _calibrate_model(_balance_ratings(network, held_out), pd.concat(corpora), held_out)
    model.save(package_directory / "bundled.baobian")
    tagger_arrays = {name.removeprefix("tagger_"): array for name, array in arrays.items() if "tagger_" in name}
    padding = OUTPUT_SIZE - tagger_arrays["output"].shape[1]
    tagger_arrays["output"] = np.pad(tagger_arrays["output"], [(0, 0), (0, padding)])
    validation = pd.concat(corpus[::VALIDATION_STRIDE].dropna(subset="opinions") for corpus in corpora)
    thresholds = _select_thresholds(tagger_arrays, network, validation)
    write_state(State({"thresholds": thresholds}, tagger_arrays), package_directory / "tagger.baobian")


def _balance_ratings(network: Compact, held_out: pd.DataFrame) -> Compact:
    """Shift the logit of 3 stars to maximise macro-F1 over 1-2, 3 and 4-5 stars, on balanced held-out rows."""
    rated = held_out[held_out.min_stars > 0]
    rated = rated.assign(group=STAR_GROUPS[rated.min_stars - 1]).groupby(["source", "group"]).head(_CALIBRATION_ROWS)
    _, logits = network.compute_scores_and_rating_logits(TextBatch(rated.text.tolist()))

    def compute_score(shift: np.ndarray) -> float:
        # Users read the head in two ways: by the most probable group, and by the most probable rating.
        odds = np.exp(logits + shift)
        predictions = (
            np.add.reduceat(odds, [0, 2, 3], axis=1).argmax(axis=1),
            STAR_GROUPS[odds.argmax(axis=1)],
        )
        return sum(f1_score(rated.group, predicted, average="macro") for predicted in predictions)

    weights = network.rating_weights.copy()
    weights[:, -1] += max(np.linspace(-0.5, 1, 16)[:, None] * (STAR_GROUPS == 1), key=compute_score)
    return replace(network, rating_weights=weights)


def _calibrate_model(network: Compact, corpus: pd.DataFrame, held_out: pd.DataFrame) -> Model:
    sample = held_out.dropna(subset="polarity").groupby(["source", "polarity"]).head(_CALIBRATION_ROWS)
    data = prepare_examples(sample.text.tolist(), sample.polarity.tolist()).training_set
    # Only a temperature: the held-out sources have too few neutral texts to fit class offsets.
    settings = DecisionSettings(objective="raw")
    decision, metrics = fit_decision(network.compute_scores(data.texts), data, settings)
    summary = TrainingSummary(
        rows=len(data.classes),
        class_rows=np.bincount(data.classes).tolist(),
        left_out={},
        ratings=None,
        seed=0,
        held_out=metrics,
        history=[],
        bundled=True,
        class_priors=_CLASS_PRIORS,
    )
    detector = OutOfDomainDetector.fit(TextBatch(corpus.text.tolist()).iter_token_chunks())
    return Model("compact", network, SETTINGS.as_dict() | settings.as_dict(), list(LABELS), decision, detector, summary)


def _select_thresholds(arrays: dict[str, np.ndarray], network: Compact, validation: pd.DataFrame) -> Thresholds:
    """Return the thresholds with the best mean of exact and overlapping F1 over the sources of `validation`."""
    tagger = OpinionTagger.from_state(State({"thresholds": [0, 0, 0]}, arrays), network)
    sources = [(rows.text.tolist(), list(map(json.loads, rows.opinions))) for _, rows in validation.groupby("source")]

    def compute_score(thresholds: Thresholds) -> float:
        candidate = replace(tagger, thresholds=thresholds)
        return np.mean([compute_triplet_f1(tag_strings(candidate, texts), expected) for texts, expected in sources])

    grid = itertools.product([0.2, 0.3, 0.5], [0.4, 0.5], [-0.5, 0.0, 0.5], [0.0, 0.4, 0.5])
    best = max(map(Thresholds._make, grid), key=compute_score)
    logging.info("%s give a validation F1 of %.1f", best, compute_score(best))
    return best
