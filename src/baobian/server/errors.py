"""HTTP error responses, and internal errors that are safe to log."""

import json
import traceback

from starlette.responses import Response

STATUS_BY_ERROR_CODE = {
    "bad_json": 400,
    "bad_token": 401,
    "foreign_host": 403,
    "foreign_origin": 403,
    "not_found": 404,
    "wrong_method": 405,
    "too_slow": 408,
    "too_large": 413,
    "compressed_body": 415,
    "bad_request": 422,
    "bad_file": 422,
    "fault": 500,
    "busy": 503,
}


class HttpError(Exception):
    """An error that is returned to the client and never logged.

    Args:
        code: A key of `STATUS_BY_ERROR_CODE`.
        detail: The cause and how to fix it. It may quote the request.
        headers: Additional response headers.
    """

    def __init__(self, code: str, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(code, detail)
        self.code, self.detail, self.headers = code, detail, headers

    def to_response(self) -> Response:
        """Return the JSON error response."""
        # `json` escapes to ASCII, so `detail` can quote a lone surrogate from an uploaded file.
        body = json.dumps({"error": self.code, "detail": self.detail})
        return Response(body, STATUS_BY_ERROR_CODE[self.code], self.headers, "application/json")


class InternalError(Exception):
    """A server failure whose message contains no user data."""

    @staticmethod
    def from_exception(error: Exception) -> InternalError:
        """Keep the type and traceback of `error`, and drop its message, which may quote a review."""
        if isinstance(error, InternalError):
            return error
        frames = "".join(traceback.format_tb(error.__traceback__))
        return InternalError(f"{type(error).__name__}, raised at:\n{frames}")
