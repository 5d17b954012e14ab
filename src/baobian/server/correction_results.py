"""The responses of the `/corrections` endpoints. A request carries all of its state, and none is retained."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
from starlette.responses import Response

from baobian.model.assessment import Assessment
from baobian.model.corrections import Corrector
from baobian.model.model import Model
from baobian.server.errors import HttpError
from baobian.server.limits import Limits
from baobian.server.schemas import CorrectedTexts
from baobian.server.validation import parse_json_body, validate_fields
from baobian.utils.errors import BaobianError

QUEUE_LENGTH = 20


class CorrectionRequest(NamedTuple):
    """The last path segment of a `/corrections` request, and its unparsed JSON body."""

    operation: Literal["queue", "update", "model"]
    body: bytearray


def build_correction_response(request: CorrectionRequest, model: Model, limits: Limits) -> Response:
    """Adjust a copy of `model` to the corrections in `request`, and return the result of its operation.

    Raises:
        HttpError: If the body is invalid or exceeds `limits`.
    """
    body = validate_fields(CorrectedTexts, parse_json_body(request.body))
    if len(body.texts) > limits.listed_rows:
        detail = f"There are {len(body.texts):,} texts. Send at most {limits.listed_rows:,}."
        raise HttpError("too_large", detail)
    check_correction_count(body.corrections, limits)
    try:
        corrector = Corrector(model, body.texts)
        if request.operation == "model":
            return _create_model_response(corrector.adjust_model(body.corrections))
        result: dict[str, Any] = {"queue": corrector.select_rows(body.corrections, QUEUE_LENGTH, body.skipped_rows)}
        if request.operation == "update":
            result |= format_assessment(corrector.assess_rows(body.corrections), model)
            result["gain"] = asdict(corrector.estimate_gain(body.corrections))
    except BaobianError as error:
        raise HttpError("bad_request", str(error)) from None
    return Response(orjson.dumps(result), media_type="application/json")


def check_correction_count(corrections: dict[int, str], limits: Limits) -> None:
    """Raise `HttpError` if there are more `corrections` than `limits.corrections`."""
    if len(corrections) > limits.corrections:
        detail = f"There are {len(corrections):,} corrections. Send at most {limits.corrections:,}."
        raise HttpError("too_large", detail)


def format_assessment(assessment: Assessment, model: Model) -> dict[str, list[Any]]:
    """Return the fields of `schemas.RowPredictions` for an assessment with the labels of `model`."""
    class_indices = {None: None} | {label: index for index, label in enumerate(model.labels)}
    confidences = np.round(assessment.confidences, 4).tolist()
    return {
        "classes": list(map(class_indices.__getitem__, assessment.sentiments.tolist())),
        "confidences": [value if value == value else None for value in confidences],
        "statuses": assessment.statuses.tolist(),
    }


def _create_model_response(model: Model) -> Response:
    with TemporaryDirectory(prefix="baobian-model-") as directory:
        model.save(path := Path(directory, "adjusted.baobian"))
        headers = {"content-disposition": f'attachment; filename="{path.name}"'}
        return Response(path.read_bytes(), headers=headers, media_type="application/octet-stream")
