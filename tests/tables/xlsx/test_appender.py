"""A seeded property test of the workbook copier, on markup in the styles of many producers."""

import random
import re
import zipfile
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pytest
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from python_calamine import CalamineWorkbook

from baobian.tables import limits
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.writers.tables import open_table_writers
from baobian.utils.errors import BaobianError

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SHEET_PART = "xl/worksheets/Data.xml"
TEXTS = [
    "很好 😀",
    "=1+1",
    '=HYPERLINK("x")',
    "</row></sheetData>",
    "<!-- a --> & <![CDATA[",
    " padded ",
    "two\nlines",
    '<c r="ZZ9">100%b',
]
ADDED_TEXTS = [*TEXTS, "", "\x01 _x0041_ \r"]


def write_package(path, sheet, strings=()):
    def format_relationships(*targets):
        elements = (
            f'<Relationship Id="r{index}" Type="{RELATIONSHIPS}/{type_name}" Target="{target}"/>'
            for index, (type_name, target) in enumerate(targets)
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(elements)}</Relationships>'

    content_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
    items = "".join(f'<si><t xml:space="preserve">{escape(text)}</t></si>' for text in strings)
    parts = {
        "[Content_Types].xml": f'<Types><Override PartName="/xl/workbook.xml" ContentType="{content_type}"/></Types>',
        "_rels/.rels": format_relationships(("officeDocument", "xl/workbook.xml")),
        "xl/_rels/workbook.xml.rels": format_relationships(("worksheet", f"/{SHEET_PART}")),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONSHIPS}">'
        '<sheets><sheet name="a&amp;b" sheetId="1" r:id="r0"/></sheets></workbook>',
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{items}</sst>',
        SHEET_PART: sheet,
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


class SheetGenerator:
    """Builds a random sheet. Each `id` is the number of its row, and None is a styled empty cell."""

    def __init__(self, seed):
        self.random = generator = random.Random(seed)
        self.prefix, self.quote = generator.choice(["", "x:"]), generator.choice('""\'')
        self.separator = generator.choice(["", "", "\n  ", "<!-- </row> -->"])
        self.reference_rate = generator.choice([0, 0.5, 1, 1])
        self.strings, offset = [], generator.choice([0, 0, 24])
        self.header_row = generator.choice([1, 1, 4])
        self.rows = {1: {offset + 1: "Export"}, self.header_row: {offset + 1: "id", offset + 2: "review"}}
        self.data_rows, self.free_column = [], offset + 3
        for number in range(self.header_row + 1, self.header_row + generator.randint(2, 25)):
            if self.data_rows and generator.random() < 0.2:
                if generator.random() < 0.5:
                    self.rows[number] = {}
                continue
            self.data_rows.append(number)
            self.rows[number] = {offset + 1: number, offset + 2: generator.choice(TEXTS)}
            if generator.random() < 0.04:
                column = offset + generator.randint(3, 6)
                self.rows[number][column] = generator.choice(["note", ...])
                self.free_column = max(self.free_column, column + 1)
        for cells in self.rows.values():
            for column in range(offset + 3, offset + 3 + generator.choice([0, 0, 1, 12])):
                if generator.random() < 0.9:
                    cells.setdefault(column, None)

    def format_element(self, tag, content="", **attributes):
        pairs = [(key, value) for key, value in attributes.items() if value is not None]
        if self.random.random() < 0.2:
            pairs.reverse()
        start = self.prefix + tag + "".join(f" {key}={self.quote}{value}{self.quote}" for key, value in pairs)
        if not content and self.random.random() < 0.8:
            return f"<{start}{self.random.choice(['', ' '])}/>"
        return f"<{start}>{content}</{self.prefix}{tag}>"

    def format_cell(self, value, reference):
        element = self.format_element
        if value is None:
            return element("c", r=reference, s=0)
        if value is ...:  # A formula without a cached value.
            return element("c", element("f", "1+1") + self.random.choice(["", element("v")]), r=reference)
        if isinstance(value, int):
            return element("c", element("v", str(value)), r=reference)
        if self.random.random() < 0.5:
            self.strings.append(value)
            return element("c", element("v", str(len(self.strings) - 1)), r=reference, t="s")
        text = f"<![CDATA[{value}]]>" if self.random.random() < 0.3 else escape(value)
        return element("c", element("is", element("t", text, **{"xml:space": "preserve"})), r=reference, t="inlineStr")

    def format_sheet(self):
        def is_explicit(number, previous_number):
            return number != previous_number + 1 or self.random.random() < self.reference_rate

        element, rows, previous_row = self.format_element, [], 0
        for number, cells in sorted(self.rows.items()):
            elements, previous_column = [], 0
            for column, value in sorted(cells.items()):
                reference = f"{get_column_letter(column)}{number}" if is_explicit(column, previous_column) else None
                elements.append(self.format_cell(value, reference))
                previous_column = column
            content = "".join(cell + self.separator for cell in elements)
            reference, hidden = (
                number if is_explicit(number, previous_row) else None,
                self.random.choice([None, 1]),
            )
            rows.append(element("row", content, r=reference, spans="1:2", hidden=hidden))
            previous_row = number
        columns = self.random.choice(
            [
                "",
                element("cols", element("col", min=1, max=16384, width=30, style=0)),
                element("cols", element("col", min=self.free_column + 1, max=16384, hidden=1)),
            ]
        )
        content = element("dimension", ref="A1") + columns + element("sheetData", self.separator.join(rows))
        return element(
            "worksheet", content + element("pageMargins", left=1), **{f"xmlns:{self.prefix}".strip(":"): MAIN}
        )


