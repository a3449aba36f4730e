"""Reads JATS, the XML of PubMed Central's full texts, as a record for each passage."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from debias_jax.corpus import articles
from debias_jax.corpus.readers import xml
from debias_jax.corpus.readers.item import Item
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError

# The headings above a passage, from the outermost.
Headings = tuple[str, ...]

_SETS = ("pmc-articleset", "articles", "article-set", "OAI-PMH")
_IDS = ("pmid", "pmcid", "pmc", "doi")
_JOURNALS = (".//journal-title", ".//abbrev-journal-title", "journal-id")
# The other dates say when an archive took the article in.
_ARCHIVED = re.compile("pmc|nihms|pubmed|medline|entrez")

_FLOATS = {"fig", "table-wrap", "supplementary-material", "boxed-text", "media", "chem-struct-wrap"}
_HEADED = {"sec", "app", "abstract", *_FLOATS}
# Any other element is read as part of the text around it.
_BLOCKS = {"p", "title", "tr", "term", "fn", "caption", "preformat", "verse-line", "speaker"}
_BLOCKS |= _HEADED
_UNREAD = {
    *("ref-list", "element-citation", "mixed-citation", "nlm-citation", "citation"),
    *("label", "object-id", "alt-text", "long-desc", "permissions", "sec-meta", "kwd-group"),
    *("index-term", "disp-formula", "tex-math", "annotation", "annotation-xml", "break"),
}
_LONGEST_HEADING = 200

# XML holds neither character. They surround what may be the mark of a citation or a footnote.
_OPEN, _CLOSE = "\0", "\1"
_MARK = re.compile(r"(?:[\s,;–−-]*+(?:\d{1,3}+[a-z]?|[a-z]{1,3}+|[*†‡§¶#]++)(?!\w))++[\s,]*")
_MARKS = re.compile("\0[^\1]*+\1(?:[,;–−-]? ?\0[^\1]*+\1)*+")
_NOTES = ("bibr", "fn", "table-fn")
# A raised number after a plain word or a stop cites. In "m2", "Ca2+" and "Leprdb" it does not.
_CITING = re.compile(r"(?:[a-z]{4}|[a-z)][.,;])$")
_LETTERS = re.compile("[a-z](, ?[a-z])*")
_SPACES = re.compile(r"[ \t\r\n]+")


def recognises(head: str) -> bool:
    """Whether the text starts as an article or a set of them. HTML has an `article` too."""
    root = xml.root_name(head)
    return root in _SETS or (root == "article" and bool(re.search(r"<(front|body)[\s>]", head)))


def read(source: Source) -> Iterator[Item]:
    """Yields an item for each title, heading, paragraph, caption and row of a table."""
    number = 0
    for number, (article, where) in enumerate(xml.elements(source, {"article"}), 1):
        name = _identifier(article) or f"{source.label}#{number}"
        yield from map(Item.unlabelled, _records(source, article, name, {}, where))
    if not number:
        raise InputError("this XML holds no article. Download it again.", source.name)


def _records(
    source: Source, article: Element, name: str, outer: Mapping[str, Any], where: str
) -> Iterator[Record]:
    """A sub-article, such as a peer review or a meeting's abstract, is a document of its own."""
    meta = _first(article, ("front/article-meta", "front-stub"))
    dates = (d for d in meta.findall("pub-date") if not _ARCHIVED.search(str(d.attrib.values())))
    year = min(filter(None, (articles.year_in(d.findtext("year")) for d in dates)), default=None)
    journal = _text(_first(_first(article, ["front/journal-meta"]), _JOURNALS))
    fields = {**outer, **articles.published(year, journal)}
    passages = [(headings, text) for headings, text in _passages(article, meta) if text]
    source.note("articles with no text", where, not passages)
    for number, (headings, text) in enumerate(passages, 1):
        extra = {articles.SECTION: articles.WITHIN.join(headings) or "body", **fields}
        yield Record(text, id=f"{name}:{number}", document=name, extra=extra, origin=where)
    parts = (child for child in article if child.tag in ("sub-article", "response"))
    for number, part in enumerate(parts, 1):
        yield from _records(source, part, f"{name}/{number}", fields, where)


def _first(element: Element, paths: Iterable[str]) -> Element:
    """Returns what the first path finds that finds anything, or else an empty element."""
    return next((found for path in paths for found in element.iterfind(path)), Element(""))


