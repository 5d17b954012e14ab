"""Train the sentiment network and the opinion tagger together, on the teachers' scores."""

import itertools
import logging
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy

from baobian.features.sequences import encode_texts
from baobian.methods.compact_settings import CompactSettings
from baobian.methods.distillation import Student
from baobian.text.batch import TextBatch
from scripts.bundled.augmentation import add_noise
from scripts.bundled.corpus import LABELS, LANGUAGES, load_corpus, load_entries
from scripts.bundled.tagger import Tagger, merge_annotations, tag_texts
from scripts.bundled.teaching import (
    TAGGED_TYPES,
    TEACHERS,
    compute_digest,
    get_scores_path,
    load_transfer_set,
    save_arrays,
)
from scripts.bundled.training import DEVICE, group_by_length, optimize, to_device
from scripts.bundled.vocabulary import select_entries

SETTINGS = CompactSettings(hidden_size=48, dropout=0.1, learning_rate=0.006)
STEP_COUNT = 10_573
_TOKEN_BUDGET, _MAX_ROWS, _MAX_TOKENS = 49_152, 4096, 256
_NOISY_FRACTION, _WRITTEN_REPEAT_COUNT = 0.12, 3
# The weight of a text's own label against the teachers' polarity.
_LABEL_WEIGHT, _WRITTEN_LABEL_WEIGHT = 0.2, 0.6
_RATING_LOSS_WEIGHT, _TAGGING_LOSS_WEIGHT = 1.0, 2.0


def load_teacher_outputs(work_directory: Path, language: str) -> dict[str, np.ndarray]:
    """Return the first teacher's arrays, with its scores replaced by the mean of all the teachers'."""
    files = [np.load(get_scores_path(work_directory, language, name)) for name in TEACHERS[language]]
    means = {key: np.mean([file[key] for file in files], 0, np.float32) for key in ("scores", "entry_scores")}
    return dict(files[0]) | means


def _build_prior(entries: pd.DataFrame, outputs: dict[str, dict[str, np.ndarray]]) -> np.ndarray:
    """Return each entry's log scores and, in one block of columns per language, its teacher's vector."""
    logs, blocks = np.zeros((len(entries), 8)), []
    for language, arrays in outputs.items():
        own = entries[entries.language == language]
        logs[own.index] = np.log(arrays["entry_scores"][own.list_index] + 0.5)
        blocks.append(np.zeros((len(entries), arrays["entry_vectors"].shape[1])))
        blocks[-1][own.index] = arrays["entry_vectors"][own.list_index] / 6
    prior = np.hstack([(logs - logs.mean(0)) / logs.std(0), *blocks])
    return np.vstack([prior, np.zeros(prior.shape[1])]).astype(np.float32)


def _build_examples(
    corpus: pd.DataFrame, texts: list[str], entries: list[str], outputs: dict[str, np.ndarray], language: str
) -> tuple[list[str], np.ndarray]:
    """Return one epoch's texts and their target percentages."""
    scores, is_written = outputs["scores"].copy(), corpus.source.str.startswith("written").to_numpy()
    labels = 100.0 * (corpus.polarity.to_numpy(object, na_value="")[:, None] == np.array(LABELS, object))
    weights = np.where(is_written, _WRITTEN_LABEL_WEIGHT, _LABEL_WEIGHT) * labels.any(1)
    scores[: len(corpus), :3] += weights[:, None] * (labels - scores[: len(corpus), :3])
    extra_counts = np.where(is_written, _WRITTEN_REPEAT_COUNT - 1, 1)
    rows = [*range(len(texts)), *np.repeat(corpus.index, extra_counts).tolist()]
    random_generator = random.Random(0)
    noisy_rows = random_generator.sample(rows, int(_NOISY_FRACTION * len(rows)))
    neutrality = outputs["entry_scores"][:, 1]
    names = list(itertools.compress(entries, neutrality >= np.median(neutrality)))
    noisy_texts = [add_noise(texts[row], language, names, random_generator) for row in noisy_rows]
    targets = np.vstack([scores[rows + noisy_rows], outputs["entry_scores"]])
    return [*map(texts.__getitem__, rows), *noisy_texts, *entries], targets


