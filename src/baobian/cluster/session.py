"""Starting a loopback-only Ray instance, or connecting to a cluster."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from baobian.tables.table import format_count
from baobian.utils.errors import BaobianError
from baobian.utils.extras import require_extra
from baobian.utils.logging import log_info
from baobian.utils.parallel import get_thread_count

LOCAL_ADDRESS = "local"

_NO_USAGE_STATS_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0"}
# Ray Core logs a spurious error whenever Ray Data starts an actor pool.
_LOG_LEVEL_ENVIRONMENT = {"RAY_BACKEND_LOG_LEVEL": "fatal"}
_LOOPBACK_ENVIRONMENT = {
    # Otherwise Ray determines its address by a UDP connect to 8.8.8.8, and listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, every worker would reinstall the packages.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",  # Otherwise any local user could run code through Ray's ports.
}
# Declaring zero TPUs stops Ray from querying Google's metadata server on a TPU host.
LOCAL_NODE_OPTIONS: dict[str, Any] = {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}
_CONNECT_TIMEOUT_SECONDS = 5
_AUTH_TOKEN = secrets.token_hex(32)  # One per process, because Ray caches the first token that it reads.


@contextmanager
def connect(address: str = LOCAL_ADDRESS) -> Iterator[None]:
    """Connect to Ray for the duration of a `with` block. Call it before anything imports `ray`.

    Args:
        address: "local" starts a loopback-only instance and stops it on exit. "auto" or "HOST:PORT" connects
            to a running cluster.

    Raises:
        BaobianError: If the `ray` extra is missing, Ray is already initialized, the connection fails,
            or a Ray error is raised inside the block.
    """
    for package in ("ray", "pandas", "pyarrow"):
        require_extra(package, "ray", "Running on Ray")
    init_options: dict[str, Any] = {}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _LOG_LEVEL_ENVIRONMENT | dict(os.environ)))
        if address == LOCAL_ADDRESS:
            stack.enter_context(restrict_to_loopback())
            init_options = LOCAL_NODE_OPTIONS | {"num_cpus": get_thread_count()}
        else:
            _check_reachable(address)
            stack.enter_context(patch.dict(os.environ, _NO_USAGE_STATS_ENVIRONMENT))
        import ray

        if ray.is_initialized():
            raise BaobianError("Ray is already initialized in this process. Omit `connect`.")
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **init_options)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise BaobianError(
                f"Cannot start or join Ray at {address}: {_extract_error_summary(error)}. "
                "To join a cluster, run this on one of its nodes, with the same versions of Python and Ray."
            ) from error
        node_count = sum(node["Alive"] for node in ray.nodes())
        log_info(f"Ray has {format_count(get_cluster_cpu_count(), 'CPU')} on {format_count(node_count, 'node')}.")
        try:
            yield
        except ray.exceptions.RayError as error:
            raise BaobianError(
                f"Ray's workers failed: {_extract_error_summary(error)}. "
                "Check that every node has this version of baobian, its extras and enough memory."
            ) from error


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Make Ray nodes started inside the block bind and connect only to loopback addresses.

    Raises:
        BaobianError: If `ray` was already imported with other network settings.
    """
    with patch.dict(os.environ, _NO_USAGE_STATS_ENVIRONMENT | _LOOPBACK_ENVIRONMENT | {"RAY_AUTH_TOKEN": _AUTH_TOKEN}):
        from ray._private import ray_constants

        if ray_constants.ENABLE_RAY_CLUSTER:
            raise BaobianError(
                "Ray was already imported, and has read other network settings. Connect before importing it, "
                "or start it yourself with ray.init and omit `connect`."
            )
        # Even with the dashboard and usage statistics disabled, the API server queries the AWS, Azure and
        # Google metadata addresses, and no option prevents it. If Ray renames the method, `patch` raises
        # before any node starts.
        with patch("ray._private.node.Node.start_api_server"):
            yield


def get_cluster_cpu_count() -> int:
    """Return the number of CPUs in the connected cluster, at least 1."""
    import ray

    # An autoscaling cluster may have no CPUs until a task is pending.
    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def _check_reachable(address: str) -> None:
    """Fail fast on a wrong `address`, which Ray would retry for minutes."""
    if address == "auto":
        return
    try:
        url = urlsplit(f"//{address}")
        host, port = url.hostname, url.port
    except ValueError:
        host, port = None, None
    if "/" in address or not (host and port):
        raise BaobianError(f"{address!r} is not a Ray address. Use HOST:PORT of the head node, or auto.")
    try:
        socket.create_connection((host, port), _CONNECT_TIMEOUT_SECONDS).close()
    except OSError as error:
        raise BaobianError(
            f"Cannot connect to Ray at {address} ({error.strerror or error}). Start it, or check the address."
        ) from None


def _extract_error_summary(error: Exception) -> str:
    """Return the last line of the message, because Ray's messages embed a whole traceback."""
    return str(error).strip().rpartition("\n")[2].strip().rstrip(".") or type(error).__name__
