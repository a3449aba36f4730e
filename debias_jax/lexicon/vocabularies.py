"""Reads vocabularies in their published layouts, and any table whose columns the user names.

A concept becomes one entry, with its preferred name first, and its id before any alternative ids.
"""

import dataclasses
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from debias_jax.corpus import table
from debias_jax.corpus.readers import xml
from debias_jax.corpus.source import Source, first_lines
from debias_jax.corpus.table import Header, column_key
from debias_jax.errors import InputError
from debias_jax.lexicon.contacts import Row
from debias_jax.lexicon.entry import Entry
from debias_jax.lexicon.lines import NO_TYPE, refuse_other_formats
from debias_jax.lexicon.read import read_list
from debias_jax.lexicon.tables import split_aliases

# What an id's prefix, or a namespace of the Gene Ontology, says of its concept.
_TYPES = {
    **dict.fromkeys(("DOID", "MONDO", "ORDO", "ORPHA", "ORPHANET"), "Disease"),
    **{"HP": "Phenotype", "MP": "Phenotype", "CHEBI": "Chemical", "HGNC": "Gene", "PR": "Protein"},
    **{"CL": "Cell", "UBERON": "Anatomy", "NCBITAXON": "Species"},
    **{kind.upper(): kind for kind in ("biological_process", "cellular_component")},
    "MOLECULAR_FUNCTION": "molecular_function",
}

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

_ROLES = ("name", "aliases", "id", "type")
_ALIASES = ("alias", "aliases", "synonym", "synonyms")
_SAMPLE_ROWS = 1000
_HOW_TO_NAME = "Write name=COLUMN, and likewise aliases, id or type."


class _Layout(NamedTuple):
    """A table's columns by `column_key`. It must have the first of `name` and the first of `id`.

    Attributes:
        name, id: Only bars part these cells.
        kind: The type of all its concepts.
    """

    name: Sequence[str]
    id: Sequence[str]
    kind: str = ""
    aliases: Sequence[str] = _ALIASES
    type: Sequence[str] = ("type", "entitytype")


def _ctd(kind: str, *names: str) -> _Layout:
    key, synonyms = kind.lower(), ("synonyms", "meshsynonyms", "ctdcuratedsynonyms")
    return _Layout((*names, f"{key}name", *synonyms), (f"{key}id", f"alt{key}ids"), kind)


_HGNC_NAMES = ("symbol", "name", "aliassymbol", "aliasname", "prevsymbol", "prevname")
_LAYOUTS = [
    *map(_ctd, ("Disease", "Chemical", "Anatomy", "Pathway")),
    _ctd("Gene", "genesymbol"),
    _Layout(_HGNC_NAMES, ["hgncid"], "Gene"),
    # HGNC's custom download, MedCAT, BioPortal, and an ontology's report.
    _Layout(
        ["approvedsymbol", "approvedname"], ["hgncid"], "Gene", ["aliassymbols", "previoussymbols"]
    ),
    _Layout(["name"], ["cui"]),
    _Layout(["preferredlabel", "synonyms"], ["classid"]),
    _Layout(["label"], ["id"]),
]
# Beside one of these, a label is a class and no name.
_LABELLED = {"name", "term", "text", "sentence", "word", "token", "tokens", "mention", "entity"}


@dataclasses.dataclass(frozen=True)
class Reading:
    """How a dictionary's files are to be read: the arguments of `Dictionary.load`.

    Attributes:
        columns: Items such as `name=Symbol`.
        alone: There is only one file, so `type` and `columns` must be meant for it.
    """

    type: str
    columns: Sequence[str]
    language: str
    alone: bool


class _Concept(NamedTuple):
    """A concept, with the type that its row `stated`, and the one that its vocabulary `implied`."""

    where: str
    names: list[str]
    ids: Sequence[str]
    implied: str = ""
    stated: str = ""


