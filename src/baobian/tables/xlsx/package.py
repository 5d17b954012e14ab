"""The zip archive of an xlsx file, and the relationships between its parts."""

import io
import posixpath
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from lzma import LZMAError
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, ZipInfo

from python_calamine import CalamineError, PasswordError

from baobian.utils.errors import BaobianError

_XLSX_CONTENT_TYPE = b"spreadsheetml.sheet.main+xml"
_PARSING_ERRORS = (
    *(BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, LookupError),
    *(CalamineError, ElementTree.ParseError, LZMAError, ZstdError, OSError),
)


@contextmanager
def convert_parsing_errors(name: str) -> Iterator[None]:
    """Convert the errors of the zip, XML and workbook parsers to a `BaobianError` about the file `name`."""
    try:
        yield
    except BaobianError:
        raise
    except PasswordError:
        raise BaobianError(f"{name} has a password. Save a copy without one.") from None
    except _PARSING_ERRORS as error:
        if isinstance(error, OSError) and error.errno:  # A system call failed, for example on a full disk.
            raise
        problem = f"{name} is corrupt, or is not an Excel workbook ({error})."
        raise BaobianError(f"{problem} Save it again as xlsx or CSV.") from None


class Package:
    """An xlsx file in memory.

    Args:
        name: File name, for messages.
        content: The zip archive.

    Attributes:
        workbook_part: The part that lists the sheets, or None for another zipped format, such as xlsb.
        sheet_parts: The part of each sheet, by sheet name, in tab order.
    """

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.archive = ZipFile(io.BytesIO(content))
        self._parts = {_normalize_path(part.filename): part for part in self.archive.infolist()}
        main_part = self.find_related_part(None, "officeDocument") or self._parts.get("xl/workbook.xml")
        self.workbook_part = main_part if main_part and main_part.filename.lower().endswith(".xml") else None
        self.sheet_parts: dict[str, ZipInfo] = {}
        if self.workbook_part:
            parts = self.find_related_parts(self.workbook_part, "")
            for sheet in self._parse_part(self.workbook_part).iterfind("{*}sheets/{*}sheet"):
                for key, value in sheet.items():
                    if key.endswith("}id") and value in parts:
                        self.sheet_parts[sheet.attrib["name"]] = parts[value]

    def is_xlsx(self) -> bool:
        """Return whether Excel opens a copy that is named .xlsx. It rejects macro workbooks and templates."""
        part = self._parts.get("[content_types].xml")
        return bool(self.workbook_part and part and _XLSX_CONTENT_TYPE in self.archive.read(part))

    def find_related_parts(self, source: ZipInfo | None, type_name: str) -> dict[str, ZipInfo]:
        """Return the targets of the relationships of a part, by relationship ID.

        Args:
            source: The part, or None for the package itself.
            type_name: The end of the relationship type, such as "table".
        """
        directory, file_name = posixpath.split(_normalize_path(source.filename) if source else "")
        relationships_part = self._parts.get(posixpath.join(directory, "_rels", f"{file_name}.rels"))
        parts = {}
        for relationship in self._parse_part(relationships_part) if relationships_part else ():
            target = posixpath.join(directory, relationship.get("Target", ""))
            part = self._parts.get(_normalize_path(target))
            if part and relationship.get("Type", "").endswith(type_name):
                parts[relationship.get("Id", "")] = part
        return parts

    def find_related_part(self, source: ZipInfo | None, type_name: str) -> ZipInfo | None:
        """Return the first result of `find_related_parts`, or None."""
        return next(iter(self.find_related_parts(source, type_name).values()), None)

    def _parse_part(self, part: ZipInfo) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read(part))


def _normalize_path(path: str) -> str:
    """Part names are case-insensitive URIs, and some producers separate them with backslashes."""
    return posixpath.normpath(unquote(path).replace("\\", "/")).lstrip("/").lower()
