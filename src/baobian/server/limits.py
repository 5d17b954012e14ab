"""Resource limits of the server."""

from dataclasses import dataclass

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    """Upper bounds on requests. The field names are JSON keys of `GET /model`.

    Attributes:
        body_bytes: Size of a JSON body.
        texts: Texts in one `/predict` request.
        explained_characters: Length of the text of `/explain`.
        waiting_requests: Concurrent JSON requests, and separately concurrent uploads in any state.
        waiting_bodies: Total size of concurrent JSON bodies, as a multiple of `body_bytes`.
        body_seconds: Time to receive a JSON body, or the next chunk of an upload.
        upload_bytes: Size of an upload, or of the body of a `/corrections` request.
        waiting_uploads: Completely received uploads that are queued or being processed.
        upload_seconds: Time to receive a file, and separately to process it.
        upload_memory: Bytes by which a worker's resident memory may exceed the server's.
        unpacked_bytes: Decompressed size of an uploaded file.
        rows: Rows of an uploaded table.
        cells: Cells of an uploaded table.
        listed_rows: Rows of `/table/rows`, and rows or texts of any request that has corrections.
        corrections: Corrections in one request.
    """

    body_bytes: int = 4 * MEGABYTE
    texts: int = 10_000
    explained_characters: int = 10_000
    waiting_requests: int = 512
    waiting_bodies: int = 16
    body_seconds: float = 30

    upload_bytes: int = 50 * MEGABYTE
    waiting_uploads: int = 4
    upload_seconds: float = 600
    upload_memory: int = 2_000 * MEGABYTE
    unpacked_bytes: int = 500 * MEGABYTE
    rows: int = 1_000_000
    cells: int = 25_000_000
    listed_rows: int = 200_000
    corrections: int = 5_000
