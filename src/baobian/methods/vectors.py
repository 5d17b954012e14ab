"""`tfidf` and `doc2vec`: the hinge classifier on unsupervised document vectors."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from baobian.features.doc2vec import Doc2VecFeatureExtractor, Doc2VecSettings
from baobian.features.matrix import FeatureMatrix
from baobian.features.tfidf import TfidfFeatureExtractor, TfidfSettings
from baobian.methods.base import Method, Scores, TrainingSet
from baobian.methods.hinge import HingeClassifier, HingeSettings
from baobian.text.batch import TextBatch
from baobian.utils.settings import SearchRange, override_default
from baobian.utils.state import State

_TRAINING_TOKEN_BUDGET = 6_000_000  # Tokens over all epochs; sets the default doc2vec epoch count.
_SMALL_DATASET_TOKENS = 200_000


@dataclass(frozen=True)
class VectorMethod(Method[Any]):
    """A feature extractor and a linear classifier. Subclasses set `extractor_type` and `settings_type`."""

    extractor_type: ClassVar[Any]

    extractor: TfidfFeatureExtractor | Doc2VecFeatureExtractor
    hinge: HingeClassifier

    @classmethod
    def fit(cls, data: TrainingSet, settings: Any) -> tuple[Self, Scores]:
        texts, unlabelled = data.texts, data.unlabelled
        token_count = len(texts.get_tokens().ids) + len(unlabelled.get_tokens().ids)
        feature_settings, hinge_settings = settings.split_settings(token_count)

        def fit_features() -> tuple[Any, FeatureMatrix]:
            corpus = TextBatch(texts.strings + unlabelled.strings) if len(unlabelled) else texts
            extractor, vectors = cls.extractor_type.fit(corpus, feature_settings, data.seed, data.progress)
            return extractor, _build_feature_matrix(vectors[: len(texts)] if len(unlabelled) else vectors)

        cache_key = feature_settings, data.seed, token_count
        extractor, features = texts.get_or_compute("vectors", cache_key, fit_features)
        hinge, held_out = HingeClassifier.fit(features, data, hinge_settings)
        return cls(extractor, hinge), held_out

    def compute_scores(self, texts: TextBatch) -> Scores:
        return self.hinge.compute_scores(_build_feature_matrix(self.extractor.transform(texts)))

    def get_state(self) -> State:
        return State.from_children(space=self.extractor.get_state(), hinge=self.hinge.get_state())

    @classmethod
    def from_state(cls, state: State, settings: Any, class_count: int) -> Self:
        extractor = cls.extractor_type.from_state(state.get_child("space"))
        hinge = HingeClassifier.from_state(state.get_child("hinge"), extractor.feature_count, class_count)
        return cls(extractor, hinge)


def _build_feature_matrix(vectors: Any) -> FeatureMatrix:
    """Return unit-norm rows, so that one learning rate suits all extractors. Sparse TF-IDF rows already are."""
    if isinstance(vectors, np.ndarray):
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        return FeatureMatrix.from_dense(vectors / np.maximum(norms, 1e-20))
    offsets, columns = vectors.indptr.astype(np.int64), vectors.indices.astype(np.int32, copy=False)
    return FeatureMatrix(offsets, columns, vectors.data, vectors.shape[1])


@dataclass(frozen=True)
class TfidfMethodSettings(HingeSettings, TfidfSettings):
    """Settings of the TF-IDF features and of the classifier."""

    rate: float = override_default(HingeSettings, "rate", 0.2)
    epochs: int = override_default(HingeSettings, "epochs", 10, search=SearchRange(2, 30, log=True))

    def split_settings(self, token_count: int) -> tuple[TfidfSettings, HingeSettings]:
        """Return the feature settings and the classifier settings. Neither depends on `token_count`."""
        return self.convert_to(TfidfSettings), self


@dataclass(frozen=True)
class Doc2VecMethodSettings(HingeSettings, Doc2VecSettings):
    """Settings of the doc2vec features and of the classifier."""

    ngrams: int = override_default(Doc2VecSettings, "ngrams", 3)
    min_count: int = override_default(
        Doc2VecSettings, "min_count", 0, low=0, description="minimum frequency; 0 is 2 for small data, else 5"
    )
    dimensions: int = override_default(
        Doc2VecSettings, "dimensions", 0, low=0, description="vector size; 0 is 800 for small data, else 200"
    )
    epochs: int = override_default(
        Doc2VecSettings, "epochs", 0, low=0, description="doc2vec epochs; 0 is 10 to 100, by data size"
    )
    vector_rate: float = override_default(Doc2VecSettings, "vector_rate", 0.05)
    negatives: int = override_default(Doc2VecSettings, "negatives", 3)
    subsample: float = override_default(Doc2VecSettings, "subsample", 1e-4)
    rate: float = override_default(HingeSettings, "rate", 0.2)
    classifier_epochs: int = override_default(HingeSettings, "epochs", 10, search=None)

    def split_settings(self, token_count: int) -> tuple[Doc2VecSettings, HingeSettings]:
        """Return the feature settings and the classifier settings, with each 0 resolved from `token_count`.

        A small corpus needs more epochs, and more dimensions to separate its rare terms.
        """
        dimensions, min_count = (800, 2) if token_count < _SMALL_DATASET_TOKENS else (200, 5)
        dimensions, min_count = self.dimensions or dimensions, self.min_count or min_count
        epochs = self.epochs or min(max(_TRAINING_TOKEN_BUDGET // token_count, 10), 100)
        resolved = replace(self, dimensions=dimensions, min_count=min_count, epochs=epochs)
        return resolved.convert_to(Doc2VecSettings), replace(self, epochs=self.classifier_epochs)


class TfidfMethod(VectorMethod):
    """The `tfidf` method."""

    settings_type = TfidfMethodSettings
    extractor_type = TfidfFeatureExtractor


class Doc2VecMethod(VectorMethod):
    """The `doc2vec` method."""

    settings_type = Doc2VecMethodSettings
    extractor_type = Doc2VecFeatureExtractor
