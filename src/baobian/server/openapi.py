"""Generation of the OpenAPI schema from the route table."""

import inspect
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from baobian import __version__
from baobian.server.gateway import Endpoint
from baobian.server.multipart import FILE_FIELD
from baobian.server.schemas import Error

_REF_TEMPLATE = "#/components/schemas/{model}"


def build_openapi_schema(endpoints: dict[str, Endpoint], has_token: bool) -> dict[str, Any]:
    """Return an OpenAPI 3.1 document.

    Args:
        endpoints: The route table, by path. Endpoints without a `response_type` are omitted.
        has_token: Whether the server requires a bearer token.
    """
    documented = {path: endpoint for path, endpoint in endpoints.items() if endpoint.response_type}
    models: list[type[BaseModel]] = [Error]
    for endpoint in documented.values():
        models += [model for model in (endpoint.body_schema, endpoint.response_type) if isinstance(model, type)]
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REF_TEMPLATE)
    return {
        "openapi": "3.1.0",
        "info": {"title": "baobian", "version": __version__},
        "servers": [{"url": "."}],  # A relative URL stays valid under a proxy's path prefix.
        "paths": {
            path: {endpoint.methods[0].lower(): _build_operation(path, endpoint, has_token)}
            for path, endpoint in documented.items()
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _build_operation(path: str, endpoint: Endpoint, has_token: bool) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": path.strip("/").replace("/", "_"),
        "description": inspect.getdoc(endpoint.handler),
        "security": [{"token": []}] if has_token and endpoint.requires_token else [],
        "responses": {
            "200": {"description": "Success.", "content": _build_content(endpoint.response_type)},
            "default": {"description": "An error, with its cause.", "content": _build_content(Error)},
        },
    }
    if endpoint.admission:
        operation["requestBody"] = {
            "description": f"At most {endpoint.admission.max_body_bytes:,} bytes.",
            "required": True,
            "content": _build_content(endpoint.body_schema or "application/octet-stream"),
        }
    if endpoint.query_schema:
        fields = endpoint.query_schema.model_json_schema()["properties"]
        operation["parameters"] = [{"name": name, "in": "query", "schema": fields[name]} for name in fields]
        form_schema = {
            "type": "object",
            "properties": {FILE_FIELD: {"type": "string", "format": "binary"}} | fields,
            "required": [FILE_FIELD],
            "additionalProperties": False,
        }
        operation["requestBody"]["content"] = {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            "multipart/form-data": {"schema": form_schema},
        }
    return operation


def _build_content(content_type: type[BaseModel] | str | None) -> dict[Any, Any]:
    if isinstance(content_type, type):
        return {"application/json": {"schema": {"$ref": _REF_TEMPLATE.format(model=content_type.__name__)}}}
    return {content_type: {}}
