"""The stages that end with the teachers' scores. Each skips the files that exist."""

import hashlib
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from baobian.utils.files import open_atomic_writer
from scripts.bundled.corpus import load_corpus, load_entries
from scripts.bundled.teacher import compute_entry_vectors, score_texts, train_teacher
from scripts.bundled.transfer_set import build_transfer_set

# Scores are averaged over a language's teachers. Opinions and entry vectors come from the first.
TEACHERS = {
    "zh": ["google-bert/bert-base-chinese", "FacebookAI/xlm-roberta-large"],
    "en": ["FacebookAI/roberta-large"],
}
TAGGED_TYPES = ["whole", "sentence"]


def load_transfer_set(corpus_directory: Path, work_directory: Path, language: str) -> pd.DataFrame:
    path = work_directory / f"{language}_transfer.parquet"
    if not path.exists():
        corpus, _ = load_corpus(corpus_directory, language)
        table = build_transfer_set(corpus, load_entries(corpus_directory, language), language)
        with open_atomic_writer(path) as stream:
            table.to_parquet(stream)
    return pd.read_parquet(path)


def save_arrays(path: Path, **arrays: np.ndarray) -> None:
    """Write `arrays` atomically, column by column, which compresses best."""
    with open_atomic_writer(path) as stream:
        np.savez_compressed(stream, **{name: np.asfortranarray(array) for name, array in arrays.items()})


def compute_digest(texts: pd.Series) -> np.ndarray:
    return np.frombuffer(hashlib.sha256("\n".join(texts).encode()).digest(), np.uint8)


def get_scores_path(work_directory: Path, language: str, model_name: str) -> Path:
    return work_directory / f"{language}_{Path(model_name).name}.npz"


def run_teacher(corpus_directory: Path, work_directory: Path, language: str, model_name: str) -> None:
    """Train one teacher, and save its scores of the transfer set and the vocabulary."""
    path = get_scores_path(work_directory, language, model_name)
    if path.exists():
        return
    logging.info("Training %s on %s", model_name, language)
    torch.manual_seed(0)
    corpus, _ = load_corpus(corpus_directory, language)
    teacher, is_first = train_teacher(model_name, corpus), model_name == TEACHERS[language][0]
    entries = load_entries(corpus_directory, language)
    arrays = {"entry_scores": score_texts(teacher, entries)[0]}
    transfer = load_transfer_set(corpus_directory, work_directory, language)
    tagged_count = transfer.type.isin(TAGGED_TYPES).sum()
    tagged_scores, opinions = score_texts(teacher, transfer.text[:tagged_count].tolist(), is_first)
    scores = np.vstack([tagged_scores, score_texts(teacher, transfer.text[tagged_count:].tolist())[0]])
    if is_first:
        arrays |= {"opinions": opinions, "entry_vectors": compute_entry_vectors(teacher, entries)}
    save_arrays(path, scores=scores, digest=compute_digest(transfer.text), **arrays)
