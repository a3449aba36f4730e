"""Streams the documents of an XML file. It never fetches a DTD, nor expands a long entity."""

import html.entities
import re
from collections.abc import Collection, Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from debias_jax.corpus import files
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError

_PROLOGUE = re.compile(
    r"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*+>)*+<([\w:.-]+)"
)
# The DTDs of articles name characters as HTML does, but for ISO 8879's Greek, such as `&agr;`.
_GREEK = "a b g d e z ee th i k l m n x o p r sf s t u ph kh ps oh"
_CHARACTERS = html.entities.html5 | {
    f"{case(name)}gr;": case(chr(code))
    for code, name in enumerate(_GREEK.split(), ord("α"))
    for case in (str.lower, str.upper)
}
# A file's own entity may be so many times as long as a reference to it.
_EXPANSION = 4


def root_name(head: str) -> str | None:
    """Returns the name of the root element, if the text starts as XML."""
    match = _PROLOGUE.match(head)
    return match[1] if match else None


def elements(source: Source, names: Collection[str]) -> Iterator[tuple[Element, str]]:
    """Yields each outermost element with one of these names, and its `file:line`."""
    parser = _Parser(source, names)
    waiting = ""
    for chunk in source.chunks():
        waiting += chunk
        # Expat scans an unfinished token again with each piece, so pieces grow with the document.
        if len(waiting) >= parser.size / 4:
            yield from parser.feed(waiting)
            waiting = ""
    yield from parser.feed(waiting, final=True)


class _Parser:
    """Builds one wanted element at a time.

    Attributes:
        size: The characters read since the last wanted element ended.
    """

    def __init__(self, source: Source, names: Collection[str]) -> None:
        self._source, self._names = source, names
        self.size = self._depth = self._top = self._first_line = self._blank_lines = 0
        self._started = False
        self._builder: TreeBuilder | None = None
        self._done: list[tuple[Element, str]] = []
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        # Named characters are read even where the DOCTYPE was cut off.
        self._expat.UseForeignDTD(True)
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.SkippedEntityHandler = self._named_character
        self._expat.EntityDeclHandler = self._entity
        self._expat.AttlistDeclHandler = self._declaration

    def feed(self, text: str, *, final: bool = False) -> Iterator[tuple[Element, str]]:
        if not self._started:
            # XML forbids empty lines above its declaration, but editors leave them.
            self._blank_lines += text.count("\n", 0, len(text) - len(text.lstrip()))
            text = text.lstrip()
            self._started = bool(text)
        self.size += len(text)
        failure = None
        try:
            self._expat.Parse(text, final)
        except (expat.ExpatError, UnicodeError):
            cause = expat.ErrorString(self._expat.ErrorCode) or "invalid character"
            failure = self._error(f"this is not well-formed XML: {cause}. Check that it is whole.")
        done, self._done = self._done, []
        yield from done
        if failure:
            raise failure
        if self.size > files.RECORD_CHARACTERS:
            raise self._source.too_long("document", files.RECORD_CHARACTERS, self._first_line or 1)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > files.NESTING:
            raise files.nested_too_deep("XML", self._source.at(self._line()))
        if self._builder is None:
            if name not in self._names:
                return
            self._builder, self._top, self._first_line = TreeBuilder(), self._depth, self._line()
            self._expat.CharacterDataHandler = self._builder.data
        self._builder.start(name, attributes)

    def _end(self, name: str) -> None:
        if self._builder is not None:
            element = self._builder.end(name)
            if self._depth == self._top:
                self._done.append((element, self._source.at(self._first_line)))
                self._builder = self._expat.CharacterDataHandler = None
                self.size = 0
        self._depth -= 1

    def _named_character(self, name: str, _: bool) -> None:
        """Expat would drop an entity that only the unread DTD defines, such as `&beta;`."""
        if f"{name};" not in _CHARACTERS:
            raise self._error(f"the entity &{name[:40]}; is unknown. Write its text in its place.")
        if self._builder is not None:
            self._builder.data(_CHARACTERS[f"{name};"])

    def _entity(self, name: str, is_parameter: bool, value: str | None, *rest: str | None) -> None:
        """Allows what an article declares: a character, or an image, which has a notation."""
        short = value is not None and len(value) <= _EXPANSION * len(f"&{name};")
        if is_parameter or not (rest[-1] or short) or re.search("[&<]", value or ""):
            self._declaration()

    def _declaration(self, *_: object) -> NoReturn:
        raise self._error(
            "the XML declares entities or default attributes, which can expand without bound. "
            "Write them out, as `xmllint --noent --dtdattr --dropdtd` does."
        )

    def _line(self) -> int:
        return self._expat.CurrentLineNumber + self._blank_lines

    def _error(self, message: str) -> InputError:
        return InputError(message, self._source.at(self._line()))