def read_terms(source: Source, reading: Reading) -> Iterable[Row]:
    """Reads one file of a dictionary, whatever its format."""
    head, concepts = source.head, None
    if reading.columns and reading.alone:
        concepts = _named_table(source, reading)
    elif _OBO.search(head):
        concepts = _obo(source)
    elif _MRCONSO.match(head):
        concepts = _merged(_mrconso(source, reading.language))
    elif (root := xml.root_name(head)) in _MESH_ROOTS:
        concepts = _mesh(source, *_MESH_ROOTS[root], reading.type)
    elif _lists_ids_and_names(head):
        concepts = _ids_and_names(source)
    else:
        refuse_other_formats(source)
        concepts = (reading.columns and _named_table(source, reading)) or _known_table(source)
    if concepts is None:
        return read_list(source, reading.type, terms=True)
    return _rows(source, concepts, reading)


def _rows(source: Source, concepts: Iterable[_Concept], reading: Reading) -> Iterator[Row]:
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


def _merged(rows: Iterable[tuple[_Concept, bool]]) -> Iterator[_Concept]:
    """Joins the rows of each id. The first row that comes with True has the preferred name."""
    concepts: dict[object, _Concept] = {}
    settled = set()
    for row, preferred in rows:
        key = (row.ids[0], row.stated) if row.ids else object()
        if (known := concepts.setdefault(key, row)) is not row:
            at = 0 if preferred and key not in settled else len(known.names)
            known.names[at:at] = row.names
            if row.ids != known.ids or (row.implied and not known.implied):
                ids = list(dict.fromkeys([*known.ids, *row.ids]))
                concepts[key] = known._replace(ids=ids, implied=known.implied or row.implied)
        if preferred:
            settled.add(key)
    yield from concepts.values()


def _type_of(id: str) -> str:
    prefix = re.split("[:_]", id.rpartition("/")[2])[0]
    return _TYPES.get(prefix.upper(), "")


def _obo(source: Source) -> Iterator[_Concept]:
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
        type = _type_of(id) or _TYPES.get(space.upper(), "")
        concept = _Concept(where, names, list(filter(None, ids)), type)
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


def _mrconso(source: Source, language: str) -> Iterator[tuple[_Concept, bool]]:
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
            yield _Concept(source.at(number), [cells[14]], [cells[0].strip()]), preferred
    if language not in languages:
        raise InputError(
            f"no name is in the language {language}. Give --dictionary_language one of "
            f"{', '.join(sorted(languages)[:30])}.",
            source.name,
        )


def _mesh(source: Source, record: str, id: str, name: str, given: str) -> Iterator[_Concept]:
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
        yield _Concept(where, names, element.findtext(id, "").split(), type, type if other else "")


def _lists_ids_and_names(head: str) -> bool:
    lines = [line for _, line in first_lines(head, 50) if line.strip() and line[0] != "#"]
    return bool(lines) and all(map(_IDS_AND_NAMES.match, lines[:2]))


def _ids_and_names(source: Source) -> Iterator[_Concept]:
    for number, line in source.lines():
        if match := _IDS_AND_NAMES.match(line):
            # MEDIC's lines have MeSH's id and OMIM's numbers in any order.
            ids = sorted(match[1].split("|"), key=str.isdigit)
            yield _Concept(source.at(number), match[2].split("|"), ids, _type_of(ids[0]))
        elif line.strip() and line[0] != "#":
            raise InputError("the line is not like the first. Write id||name.", source.at(number))


def _known_table(source: Source) -> Iterator[_Concept] | None:
    header = table.find_list_header(source.head, lambda names: bool(_layouts(names)))
    if header is None:
        return None
    layout, *others = _layouts(header.names)
    if others:
        raise InputError(
            "the table has several kinds of names. Choose one, as in "
            "--dictionary_columns=name=DiseaseName,id=DiseaseID.",
            source.at(header.line),
        )
    return _merged(_table(source, header, layout))