def _identifier(article: Element) -> str | None:
    listed = article.findall("front/article-meta/article-id")
    ids = {one.get("pub-id-type"): _text(one) for one in listed}
    if ids.get("pmc", "").isdecimal():
        ids["pmc"] = f"PMC{ids['pmc']}"
    return next(filter(None, map(ids.get, _IDS)), None)


def _passages(article: Element, meta: Element) -> Iterator[tuple[Headings, str]]:
    for path in ("title-group/article-title", "title-group/subtitle"):
        yield (articles.TITLE,), _text(_first(meta, [path]))
    for abstract in meta.findall("abstract"):
        yield from _blocks(abstract, (articles.ABSTRACT,))
    for part in article:
        if part.tag in ("body", "floats-group", "floats-wrap"):
            yield from _blocks(part, ())
        elif part.tag == "back":
            for kept in _outermost(part, {"app", *_FLOATS}):
                yield from _blocks(kept, ())


def _outermost(element: Element, tags: set[str]) -> Iterator[Element]:
    for child in element:
        yield from [child] if child.tag in tags else _outermost(child, tags)


def _blocks(element: Element, headings: Headings) -> Iterator[tuple[Headings, str]]:
    """Yields the element's passages, of which some may be empty."""
    if element.tag == "tr":
        yield headings, "\t".join(_text(cell, in_table=True) for cell in element).strip("\t")
        return
    if element.tag in _HEADED:
        heading = _text(_first(element, ["label"] if element.tag in _FLOATS else ["title"]))
        if heading and heading.lower() != articles.ABSTRACT:
            headings = (*headings, heading[:_LONGEST_HEADING].rstrip(".:"))
    run: list[str] = []
    # A figure may be anchored in the middle of a sentence.
    later: list[Element] = []
    for piece in _flow(element, in_table=False):
        if isinstance(piece, str):
            run.append(piece)
        elif element.tag == "p" and piece.tag in (*_FLOATS, "fn"):
            later.append(piece)
        else:
            yield headings, _joined(run)
            yield from _blocks(piece, headings)
            run = []
    yield headings, _joined(run)
    for piece in later:
        yield from _blocks(piece, headings)


def _text(element: Element, *, in_table: bool = False) -> str:
    """Returns all the element's text on one line."""
    pieces = _flow(element, in_table=in_table)
    return _joined(p if isinstance(p, str) else f" {_text(p, in_table=in_table)} " for p in pieces)


def _flow(element: Element, *, in_table: bool) -> Iterator[str | Element]:
    """Yields the pieces of the running text, and the blocks that interrupt it."""
    before = element.text or ""
    yield before
    for child in element:
        tag = child.tag.rpartition(":")[2]
        if tag in _BLOCKS:
            yield child
        elif tag in _UNREAD:
            yield " " * (element.tag != "alternatives")
        elif tag == "math":
            # Space between the parts of a formula is only layout.
            yield "".join(
                p.strip(" \t\r\n") for p in _flow(child, in_table=False) if type(p) is str
            )
        elif mark := _mark(child, before, in_table=in_table):
            yield f"{_OPEN}{mark}{_CLOSE}"
        else:
            yield "^" * (tag == "sup" and before[-3:] in (" 10", "×10", "10"))
            yield from _flow(child, in_table=in_table)
        before = child.tail or child.text or ""
        yield child.tail or ""


def _mark(element: Element, before: str, *, in_table: bool) -> str | None:
    """Returns the element's text if it is only the number or letter of a citation or a note."""
    if element.tag not in ("xref", "sup"):
        return None
    text = "".join(element.itertext())
    if any(one.get("ref-type") in _NOTES for one in element.iter("xref")):
        return text if _MARK.fullmatch(text) else None
    if element.tag == "xref":
        return None
    if _LETTERS.fullmatch(text):
        return text if in_table or not before else None
    isotope = (element.tail or "")[:1].isalpha()
    cites = text[-1:].isdigit() and _MARK.fullmatch(text) and _CITING.search(before[-4:])
    return text if cites and text[0].isdigit() and not isotope else None


def _joined(pieces: Iterable[str]) -> str:
    """Drops the marks that touch a word, which would become part of it, as in "asthma12"."""
    text = _SPACES.sub(" ", "".join(pieces))

    def kept(marks: re.Match[str]) -> str:
        apart = text[marks.start() - 1 : marks.start()] in ("", " ", "(", "[", "\xa0")
        space = " " * text[marks.end() : marks.end() + 1].isalnum()
        return apart * marks[0].replace(_OPEN, "").replace(_CLOSE, "") + space

    return _MARKS.sub(kept, text).strip()
