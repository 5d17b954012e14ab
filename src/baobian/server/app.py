"""The route table and request handlers. A handler's docstring is its OpenAPI description."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response

from baobian import __version__
from baobian.insight.report.rendering import get_script_hash
from baobian.model.model import Model
from baobian.model.opinions import extract_opinions
from baobian.model.packs import BUNDLED_PACK_NAMES, AspectPack, load_pack
from baobian.server import schemas
from baobian.server.access import AccessPolicy
from baobian.server.admission import AdmissionController
from baobian.server.batching import PredictionBatcher
from baobian.server.correction_results import CorrectionRequest, check_correction_count
from baobian.server.errors import HttpError
from baobian.server.gateway import Endpoint, Gateway
from baobian.server.limits import Limits
from baobian.server.metrics import Metrics
from baobian.server.multipart import UploadedFile
from baobian.server.openapi import build_openapi_schema
from baobian.server.uploads import UPLOAD_LIMIT_HINT, Upload, UploadProcessor
from baobian.tables.polarity import infer_polarities
from baobian.utils.jit import disable_interpreter

PAGE_DIRECTORY = Path(__file__).with_name("page")

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
}
# No external resources. A report opened from the page inherits this policy, so its styles and script are allowed.
_CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; script-src 'self' {get_script_hash()}; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_WARM_UP_TEXT = "物流很快，质量很好。Great price, but the service was slow."


def create_app(model: Model, access: AccessPolicy, limits: Limits, aspects: str | None = None) -> Gateway:
    """Warm up `model` and return the ASGI application that serves it.

    Args:
        model: The model to serve.
        access: Host, Origin and token rules.
        limits: Resource limits.
        aspects: Name or TOML path of the default aspect pack.

    Raises:
        BaobianError: If the aspect pack cannot be loaded.
    """
    texts = AdmissionController(
        "texts",
        limits.body_bytes,
        limits.waiting_requests,
        limits.waiting_bodies,
        limits.body_seconds,
        limits.body_seconds,
        "Send fewer texts at a time.",
    )
    files = AdmissionController(
        "files",
        limits.upload_bytes,
        limits.waiting_requests,  # `UploadProcessor` limits complete uploads, so stalled ones take no slot.
        2 * limits.waiting_uploads,  # A full queue, and as many uploads in transit.
        limits.upload_seconds,
        limits.body_seconds,
        UPLOAD_LIMIT_HINT,
    )
    metrics = Metrics([texts, files])
    handlers = _RequestHandlers(model, limits, aspects, metrics)
    create_correction_endpoint = partial(
        Endpoint, admission=files, body_schema=schemas.CorrectedTexts, has_raw_body=True
    )
    endpoints = {
        "/predict": Endpoint(handlers.predict_texts, schemas.Results, texts, body_schema=schemas.Texts),
        "/opinions": Endpoint(handlers.find_opinions, schemas.Opinions, texts, body_schema=schemas.Texts),
        "/explain": Endpoint(handlers.explain_text, schemas.Explained, texts, body_schema=schemas.Review),
        "/table/columns": Endpoint(handlers.detect_columns, schemas.Columns, files, schemas.UploadQuery),
        "/table/rows": Endpoint(handlers.list_rows, schemas.TableRows, files, schemas.RowsQuery),
        "/table/labelled": Endpoint(handlers.label_table, "*/*", files, schemas.LabelQuery),
        "/table/report": Endpoint(handlers.build_report, "text/html", files, schemas.ReportQuery),
        "/corrections/queue": create_correction_endpoint(handlers.select_queue, schemas.ReviewQueue),
        "/corrections/update": create_correction_endpoint(handlers.update_rows, schemas.UpdatedRows),
        "/corrections/model": create_correction_endpoint(handlers.export_model, "application/octet-stream"),
        "/model": Endpoint(handlers.get_model_info, schemas.About),
        "/metrics": Endpoint(handlers.get_metrics, "text/plain"),
        "/health": Endpoint(handlers.get_health, schemas.Health, requires_token=False),
    }
    openapi_schema = build_openapi_schema(endpoints, access.token is not None)
    static_files = {"/openapi.json": (orjson.dumps(openapi_schema), "application/json")} | {
        "/" if suffix == ".html" else f"/page/{path.name}": (path.read_bytes(), media_type)
        for suffix, media_type in _MEDIA_TYPES.items()
        for path in PAGE_DIRECTORY.glob(f"*{suffix}")
    }
    for url_path, static_file in static_files.items():
        endpoints[url_path] = Endpoint(partial(_get_static_file, *static_file), None, requires_token=False)
    return Gateway(endpoints, access, metrics)


class _RequestHandlers:
    def __init__(self, model: Model, limits: Limits, aspects: str | None, metrics: Metrics) -> None:
        self.model, self.limits, self.metrics = model, limits, metrics
        self.batcher = PredictionBatcher(model, metrics.record_batch)
        self.uploads = UploadProcessor(model, limits)
        self.configured_pack = load_pack(aspects) if aspects else None
        self.packs = {Path(aspects).stem: self.configured_pack} if aspects and self.configured_pack else {}
        self.packs |= {name: load_pack(name) for name in BUNDLED_PACK_NAMES if name not in self.packs}
        disable_interpreter()  # So that the warm-up compiles every kernel.
        self._build_explanation(_WARM_UP_TEXT, self._get_pack(None))

    async def predict_texts(self, body: schemas.Texts) -> Response:
        """Predict the sentiment of each text, in order."""
        self._check_text_count(body)
        results_json = await self.batcher.predict_json(body.texts)
        return Response(b'{"results":[%s]}' % results_json, media_type="application/json")

    async def find_opinions(self, body: schemas.Texts) -> Response:
        """Extract the opinions of each text, in order, with the bundled tagger."""
        self._check_text_count(body)
        return await self.batcher.run_in_thread(_build_opinions_response, body.texts)

    async def explain_text(self, body: schemas.Review) -> Response:
        """Return one text's sentiment, the weight of each part, and a sentiment for each aspect."""
        if len(body.text) > (max_length := self.limits.explained_characters):
            raise HttpError("too_large", f"The text exceeds {max_length:,} characters. Send a shorter one.")
        pack = self._get_pack(body.aspects)
        return _create_json_response(await self.batcher.run_in_thread(self._build_explanation, body.text, pack))

    async def detect_columns(self, request: Request, query: schemas.UploadQuery, files: list[UploadedFile]) -> Response:
        """Return the column names, first rows and detected columns of the first file in the body."""
        return await self.uploads.process_upload(request, Upload(query, files))

    async def list_rows(self, request: Request, query: schemas.RowsQuery, files: list[UploadedFile]) -> Response:
        """Return the review, prediction, group and themes of every row, and the first rows to label."""
        return await self.uploads.process_upload(request, Upload(query, files))

    async def label_table(self, request: Request, query: schemas.LabelQuery, files: list[UploadedFile]) -> Response:
        """Return the file in the body with the columns that `baobian predict` adds, or a zip archive of several.

        The Baobian-Summary header holds JSON: the row count per status, and messages on how the file was read.
        """
        check_correction_count(query.corrections, self.limits)
        return await self.uploads.process_upload(request, Upload(query, files))

    async def build_report(self, request: Request, query: schemas.ReportQuery, files: list[UploadedFile]) -> Response:
        """Return the page or workbook that `baobian report` writes for the files in the body."""
        check_correction_count(query.corrections, self.limits)
        pack = self.configured_pack if query.aspects is None else self._get_pack(query.aspects)
        return await self.uploads.process_upload(request, Upload(query, files, pack))

    async def select_queue(self, request: Request, body: bytearray) -> Response:
        """Return the rows whose labels would improve the model most, given the corrections so far."""
        return await self.uploads.process_corrections(request, CorrectionRequest("queue", body))

    async def update_rows(self, request: Request, body: bytearray) -> Response:
        """Relabel the texts with a copy of the model that is adjusted to the corrections, and estimate the gain."""
        return await self.uploads.process_corrections(request, CorrectionRequest("update", body))

    async def export_model(self, request: Request, body: bytearray) -> Response:
        """Return the file of a copy of the model that is adjusted to the corrections."""
        return await self.uploads.process_corrections(request, CorrectionRequest("model", body))

    async def get_model_info(self) -> Response:
        """Return the model's labels, the aspect packs and the server's limits."""
        model_info = {
            "version": __version__,
            "method": self.model.method_name,
            "labels": self.model.labels,
            "names": self.model.class_names,
            "polarities": infer_polarities(self.model.labels),
            "aspects": {
                name: {aspect: pack.get_display_name(aspect, "zh") for aspect in pack.names}
                for name, pack in self.packs.items()
            },
            "limits": asdict(self.limits),
        }
        return _create_json_response(model_info)

    async def get_metrics(self) -> Response:
        """Return metrics in the Prometheus text format."""
        return self.metrics.to_response()

    async def get_health(self) -> Response:
        """Succeed whenever the server is up, even under load. The model is warmed up before the port opens."""
        return _create_json_response({"status": "ok"})

    def _check_text_count(self, body: schemas.Texts) -> None:
        if len(body.texts) > self.limits.texts:
            detail = f"There are {len(body.texts):,} texts. Send at most {self.limits.texts:,} at a time."
            raise HttpError("too_large", detail)

    def _get_pack(self, name: str | None) -> AspectPack:
        # Not `load_pack(name)`, which would open any path that a client sends.
        if name is not None and name not in self.packs:
            raise HttpError("bad_request", f"aspects: Choose from {', '.join(self.packs)}.")
        return self.packs[name or next(iter(self.packs))]

    def _build_explanation(self, text: str, pack: AspectPack) -> dict[str, Any]:
        result = orjson.loads(self.batcher.serializer.serialize_results(self.model.assess_with_ratings([text]), [1])[0])
        if result["sentiment"] is None:
            return result | {"parts": [], "aspects": {}}
        [mentions] = self.model.mentions([text], pack)
        return result | {
            "parts": [part._asdict() for part in self.model.explain(text).parts],
            "aspects": {aspect: mention._asdict() for aspect, mention in mentions.items()},
        }


def _build_opinions_response(texts: list[str | None]) -> Response:
    results = [[opinion._asdict() for opinion in opinions] for opinions in extract_opinions(texts)]
    return _create_json_response({"results": results})


def _create_json_response(value: Any) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")


async def _get_static_file(content: bytes, media_type: str) -> Response:
    return Response(content, headers={"content-security-policy": _CONTENT_SECURITY_POLICY}, media_type=media_type)
