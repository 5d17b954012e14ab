"""Extraction of the uploaded files and their parameters from a `multipart/form-data` body."""

import math
from typing import NamedTuple

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from baobian.server.errors import HttpError
from baobian.server.schemas import MAX_FILE_NAME_LENGTH

FILE_FIELD = "file"

_MAX_FILE_COUNT, _MAX_PART_COUNT = 24, 96
_MAX_FIELD_BYTES = 5_000_000
_USAGE_HINT = f"Send each file in the field `{FILE_FIELD}`, as in curl -F {FILE_FIELD}=@reviews.csv."


class UploadedFile(NamedTuple):
    """The client's name of a file, and its bytes."""

    name: str
    content: bytearray


class UploadForm(NamedTuple):
    """A parsed form.

    Attributes:
        files: The fields named `file`, in order.
        parameters: The first file's name as `name`, then the name and value of each other non-empty field.
    """

    files: list[UploadedFile]
    parameters: list[tuple[str, str]]


def parse_upload_form(content_type: bytes, body: bytearray) -> UploadForm:
    """Parse a multipart body in memory.

    Args:
        content_type: The Content-Type header, including its boundary.
        body: The complete request body.

    Raises:
        HttpError: If `body` is malformed or truncated, has no field named `file`, or exceeds a limit.
    """
    files: list[UploadedFile] = []
    parameters: list[tuple[str, str]] = []
    for part in _parse_parts(content_type, body):
        name = (part.field_name or b"").decode(errors="replace")
        if isinstance(part, File):
            part.file_object.seek(0)
            value = part.file_object.read()
        else:
            value = part.value or b""
        if name == FILE_FIELD:
            file_name = (isinstance(part, File) and part.file_name) or b""
            truncated_name = file_name.decode(errors="replace")[-MAX_FILE_NAME_LENGTH:]
            if truncated_name and not files:
                parameters.insert(0, ("name", truncated_name))
            files.append(UploadedFile(truncated_name or f"upload-{len(files) + 1}", bytearray(value)))
        elif isinstance(part, File):
            raise HttpError("bad_request", f"The form has a file in the field {name[:40]!r}. {_USAGE_HINT}")
        elif len(value) > _MAX_FIELD_BYTES:
            raise HttpError("too_large", f"The field {name[:40]!r} exceeds {_MAX_FIELD_BYTES:,} bytes.")
        elif value:  # An HTML form sends its unset inputs as empty fields.
            parameters.append((name, value.decode(errors="replace")))
    if not files:
        raise HttpError("bad_request", f"The form has 0 files. {_USAGE_HINT}")
    if len(files) > _MAX_FILE_COUNT:
        raise HttpError("too_large", f"The form has {len(files)} files. Send at most {_MAX_FILE_COUNT}.")
    return UploadForm(files, parameters)


def _parse_parts(content_type: bytes, body: bytearray) -> list[Field | File]:
    parts: list[Field | File] = []
    is_complete = False

    def append_part(part: Field | File) -> None:
        parts.append(part)
        if len(parts) > _MAX_PART_COUNT:
            raise HttpError("too_large", f"The form has over {_MAX_PART_COUNT} fields. {_USAGE_HINT}")

    def mark_complete() -> None:
        nonlocal is_complete
        is_complete = True

    try:
        media_type, options = parse_options_header(content_type)
        # Not Starlette's `Request.form`: it accepts a truncated body, and spools large files to the shared TMPDIR.
        parser = FormParser(
            media_type.decode("latin-1").lower(),
            append_part,
            append_part,
            mark_complete,
            options.get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": math.inf},
        )
        parser.write(bytes(body))
    except FormParserError:
        is_complete = False
    if not is_complete:
        detail = "The body is not complete multipart/form-data with the boundary that Content-Type declares."
        raise HttpError("bad_request", f"{detail} {_USAGE_HINT}")
    return parts
