"""Checks for optional dependencies."""

from importlib.util import find_spec

from baobian.utils.errors import BaobianError


class MissingExtraError(BaobianError, ImportError):
    """A feature requires a package that is not installed."""


def require_extra(module_name: str, extra_name: str, feature_name: str) -> None:
    """Check that an optional dependency is installed, without importing it.

    Args:
        module_name: Top-level module of the dependency.
        extra_name: The package extra that installs it.
        feature_name: Subject of the error message.

    Raises:
        MissingExtraError: If the module cannot be found.
    """
    if find_spec(module_name) is None:
        raise MissingExtraError(
            f'{feature_name} needs the {extra_name} extra. In a clone of baobian, run: pip install ".[{extra_name}]". '
            f'From a git URL: pip install "baobian[{extra_name}] @ git+URL".'
        )
