"""Reads a table of concepts: one in a published layout, or any whose columns the user names."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from debias_jax.corpus import table
from debias_jax.corpus.source import Source, first_lines
from debias_jax.corpus.table import Header, column_key
from debias_jax.errors import InputError
from debias_jax.lexicon.tables import split_aliases

# What an id's prefix says of its concept.
_TYPES = {
    **dict.fromkeys(("DOID", "MONDO", "ORDO", "ORPHA", "ORPHANET"), "Disease"),
    **{"HP": "Phenotype", "MP": "Phenotype", "CHEBI": "Chemical", "HGNC": "Gene", "PR": "Protein"},
    **{"CL": "Cell", "UBERON": "Anatomy", "NCBITAXON": "Species"},
}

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


class Concept(NamedTuple):
    """A concept, with the type that its row `stated`, and the one that its vocabulary `implied`."""

    where: str
    names: list[str]
    ids: Sequence[str]
    implied: str = ""
    stated: str = ""


def known_table(source: Source) -> Iterator[Concept] | None:
    """Reads a table if its header is that of a published layout."""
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
    return merged(_table(source, header, layout))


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


def named_table(source: Source, reading: Reading) -> Iterator[Concept] | None:
    """Reads a table by the user's columns. One of several files may lack them."""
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
    return merged(_table(source, header, layout)) if header else None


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


def _table(source: Source, header: Header, layout: _Layout) -> Iterator[tuple[Concept, bool]]:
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
        implied = layout.kind or next(iter(parts(cells, kinds)), "") or type_of("".join(own[:1]))
        stated = next(iter(parts(cells, types)), "")
        preferred = parts(cells, status) in (["P"], ["p"])
        yield Concept(source.at(line), found, own, implied, stated), preferred


def merged(rows: Iterable[tuple[Concept, bool]]) -> Iterator[Concept]:
    """Joins the rows of each id. The first row that comes with True has the preferred name."""
    concepts: dict[object, Concept] = {}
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


def type_of(id: str) -> str:
    """Returns the type that an id, which may be an address, implies, or ""."""
    prefix = re.split("[:_]", id.rpartition("/")[2])[0]
    return _TYPES.get(prefix.upper(), "")
