"""Mapping of a model's labels to the classes of a report."""

from collections.abc import Sequence

from baobian.tables.labels import normalize_label
from baobian.tables.polarity import NEGATIVE, POLARITIES, POSITIVE, infer_polarities
from baobian.utils.errors import BaobianError

_MAX_CLASS_COUNT = 20


def map_labels_to_classes(
    labels: list[str], negative: Sequence[str] = (), positive: Sequence[str] = ()
) -> dict[str, str]:
    """Merge labels of equal polarity, such as 4 and 5 stars. A label without a polarity maps to itself.

    Args:
        labels: The model's labels.
        negative: Labels to count as negative, regardless of their inferred polarity.
        positive: Labels to count as positive, regardless of their inferred polarity.

    Returns:
        The class of each label.

    Raises:
        BaobianError: If a label is unknown, or the number of classes is not from 2 to 20.
    """
    mapping = {label: polarity or label for label, polarity in zip(labels, infer_polarities(labels), strict=True)}
    label_by_key = {normalize_label(label): label for label in labels}
    for polarity, requested_labels in ((NEGATIVE, negative), (POSITIVE, positive)):
        for label in requested_labels:
            if normalize_label(label) not in label_by_key:
                raise BaobianError(
                    f"The model has no label {label!r}. Set {{parameter}} to one of: {', '.join(labels)}.",
                    parameter_name=polarity,
                )
            mapping[label_by_key[normalize_label(label)]] = polarity
    classes = list_classes(mapping)
    if len(classes) == 1:
        raise BaobianError(
            f"Every label of the model counts as {classes[0]}. Separate them with {{parameter}} and {{parameter}}.",
            parameter_name=(NEGATIVE, POSITIVE),
        )
    if len(classes) > _MAX_CLASS_COUNT:
        raise BaobianError(
            f"The model has {len(classes)} classes, and a report supports up to {_MAX_CLASS_COUNT}. "
            "Merge some with {parameter} and {parameter}, or use `predict`.",
            parameter_name=(NEGATIVE, POSITIVE),
        )
    return mapping


def list_classes(mapping: dict[str, str]) -> list[str]:
    """Return the distinct values of `mapping`, polarities first."""
    return [name for name in dict.fromkeys([*POLARITIES, *mapping]) if name in mapping.values()]
