"""A method's declared search ranges, combined with the user's overrides."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from baobian.tuning.space import NumericDistribution, convert_to_fraction, snap_to_distribution
from baobian.utils.errors import BaobianError
from baobian.utils.settings import Parameter, SearchRange, SettingValue

type SettingValues = dict[str, SettingValue]
type _Domain = SearchRange | tuple[SettingValue, ...]


class SearchRanges:
    """The interval or choices of each searched setting.

    Args:
        parameters: The method's parameter declarations.
        fixed: Names of the settings to exclude from the search.
        overrides: Per setting, a (low, high) tuple, a list of choices, or the string form of either:
            "0.1:1" or "dm,dbow".

    Attributes:
        space: The Optuna distribution of each searched setting.

    Raises:
        BaobianError: If an override is invalid, or no setting is left to search.
    """

    def __init__(
        self, parameters: Mapping[str, Parameter], fixed: Collection[str], overrides: Mapping[str, Any]
    ) -> None:
        for name in overrides:
            if name not in parameters:
                raise BaobianError(f"{name!r} cannot be searched. Choose from: {', '.join(parameters)}.")
            if name in fixed:
                raise BaobianError(f"{name} is both set and given a range. Remove the value or the range.")
        self._domains: dict[str, _Domain] = {}
        for name, parameter in parameters.items():
            if name in overrides:
                self._domains[name] = _parse_override(name, parameter, overrides[name])
            elif parameter.search and name not in fixed:
                self._domains[name] = parameter.search
        if not self._domains:
            raise BaobianError("There is nothing to search. Set fewer settings, or give one a range.")
        self.space = {name: _build_distribution(domain, parameters[name]) for name, domain in self._domains.items()}

    def __str__(self) -> str:
        return " ".join(
            f"{name}={domain.low:g}:{domain.high:g}"
            if isinstance(domain, SearchRange)
            else f"{name}={','.join(map(str, domain))}"
            for name, domain in self._domains.items()
        )

    def __contains__(self, values: Mapping[str, Any]) -> bool:
        return all(
            domain.low <= values[name] <= domain.high if isinstance(domain, SearchRange) else values[name] in domain
            for name, domain in self._domains.items()
        )

    def snap_values(self, values: Mapping[str, Any]) -> SettingValues:
        """Return the valid values nearest to `values`, with continuous ones at 4 significant digits."""
        return {name: _snap_value(values[name], distribution) for name, distribution in self.space.items()}

    def build_grid(self) -> list[SettingValues]:
        """Return the Cartesian product of the settings' grid levels."""
        levels = [
            dict.fromkeys(_snap_value(level, self.space[name]) for level in _get_grid_levels(domain))
            for name, domain in self._domains.items()
        ]
        return [dict(zip(self._domains, point, strict=True)) for point in itertools.product(*levels)]


def _parse_override(name: str, parameter: Parameter, override: Any) -> _Domain:
    if isinstance(override, str):
        items = [item.strip() for item in override.split(":" if ":" in override else ",")]
        override = tuple(items) if ":" in override else items
    raw_values = override if isinstance(override, tuple | list) else []
    values = [parameter.parse_value(name, value) for value in raw_values]
    if len(set(values)) < 2:
        raise BaobianError(
            f"The range of {name} needs two different values, as LOW:HIGH or A,B,C. To fix {name}, set it."
        )
    if isinstance(override, list) or isinstance(parameter.default, bool | str):
        return tuple(dict.fromkeys(values))
    low, high = float(values[0]), float(values[-1])
    if len(values) > 2 or low > high:
        raise BaobianError(f"Give the range of {name} as LOW:HIGH, with the lower bound first.")
    declared = parameter.search
    is_log, step = (declared.log, declared.step) if isinstance(declared, SearchRange) else (high >= 100 * low, None)
    if not step or (convert_to_fraction(high) - convert_to_fraction(low)) % convert_to_fraction(step):
        step = None
    return SearchRange(low, high, is_log and low > 0, step)


def _build_distribution(domain: _Domain, parameter: Parameter) -> BaseDistribution:
    if not isinstance(domain, SearchRange):
        return CategoricalDistribution(domain)
    if isinstance(parameter.default, int):
        return IntDistribution(int(domain.low), int(domain.high), domain.log, int(domain.step or 1))
    return FloatDistribution(domain.low, domain.high, domain.log, domain.step)


def _snap_value(value: Any, distribution: Any) -> SettingValue:
    if not isinstance(distribution, NumericDistribution):
        return value if value in distribution.choices else distribution.choices[0]
    return snap_to_distribution(value if distribution.step else float(f"{value:.4g}"), distribution)


def _get_grid_levels(domain: _Domain) -> tuple[SettingValue, ...]:
    if not isinstance(domain, SearchRange):
        return domain
    midpoint = math.sqrt(domain.low * domain.high) if domain.log else (domain.low + domain.high) / 2
    return domain.grid or (domain.low, midpoint, domain.high)
