"""Processing each uploaded file in a subprocess.

A file can be a decompression bomb, crash the workbook reader or hold the GIL for seconds. A subprocess can be
monitored and killed, and its exit frees all memory that held the file.
"""

import asyncio
import os
import pickle
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from baobian.methods.registry import METHODS
from baobian.model.model import Model
from baobian.model.packs import AspectPack
from baobian.server.admission import create_busy_error
from baobian.server.correction_results import CorrectionRequest, build_correction_response
from baobian.server.errors import HttpError, InternalError
from baobian.server.limits import MEGABYTE, Limits
from baobian.server.multipart import UploadedFile
from baobian.server.schemas import UploadQuery
from baobian.utils.devices import DEVICE_VARIABLE, get_device_name
from baobian.utils.state import State

UPLOAD_LIMIT_HINT = "Send a smaller file, or process it with the baobian command."

_POLL_INTERVAL_SECONDS = 0.05
_MAX_THREAD_BODY_BYTES = 16 * MEGABYTE


class Upload(NamedTuple):
    """Uploaded files. The type of `query` selects the operation, and `pack` is the aspect pack of a report."""

    query: UploadQuery
    files: list[UploadedFile]
    pack: AspectPack | None = None


class UploadJob(NamedTuple):
    """The input of a worker process."""

    task: Upload | CorrectionRequest
    model_state: State  # Not a path: the model file may have been replaced since the server loaded it.
    limits: Limits


class UploadProcessor:
    """Runs one worker process at a time, which leaves memory and CPUs for `/predict`.

    Args:
        model: The model that workers use.
        limits: Time, memory and size limits of a worker.
    """

    def __init__(self, model: Model, limits: Limits) -> None:
        self.model, self.limits = model, limits
        self._lock = asyncio.Lock()
        self._executor = ThreadPoolExecutor(1, "baobian-corrections")
        self._pending_count = 0
        self._device_name = get_device_name()

    async def process_corrections(self, request: Request, task: CorrectionRequest) -> Response:
        """Like `process_upload`, but a short job runs in a thread, which saves the start-up of a worker."""
        if len(task.body) > _MAX_THREAD_BODY_BYTES or not METHODS[self.model.method_name].is_low_latency:
            return await self.process_upload(request, task)
        with self._reserve_queue_slot():
            return await asyncio.get_running_loop().run_in_executor(
                self._executor, build_correction_response, task, self.model, self.limits
            )

    async def process_upload(self, request: Request, task: Upload | CorrectionRequest) -> Response:
        """Return a worker's response to `task`.

        Args:
            request: Polled so that the worker is killed when the client disconnects.
            task: The files or texts, and the operation.

        Raises:
            HttpError: If the file is invalid or exceeds a limit, or the queue is full.
            InternalError: If the worker fails for another reason.
            ClientDisconnect: If the client disconnects first.
        """
        with self._reserve_queue_slot():
            result = await self._run_job(request, task)
        if isinstance(result, Exception):
            raise result
        return result

    @contextmanager
    def _reserve_queue_slot(self) -> Iterator[None]:
        if self._pending_count >= self.limits.waiting_uploads:
            raise create_busy_error()
        self._pending_count += 1
        try:
            yield
        finally:
            self._pending_count -= 1

    async def _run_job(self, request: Request, task: Upload | CorrectionRequest) -> Response | Exception:
        async with self._lock:
            pickled_job = await asyncio.to_thread(
                lambda: pickle.dumps(UploadJob(task, self.model.get_state(), self.limits))
            )
            # The server owns the worker's TMPDIR, so its files are removed even if it is killed.
            with TemporaryDirectory(prefix="baobian-upload-") as temporary_directory:
                return pickle.loads(await self._run_worker(request, pickled_job, temporary_directory))

    async def _run_worker(self, request: Request, pickled_job: bytes, temporary_directory: str) -> bytes:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "baobian.server.worker"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # The readers' warnings and panics may quote the file.
            env=os.environ | {"TMPDIR": temporary_directory, DEVICE_VARIABLE: self._device_name},
            start_new_session=True,  # Only the server receives Ctrl-C, and it waits for the worker.
        )
        io_task = asyncio.create_task(process.communicate(pickled_job))
        try:
            await self._monitor_worker(request, process.pid, io_task)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            output, _ = await io_task
        if process.returncode == 1:  # The interpreter failed, for example because the package was uninstalled.
            raise InternalError("a worker process that could not start")
        if process.returncode:
            detail = "Reading the file failed. It may be corrupt: save it again as xlsx or CSV."
            raise HttpError("bad_file", detail)
        return output

    async def _monitor_worker(self, request: Request, pid: int, io_task: asyncio.Task[tuple[bytes, bytes]]) -> None:
        """Return when `io_task` completes, or raise when the client disconnects or a limit is exceeded."""
        deadline = time.monotonic() + self.limits.upload_seconds
        max_resident_bytes = psutil.Process().memory_info().rss + self.limits.upload_memory
        while (await asyncio.wait([io_task], timeout=_POLL_INTERVAL_SECONDS))[1]:
            if await request.is_disconnected():
                raise ClientDisconnect
            if time.monotonic() > deadline:
                raise create_limit_error(f"The file needs over {self.limits.upload_seconds:g} seconds.")
            if _get_resident_bytes(pid) > max_resident_bytes:
                megabytes = self.limits.upload_memory // MEGABYTE
                raise create_limit_error(f"The file needs over {megabytes:,} MB of memory.")


def create_limit_error(cause: str) -> HttpError:
    """Return the error for an upload that exceeds the limit described by the sentence `cause`."""
    return HttpError("too_large", f"{cause} {UPLOAD_LIMIT_HINT}")


def _get_resident_bytes(pid: int) -> int:
    try:
        process = psutil.Process(pid)
        # On Windows, a virtual environment's python.exe is a launcher whose child is the interpreter.
        children = process.children() if os.name == "nt" else []
        return sum(member.memory_info().rss for member in (process, *children))
    except psutil.NoSuchProcess:
        return 0