def _repeat_shuffled(build_batches: Callable[[], list[Any]]) -> Iterator[Any]:
    while True:
        batches = build_batches()
        yield from (batches[index] for index in torch.randperm(len(batches)).tolist())


def run_student(corpus_directory: Path, work_directory: Path, step_count: int = STEP_COUNT) -> None:
    """Write `student.npz`, unless it exists."""
    if (path := work_directory / "student.npz").exists():
        return
    torch.manual_seed(0)
    vocabulary, entries = select_entries(corpus_directory)
    outputs = {language: load_teacher_outputs(work_directory, language) for language in LANGUAGES}
    texts, target_parts, tagged_texts, opinion_parts, repeat_parts = [], [], [], [], []
    for language, arrays in outputs.items():
        corpus, _ = load_corpus(corpus_directory, language)
        transfer = load_transfer_set(corpus_directory, work_directory, language)
        if not np.array_equal(compute_digest(transfer.text), arrays["digest"]):
            raise SystemExit(f"The {language} teachers scored another transfer set. Use an empty work directory.")
        strings, tagged_count = transfer.text.tolist(), transfer.type.isin(TAGGED_TYPES).sum()
        examples = _build_examples(corpus, strings, load_entries(corpus_directory, language), arrays, language)
        texts += examples[0]
        target_parts.append(examples[1])
        opinions, repeat_counts = merge_annotations(corpus, arrays["opinions"], tagged_count)
        opinions[:, 0] += len(tagged_texts)
        tagged_texts += strings[:tagged_count]
        opinion_parts.append(opinions)
        repeat_parts.append(repeat_counts)
    tagged = tag_texts(tagged_texts, np.vstack(opinion_parts), np.concatenate(repeat_parts), vocabulary)
    sequences = encode_texts(TextBatch(texts), vocabulary)
    lengths = np.diff(sequences.offsets).clip(max=_MAX_TOKENS)
    percentages = to_device(np.vstack(target_parts) + 0.1).split([3, 5], 1)
    polarity_targets, rating_targets = (part / part.sum(1, keepdim=True) for part in percentages)
    logging.info("%d texts of %d tokens; %d tagged tokens", len(texts), lengths.sum(), len(tagged.indices))

    student = Student(_build_prior(entries, outputs), SETTINGS, 3 + 5).to(DEVICE)
    tagger = Tagger(SETTINGS.embedding_size).to(DEVICE)
    sentiment_batches = _repeat_shuffled(lambda: group_by_length(lengths, _TOKEN_BUDGET, _MAX_ROWS))
    tagging_batches, all_indices = _repeat_shuffled(tagged.build_batches), torch.arange(len(student.prior))

    def compute_loss(step: int) -> torch.Tensor:
        losses = []
        # Two batches, so that no update sees texts of one length only.
        for rows in itertools.islice(sentiment_batches, 2):
            logits, indices = student.compute_logits(sequences, rows), to_device(rows)
            rating_loss = cross_entropy(logits[:, 3:], rating_targets[indices])
            losses.append(cross_entropy(logits[:, :3], polarity_targets[indices]) + _RATING_LOSS_WEIGHT * rating_loss)
        embeddings = student.embed_entries(to_device(all_indices))
        return sum(losses) / 2 + _TAGGING_LOSS_WEIGHT * tagger.compute_loss(embeddings, tagged, *next(tagging_batches))

    parameters = [*student.parameters(), *tagger.parameters()]
    optimize(
        [{"params": parameters, "lr": SETTINGS.learning_rate, "weight_decay": 0.02}],
        range(step_count),
        compute_loss,
    )
    weights, output_weights = student.export_quantized_weights()
    tagger_arrays = {f"tagger_{name}": array for name, array in tagger.export_arrays().items()}
    save_arrays(path, vocabulary=vocabulary.ids, output=output_weights, **weights._asdict(), **tagger_arrays)
