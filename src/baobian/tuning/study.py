"""The trials of a search, and their JSON file format."""

import base64
import hashlib
import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baobian.model.training import TrainingExamples
from baobian.tuning.ranges import SettingValues
from baobian.utils.array_types import Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.files import open_atomic_writer
from baobian.utils.logging import log_info
from baobian.utils.outputs import OutputKind, read_file_prefix

_FORMAT_NAME, _FORMAT_VERSION = "baobian study", 1


def _is_study_file(path: Path) -> bool:
    is_json_object = read_file_prefix(path).lstrip().startswith(b"{")
    return is_json_object and json.loads(path.read_bytes()).get("format") == _FORMAT_NAME


STUDY_OUTPUT = OutputKind("a baobian study", _is_study_file)


@dataclass(frozen=True)
class Trial:
    """One evaluation of settings. The field names are keys of the study file.

    Attributes:
        settings: The method's settings and the objective.
        seconds: Duration of the trial.
        score: Validation score, or None if the trial failed or is running.
        error: Error message of a failed trial.
        answers: Encoded predictions on the test split, stored so that measuring the gain needs no training.
    """

    settings: SettingValues
    seconds: float
    score: float | None = None
    error: str | None = None
    answers: str = ""

    @property
    def is_running(self) -> bool:
        """Whether the trial has neither a score nor an error."""
        return self.score is None and self.error is None

    def decode_predictions(self) -> Int64Array:
        """Return the class indices stored in `answers`."""
        return np.frombuffer(zlib.decompress(base64.b64decode(self.answers)), "<i4").astype(np.int64)


def encode_predictions(predicted_classes: Int64Array) -> str:
    """Encode `predicted_classes` for `Trial.answers`: little-endian int32, zlib, then base64."""
    return base64.b64encode(zlib.compress(predicted_classes.astype("<i4").tobytes())).decode()


class Study:
    """The finished trials of a search. The file is replaced atomically, so an interruption cannot corrupt it.

    Args:
        path: The study file, or None. An existing study is loaded. Any other file is replaced, so the caller
            applies `check_outputs` first.
        examples: All labelled rows.
        method: Name of the tuned method.
        settings: The settings of the first trial.

    Raises:
        BaobianError: If the file is invalid, or has other data, another method, seed or settings.
    """

    def __init__(self, path: Path | None, examples: TrainingExamples, method: str, settings: SettingValues) -> None:
        self._path = path
        self.trials: list[Trial] = []
        if path:
            digest, seed = _compute_digest(examples), examples.training_set.seed
            self._metadata = {"data": digest, "method": method, "seed": seed, "settings": settings}
            if path.is_file() and STUDY_OUTPUT.matches(path):
                self.trials = _read_trials(path, self._metadata)
                log_info(f"Resuming {path}. Trials finished: {len(self.trials)}.")

    def add_trial(self, trial: Trial) -> None:
        """Append the finished `trial`, and rewrite the study file."""
        self.trials.append(trial)
        if self._path:
            trials = list(map(asdict, self.trials))
            content = {"format": _FORMAT_NAME, "version": _FORMAT_VERSION, **self._metadata, "trials": trials}
            with open_atomic_writer(self._path) as stream:
                stream.write(json.dumps(content, indent=1).encode())


def _compute_digest(examples: TrainingExamples) -> str:
    data, digest = examples.training_set, hashlib.sha256()
    for values in (examples.labels, data.classes.tolist(), data.texts.strings, data.unlabelled.strings):
        digest.update(json.dumps(values).encode())
    return digest.hexdigest()


def _read_trials(path: Path, metadata: dict[str, Any]) -> list[Trial]:
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > _FORMAT_VERSION:
            raise BaobianError(f"{path} was written by a newer baobian. Upgrade, or use another study file.")
        if content["method"] == "ensemble":  # A missing `kept_gain` is equivalent to 0.
            for record in (content, *content["trials"]):
                record["settings"].setdefault("kept_gain", 0.0)
        _check_metadata(path, content, metadata)
        trials = [Trial(**fields) for fields in content["trials"]]
        for trial in trials:
            if trial.settings.keys() != metadata["settings"].keys():
                raise KeyError(trial.settings)
            if trial.score is not None and not (0 <= trial.score <= 1 and len(trial.decode_predictions())):
                raise ValueError(trial.score)
    except BaobianError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, zlib.error) as error:
        raise BaobianError(f"{path} is not a baobian study, or is damaged. Use another file.") from error
    return trials


def _check_metadata(path: Path, stored: dict[str, Any], expected: dict[str, Any]) -> None:
    hint = "Its scores cannot be compared with new ones. Use another study file."
    if stored["data"] != expected["data"]:
        raise BaobianError(f"{path} is a study of other data. {hint}")
    stored_values, expected_values = (
        {"method": metadata["method"], "seed": metadata["seed"]} | metadata["settings"]
        for metadata in (stored, expected)
    )
    for name, value in expected_values.items():
        if stored_values.get(name) != value:
            raise BaobianError(f"{path} is a study with {name}={stored_values.get(name)}, not {value}. {hint}")
