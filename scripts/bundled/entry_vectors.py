"""Sentence encoders' vectors of the vocabulary entries, for the theme terms."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import AutoModel, AutoTokenizer

from baobian.utils.files import open_atomic_writer

_BATCH_TOKENS = 2048


def load_entry_vectors(work_directory: Path, model_name: str, entries: list[str]) -> np.ndarray:
    """Return the encoder `model_name`'s vector of each entry alone. Vectors are cached in `work_directory`."""
    path = work_directory / f"entry_vectors_{Path(model_name).name}.npz"
    cache: dict[str, np.ndarray] = {}
    if path.exists():
        with np.load(path) as arrays:
            cache = dict(zip(arrays["entries"].tolist(), arrays["vectors"], strict=True))
    if missing_entries := [entry for entry in entries if entry not in cache]:
        cache.update(zip(missing_entries, _encode_entries(model_name, missing_entries), strict=True))
        with open_atomic_writer(path) as stream:
            np.savez(stream, entries=list(cache), vectors=list(cache.values()))
    return np.array([cache[entry] for entry in entries])


@torch.inference_mode()
def _encode_entries(model_name: str, entries: list[str]) -> np.ndarray:
    encoder = AutoModel.from_pretrained(model_name).eval()
    ids = pd.Series(AutoTokenizer.from_pretrained(model_name)(entries)["input_ids"])
    vectors = np.zeros((len(entries), encoder.config.hidden_size), np.float16)
    for length, group in ids.groupby(ids.map(len)):
        for rows in np.array_split(group.index, -(-len(group) * length // _BATCH_TOKENS)):
            vectors[rows] = encoder(torch.tensor(ids[rows].tolist())).last_hidden_state.mean(1).numpy()
    return vectors
