"""MEDLINE XML, as in PubMed's baseline and update files and its efetch replies."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from debias_jax.corpus.readers import xml_stream
from debias_jax.corpus.readers.fields import TITLE_LENGTH
from debias_jax.corpus.readers.item import Item
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError

_CITATIONS = ("MedlineCitation", "BookDocument")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
_ARTICLES = ("PubmedArticle", "PubmedBookArticle", *_CITATIONS)
ROOTS = (*_ARTICLES, *(f"{name}Set" for name in _ARTICLES))

_TITLES = ("Article/ArticleTitle", "ArticleTitle", "Book/BookTitle", ".//VernacularTitle")


def read(source: Source) -> Iterator[Item]:
    """Yields an item for each article or book: its title, then every section of its abstract."""
    for element, where in xml_stream.elements(source, {*_CITATIONS, *_DELETIONS}):
        if element.tag in _DELETIONS:
            source.note(
                "PMIDs listed as deleted, with no text", where, len(element.findall("PMID"))
            )
            continue
        with source.record(where):
            pmid = element.findtext("PMID", "").strip()
            if not pmid:
                raise InputError("the citation has no PMID. Download it again.", where)
            title = next(filter(None, (_text(element.find(path)) for path in _TITLES)), "")
            # The others are translations and plain-language summaries.
            abstracts = element.findall(".//Abstract") + element.findall("OtherAbstract")
            source.note("second abstracts left out", where, len(abstracts[1:]))
            sections = abstracts[0].findall("AbstractText") if abstracts else []
            abstract = " ".join(filter(None, map(_section, sections)))
            extra = {TITLE_LENGTH: len(title)} if title and abstract else {}
            text = f"{title} {abstract}".strip()
            yield Item.unlabelled(Record(text, id=pmid, extra=extra, origin=where))


def _section(element: Element) -> str:
    label, text = element.get("Label", "").strip(), _text(element)
    return f"{label}: {text}".strip() if label and label != "UNLABELLED" else text


def _text(element: Element | None) -> str:
    """Returns the text with that of its inline markup. A line break there is only layout."""
    lines = "" if element is None else "".join(element.itertext())
    return " ".join(filter(None, (line.strip() for line in lines.split("\n"))))