def parse_sheet(path):
    """Return the root, each row's `hidden` attribute, and each non-empty cell's markup, by position."""
    root = ElementTree.fromstring(zipfile.ZipFile(path).read(SHEET_PART))
    hidden, cells, row_number = {}, {}, 0
    for row in root.iterfind(f"{{{MAIN}}}sheetData/{{{MAIN}}}row"):
        assert int(row.get("r", row_number + 1)) > row_number
        row_number, column = int(row.get("r", row_number + 1)), 0
        hidden[row_number] = row.get("hidden")
        for cell in row:
            position = coordinate_to_tuple(cell.get("r")) if cell.get("r") else (row_number, column + 1)
            assert (cell.tag, position[0]) == (f"{{{MAIN}}}c", row_number)
            assert position[1] > column
            column, cell.tail = position[1], None
            if len(cell):
                cells[position] = ElementTree.tostring(cell)
    return root, hidden, cells


def append_columns(source, output):
    """Append each row's `id` divided by 8, and the element of `ADDED_TEXTS` that the `id` selects."""
    with (
        open_tables(source, ReadOptions(), keep_hidden=True) as tables,
        open_table_writers(output, tables, ["p", "a<b"]) as writers,
    ):
        for table, writer in writers:
            for rows in table.iter_batches():
                ids = [row[0] for row in rows]
                writer.write_rows(rows, [np.array(ids) / 8, [ADDED_TEXTS[id_ % len(ADDED_TEXTS)] for id_ in ids]])


@pytest.mark.parametrize("block_bytes", [7, 150, 1 << 18])
def test_copier_keeps_every_cell_and_aligns_added_cells_in_random_sheets(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block_bytes)
    source, output = tmp_path / "in.xlsx", tmp_path / "out.xlsx"
    for seed in range(block_bytes, block_bytes + 70):
        sheet = SheetGenerator(seed)
        append_columns(write_package(source, sheet.format_sheet(), sheet.strings), output)
        (_, expected_hidden, original_cells), (root, hidden, cells) = parse_sheet(source), parse_sheet(output)
        first = sheet.free_column
        assert hidden == expected_hidden, seed
        assert {key: cell for key, cell in cells.items() if key[1] < first} == original_cells, seed
        values = CalamineWorkbook.from_path(output).get_sheet_by_index(0, load_merged_cells=False)
        added = {
            number: [*row[first - 1 :], ""][:3]
            for number, row in enumerate(values.to_python(skip_empty_area=False), 1)
            if any(row[first - 1 :])
        }
        expected = {number: [number / 8, ADDED_TEXTS[number % len(ADDED_TEXTS)], ""] for number in sheet.data_rows}
        assert added == expected | {sheet.header_row: ["p", "a<b", ""]}, seed
        definitions = root.findall("{*}cols/{*}col")
        bounds = [int(definition.get(key)) for definition in definitions for key in ("min", "max")]
        assert bounds == sorted(bounds) and all(map(int.__lt__, bounds[1:-1:2], bounds[2::2], strict=True)), seed
        visible = [int(definition.get("min")) for definition in definitions if not definition.get("hidden")]
        assert {first, first + 1} <= set(visible), seed
        assert range_boundaries(root.find("{*}dimension").get("ref"))[2:] == (
            first + 1,
            sheet.data_rows[-1],
        ), seed
        assert [re.sub("{.*}", "", child.tag) for child in root] == [
            "dimension",
            "cols",
            "sheetData",
            "pageMargins",
        ]
        before, after = zipfile.ZipFile(source), zipfile.ZipFile(output)
        assert after.namelist() == before.namelist()
        assert [name for name in before.namelist() if before.read(name) != after.read(name)] == [SHEET_PART]


def test_copier_rejects_unordered_rows_and_writes_no_file(tmp_path):
    rows = "".join(
        f'<row r="{number}"><c r="A{number}" t="s"><v>{int(number > 1)}</v></c></row>' for number in (1, 3, 2)
    )
    sheet = f'<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData></worksheet>'
    source = write_package(tmp_path / "in.xlsx", sheet, ["review", "great"])
    with (
        pytest.raises(BaobianError, match=r"row 2 follows row 3.*Save it again"),
        open_tables(source, ReadOptions()) as tables,
        open_table_writers(tmp_path / "out.xlsx", tables, ["p"]) as writers,
    ):
        for table, writer in writers:
            writer.write_rows(table.sample_rows, [["x", "y"]])
    assert list(tmp_path.iterdir()) == [source]
