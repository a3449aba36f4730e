"""Reads one name a line, and tells a file that is something else. No message here quotes a name."""

import collections
import itertools
import re
from collections.abc import Iterator

import regex

from debias_jax.corpus import table
from debias_jax.corpus.source import Source, first_lines
from debias_jax.errors import InputError
from debias_jax.lexicon.contacts import Row
from debias_jax.lexicon.entry import Entry

NO_TYPE = "Give one type for all with --dictionary_type (`type=` in Python)"
_COLUMNS = "Head the columns name, type and id, or name them with --dictionary_columns."
_AS_OBO = "Give the ontology's OBO file, or a table of its names."
_A_LIST = "Give a table of names, or a vocabulary in OBO, MRCONSO.RRF or MeSH's XML."
# One line gives these away, though another may look like a header.
_FORMATS = [
    (r"\A\s*<[\s\S]{0,5000}?(?:rdf:RDF|owl#)|^(?:Prefix|Ontology)[(:] ?[<\w]*:", "OWL", _AS_OBO),
    (r"^(?:@prefix|PREFIX) [\w-]*: |^<\S+> <\S+> .*\.\r?$", "RDF", _AS_OBO),
    (r'\A\s*[\[{][\s\S]*?"(?:@context|@graph|@id|graphs)"\s*:', "a graph in JSON", _AS_OBO),
    (r"\A\s*<(?:\?xml|!(?i:doctype)|!--|[\w:]+[\s>][\s\S]*?(?:</\w|/>))", "XML or HTML", _A_LIST),
    (r"^(?i:(?:create|drop) table [^\n]*[(;]\s*$|insert into \S+ *(?:\(|values))", "SQL", _A_LIST),
    (r"^[\w.:/-]{1,200}\|t\|.*\n[\w.:/-]+\|a\||^-DOCSTART-", "a corpus", _A_LIST),
    (r"\A#!/|\A\\documentclass|\A\{\\rtf|\A%!PS", "a program or a document's source", _A_LIST),
]
# What a line may be in place of a name, and the share of such lines that makes a file no list.
_KINDS = {
    "a corpus's word with its tag": (r"(?:[^\s,]+ |, )+(?:O|[BIES]-[A-Za-z][\w-]*)", 0.6),
    "code or markup": (
        r".*(?:[;{=]|</\w+>|/>|://.*)|[})\]]+,?|[@a-z_][\w.-]*:(?: .*)?|[\w.]+ ?= ?.*|.* = .*"
        r"|[A-Z][A-Z\d ]{3}- .*|(?:[-*] |-- |// |>|```|\"\"\"|import |from \S+ import |def ).*"
        r"|[a-z_][\w.]{3,}\(\S*\)(?<!\([\d+-]+\)|\([A-Z]+\))|.*\w_\w+[(.].*"
        # A sequence, a checksum, or a row of numbers.
        r"|[A-Z]{40,}|[\da-f]{32,} .*|(?:[-+.\de]*\d[ ,]+){2,}[-+.\de]+",
        0.4,
    ),
    "prose": (
        # A sentence ends after words in lower case, and not with an abbreviation.
        r"(?=.* \p{Ll})(?=(?:\S+ +){2}).*[\p{L}\d)]{2}(?<!\b(?:\p{L}{1,2}|spp|var|Inc|Ltd|Corp))"
        r"[.!?][\"'”’)]?|(?=(?>.*? \p{Ll}){3})(?:.*[.!?,:][\"'”’)]?|.*\w{3}[.!?] +\p{Lu}.*)"
        # Many words have a verb or a pronoun among them, or break off.
        r"|(?=(?:\S+ +){6})(?:.*\b(?:is|are|was|were|has|have|had|be|been|shall|will|we|you|it|that"
        r"|this|these|which)\b.*|.* (?:the|an?|of|to|in|and|or|with|for|by))"
        r"|(?:\S+ +){40}.*|.{6,}[。？].*",
        0.4,
    ),
}
# In a name, a comma has a space after it, or parts locants: "N,N-dimethyl", "(2R,3S)-", "46,XY".
_SEPARATOR = regex.compile(
    r"[|]|(?<!&#?\w+);(?![^(]*\))"
    r"|,(?! |[^\s,]{1,6}(?:,[^\s,]{1,6})*-|[^(\[]*[)\]]|(?<=\d,)(?:\d|X))"
    r"|, +[A-Z]*[:_]?\d{4,}$(?<!, +\d{4})"
)
_TABULAR = 0.7
_SAMPLE = 500
# The patterns above need no more of a line.
_START = 400


def refuse_other_formats(source: Source) -> None:
    """Refuses a file whose start shows a format that holds no list of names."""
    source.check(source.head, 1)
    for pattern, kind, remedy in _FORMATS:
        if re.search(pattern, source.head, re.MULTILINE):
            raise InputError(f"this is {kind}, which is no list of names. {remedy}", source.name)
    if "\0" in source.head:
        raise source.undecodable(source.name)


def read_lines(source: Source, type: str) -> Iterator[Row]:
    """Yields each line as a name, but for comments."""
    _refuse_other_lines(source)
    for number, line in source.lines():
        # A spreadsheet puts quotes around a name with a comma.
        cells = [cell.strip() for cell in table.split_line(line, "\t") if cell.strip()]
        if not cells or table.is_comment(line):
            continue
        if len(cells) > 1:
            raise _headless(source.at(number))
        if not type:
            raise InputError(
                f"no header row was found, so the names have no type. {NO_TYPE} if each line is "
                "a name, or head the columns name and type.",
                source.at(number),
            )
        yield Row(source.at(number), Entry(cells[0], type))


def _refuse_other_lines(source: Source) -> None:
    lines = [
        (number, line.strip()[:_START])
        for number, line in first_lines(source.head, _SAMPLE)
        if line.strip() and not table.is_comment(line)
    ]
    found = collections.defaultdict[str, list[int]](list)
    patterns = {kind: regex.compile(pattern) for kind, (pattern, _) in _KINDS.items()}
    for number, line in lines:
        if kind := next((kind for kind in _KINDS if patterns[kind].fullmatch(line)), ""):
            found[kind].append(number)
    # A document mixes kinds, as a manual has prose and code. A long line says little for a list.
    against = sum(len(found[kind]) / share for kind, (_, share) in _KINDS.items())
    doubtful = set(itertools.chain(*found.values()))
    size = sum(0.25 if line.count(" ") > 7 and n not in doubtful else 1 for n, line in lines)
    if against >= size > 0 and not any("\t" in line for _, line in lines):
        kind = max(_KINDS, key=lambda kind: len(found[kind]))
        raise InputError(
            f"the line looks like {kind}, so the file is no list of names. If each line is a name "
            "after all, add a first line that says `name`.",
            source.at(found[kind][0]),
        )
    parted = [n for n, line in lines if _SEPARATOR.search(re.sub('"[^"]*"', "x", line))]
    if parted and len(parted) >= _TABULAR * len(lines):
        raise _headless(source.at(parted[0]))


def _headless(where: str) -> InputError:
    return InputError(
        f"the line has several columns, but no header row was found. {_COLUMNS} If each line is "
        "one name, add a first line that says `name`.",
        where,
    )
