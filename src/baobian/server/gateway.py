"""The ASGI application: routing, access checks, request validation and error handling.

It uses no framework: routing through FastAPI adds about 40% to the CPU time of a one-text request.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import BaseModel
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from baobian.server.access import AccessPolicy
from baobian.server.admission import AdmissionController
from baobian.server.errors import HttpError, InternalError
from baobian.server.metrics import Metrics
from baobian.server.multipart import UploadedFile, parse_upload_form
from baobian.server.schemas import UploadQuery
from baobian.server.validation import parse_json_body, parse_parameters, validate_fields
from baobian.utils.errors import BaobianError

logger = logging.getLogger("uvicorn.error")

_CLIENT_CLOSED_REQUEST = 499  # nginx's status code.
_COMMON_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


@dataclass(frozen=True)
class Endpoint:
    """One entry of the route table, which also generates the OpenAPI schema.

    Attributes:
        handler: Called with no arguments for GET, with the validated body if there is a `body_schema`,
            and otherwise with the request, the validated query and the uploaded files.
        response_type: A response schema or media type. None omits the endpoint from the OpenAPI schema.
        admission: Admission controller of a POST endpoint; None for GET.
        query_schema: Schema of the query string and of the fields of a multipart form.
        body_schema: Schema of a JSON body.
        has_raw_body: Whether the handler is called with the request and the unparsed body, because a body
            of this size must not be parsed on the event loop.
        requires_token: Whether the token is checked, if the server has one.
    """

    handler: Callable[..., Awaitable[Response]]
    response_type: type[BaseModel] | str | None
    admission: AdmissionController | None = None
    query_schema: type[UploadQuery] | None = None
    body_schema: type[BaseModel] | None = None
    has_raw_body: bool = False
    requires_token: bool = True

    @property
    def methods(self) -> tuple[str, ...]:
        """The allowed HTTP methods."""
        return ("POST",) if self.admission else ("GET", "HEAD")


@dataclass(frozen=True)
class Gateway:
    """An ASGI application that applies the same checks to every request before calling its endpoint."""

    endpoints: dict[str, Endpoint]
    access: AccessPolicy
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, path = time.perf_counter(), scope["path"]
        route = path if path in self.endpoints else "other"
        try:
            response = await self._dispatch_request(path, Request(scope, receive))
        except HttpError as error:
            response = error.to_response()
        except BaobianError as error:
            response = HttpError("bad_request", str(error)).to_response()
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_CLOSED_REQUEST)
        except Exception as error:  # noqa: BLE001  (uvicorn would log the message, which may quote a review.)
            logger.error("%s failed with %s", route, InternalError.from_exception(error))
            response = HttpError("fault", "Internal server error. The server log has the traceback.").to_response()
        response.raw_headers += _COMMON_HEADERS
        seconds = time.perf_counter() - start_time
        try:
            await response(scope, receive, send)
        finally:  # Recorded last, so that the client does not wait for it.
            self.metrics.record_request(route, response.status_code, seconds)

    async def _dispatch_request(self, path: str, request: Request) -> Response:
        headers = dict(request.scope["headers"])
        self.access.check_host_and_origin(headers)
        if (endpoint := self.endpoints.get(path)) is None:
            raise HttpError("not_found", "Unknown path. /openapi.json lists the endpoints.")
        if request.method not in endpoint.methods:
            allow_header = {"allow": ", ".join(endpoint.methods)}
            raise HttpError("wrong_method", f"{path} takes {endpoint.methods[0]}.", allow_header)
        if endpoint.requires_token:
            self.access.check_token(headers)
        if endpoint.admission is None:
            return await endpoint.handler()
        parameters, query = {}, None
        if endpoint.query_schema:
            parameters = parse_parameters(request.query_params)
            query = validate_fields(endpoint.query_schema, parameters)
        async with endpoint.admission.admit_request(request, headers) as body:
            if endpoint.body_schema and not endpoint.has_raw_body:
                return await endpoint.handler(validate_fields(endpoint.body_schema, parse_json_body(body)))
            if query is None:
                return await endpoint.handler(request, body)
            content_type = headers.get(b"content-type", b"")
            if not content_type.lower().startswith(b"multipart/"):
                return await endpoint.handler(request, query, [UploadedFile(query.name, body)])
            form = await asyncio.to_thread(parse_upload_form, content_type, body)
            body.clear()  # Frees the copy while the upload is queued.
            query = validate_fields(type(query), parse_parameters(QueryParams(form.parameters)) | parameters)
            first_file, *other_files = form.files
            return await endpoint.handler(request, query, [first_file._replace(name=query.name), *other_files])
