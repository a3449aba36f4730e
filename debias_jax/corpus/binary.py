"""Names the binary files that people mistake for text."""

import codecs
import re

PARQUET, ARROW, DOC_BIN = "a Parquet file", "an Arrow file", "a spaCy DocBin"

_SAVE = "Save it as CSV, JSON or plain text."
_UNPACK = "Unpack it, and name the files or their folder."
_EXPORT = "Export its texts as JSON Lines or CSV."
# How a file starts, what it is, and what to do with it.
_KINDS = [
    (rb"PAR1\x15", PARQUET, _SAVE),
    (rb"ARROW1\0|\xff\xff\xff\xff..\0\0", ARROW, _SAVE),
    (rb"\x78[\x01\x9c\xda]", DOC_BIN, _EXPORT),
    (rb"PK\x03\x04.*(xl/|spreadsheet)", "a workbook", "Save the sheet as CSV."),
    (rb"PK\x03\x04.*(word/|opendocument\.text)", "a word processor's document", _SAVE),
    (rb"PK\x03\x04.*(\[Content_Types\]|docProps/|_rels/)", "a workbook or Word document", _SAVE),
    (rb"PK\x03\x04", "a ZIP archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an old Excel or Word file", _SAVE),
    (rb"%PDF-\d", "a PDF", "Extract its text first, as with pdftotext."),
    (rb".{257}ustar(\0|  \0)", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "an archive", _UNPACK),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,20}\0|II\*\0", "an image", "Extract its text first."),
]
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def binary_kind(start: bytes) -> tuple[str, str] | None:
    """Returns what a file that starts with these bytes is, and a remedy; or None for text."""
    for pattern, kind, remedy in _KINDS:
        if re.match(pattern, start, re.DOTALL):
            return kind, remedy
    # Text in UTF-16 has such bytes too. Text in any other encoding has next to none.
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    if not (wide or start.isascii()) and len(_CONTROL.findall(start)) > 3 + len(start) / 30:
        return "of an unknown kind", "Give a text file, such as CSV or JSON."
    return None
