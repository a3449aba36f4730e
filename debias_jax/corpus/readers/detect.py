"""Chooses a file's reader."""

import io
import itertools
import logging
import re
from collections.abc import Callable, Iterator

from debias_jax.corpus import binary, entity_rows, files, table
from debias_jax.corpus.readers import (
    bioc,
    brat,
    columns,
    conllu,
    json_text,
    layout,
    libraries,
    medline,
    plain,
    pubtator,
    rasa_yaml,
    sentence_rows,
    webanno,
    xml_stream,
)
from debias_jax.corpus.readers.item import Item
from debias_jax.corpus.readers.sample import DOCSTART
from debias_jax.corpus.source import Purpose, Source
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

Reader = Callable[[Source], Iterator[Item]]

_BY_KIND: dict[str, Reader] = {
    binary.PARQUET: libraries.read_parquet,
    binary.ARROW: libraries.read_arrow,
    binary.DOC_BIN: libraries.read_doc_bin,
}
# The formats that are not here are dialects of JSON, which each record shows for itself.
_BY_NAME: dict[str, Reader] = {
    "text": plain.read_text,
    "conll": columns.read,
    "conllu": conllu.read,
    "webanno": webanno.read,
    "jsonl": json_text.read_lines,
    "pubtator": pubtator.read,
    "bioc": bioc.read,
    "medline": medline.read,
    "brat": brat.read,
}
_TAGGED_WORD = re.compile(r"\s*\S+\t(O|[BI]-[\w-]+)\r?\n")


def choose(source: Source) -> Reader:
    """Returns the reader that the flags or the content call for."""
    options = source.options
    if source.kind in _BY_KIND:
        return _BY_KIND[source.kind]
    if options.format in ("parquet", "arrow"):
        raise InputError(f"this is no {options.format} file. Leave --format out.", source.name)
    if options.format in _BY_NAME:
        return _BY_NAME[options.format]
    if options.format in ("csv", "tsv"):
        return _tabular(source, plain.read_rows)
    if options.format == "rasa" and not json_text.recognises(source.head):
        return rasa_yaml.read
    if options.format not in (None, "auto"):
        return json_text.read
    if source.purpose is Purpose.TEXTS and not (
        options.format or options.text_field or options.word_column
    ):
        # Standard input is not looked at first, so that each line is answered as it is typed.
        if source.path == files.STDIN:
            return plain.read_text
        if files.suffix(source.path) == ".txt":
            _warn_if_structured(source)
            return plain.read_text
    is_table = options.text_field or files.suffix(source.path) in (".csv", ".tsv")
    return _structured(source) or _tabular(source, plain.read_rows if is_table else plain.read_text)


def _structured(source: Source) -> Reader | None:
    """Returns the reader of a format that its first lines give away."""
    head = source.head
    if head[:1000].count("\0") > len(head[:1000]) / 4:
        raise source.undecodable(source.at(1))
    if brat.recognises(source):
        return brat.read
    if _TAGGED_WORD.match(head):
        return None
    if webanno.recognises(head):
        return webanno.read
    if conllu.recognises(head):
        return conllu.read
    if json_text.recognises(head):
        return json_text.read
    if files.suffix(source.path) in (".json", ".jsonl") and re.search(
        r'(?m)^(\[?\{|\[$|"\w)', head
    ):
        return json_text.read
    root = xml_stream.root_name(head)
    if root in medline.ROOTS:
        return medline.read
    if root in bioc.ROOTS:
        return bioc.read
    if head.lstrip().startswith("<?xml"):
        raise InputError("this XML is neither BioC nor MEDLINE. Convert it to one.", source.name)
    if pubtator.recognises(head):
        return pubtator.read
    if rasa_yaml.recognises(head) or files.suffix(source.path) in (".yml", ".yaml"):
        return rasa_yaml.read
    return None


def _tabular(source: Source, for_texts: Reader) -> Reader:
    """Rows are words, unless they are labelled sentences or texts to tag."""
    options = source.options
    if source.purpose is not Purpose.TEXTS and source.head.startswith(entity_rows.HEADER.strip()):
        raise InputError(
            "this is what --to=csv wrote, which lacks the whole texts. Write and give JSON Lines.",
            source.name,
        )
    to_tag = source.purpose is Purpose.TEXTS or options.records == "files"
    if sentence_rows.recognises(source, to_tag=source.purpose is Purpose.TEXTS):
        return sentence_rows.read
    if options.text_field:
        return plain.read_rows
    if not to_tag or options.word_column:
        return columns.read
    lines = enumerate(io.StringIO(source.head, newline=""), 1)
    top = list(itertools.islice(lines, 10 * table.HEADER_LINES))
    return columns.read if layout.holds_words(source, top) else for_texts


def _warn_if_structured(source: Source) -> None:
    head = source.head
    if (
        pubtator.recognises(head)
        or _TAGGED_WORD.match(head)
        or head.startswith(("<?xml", '{"', DOCSTART))
    ):
        _log.warning(
            "%s is read as plain text, but looks like another format. "
            "--format=auto would read it as that.",
            source.name,
        )
