"""`baobian serve`."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import print_stderr
from baobian.cli.signals import set_hangup_handler
from baobian.server.limits import MEGABYTE, Limits
from baobian.utils.extras import require_extra

_REQUIRED_MODULES = (
    "uvicorn",
    "httptools",
    "starlette",
    "pydantic",
    "orjson",
    "prometheus_client",
    "psutil",
    "python_multipart",
)
_ACCESS_PANEL, _LIMITS_PANEL = "Access", "Limits"


def serve(
    model_path: options.InputModel = None,
    host: Annotated[str, Option(help="A non-loopback address requires a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    precision: options.Precision = None,
    aspects: Annotated[
        str | None, Option(help="The default aspects: product, restaurant, hotel or a TOML file.")
    ] = None,
    token_file: Annotated[
        Path | None,
        Option(
            help="A file with the token that callers must send. Or set BAOBIAN_TOKEN.",
            rich_help_panel=_ACCESS_PANEL,
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A proxy's public name; repeat for more.", rich_help_panel=_ACCESS_PANEL),
    ] = None,
    max_body: Annotated[
        int, Option(min=1, help="Megabytes of JSON in a request.", rich_help_panel=_LIMITS_PANEL)
    ] = Limits.body_bytes // MEGABYTE,
    max_texts: Annotated[int, Option(min=1, help="Texts in a request.", rich_help_panel=_LIMITS_PANEL)] = Limits.texts,
    max_waiting: Annotated[
        int, Option(min=1, help="Concurrent requests; further ones get 503.", rich_help_panel=_LIMITS_PANEL)
    ] = Limits.waiting_requests,
    max_upload: Annotated[
        int, Option(min=1, help="Megabytes in an uploaded file.", rich_help_panel=_LIMITS_PANEL)
    ] = Limits.upload_bytes // MEGABYTE,
) -> None:
    """Serve a model over HTTP, with a web page."""
    for module in _REQUIRED_MODULES:
        require_extra(module, "serve", "baobian serve")
    from baobian.server.access import AccessPolicy
    from baobian.server.app import create_app
    from baobian.server.runner import create_listener, create_server, get_listener_url, resolve_host

    # There is no --token option, because other local users can read a process's arguments.
    token = os.environ.pop("BAOBIAN_TOKEN", None) or None
    if token_file:
        token = token_file.read_text("utf-8-sig", "replace").strip()
    access = AccessPolicy(resolve_host(host), token, tuple(map(str.lower, allow_host or [])))
    limits = Limits(
        body_bytes=max_body * MEGABYTE,
        texts=max_texts,
        waiting_requests=max_waiting,
        upload_bytes=max_upload * MEGABYTE,
    )
    app = create_app(options.load_model(model_path, precision), access, limits, aspects)
    gc.freeze()  # Otherwise a full collection scans every imported object while requests wait.
    # uvicorn completes active requests and then re-raises the signal. Treat that as a successful exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    set_hangup_handler(lambda _: signal.raise_signal(signal.SIGTERM))
    with create_listener(access.address, port) as listener:
        print_stderr(f"Serving {model_path or 'the bundled model'} at {get_listener_url(listener)} (Ctrl-C stops it).")
        create_server(app, limits).run([listener])
