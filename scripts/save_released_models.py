"""Save a small model of each method with its predictions, for the test that later releases open them.

Run it when a method or a format version is added. Existing files are never rewritten.
"""

import json
import math
import os
import sys
from importlib import import_module
from pathlib import Path

import baobian
from baobian.model.serialization import FORMAT_VERSION

TESTS_DIRECTORY = Path(__file__).resolve().parents[1] / "tests"
NETWORK_SETTINGS = {"hidden_size": 8, "embedding_size": 8, "epochs": 2}
DOC2VEC_SETTINGS = {"dimensions": 8, "epochs": 10, "subsample": 0.01}
SETTINGS_BY_MODEL = {
    "linear": {"method": "linear"},
    "linear-words": {"method": "linear", "tokens": "words"},
    "tfidf": {"method": "tfidf"},
    "tfidf-pca": {"method": "tfidf", "components": 8},
    "doc2vec-dbow": {"method": "doc2vec", **DOC2VEC_SETTINGS},
    "doc2vec-dm": {"method": "doc2vec", "mode": "dm", **DOC2VEC_SETTINGS},
    "lstm": {"method": "lstm", **NETWORK_SETTINGS},
    "ensemble": {"method": "ensemble", "members": "linear,tfidf", "linear.ngrams": 1},
    "compact": {"method": "compact", "hidden_size": 16, "embedding_size": 8, "epochs": 8},
    "auto": {"method": "auto", "ngrams": 1, "tolerance": 0},
    "encoder": {"method": "encoder"},
    "gru-paper": {"method": "gru", "form": "paper", **NETWORK_SETTINGS},
}
TEXTS = [
    "物流很好，滿意",
    "ＡＷＦＵＬ&hellip; 漏水<br />退货",
    "the item was not great",
    "一般 okay 😀",
    "Ελληνικά",
    "",
    "系统默认好评",
]


def main() -> None:
    output_directory = TESTS_DIRECTORY / "released" / f"format-{FORMAT_VERSION}"
    output_directory.mkdir(parents=True, exist_ok=True)
    sys.path.append(str(TESTS_DIRECTORY))
    texts, labels = import_module("reviews").make_reviews(80)
    for name, settings in SETTINGS_BY_MODEL.items():
        if (path := output_directory / f"{name}.baobian").exists():
            continue
        if name == "auto":  # The bundled model as teacher would make a large file.
            settings |= {"teacher": baobian.load(output_directory / "compact.baobian")}
        if name == "encoder":
            settings |= import_module("tiny_encoder").get_tiny_encoder_settings()
            os.chdir(settings["model"])  # Keeps local paths out of the model file.
            settings["model"] = "."
        model = baobian.train([*texts, "not great"], [*labels, "negative"], **settings)
        model.save(path)
        assessment = model.assess(TEXTS)
        predictions = {
            "texts": TEXTS,
            "sentiments": assessment.sentiments.tolist(),
            "statuses": assessment.statuses.tolist(),
            "probabilities": [
                [None if math.isnan(value) else value for value in row]
                for row in assessment.probabilities.round(5).tolist()
            ],
        }
        path.with_suffix(".json").write_text(json.dumps(predictions, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
