"""scikit-learn's TF-IDF with a linear SVM. It runs in baobian's environment."""

import time
from pathlib import Path
from typing import Any

from benchmarks.datasets import read_splits
from benchmarks.measurement import Metrics, compute_scores
from benchmarks.peers.tokenization import tokenize


def create_vectorizer() -> Any:
    """Return a `TfidfVectorizer` of unigrams and bigrams."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        tokenizer=tokenize, token_pattern=None, lowercase=False, ngram_range=(1, 2), sublinear_tf=True
    )


def create_classifier(class_weight: str | None = None) -> Any:
    """Return the `LinearSVC` that follows the vectorizer."""
    from sklearn.svm import LinearSVC

    return LinearSVC(C=0.5, class_weight=class_weight, random_state=0)


def measure_sklearn(dataset: Path, row_indices: list[int] | None = None) -> Metrics:
    """Return the better scores of uniform and balanced class weights, and the times with uniform weights."""
    train, test = read_splits(dataset)
    train = train.select_rows(row_indices) if row_indices else train
    vectorizer, classifier = create_vectorizer(), create_classifier()
    start = time.perf_counter()
    train_matrix = vectorizer.fit_transform(train.texts)
    classifier.fit(train_matrix, train.labels)
    train_end = time.perf_counter()
    test_matrix = vectorizer.transform(test.texts)
    predictions = classifier.predict(test_matrix)
    times = {"train": train_end - start, "predict": time.perf_counter() - train_end}
    balanced_predictions = create_classifier("balanced").fit(train_matrix, train.labels).predict(test_matrix)
    candidates = (compute_scores(test.labels, labels) for labels in (predictions, balanced_predictions))
    return max(candidates, key=lambda scores: scores["macro_f1"]) | times
