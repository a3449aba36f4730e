"""Reads MEDLINE's XML, as in PubMed's baseline and update files and its efetch replies."""

import itertools
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from debias_jax.corpus import articles
from debias_jax.corpus.readers import xml
from debias_jax.corpus.readers.item import Item
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Source
from debias_jax.errors import InputError

_CITATIONS = ("MedlineCitation", "BookDocument")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
_ARTICLES = ("PubmedArticle", "PubmedBookArticle", *_CITATIONS)
ROOTS = (*_ARTICLES, *(f"{name}Set" for name in _ARTICLES))

_TITLES = ("Article/ArticleTitle", "ArticleTitle", "Book/BookTitle", ".//VernacularTitle")
_DATES = (".//PubDate/Year", ".//PubDate/MedlineDate", ".//ArticleDate/Year")
_JOURNALS = ("Article/Journal/Title", "Article/Journal/ISOAbbreviation", ".//MedlineTA")


def read(source: Source) -> Iterator[Item]:
    """Yields an item for each article or book: its title, then every section of its abstract."""
    for element, where in xml.elements(source, {*_CITATIONS, *_DELETIONS}):
        if element.tag in _DELETIONS:
            deleted = len(element.findall("PMID"))
            source.note("PMIDs listed as deleted, with no text", where, deleted)
            continue
        with source.record(where):
            yield Item.unlabelled(_record(source, element, where))


def _record(source: Source, citation: Element, where: str) -> Record:
    pmid = citation.findtext("PMID", "").strip()
    if not pmid:
        raise InputError("the citation has no PMID. Download it again.", where)
    # The others are translations and plain-language summaries.
    abstracts = citation.findall(".//Abstract") + citation.findall("OtherAbstract")
    source.note("second abstracts left out", where, len(abstracts[1:]))
    passages = [(articles.TITLE, _first(citation, _TITLES))]
    passages += map(_section, abstracts[0].findall("AbstractText") if abstracts else ())
    filled = {at: text for at, (_, text) in enumerate(passages) if text}
    starts = itertools.accumulate((len(text) + 1 for text in filled.values()), initial=0)
    sections = [(start, passages[at][0]) for at, start in zip(filled, starts, strict=False)]
    extra = articles.section_fields(sections)
    extra |= articles.published(_first(citation, _DATES), _first(citation, _JOURNALS))
    return Record(" ".join(filled.values()), id=pmid, extra=extra, origin=where)


def _section(element: Element) -> tuple[str, str]:
    """Returns the name and the text of a part of an abstract."""
    label, text = element.get("Label", "").strip(), _text(element)
    if label in ("", "UNLABELLED"):
        return articles.ABSTRACT, text
    return f"{articles.ABSTRACT}{articles.WITHIN}{label}", f"{label}: {text}".strip()


def _first(citation: Element, paths: tuple[str, ...]) -> str:
    return next(filter(None, (_text(citation.find(path)) for path in paths)), "")


def _text(element: Element | None) -> str:
    """Returns the text with that of its inline markup. A line break there is only layout."""
    lines = "" if element is None else "".join(element.itertext())
    return " ".join(filter(None, (line.strip() for line in lines.split("\n"))))
