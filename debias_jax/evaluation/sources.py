"""Which types each source of a corpus is labelled for. A source is a file or a named dataset."""

import collections
import functools
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from pathlib import PurePath
from typing import Any

import numpy as np

from debias_jax.corpus.record import LABELLED_TYPES, Record, shown_intent
from debias_jax.corpus.split_names import DOCUMENT_RECORDS
from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import listed, types_in
from debias_jax.evaluation.tables import Table

logger = logging.getLogger(__name__)

# An absence that is less likely than this is no chance.
_CHANCE = 1e-3
# So many documents are enough to count by, and so many short files are documents too.
_DOCUMENTS, _SHORT_FILES = 5, 10


def marked(
    records: Sequence[Record], rule: str | None = None, beside: Sequence[Record] = ()
) -> list[Record]:
    """Gives `labelled_types` to the records of each source that lacks a type beyond chance.

    A record that has the field keeps it, and a source with no entity is labelled for every type.

    Args:
        rule: `--labelled_types`.
        beside: More records that show how common each type is.
    """
    if rule == "all":
        return [record.with_labelled_types(None) for record in records]
    everything = [*records, *beside]
    types = types_in(everything)
    _check_spelling(records, types)
    own, lacking = _sources(records), dict[int, set[str]]()
    stretches = _stretches([*own.values(), *_sources(beside).values()])
    for source in own.values():
        silent = [record for record in source if not _says(record)]
        if (present := types_in(silent)) and (absent := types - present):
            units, intents = _units(silent), frozenset(map(shown_intent, silent))
            size = sum(len(record.text) for record in silent) // units + 1
            if gone := {t for t in absent if _no_chance(units, *stretches(t, intents, size))}:
                lacking |= dict.fromkeys(map(id, silent), types - gone)
    return [r.with_labelled_types(lacking[id(r)]) if id(r) in lacking else r for r in records]


def labelled_only_for(records: Iterable[Record], types: Set[str]) -> list[Record]:
    """Gives these `labelled_types` to the records that have none."""
    return [record if _says(record) else record.with_labelled_types(types) for record in records]


def described_sources(records: Sequence[Record], types: Set[str]) -> list[dict[str, Any]]:
    """Returns a row for each source, or for each part of it that is labelled for other types."""
    return [
        {
            "source": name,
            "records": count,
            "labelled_types": sorted(types - gaps),
            "unlabelled_types": sorted(gaps),
        }
        for name, source in _sources(records).items()
        for gaps, count in collections.Counter(r.unlabelled(types) for r in source).items()
    ]


def sources_table(rows: Iterable[Mapping[str, Any]], title: str) -> Table:
    """Lays out what `described_sources` gave."""
    sides = "labelled_types", "unlabelled_types"
    cells = [
        [row["source"], f"{row['records']:,}", *(listed(row[side]) for side in sides)]
        for row in rows
    ]
    note = (
        "An unlabelled word may be of a type that its source is not labelled for. If those types "
        "are truly absent, give --labelled_types=all."
    ) * any(row["unlabelled_types"] for row in rows)
    header = ["Source", "Records", "Labelled for", "Not labelled for"]
    return Table(title, header, cells, note, text_columns=(0, 2, 3))


def log_gaps(records: Sequence[Record], types: Set[str], subject: str) -> None:
    """Logs the table of sources, if one is not labelled for some of the types."""
    rows = described_sources(records, types)
    if any(row["unlabelled_types"] for row in rows):
        logger.info(sources_table(rows, f"{subject} is partly labelled.").text().rstrip())


def _says(record: Record) -> bool:
    return record.extra.get(LABELLED_TYPES) not in (None, "")


def _sources(records: Iterable[Record]) -> dict[str, list[Record]]:
    """A folder with a document a file is one source, since any one document lacks some types."""
    files, folders = collections.defaultdict(list), collections.defaultdict(list)
    for record in records:
        files[record.source].append(record)
    crowds = collections.Counter(PurePath(name).parent for name in files)
    for name, own in files.items():
        documents, folder = {record.document for record in own}, PurePath(name).parent
        one = len(own) == 1 or (len(documents) == 1 and None not in documents)
        if one or (documents == {None} and len(own) <= DOCUMENT_RECORDS):
            # INCEpTION exports a folder for each document.
            folders[folder if crowds[folder] > 1 else folder.parent].append((name, one))
    for folder, names in folders.items():
        if sum(one for _, one in names) >= _DOCUMENTS or len(names) >= _SHORT_FILES:
            files[f"{folder}/"] += [record for name, _ in names for record in files.pop(name)]
    return files


def _units(source: Sequence[Record]) -> int:
    """Counts the parts that lack a type independently: files, else documents, else records."""
    if (files := len({record.source for record in source})) > 1:
        return files
    documents = len({record.document or index for index, record in enumerate(source)})
    return documents if documents >= _DOCUMENTS else len(source)


def _stretches(
    sources: Sequence[Sequence[Record]],
) -> Callable[[str, frozenset[str | None], int], tuple[int, int]]:
    """Returns what cuts the sources that have a type into stretches of so many characters.

    It counts them all, and those that hold the type. A type belongs to some intents, so records of
    other intents are no evidence that a source should have it.
    """
    types = functools.cache(lambda: list(map(types_in, sources)))

    @functools.cache
    def laid_out(name: str, intents: frozenset[str | None]) -> tuple[int, np.ndarray]:
        end, starts = 0, []
        for source, own in zip(sources, types(), strict=True):
            for record in source if name in own else ():
                if None in intents or shown_intent(record) in (None, *intents):
                    starts += [end + e.start for e in record.entities if e.type == name]
                    end += len(record.text)
        return end, np.array(starts, int)

    def counts(name: str, intents: frozenset[str | None], size: int) -> tuple[int, int]:
        end, starts = laid_out(name, intents)
        return -(-end // size), len(np.unique(starts // size))

    return counts


def _no_chance(units: int, others: int, holding: int) -> bool:
    """Fisher's exact test: would all that hold a type be among the others, and none in `units`?"""

    def log_ways(places: int) -> float:
        return math.lgamma(places + 1) - math.lgamma(places - holding + 1)

    return log_ways(others) - log_ways(others + units) < math.log(_CHANCE)


def _check_spelling(records: Iterable[Record], types: Set[str]) -> None:
    folded = {name.casefold(): name for name in types}
    for record in records:
        for name in sorted((record.labelled_types or set()) - types):
            if meant := folded.get(name.casefold()):
                raise InputError(
                    f'"{LABELLED_TYPES}" names {name}, but the type is {meant}. Write it so.',
                    record.origin,
                )
