"""The user-facing exception, and messages whose parameter names each interface formats itself."""

from collections.abc import Callable
from itertools import cycle
from typing import Self

type ParameterName = str | tuple[str, ...] | None

_PLACEHOLDER = "{parameter}"


class Message(str):
    """An error or log message. Its string value names parameters by their Python keywords.

    >>> message = Message("Set {parameter} to gbk.", "encoding")
    >>> message
    'Set `encoding` to gbk.'
    >>> message.add_prefix("a.csv: ").format_parameters(lambda name: f"--{name}")
    'a.csv: Set --encoding to gbk.'

    Args:
        template: Text with a `{parameter}` placeholder wherever it names a parameter.
            A `Message` keeps its own template and parameter names.
        parameter_name: Python keyword for the placeholders, or a tuple with one keyword per placeholder.
    """

    template: str
    parameter_name: ParameterName

    def __new__(cls, template: str, parameter_name: ParameterName = None) -> Self:
        if isinstance(template, Message):
            parameter_name = template.parameter_name
            template = template.template
        message = super().__new__(cls, _fill_placeholders(template, parameter_name, "`{}`".format))
        message.template, message.parameter_name = template, parameter_name
        return message

    def format_parameters(self, format_name: Callable[[str], str]) -> str:
        """Return the text with each placeholder replaced by `format_name(keyword)`."""
        return _fill_placeholders(self.template, self.parameter_name, format_name)

    def add_prefix(self, prefix: str) -> Self:
        """Return a message that starts with `prefix` and names the same parameters."""
        return type(self)(prefix + self.template, self.parameter_name)


def _fill_placeholders(template: str, parameter_name: ParameterName, format_name: Callable[[str], str]) -> str:
    if not parameter_name:
        return template
    names = cycle([parameter_name] if isinstance(parameter_name, str) else parameter_name)
    # Not `str.format`: a template can quote user data that contains braces.
    head, *tails = template.split(_PLACEHOLDER)
    return head + "".join(format_name(next(names)) + tail for tail in tails)


class BaobianError(ValueError):
    """Invalid input or settings. The message gives the cause and how to fix it.

    Args:
        message: Text with a `{parameter}` placeholder wherever it names a parameter.
        parameter_name: Python keyword for the placeholders, or a tuple with one keyword per placeholder.
    """

    def __init__(self, message: str, parameter_name: ParameterName = None) -> None:
        super().__init__(Message(message, parameter_name))

    @property
    def message(self) -> Message:
        """The message, which an interface can format with its own parameter names."""
        return self.args[0]

    @property
    def parameter_name(self) -> ParameterName:
        """The Python keyword or keywords that the message names, if any."""
        return self.message.parameter_name