def _layouts(names: list[str]) -> list[_Layout]:
    """Returns the layouts that fit a header, unless it is that of a plain table of names."""
    keys = set(map(column_key, names))
    named = not keys.isdisjoint(("name", "term"))
    if "pattern" in keys or (named and not keys.isdisjoint(("id", "ids"))):
        return []
    return [
        layout
        for layout in _LAYOUTS
        if {layout.name[0], layout.id[0]} <= keys
        and not (named and "type" in keys and "name" not in layout.name)
        and not (layout.name[0] == "label" and keys & _LABELLED)
    ]


def _named_table(source: Source, reading: Reading) -> Iterator[_Concept] | None:
    columns: dict[str, list[str]] = {role: [] for role in _ROLES}
    for item in reading.columns:
        role, _, column = (part.strip() for part in item.partition("="))
        columns.get(role.lower(), []).append(column_key(column))
        if role.lower() not in columns or not column:
            raise InputError(f"--dictionary_columns has the item {item!r}. {_HOW_TO_NAME}")
    if not columns["name"]:
        raise InputError(f"--dictionary_columns does not say where the names are. {_HOW_TO_NAME}")
    wanted = set(itertools.chain(*columns.values()))
    header = table.find_list_header(source.head, lambda names: wanted <= {*map(column_key, names)})
    if all(map(str.isdecimal, wanted)):
        header = _numbered(source, set(map(int, wanted)))
    if header is None and reading.alone:
        raise InputError(
            "no row has all the columns that --dictionary_columns names. Check their spelling, or "
            "give their numbers if the table has no header.",
            source.name,
        )
    layout = _Layout(columns["name"], columns["id"], "", columns["aliases"], columns["type"])
    return header and _merged(_table(source, header, layout))


def _numbered(source: Source, wanted: set[int]) -> Header | None:
    """Returns a header that numbers the columns of a table that has none."""
    lines = [
        line for line in first_lines(source.head, _SAMPLE_ROWS) if not table.is_comment(line[1])
    ]
    for separator in "\t|;,":
        rows = [(n, table.split_line(line, separator)) for n, line in lines if line.strip()]
        width = max((len(cells) for _, cells in rows), default=0)
        if min(wanted) > 0 and 2 * sum(len(row) >= max(2, *wanted) for _, row in rows) > len(rows):
            return Header(rows[0][0] - 1, [str(n) for n in range(1, width + 1)], separator)
    return None


def _table(source: Source, header: Header, layout: _Layout) -> Iterator[tuple[_Concept, bool]]:
    keys = list(map(column_key, header.names))

    def places(wanted: Iterable[str]) -> list[int]:
        return [at for key in wanted for at, own in enumerate(keys) if own == key]

    def parts(cells: list[str], columns: list[int]) -> list[str]:
        found = (part.strip() for at in columns for part in cells[at].split("|"))
        return [part for part in found if part not in ("", "-")]

    names, ids, types = places(layout.name), places(layout.id), places(layout.type)
    retired, status, kinds = (
        places(["status", "obsolete"]),
        places(["namestatus"]),
        places(["typeids"]),
    )
    rows, ahead = itertools.tee(table.list_rows(source, header))
    sample = [cells for _, cells in itertools.islice(ahead, _SAMPLE_ROWS)]
    del ahead
    aliases = [at for at in places(layout.aliases) if at not in names]
    # Where bars part a column's names, a comma is part of one.
    names += [at for at in aliases if any("|" in cells[at] for cells in sample)]
    aliases = [at for at in aliases if at not in names]
    for line, cells in rows:
        if any(
            re.search("(?i)withdrawn|^true$|^obsolete$", cell) for cell in parts(cells, retired)
        ):
            continue
        found = parts(cells, names)
        found += [n for at in aliases for n in split_aliases(cells[at], terms=True) if n != "-"]
        own = parts(cells, ids)
        implied = layout.kind or next(iter(parts(cells, kinds)), "") or _type_of("".join(own[:1]))
        stated = next(iter(parts(cells, types)), "")
        preferred = parts(cells, status) in (["P"], ["p"])
        yield _Concept(source.at(line), found, own, implied, stated), preferred
