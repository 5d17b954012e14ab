"""gensim's doc2vec, and the measurement that is applied to both it and baobian's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import read_splits
from benchmarks.measurement import PEER_CORE_COUNT, Metrics, compute_scores, time_call
from benchmarks.peers.tokenization import tokenize

_LARGE_DATASET_ROWS = 20_000  # From this size, both implementations train for 5 epochs instead of 20.


class GensimDoc2Vec:
    """gensim with the interface of `baobian.Doc2Vec`. As there, the timed methods include tokenization."""

    def __init__(self, mode: str, dimensions: int, epochs: int, seed: int) -> None:
        self.settings = {"dm": int(mode == "dm"), "vector_size": dimensions, "epochs": epochs, "seed": seed}

    def fit(self, texts: list[str]) -> None:
        from gensim.models.doc2vec import Doc2Vec, TaggedDocument

        documents = [TaggedDocument(tokenize(text), [index]) for index, text in enumerate(texts)]
        self.model = Doc2Vec(documents, min_count=2, workers=PEER_CORE_COUNT, **self.settings)

    def transform(self, texts: list[str]) -> np.ndarray:
        return np.array([self.model.infer_vector(tokenize(text)) for text in texts])


def measure_doc2vec(create_transformer: Callable[..., Any], dataset: Path, mode: str, seed: int) -> Metrics:
    """Return the seconds to train and infer 100-dimensional vectors, and the scores of a LinearSVC on them."""
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    train, test = read_splits(dataset)
    epochs = 5 if len(train.texts) >= _LARGE_DATASET_ROWS else 20
    transformer = create_transformer(mode=mode, dimensions=100, epochs=epochs, seed=seed)
    transformer.fit(train.texts[:50])
    transformer.transform(train.texts[:5])
    train_seconds = time_call(transformer.fit, train.texts)[1]
    test_vectors, infer_seconds = time_call(transformer.transform, test.texts)
    classifier = LinearSVC(random_state=0).fit(normalize(transformer.transform(train.texts)), train.labels)
    scores = compute_scores(test.labels, classifier.predict(normalize(test_vectors)))
    return scores | {"train": train_seconds, "infer": infer_seconds, "epochs": epochs}
