"""Extension of autofilters and Excel tables over added columns, so that sorting moves entire rows."""

from typing import NamedTuple

from baobian.tables.xlsx.markup import (
    CellRange,
    compile_element_pattern,
    escape_text,
    format_element,
    get_attribute,
    replace_match,
    set_attribute,
)


class AddedColumns(NamedTuple):
    """The 1-based position of the first added header cell, and the names of the added columns."""

    header_row: int
    first_column: int
    names: list[str]

    @property
    def last_column(self) -> int:
        """The number of the last added column."""
        return self.first_column + len(self.names) - 1

    def extend_range(self, reference: bytes | None, marker: bytes = b"") -> bytes | None:
        """Return `reference` with the added columns, or None unless it starts at the header and is adjacent."""
        cells = CellRange.from_reference(reference)
        if not cells or cells.first_row != self.header_row or cells.last_column + 1 < self.first_column:
            return None
        return cells._replace(last_column=max(cells.last_column, self.last_column)).format_reference(marker)


def extend_autofilters(markup: bytes, added: AddedColumns) -> bytes:
    """Return a table part or a worksheet's tail with each adjacent autofilter extended. Criteria are kept."""
    for match in reversed(list(compile_element_pattern(b"autoFilter").finditer(markup))):
        if reference := added.extend_range(get_attribute(match["attributes"], b"ref")):
            start, end = match.span("attributes")
            markup = markup[:start] + set_attribute(match["attributes"], b"ref", reference) + markup[end:]
    return markup


def has_narrower_autofilter(markup: bytes, added: AddedColumns) -> bool:
    """Return whether `markup` has an autofilter on the header row that ends before the added columns."""
    matches = compile_element_pattern(b"autoFilter").finditer(markup)
    ranges = filter(None, (CellRange.from_reference(get_attribute(match["attributes"], b"ref")) for match in matches))
    return any(cells.first_row == added.header_row and cells.last_column < added.first_column for cells in ranges)


def extend_filter_name(workbook: bytes, sheet_index: int, added: AddedColumns) -> bytes:
    """Return the workbook part with the defined name that mirrors a sheet's autofilter extended."""
    for match in compile_element_pattern(b"definedName").finditer(workbook):
        attributes = match["attributes"]
        key = get_attribute(attributes, b"name"), get_attribute(attributes, b"localSheetId")
        if key == (b"_xlnm._FilterDatabase", b"%d" % sheet_index):
            sheet, _, reference = (match["content"] or b"").rpartition(b"!")
            if extended := added.extend_range(reference, b"$"):
                content = b"%b!%b" % (sheet, extended)
                return replace_match(match, format_element(match["prefix"], b"definedName", attributes, content))
    return workbook


def extend_table(part: bytes, added: AddedColumns) -> bytes:
    """Return a table (ListObject) part with the added columns, or unchanged if it is not adjacent to them."""
    table = compile_element_pattern(b"table").search(part)
    columns = compile_element_pattern(b"tableColumns").search(table["content"] or b"") if table else None
    if not (table and columns):
        return part
    attributes, prefix = table["attributes"], columns["prefix"]
    reference = added.extend_range(get_attribute(attributes, b"ref"))
    # The columns of a query table are also declared in its query.
    is_external = get_attribute(attributes, b"tableType") not in (None, b"worksheet")
    if not reference or is_external or get_attribute(attributes, b"headerRowCount") == b"0":
        return part
    content = columns["content"] or b""
    ids = [
        int(get_attribute(column["attributes"], b"id") or 0)
        for column in compile_element_pattern(b"tableColumn").finditer(content)
    ]
    for column_id, name in enumerate(added.names, max(ids, default=0) + 1):
        content += format_element(prefix, b"tableColumn", b' id="%d" name="%b"' % (column_id, escape_text(name)))
    count = set_attribute(columns["attributes"], b"count", b"%d" % (len(ids) + len(added.names)))
    content = extend_autofilters(replace_match(columns, format_element(prefix, b"tableColumns", count, content)), added)
    attributes = set_attribute(attributes, b"ref", reference)
    return replace_match(table, format_element(table["prefix"], b"table", attributes, content))
