"""Normalization of raw labels, and their encoding as class indices."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from baobian.tables import limits
from baobian.tables.polarity import CLASS_NAME_POLARITIES, NEGATIVE, POLARITIES, POSITIVE, infer_polarities
from baobian.tables.rating_notation import parse_rating
from baobian.tables.table import quote_value
from baobian.text.validation import is_missing
from baobian.utils.array_types import Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SettingValue

_DECIMAL_PATTERN = re.compile(r"([-+]?)([0-9]+)(?:\.([0-9]*))?")
# Negative, neutral and positive. Beside the standard class names, these are synonyms, not further classes.
_ALTERNATIVE_VOCABULARIES = [
    names.split()
    for names in (
        "bad ok good",
        "差 中 好",
        "不满意 一般 满意",
        "贬 中 褒",
        "贬义 中性 褒义",
        "负 中 正",
        "👎 😐 👍",
    )
]


def normalize_label(label: Any) -> str | None:
    """Return a key that ignores case, width, whitespace and number format, or None for a missing label.

    >>> normalize_label("Positive "), normalize_label(1.0), normalize_label(" ")
    ('positive', '1', None)
    """
    if is_missing(label):
        return None
    key = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    if match := _DECIMAL_PATTERN.fullmatch(key):
        sign, integer_part, fractional_part = match.groups("")
        magnitude = f"{integer_part.lstrip('0') or 0}.{fractional_part}".rstrip("0").rstrip(".")
        return f"-{magnitude}" if sign == "-" and magnitude != "0" else magnitude
    return key or None


def unify_label_keys(keys: Iterable[str | None]) -> dict[str | None, str | None]:
    """Map the `normalize_label` keys of a dataset to one key per class.

    Standard names of a polarity are one class, and so are the notations of one star count. Ratings and
    other vocabularies merge with the standard names only if they occur together.

    >>> unify_label_keys(["好评", "pos", "5 stars"]), unify_label_keys(["四星", "4", "5"])
    ({'好评': 'positive', 'pos': 'positive', '5 stars': 'positive'}, {'四星': '4', '4': '4', '5': '5'})
    """
    unified: dict[str | None, str | None] = {key: key for key in keys}
    names = list(filter(None, unified))
    # "Mixed" and "neutral" are separate classes in datasets that have both.
    polarities = {
        name: CLASS_NAME_POLARITIES[name] for name in names if name in CLASS_NAME_POLARITIES and name != "mixed"
    }
    ratings = {name: rating for name in names if (rating := parse_rating(name))}
    if not polarities:
        if any(rating.has_unit for rating in ratings.values()):
            return unified | {name: f"{rating.value:g}" for name, rating in ratings.items()}
        return unified
    unified.update(polarities.items())
    unified |= {name: polarity for name, polarity in zip(ratings, infer_polarities(ratings), strict=True) if polarity}
    for negative, neutral, positive in _ALTERNATIVE_VOCABULARIES:
        if {negative, positive} <= unified.keys() and {NEGATIVE, POSITIVE} <= set(polarities.values()):
            synonyms = zip((negative, neutral, positive), POLARITIES, strict=True)
            unified |= {name: polarity for name, polarity in synonyms if name in unified}
    return unified


def encode_labels(labels: list[Any]) -> tuple[list[SettingValue], Int64Array]:
    """Encode labels as class indices. Labels with the same `unify_label_keys` key form one class.

    Args:
        labels: One string, number, boolean or missing value per row.

    Returns:
        The sorted classes, each in its most frequent form, and each row's class index (-1 if missing).

    Raises:
        BaobianError: If a label has an unsupported type, there are fewer than 2 or more than
            `limits.MAX_CLASSES` classes, or the labels resemble free text.
    """
    # 1, 1.0 and True are equal as dict keys, so labels of mixed types are paired with their type.
    has_mixed_types = len(set(map(type, labels)) - {str, type(None)}) > 1
    values = list(zip(labels, map(type, labels), strict=True)) if has_mixed_types else labels
    try:
        counts = Counter(values)
    except TypeError:
        raise BaobianError("A label is a list or a dict. Pass one string or number per text.") from None

    builtin_labels = {value: _convert_to_builtin(value[0] if has_mixed_types else value) for value in counts}
    keys = {value: normalize_label(label) for value, label in builtin_labels.items()}
    if len(keys) <= 10 * limits.MAX_CLASSES:  # More are free text, which the loop below rejects.
        unified_keys = unify_label_keys(keys.values())
        keys = {value: unified_keys[key] for value, key in keys.items()}
    form_counts: dict[str, Counter[tuple[SettingValue, type]]] = defaultdict(Counter)
    for value, count in counts.items():
        label, key = builtin_labels[value], keys[value]
        if key is not None:
            form_counts[key][label, type(label)] += count
            if len(form_counts) > limits.MAX_CLASSES:
                raise _create_free_text_error(f"over {limits.MAX_CLASSES:,}", label)
    classes = {key: forms.most_common(1)[0][0][0] for key, forms in form_counts.items()}
    class_names = [{str(normalize_label(label)) for label, _ in forms} for forms in form_counts.values()]
    if any(len(names) > 1 and any(map(str.isascii, names)) for names in class_names):
        classes |= {key: key for key in classes if key in POLARITIES}  # One vocabulary for all classes.
    _check_classes(list(classes.values()), sum(forms.total() for forms in form_counts.values()))

    has_strings = any(isinstance(label, str) for label in classes.values())
    sorted_keys = sorted(classes, key=lambda key: str(classes[key]) if has_strings else float(classes[key]))
    key_indices: dict[str | None, int] = {key: index for index, key in enumerate(sorted_keys)}
    indices = {value: key_indices.get(key, -1) for value, key in keys.items()}
    return [classes[key] for key in sorted_keys], np.fromiter(map(indices.get, values), np.int64, len(values))


def _convert_to_builtin(label: Any) -> Any:
    """Return `label` as a JSON-serializable scalar, which a model file can store."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str):
        return label.strip()
    if is_missing(label) or (isinstance(label, int | float) and abs(label) < 1e300):
        return label
    raise BaobianError(f"The label {quote_value(str(label))} is not a string or a finite number. Convert it.")


