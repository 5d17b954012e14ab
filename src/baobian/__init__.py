"""Sentiment analysis of Chinese and English reviews."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from baobian.utils.version import __version__ as __version__

# Public names are imported on first access, so that `import baobian` and `--help` load no numerical library.
_MODULES_BY_NAME = {
    "BaobianError": "utils.errors",
    "Corrector": "model.corrections",
    "Doc2Vec": "features.estimators",
    "Model": "model.model",
    "Opinion": "model.opinions",
    "PseudoGradientSampler": "tuning.sampler",
    "SentimentClassifier": "model.estimator",
    "Tfidf": "features.estimators",
    "adjust": "model.corrections",
    "audit": "insight.audit",
    "extract_opinions": "model.opinions",
    "label_frame": "insight.labelling",
    "load": "model.model",
    "report": "insight.report",
    "train": "model.training",
}
__all__ = [
    "BaobianError",
    "Corrector",
    "Doc2Vec",
    "Model",
    "Opinion",
    "PseudoGradientSampler",
    "SentimentClassifier",
    "Tfidf",
    "adjust",
    "audit",
    "extract_opinions",
    "label_frame",
    "load",
    "report",
    "train",
]

if TYPE_CHECKING:
    from baobian.features.estimators import Doc2Vec, Tfidf
    from baobian.insight.audit import audit
    from baobian.insight.labelling import label_frame
    from baobian.insight.report import report
    from baobian.model.corrections import Corrector, adjust
    from baobian.model.estimator import SentimentClassifier
    from baobian.model.model import Model, load
    from baobian.model.opinions import Opinion, extract_opinions
    from baobian.model.training import train
    from baobian.tuning.sampler import PseudoGradientSampler
    from baobian.utils.errors import BaobianError
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module 'baobian' has no attribute {name!r}")
        return getattr(import_module(f"baobian.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
