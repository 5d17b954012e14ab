"""Declarative settings: each parameter's default, description, allowed values and search range."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from baobian.utils.errors import BaobianError

type SettingValue = bool | int | float | str

_BOOLEAN_STRINGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class SearchRange:
    """The search interval of a numeric parameter.

    Attributes:
        low: Inclusive lower bound.
        high: Inclusive upper bound.
        log: Whether to sample on a logarithmic scale.
        step: Spacing of the values, or None for no discretization.
        grid: Values for grid search. If empty, it uses both bounds and the midpoint.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    grid: tuple[float, ...] = ()


@dataclass(frozen=True)
class Parameter:
    """The declaration of one setting.

    Attributes:
        default: Default value, which also determines the type.
        description: Help text for users.
        low: Inclusive minimum of a numeric value.
        high: Inclusive maximum of a numeric value.
        choices: Allowed values of a string. If empty, any string is allowed.
        search: Range or values to search, or None if the setting is not tuned by default.
    """

    default: SettingValue
    description: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    search: SearchRange | tuple[SettingValue, ...] | None = None

    @property
    def allowed_values(self) -> str:
        """A description of the valid values, for error messages and `baobian info`."""
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, str):
            return " or ".join(self.choices) or "text"
        type_name = "a whole number" if isinstance(self.default, int) else "a number"
        upper_bound = "up" if self.high == math.inf else f"to {self.high:.12g}"
        return f"{type_name} from {self.low:.12g} {upper_bound}"

    def parse_value(self, name: str, raw_value: object) -> SettingValue:
        """Convert and validate a value.

        Args:
            name: Name of the setting, for the error message.
            raw_value: A Python value or its command-line string.

        Returns:
            The value, with the type of the default.

        Raises:
            BaobianError: If the value is not allowed.
        """
        value = self._convert_value(raw_value)
        if value is None:
            raise BaobianError(f"{name} must be {self.allowed_values}, not {raw_value!r}.")
        return value

    def _convert_value(self, raw_value: object) -> SettingValue | None:
        if isinstance(self.default, bool):
            return _BOOLEAN_STRINGS.get(str(raw_value).lower())
        if isinstance(self.default, str):
            return raw_value if isinstance(raw_value, str) and raw_value in (self.choices or [raw_value]) else None
        if isinstance(raw_value, bool) or not isinstance(raw_value, str | Real):
            return None
        try:
            number = float(raw_value)
        except ValueError, OverflowError:
            return None
        if not (math.isfinite(number) and self.low <= number <= self.high):
            return None
        if isinstance(self.default, int):
            return int(number) if number.is_integer() else None
        return number


def parse_seed(seed: Any) -> int:
    """Return `seed` as an `int`.

    Raises:
        BaobianError: If `seed` is not an integer in [0, 2**32).
    """
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise BaobianError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return int(seed)


def declare_parameter[T: (bool, int, float, str)](default: T, description: str, **constraints: Any) -> T:
    """Declare a field of a `Settings` class.

    Args:
        default: Default value, which also determines the type.
        description: Help text for users.
        **constraints: Other attributes of `Parameter`.

    Returns:
        A dataclass field.
    """
    parameter = Parameter(default, description, **constraints)
    return dataclasses.field(default=default, metadata={"parameter": parameter})


def override_default[T: (bool, int, float, str)](
    settings_type: type[Settings], name: str, default: T, **changes: Any
) -> T:
    """Redeclare an inherited field with another default.

    Args:
        settings_type: Base class that declares the field.
        name: Name of the field.
        default: New default value.
        **changes: Other attributes of `Parameter` to replace.

    Returns:
        A dataclass field.
    """
    parameter = dataclasses.replace(settings_type.get_parameters()[name], default=default, **changes)
    return dataclasses.field(default=default, metadata={"parameter": parameter})


@dataclass(frozen=True)
class Settings:
    """Base of frozen dataclasses whose fields use `declare_parameter`. Construction validates every value."""

    def __post_init__(self) -> None:
        for name, parameter in self.get_parameters().items():
            object.__setattr__(self, name, parameter.parse_value(name, getattr(self, name)))

    @classmethod
    def get_parameters(cls) -> dict[str, Parameter]:
        """Return the declarations by setting name."""
        return {field.name: field.metadata["parameter"] for field in dataclasses.fields(cls) if field.metadata}

    @classmethod
    def from_mapping(cls, user_settings: Mapping[str, Any], ignored_names: Iterable[str] = ()) -> Self:
        """Create settings from user input.

        Args:
            user_settings: Raw values by setting name. None selects the default.
            ignored_names: Names that are accepted but belong to another settings class.

        Returns:
            The validated settings.

        Raises:
            BaobianError: If a name is unknown or a value is not allowed.
        """
        parameters = cls.get_parameters()
        valid_names = [*parameters, *ignored_names]
        if unknown_names := [name for name in user_settings if name not in valid_names]:
            raise BaobianError(f"There is no setting {unknown_names[0]!r}. Choose from: {', '.join(valid_names)}.")
        return cls(**{name: user_settings[name] for name in parameters if user_settings.get(name) is not None})

    def convert_to[Base: Settings](self, settings_type: type[Base]) -> Base:
        """Return an instance of the base class `settings_type` with this object's values."""
        return settings_type(**{name: getattr(self, name) for name in settings_type.get_parameters()})

    def as_dict(self) -> dict[str, SettingValue]:
        """Return the values by setting name."""
        return {name: getattr(self, name) for name in self.get_parameters()}