def _check_classes(classes: list[SettingValue], row_count: int) -> None:
    if len(classes) < 2:
        problem = f"Every label is {classes[0]!r}, which is one class" if classes else "No row has a label"
        hint = "Label rows of at least two classes, or select another column with {parameter}."
        raise BaobianError(f"{problem}. {hint}", "label_column")
    mean_bytes = sum(len(str(label).encode(errors="replace")) for label in classes) / len(classes)
    is_mostly_unique, has_many_classes = 2 * len(classes) > row_count, len(classes) > 20
    has_long_names = mean_bytes > 24 and len(classes) > 2
    if (is_mostly_unique and (has_many_classes or has_long_names)) or (has_many_classes and mean_bytes > 60):
        raise _create_free_text_error(f"{len(classes):,}", classes[0])


def _create_free_text_error(distinct_count: str, example: SettingValue) -> BaobianError:
    return BaobianError(
        f"The labels look like free text or measurements: they have {distinct_count} distinct values, "
        f"such as {quote_value(str(example))}. Select a column of classes with {{parameter}}.",
        "label_column",
    )


def match_labels(labels: list[Any], class_labels: list[SettingValue]) -> Int64Array:
    """Match labels to a model's classes: by name, as another spelling of a class, or else by polarity.

    >>> match_labels(["Positive ", "差评", "bad", None], ["negative", "positive"]).tolist()
    [1, 0, 0, -1]

    Returns:
        The index in `class_labels` of each label, or -1 for a missing one.

    Raises:
        BaobianError: If a label matches no class.
    """
    indices = {normalize_label(label): index for index, label in enumerate(class_labels)} | {None: -1}
    keys = {label: normalize_label(label) for label in dict.fromkeys(labels)}
    unknown_labels = {str(key): label for label, key in keys.items() if key not in indices}
    # Plain numbers alone need a rating mapping.
    spellings = {} if all(map(str.isdecimal, unknown_labels)) else unify_label_keys([*indices, *keys.values()])
    class_spellings = [spellings.get(normalize_label(label)) for label in class_labels]
    class_polarities = infer_polarities(class_labels)
    for key, label in unknown_labels.items():
        for name, class_names in (spellings.get(key), class_spellings), (infer_polarities([key])[0], class_polarities):
            if name and class_names.count(name) == 1:
                indices[key] = class_names.index(name)
                break
        else:
            raise BaobianError(
                f"The label {quote_value(str(label))} is not one of the model's classes. Use one of: "
                f"{', '.join(map(str, class_labels[:20]))}."
            )
    label_indices = {label: indices[key] for label, key in keys.items()}
    return np.fromiter(map(label_indices.__getitem__, labels), np.int64, len(labels))
