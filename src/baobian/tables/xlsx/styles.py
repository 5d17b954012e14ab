"""The cell format of added header cells."""

import re

from baobian.tables.xlsx.markup import (
    compile_element_pattern,
    format_element,
    get_attribute,
    replace_match,
    set_attribute,
)


def add_bold_style(styles: bytes, style_index: int) -> tuple[bytes, int | None]:
    """Derive a bold cell format from an existing one. Existing formats keep their indices.

    Args:
        styles: The styles part.
        style_index: Index of the format of the adjacent header cell.

    Returns:
        The styles part, which is unchanged if that format is already bold, and the index of the bold
        format. The index is None if `styles` lacks that format or its font.
    """
    formats, fonts = _find_children(styles, b"cellXfs", b"xf"), _find_children(styles, b"fonts", b"font")
    if not 0 <= style_index < len(formats):
        return styles, None
    cell_format = formats[style_index]
    font_index = int(get_attribute(cell_format["attributes"], b"fontId") or 0)
    if not 0 <= font_index < len(fonts):
        return styles, None
    font, bold_pattern = fonts[font_index], compile_element_pattern(b"b")
    properties = font["content"] or b""
    bold = bold_pattern.search(properties)
    if bold and get_attribute(bold["attributes"], b"val") not in (b"0", b"false"):
        return styles, style_index
    properties = format_element(font["prefix"], b"b", b"") + bold_pattern.sub(b"", properties)
    bold_font = format_element(font["prefix"], b"font", font["attributes"], properties)
    attributes = set_attribute(cell_format["attributes"], b"fontId", b"%d" % len(fonts))
    attributes = set_attribute(attributes, b"applyFont", b"1")
    bold_format = format_element(cell_format["prefix"], b"xf", attributes, cell_format["content"])
    styles = _append_child(styles, b"fonts", bold_font, len(fonts) + 1)
    return _append_child(styles, b"cellXfs", bold_format, len(formats) + 1), len(formats)


def _find_children(styles: bytes, parent_name: bytes, name: bytes) -> list[re.Match[bytes]]:
    parent = compile_element_pattern(parent_name).search(styles)
    content = (parent["content"] if parent else None) or b""
    # Each branch of `AlternateContent` describes the same child, so only the fallback counts.
    return list(compile_element_pattern(name).finditer(compile_element_pattern(b"Choice").sub(b"", content)))


def _append_child(styles: bytes, parent_name: bytes, child: bytes, count: int) -> bytes:
    parent = next(compile_element_pattern(parent_name).finditer(styles))
    attributes = set_attribute(parent["attributes"], b"count", b"%d" % count)
    return replace_match(parent, format_element(parent["prefix"], parent_name, attributes, parent["content"] + child))
