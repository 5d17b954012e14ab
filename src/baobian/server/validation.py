"""Parsing and validation of request bodies and parameters."""

import codecs
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError
from starlette.datastructures import QueryParams

from baobian.server.errors import HttpError

_REPEATABLE_PARAMETERS = ("text_column", "sheet")


def parse_parameters(parameters: QueryParams) -> dict[str, str | list[str]]:
    """Return query or form parameters by name. The value of a repeatable one is a list."""
    return {
        key: parameters.getlist(key) if key in _REPEATABLE_PARAMETERS else value for key, value in parameters.items()
    }


def parse_json_body(body: bytearray) -> Any:
    """Return the value of a UTF-8 JSON `body`, or raise `HttpError`."""
    # Unlike `json`, orjson rejects NaN, lone surrogates and deep nesting.
    try:
        return orjson.loads(body[3:] if body.startswith(codecs.BOM_UTF8) else body)
    except orjson.JSONDecodeError as error:
        if "UTF-8" in error.msg:  # orjson's message mentions surrogates for any other encoding, such as GBK.
            raise HttpError("bad_json", "The body is not in UTF-8. Encode the JSON as UTF-8.") from None
        raise HttpError("bad_json", f"The body is not valid JSON: {error}.") from None


@cache
def _get_field_names(schema: type[BaseModel]) -> list[str]:
    return list(schema.model_fields)


def validate_fields[Schema: BaseModel](schema: type[Schema], values: Any) -> Schema:
    """Return `values` as an instance of `schema`, or raise `HttpError` for the first invalid field."""
    field_names = _get_field_names(schema)
    if not isinstance(values, dict):
        raise HttpError("bad_request", f"The body must be a JSON object with: {', '.join(field_names)}.")
    # Stop at the first unknown key: pydantic would build one error for each, even for a million.
    for key in values:
        if key not in field_names:
            raise HttpError("bad_request", f"Unknown field {key[:40]!r}. Use: {', '.join(field_names)}.")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first_error = error.errors(include_url=False, include_input=False)[0]
        location = "".join(f"[{str(key)[:40]}]" if depth else str(key) for depth, key in enumerate(first_error["loc"]))
        raise HttpError("bad_request", f"{location}: {first_error['msg']}.") from None
