"""Access control: Host and Origin validation, and bearer token authentication."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from baobian.server.errors import HttpError
from baobian.utils.errors import BaobianError

_TOKEN_PATTERN = re.compile(r"[!-~]{16,}")
_AUTHORITY_PATTERN = re.compile(r"([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?")
_MAX_AUTHORITY_LENGTH = 300
_PROXY_HINT = "Behind a proxy, start the server with --allow-host."


@dataclass(frozen=True)
class AccessPolicy:
    """The rules that decide which requests are accepted.

    Attributes:
        address: IP address that the server listens on.
        token: Bearer token that clients must send. Required unless `address` is loopback and there is no proxy.
        allowed_hosts: Lowercase public host names of reverse proxies.

    Raises:
        BaobianError: If `token` is required but missing, or `token` or a host name is malformed.
    """

    address: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is None and (self.allowed_hosts or not _is_loopback(self.address)):
            raise BaobianError(
                f"Other hosts can reach {'a proxy' if self.allowed_hosts else self.address}, so the server "
                "needs a token. Set the BAOBIAN_TOKEN environment variable, or {parameter}.",
                "token_file",
            )
        if self.token is not None and not _TOKEN_PATTERN.fullmatch(self.token):
            raise BaobianError(
                "The token must be 16 or more ASCII characters, with no spaces. "
                'Generate one with: python -c "import secrets; print(secrets.token_urlsafe())"'
            )
        for name in self.allowed_hosts:
            if _parse_hostname(name) != name:
                raise BaobianError(
                    f"{{parameter}} takes a bare name such as reviews.example.com, not {name!r}.",
                    "allow_host",
                )

    def check_host_and_origin(self, headers: Mapping[bytes, bytes]) -> None:
        """Reject cross-site requests and DNS rebinding.

        Raises:
            HttpError: If the Host or Origin in `headers` belongs to another site.
        """
        host = headers.get(b"host", b"").decode("latin-1").lower()
        hostname = _parse_hostname(host)
        # On other addresses the token prevents DNS rebinding, and load balancers send arbitrary Host headers.
        if _is_loopback(self.address) and not (_is_loopback(hostname) or hostname in self.allowed_hosts):
            raise HttpError("foreign_host", f"The Host header is not a loopback name. {_PROXY_HINT}")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower().partition("://")[2]
            if not origin or (origin != host and _parse_hostname(origin) not in self.allowed_hosts):
                raise HttpError("foreign_origin", f"The Origin header is another site. {_PROXY_HINT}")

    def check_token(self, headers: Mapping[bytes, bytes]) -> None:
        """Authenticate a request, if a token is configured.

        Raises:
            HttpError: If `headers` lacks the correct bearer token.
        """
        if self.token is None:
            return
        scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(credentials.strip(), self.token.encode()):
            raise HttpError(
                "bad_token",
                "The token is missing or wrong. Send the header 'Authorization: Bearer TOKEN'.",
                {"www-authenticate": "Bearer"},
            )


def _parse_hostname(authority: str) -> str:
    """Return the host of `host[:port]`, or an empty string if `authority` is malformed."""
    match = _AUTHORITY_PATTERN.fullmatch(authority) if len(authority) < _MAX_AUTHORITY_LENGTH else None
    return match[1] if match else ""


@lru_cache(64)
def _is_loopback(hostname: str) -> bool:
    try:
        return hostname == "localhost" or ipaddress.ip_address(hostname.strip("[]")).is_loopback
    except ValueError:
        return False
