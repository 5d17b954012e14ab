"""`baobian explain`."""

from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Option

from baobian.cli import options
from baobian.cli.output import (
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    replace_control_characters,
    truncate_text,
)
from baobian.tables.polarity import NEGATIVE, POSITIVE, infer_polarities
from baobian.utils.errors import BaobianError

if TYPE_CHECKING:
    from baobian.model.explanation import Explanation

_MAX_LISTED_PARTS = 10
_MAX_PART_CHARACTERS = 40
_HIGHLIGHT_THRESHOLD, _BOLD_THRESHOLD = 0.2, 0.6  # Fractions of the largest absolute weight.
# Colours of supporting and opposing parts. Positive evidence is always green, and negative evidence red.
_COLOURS_BY_POLARITY = {POSITIVE: ("green", "red"), NEGATIVE: ("red", "green")}
_DEFAULT_COLOURS = "cyan", "magenta"
_STATUS_WARNINGS = {
    "empty": "The text is empty, so this is only the model's bias.",
    "placeholder": "This is a shop's placeholder, which `predict` leaves without a label.",
    "unsure": "The model is unsure of this text.",
}


def explain(
    texts: Annotated[list[str], Option("--text", "-t", help="The review.")],
    model_path: options.InputModel = None,
    label: Annotated[str | None, Option(help="Explain this label, instead of the predicted one.")] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show which parts of a review contributed to its prediction."""
    if len(texts) > 1:
        raise BaobianError("Pass one review after -t. Run the command once per review.")
    model = options.load_model(model_path)
    explanation = model.explain(texts[0], label)
    if as_json:
        print_json(explanation.as_dict())
        return
    polarity = infer_polarities(model.labels)[model.labels.index(explanation.sentiment)]
    print_stdout(f"{explanation.sentiment}, probability {explanation.confidence:.3f}")
    print()
    Console(highlight=False).print(
        _highlight_parts(explanation, *_COLOURS_BY_POLARITY.get(polarity or "", _DEFAULT_COLOURS)),
        soft_wrap=True,
    )
    print()
    _print_parts(explanation)
    if explanation.status in _STATUS_WARNINGS:
        print_stderr(_STATUS_WARNINGS[explanation.status])


def _highlight_parts(explanation: Explanation, supporting_colour: str, opposing_colour: str) -> Text:
    """Return the text with high-weight parts as [supporting +] and [opposing -], legible without colour."""
    max_weight = max((abs(part.weight) for part in explanation.parts), default=0)
    highlighted = Text()
    for segment, weight in explanation.segments():
        if weight == 0 or abs(weight) < _HIGHLIGHT_THRESHOLD * max_weight:
            highlighted.append(replace_control_characters(segment))
            continue
        is_bold = abs(weight) >= _BOLD_THRESHOLD * max_weight
        sign, colour = ("+", supporting_colour) if weight > 0 else ("-", opposing_colour)
        highlighted.append(
            f"[{replace_control_characters(segment)} {sign * (1 + is_bold)}]",
            "bold " * is_bold + colour,
        )
    return highlighted


def _print_parts(explanation: Explanation) -> None:
    sorted_parts = sorted(explanation.parts, key=lambda part: -abs(part.weight))
    top_parts, remaining_parts = sorted_parts[:_MAX_LISTED_PARTS], sorted_parts[_MAX_LISTED_PARTS:]
    rows = [
        (truncate_text(part.text, _MAX_PART_CHARACTERS), part.weight)
        for part in sorted(top_parts, key=lambda part: -part.weight)
    ]
    if remaining_parts:
        rows.append((f"({len(remaining_parts):,} more)", sum(part.weight for part in remaining_parts)))
    if explanation.exact:
        rows += [("(bias)", explanation.bias), ("(score)", explanation.score)]
    print_table(["part", f"towards {explanation.sentiment}"], ((name, f"{weight:+.3f}") for name, weight in rows))
    if not explanation.exact:
        print_stdout(f"Each weight is how far the score, {explanation.score:+.3f}, falls without that part.")
