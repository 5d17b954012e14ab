"""The registry of methods. A method's module is imported on first use."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from baobian.utils.errors import BaobianError
from baobian.utils.extras import require_extra

if TYPE_CHECKING:  # `--help` imports this module and must not load NumPy.
    from baobian.methods.base import Method

type ComparisonTier = Literal["always", "small_data", "on_request"]


class MethodSpec(NamedTuple):
    """The properties of a method that are available without importing it.

    Attributes:
        class_path: `module:class`, relative to this package.
        comparison_tier: When `compare` includes the method by default, which depends on its training cost.
        extra: Name of the package extra that the method requires.
        packages: Modules of that extra which the method imports.
        is_low_latency: Whether prediction processes millions of tokens per second.
        is_ensemble: Whether the method combines other methods, and so cannot be an ensemble member.
        accepts_teacher: Whether the user can pass a teacher.
        uses_bundled_teacher: Whether the bundled model is the default teacher.
        downloads_weights: Whether `fit` can download pretrained weights.
    """

    class_path: str
    comparison_tier: ComparisonTier = "on_request"
    extra: str = ""
    packages: tuple[str, ...] = ()
    is_low_latency: bool = False
    is_ensemble: bool = False
    accepts_teacher: bool = False
    uses_bundled_teacher: bool = False
    downloads_weights: bool = False


DEFAULT_METHOD = "auto"
METHODS = {  # In ascending order of prediction cost, which is the order of an ensemble's cascade.
    "linear": MethodSpec("linear:Linear", "always", is_low_latency=True),
    "tfidf": MethodSpec("vectors:TfidfMethod", "always", is_low_latency=True),
    "compact": MethodSpec("compact:Compact", is_low_latency=True, accepts_teacher=True),
    "doc2vec": MethodSpec("vectors:Doc2VecMethod", "always"),
    "lstm": MethodSpec("recurrent:Lstm", "small_data", extra="torch", packages=("torch",), uses_bundled_teacher=True),
    "gru": MethodSpec("recurrent:Gru", extra="torch", packages=("torch",), uses_bundled_teacher=True),
    "encoder": MethodSpec(
        "encoder:Encoder", extra="encoder", packages=("transformers", "torch"), downloads_weights=True
    ),
    "ensemble": MethodSpec("ensemble:Ensemble", "small_data", is_ensemble=True, accepts_teacher=True),
    "auto": MethodSpec(
        "auto:Auto",
        "always",
        is_low_latency=True,
        is_ensemble=True,
        accepts_teacher=True,
        uses_bundled_teacher=True,
    ),
}


def get_method_class(name: str) -> type[Method[Any]]:
    """Import and return the class of a method.

    Args:
        name: A key of `METHODS`.

    Raises:
        BaobianError: If `name` is not registered.
        MissingExtraError: If the method's extra is not installed.
    """
    if name not in METHODS:
        raise BaobianError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    spec = METHODS[name]
    for package in spec.packages:
        require_extra(package, spec.extra, f"The {name} method")
    return resolve_name(f"baobian.methods.{spec.class_path}")


def get_methods_in_tier(tier: ComparisonTier) -> list[str]:
    """Return the names of the methods whose `comparison_tier` is `tier`, in registry order."""
    return [name for name, spec in METHODS.items() if spec.comparison_tier == tier]


def group_settings_by_method(settings: Mapping[str, Any], methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Group qualified settings, such as `lstm.epochs`, by method.

    Args:
        settings: Values keyed by `method.setting`.
        methods: Allowed method names.

    Returns:
        For each of `methods`, its values keyed by the unqualified setting name.

    Raises:
        BaobianError: If a key's prefix is not in `methods`.
    """
    grouped: dict[str, dict[str, Any]] = {method: {} for method in methods}
    for key, value in settings.items():
        method, separator, name = key.partition(".")
        if not separator or method not in grouped:
            raise BaobianError(f"{key!r} must start with one of {', '.join(grouped)} and a dot, as in linear.epochs.")
        grouped[method][name] = value
    return grouped
