"""The markers that databases, spreadsheets and platforms write in place of a missing value."""

_EXCEL_ERRORS = "#n/a #value! #name? #ref! #div/0! #num! #null! #spill! #calc! #error! #field! #getting_data"
# Markers that cannot be a class label or a group name.
NULL_MARKERS = frozenset(
    f"na n/a n.a. nan nat null (null) <null> [null] <na> <nil> \\n undefined {_EXCEL_ERRORS}".split()
)
MISSING_TEXTS = NULL_MARKERS.union(
    [
        "none",
        "nil",
        "(none)",
        "(blank)",
        "(empty)",
        "[empty]",
        "[]",
        "{}",
        "[removed]",
        "[deleted]",
        "[已删除]",
        "(空)",
        "（空）",
    ],
    ["无", "無", "暂无", "暫無", "-", "--", "---", "—", "——", "/", "\\"],
    ["[deleted by user]", "[removed by reddit]", "[ removed by reddit ]", "[object object]"],
)


def is_missing_text(text: str) -> bool:
    """Return whether `text` is blank or one of `MISSING_TEXTS`, ignoring case and surrounding whitespace.

    >>> is_missing_text("#VALUE!"), is_missing_text("Value!")
    (True, False)
    """
    text = text.strip()
    return not text or (len(text) < 32 and text.lower() in MISSING_TEXTS)
