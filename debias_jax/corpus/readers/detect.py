"""Chooses a file's reader."""

import re
from collections.abc import Callable, Iterator

from debias_jax.corpus import files, table
from debias_jax.corpus.readers import (
    bioc,
    columns,
    jats,
    json_records,
    layout,
    libraries,
    medline,
    standoff,
    text_rows,
    utterances,
    webanno,
    xml,
)
from debias_jax.corpus.readers.item import CSV_HEADER, Item
from debias_jax.corpus.source import Purpose, Source, first_lines
from debias_jax.errors import InputError

Reader = Callable[[Source], Iterator[Item]]

_BY_KIND: dict[str, Reader] = {
    files.PARQUET: libraries.read_parquet,
    files.ARROW: libraries.read_arrow,
    files.DOC_BIN: libraries.read_doc_bin,
}
# The formats that are not here are dialects of JSON, which each record shows for itself.
_BY_NAME: dict[str, Reader] = {
    "text": text_rows.read_text,
    "conll": columns.read,
    "conllu": columns.read_conllu,
    "webanno": webanno.read,
    "jsonl": json_records.read_lines,
    "pubtator": standoff.read_pubtator,
    "bioc": bioc.read_xml,
    "medline": medline.read,
    "jats": jats.read,
    "brat": standoff.read_brat,
}
_XML = (".xml", ".nxml")
_SAMPLE_LINES = 10 * table.HEADER_LINES
_TAGGED_WORD = re.compile(r"\s*\S+\t(O|[BI]-[\w-]+)\r?\n")
# A title on the first line, or one above its abstract.
_PUBTATOR = re.compile(
    r'(?im)\A\s*"?[\w.:/-]{1,200}\|t\||^"?([^\s|]{1,200})\|t\|[^\r\n]*+[\r\n]+"?\1\|a\|'
)
_JSON = re.compile(r"""\s*+(\[\s*+){0,2}(\{\s*+"[^"\n]*"\s*+:|"[^\n]*",\s*+\{\s*+"entities")""")
_JSON_LINE = re.compile(r'\s*+\{\s*"(?!rasa_nlu_data)[^\r\n]*\}[ \t]*[\r\n]')
_RASA = re.compile(r"(?m)^nlu: *\r?\n\s*+(#.*\s*+)*+- (intent|synonym|regex|lookup):")


def choose(source: Source) -> Reader:
    """Returns the reader that the flags or the content call for."""
    options = source.options
    if source.kind in _BY_KIND:
        return _BY_KIND[source.kind]
    if options.format in ("parquet", "arrow"):
        raise InputError(f"this is no {options.format} file. Leave --format out.", source.name)
    if options.format == "bioc" and json_records.recognises(source.head):
        return json_records.read
    if options.format in _BY_NAME:
        return _BY_NAME[options.format]
    if options.format in ("csv", "tsv"):
        return _tabular(source, text_rows.read_rows)
    if options.format == "rasa" and not json_records.recognises(source.head):
        return utterances.read_rasa
    if options.format not in (None, "auto"):
        return json_records.read
    if source.purpose is Purpose.TEXTS and not (
        options.format or options.text_field or options.word_column
    ):
        # Standard input is not waited for, so that each line is answered as it is typed.
        if source.path == files.STDIN:
            return _beyond_doubt(source, source.start.decode(options.encoding, "ignore"))
        if files.suffix(source.path) == ".txt":
            reader = _beyond_doubt(source, source.head)
            rows = reader is text_rows.read_text and text_rows.has_labels(source, to_tag=False)
            return _tabular(source, text_rows.read_rows) if rows else reader
    is_table = options.text_field or files.suffix(source.path) in (".csv", ".tsv")
    return _structured(source) or _tabular(
        source, text_rows.read_rows if is_table else text_rows.read_text
    )


def _structured(source: Source) -> Reader | None:
    """Returns the reader of a format that its first lines give away."""
    head = source.head
    if head[:1000].count("\0") > len(head[:1000]) / 4:
        raise source.undecodable(source.at(1))
    if standoff.is_brat(source):
        return standoff.read_brat
    if _TAGGED_WORD.match(head):
        return None
    if webanno.recognises(head):
        return webanno.read
    if columns.is_conllu(head):
        return columns.read_conllu
    is_named = files.suffix(source.path) in (".json", ".jsonl")
    if json_records.recognises(head):
        is_json = is_named or source.options.text_field or source.purpose is not Purpose.TEXTS
        if is_json or not json_records.opens_prose(head):
            return json_records.read
        return text_rows.read_text
    if is_named and re.search(r'(?m)^(\[?\{|\[$|"\w)', head):
        return json_records.read
    root = xml.root_name(head)
    if root in medline.ROOTS:
        return medline.read
    if root in bioc.ROOTS:
        return bioc.read_xml
    if jats.recognises(head):
        return jats.read
    if head.lstrip().startswith("<?xml") or (root and files.suffix(source.path) in _XML):
        raise InputError(
            "this XML is neither BioC nor MEDLINE nor JATS. Convert it to one.", source.name
        )
    if standoff.is_pubtator(head):
        return standoff.read_pubtator
    if utterances.is_rasa(head) or files.suffix(source.path) in (".yml", ".yaml"):
        return utterances.read_rasa
    return None


def _tabular(source: Source, for_texts: Reader) -> Reader:
    """Rows are words, unless they are labelled sentences or texts to tag."""
    options = source.options
    if source.purpose is not Purpose.TEXTS and source.head.startswith(CSV_HEADER):
        raise InputError(
            "this is what --to=csv wrote, which lacks the whole texts. Write and give JSON Lines.",
            source.name,
        )
    to_tag = source.purpose is Purpose.TEXTS or options.records == "files"
    if text_rows.has_labels(source, to_tag=source.purpose is Purpose.TEXTS):
        return text_rows.read_labelled
    if options.text_field:
        return text_rows.read_rows
    if not to_tag or options.word_column:
        return columns.read
    top = first_lines(source.head, _SAMPLE_LINES)
    return columns.read if layout.holds_words(source, top) else for_texts


def _beyond_doubt(source: Source, head: str) -> Reader:
    """Takes what is usually prose for another format only if no prose would look like it."""
    if _PUBTATOR.search(head):
        return standoff.read_pubtator
    if json_records.recognises(head) and json_records.opens_prose(head):
        return text_rows.read_text
    if bioc.is_collection(head):
        return json_records.read
    if _JSON_LINE.match(head):
        return json_records.read_lines
    if (
        _JSON.match(head)
        or _RASA.search(head)
        or webanno.recognises(head)
        or columns.is_conllu(head)
        or xml.root_name(head) in (*medline.ROOTS, *bioc.ROOTS)
        or jats.recognises(head)
    ):
        return _structured(source) or text_rows.read_text
    top = first_lines(head, _SAMPLE_LINES)
    return columns.read if layout.holds_tags(source, top) else text_rows.read_text
