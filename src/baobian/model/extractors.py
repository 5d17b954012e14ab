"""Fits, saves and loads feature extractors without a classifier."""

from pathlib import Path
from typing import Any

from baobian.features.doc2vec import Doc2VecFeatureExtractor
from baobian.features.tfidf import TfidfFeatureExtractor
from baobian.methods.vectors import VectorMethod
from baobian.model.model import Model
from baobian.model.serialization import read_state, write_state
from baobian.text.batch import TextBatch
from baobian.utils.errors import BaobianError
from baobian.utils.progress import ProgressCallback
from baobian.utils.settings import parse_seed
from baobian.utils.state import State

type FeatureExtractor = TfidfFeatureExtractor | Doc2VecFeatureExtractor

_EXTRACTOR_TYPES: dict[str, Any] = {"tfidf": TfidfFeatureExtractor, "doc2vec": Doc2VecFeatureExtractor}
_EXTRACTOR_NAMES = {extractor_type: name for name, extractor_type in _EXTRACTOR_TYPES.items()}


def fit_extractor(
    features: str, texts: TextBatch, settings: dict[str, str], seed: int, progress: ProgressCallback
) -> tuple[FeatureExtractor, Any]:
    """Fit a feature extractor to unlabelled texts.

    Args:
        features: `tfidf` or `doc2vec`.
        texts: The training texts.
        settings: The extractor's settings by name.
        seed: The random seed.
        progress: Receives progress events.

    Returns:
        The extractor and the vectors of `texts`.

    Raises:
        BaobianError: If `features`, a setting or `seed` is invalid.
    """
    if features not in _EXTRACTOR_TYPES:
        raise BaobianError(f"There are no features {features!r}. Choose from: {', '.join(_EXTRACTOR_TYPES)}.")
    extractor_type = _EXTRACTOR_TYPES[features]
    return extractor_type.fit(texts, extractor_type.settings_type.from_mapping(settings), parse_seed(seed), progress)


def save_extractor(extractor: FeatureExtractor, path: Path) -> None:
    """Write `extractor` to `path` in the model file format."""
    metadata = State({"name": _EXTRACTOR_NAMES[type(extractor)]})
    write_state(State.from_children(features=metadata, space=extractor.get_state()), path)


def load_extractor(path: Path, features: str | None = None) -> FeatureExtractor:
    """Load a feature extractor.

    Args:
        path: A file written by `save_extractor`, or a `tfidf` or `doc2vec` model.
        features: If set, the required extractor type.

    Returns:
        The extractor.

    Raises:
        BaobianError: If the file is invalid, has no extractor, or has one of another type than `features`.
    """

    def restore_extractor(state: State) -> FeatureExtractor | Model:
        if "features" in state.values:
            return _EXTRACTOR_TYPES[state.values["features"]["name"]].from_state(state.get_child("space"))
        model = Model.from_state(state)
        return model.method.extractor if isinstance(model.method, VectorMethod) else model

    loaded = read_state(path, restore_extractor)
    if isinstance(loaded, Model):
        raise BaobianError(
            f"{path} is a {loaded.method_name} model, which has no vectors. Use a tfidf or doc2vec model."
        )
    if features not in (None, name := _EXTRACTOR_NAMES[type(loaded)]):
        raise BaobianError(
            f"{path} holds {name} vectors, not {features}. Omit {{parameter}}.", parameter_name="features"
        )
    return loaded
