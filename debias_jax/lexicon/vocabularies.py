"""Reads vocabularies in their published layouts. Tables have a module of their own.

A concept becomes one entry, with its preferred name first, and its id before any alternative ids.
"""

import re
import sys
from collections.abc import Iterable, Iterator

from debias_jax.corpus.readers import xml
from debias_jax.corpus.source import Source, first_lines
from debias_jax.errors import InputError
from debias_jax.lexicon.concept_tables import (
    Concept,
    Reading,
    known_table,
    merged,
    named_table,
    type_of,
)
from debias_jax.lexicon.contacts import Row
from debias_jax.lexicon.entry import Entry
from debias_jax.lexicon.lines import NO_TYPE, refuse_other_formats
from debias_jax.lexicon.read import read_list

# The Gene Ontology's namespaces, which are types.
_GO = ("biological_process", "cellular_component", "molecular_function")
_OBO = re.compile(r"\A\s*format-version:|^\[Term\]\s*\n(?:.+\n){0,20}?id:", re.MULTILINE)
_OBO_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(\w*)\s*([^\[{!]*)')
_OBO_REMARK = re.compile(r'\s(?:!(?:\s|$)|\{[\w:/.#-]+ ?= ?(?:"|[\w:]+\})).*')
_DISOWNED = re.compile("(?i)obsolete|deprecated|exclude|dubious")

_MRCONSO = re.compile(r"\s*\w+\|[A-Z]{3}\|(?:[^|\n]*\|){15}[^|\n]*\|?\s*(?:\n|$)")
_IDS_AND_NAMES = re.compile(r"\s*([^\s|]+(?:\|[^\s|]+)*)\s*\|\|(?!.*\|\|.*\|\|)(.*)", re.DOTALL)

_MESH_ROOTS = {
    "DescriptorRecordSet": ("DescriptorRecord", "DescriptorUI", "DescriptorName"),
    "SupplementalRecordSet": (
        "SupplementalRecord",
        "SupplementalRecordUI",
        "SupplementalRecordName",
    ),
}
# A heading in several trees has the type that comes first here.
_MESH_TREES = {"C": "Disease", "F03": "Disease", "D": "Chemical", "A": "Anatomy", "B": "Organism"}
_MESH_CLASSES = {"1": "Chemical", "3": "Disease", "4": "Organism", "6": "Anatomy"}
_MESH_OTHER = "Other"


def read_terms(source: Source, reading: Reading) -> Iterable[Row]:
    """Reads one file of a dictionary, whatever its format."""
    head, concepts = source.head, None
    if reading.columns and reading.alone:
        concepts = named_table(source, reading)
    elif _OBO.search(head):
        concepts = _obo(source)
    elif _MRCONSO.match(head):
        concepts = merged(_mrconso(source, reading.language))
    elif (root := xml.root_name(head)) in _MESH_ROOTS:
        concepts = _mesh(source, *_MESH_ROOTS[root], reading.type)
    elif _lists_ids_and_names(head):
        concepts = _ids_and_names(source)
    else:
        refuse_other_formats(source)
        concepts = (reading.columns and named_table(source, reading)) or known_table(source)
    if concepts is None:
        return read_list(source, reading.type, terms=True)
    return _rows(source, concepts, reading)


def _rows(source: Source, concepts: Iterable[Concept], reading: Reading) -> Iterator[Row]:
    for where, names, ids, implied, stated in concepts:
        # Among several files, the type that was given may be meant only for those that lack one.
        type = stated or (reading.type if reading.alone else implied) or reading.type or implied
        if not stated and reading.type not in ("", type):
            source.note(f"concepts of their own type, {type} (see --dictionary_type_map)", where)
        distinct = list(dict.fromkeys(filter(None, map(str.strip, names))))
        if distinct and not type:
            raise InputError(f"the vocabulary does not say its names' type. {NO_TYPE}.", where)
        id = "|".join(dict.fromkeys(ids)) or None
        entry = Entry(distinct[0], sys.intern(type), tuple(distinct[1:]), id) if distinct else None
        yield Row(where, entry)


def _obo(source: Source) -> Iterator[Concept]:
    """An ontology such as `cl` also holds terms that it imports from others, and of other kinds."""
    stanzas, imported, has_own = _stanzas(source), [], False
    ontology = re.split("[/.]", next(stanzas)[2].get("ontology", [""])[0])[0].upper()
    for where, kind, tags in stanzas:
        id, name, space, obsolete = (
            _obo_text(_OBO_REMARK.sub("", tags.get(tag, [""])[0]))
            for tag in ("id", "name", "namespace", "is_obsolete")
        )
        if kind != "[Term]" or obsolete.lower() == "true":
            continue
        names = [name]
        for tag in ("synonym", "exact_synonym"):
            for value in tags.get(tag, ()):
                if not (match := _OBO_SYNONYM.match(value)):
                    raise InputError("a synonym of this term lacks its quotes. Add them.", where)
                if (match[2] == "EXACT" or tag != "synonym") and not _DISOWNED.search(match[3]):
                    names.append(_obo_text(match[1]))
        ids = [id, *(word for value in tags.get("alt_id", ()) for word in value.split()[:1])]
        type = type_of(id) or (space if space in _GO else "")
        concept = Concept(where, names, list(filter(None, ids)), type)
        if not ontology or id.partition(":")[0].upper() == ontology:
            has_own = True
            yield concept
        else:
            imported.append(concept)
    if has_own and imported:
        source.note("terms left out because they are imported", imported[0].where, len(imported))
    yield from () if has_own else imported


def _stanzas(source: Source) -> Iterator[tuple[str, str, dict[str, list[str]]]]:
    """Yields the header, then each stanza: its place, its first line, and its tags' values."""
    stanza: tuple[str, str, dict[str, list[str]]] = source.at(1), "", {}
    for number, line in source.lines():
        if (line := line.strip()).startswith("["):
            yield stanza
            stanza = source.at(number), line.partition("!")[0].strip(), {}
        else:
            tag, _, value = line.partition(":")
            stanza[2].setdefault(tag, []).append(value.strip())
    yield stanza


def _obo_text(value: str) -> str:
    return re.sub(r"\\(.)", lambda m: " " if m[1] in "nWt" else m[1], value).strip()


def _mrconso(source: Source, language: str) -> Iterator[tuple[Concept, bool]]:
    languages, language = set(), language.strip().upper()
    for number, line in source.lines():
        if len(cells := line.split("|")) not in (18, 19):
            if line.strip():
                raise InputError(
                    "the row lacks MRCONSO's 18 fields. Check that the file is whole.",
                    source.at(number),
                )
            continue
        languages.add(cells[1])
        # SUPPRESS is O for obsolete names, and E or Y for those that editors held back.
        if cells[1] == language and cells[16] in ("N", ""):
            preferred = (cells[2], cells[4], cells[6]) == ("P", "PF", "Y")
            yield Concept(source.at(number), [cells[14]], [cells[0].strip()]), preferred
    if language not in languages:
        raise InputError(
            f"no name is in the language {language}. Give --dictionary_language one of "
            f"{', '.join(sorted(languages)[:30])}.",
            source.name,
        )


def _mesh(source: Source, record: str, id: str, name: str, given: str) -> Iterator[Concept]:
    """MeSH is of many types. To give one of them is not to say that drugs are diseases."""
    is_own = given.title() in _MESH_TREES.values()
    for element, where in xml.elements(source, {record}):
        trees = [tree.text or "" for tree in element.iterfind("TreeNumberList/TreeNumber")]
        types = (type for top, type in _MESH_TREES.items() if any(t.startswith(top) for t in trees))
        said = element.get("SCRClass", "")
        type = next(types, _MESH_CLASSES.get(said, _MESH_OTHER))
        paths = f"{name}/String", "ConceptList/Concept/TermList/Term/String"
        names = ["".join(one.itertext()) for path in paths for one in element.iterfind(path)]
        other = is_own and bool(trees or said) and type != given.title()
        yield Concept(where, names, element.findtext(id, "").split(), type, type if other else "")


def _lists_ids_and_names(head: str) -> bool:
    lines = [line for _, line in first_lines(head, 50) if line.strip() and line[0] != "#"]
    return bool(lines) and all(map(_IDS_AND_NAMES.match, lines[:2]))


def _ids_and_names(source: Source) -> Iterator[Concept]:
    for number, line in source.lines():
        if match := _IDS_AND_NAMES.match(line):
            # MEDIC's lines have MeSH's id and OMIM's numbers in any order.
            ids = sorted(match[1].split("|"), key=str.isdigit)
            yield Concept(source.at(number), match[2].split("|"), ids, type_of(ids[0]))
        elif line.strip() and line[0] != "#":
            raise InputError("the line is not like the first. Write id||name.", source.at(number))
