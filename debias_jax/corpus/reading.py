"""Reads files of any format as records."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from debias_jax.config.commands import share_of
from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import Data, InMemory, data_items
from debias_jax.corpus import files, split_names
from debias_jax.corpus.readers import detect, libraries, standoff, text_rows, webanno
from debias_jax.corpus.readers.in_memory import MemorySource
from debias_jax.corpus.readers.item import wanted
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.corpus.split_names import DOCUMENT_RECORDS, Named, Split
from debias_jax.corpus.tags import map_types, parse_type_map
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

_BY_LINES = (
    "Each line of the text files is a record. --records=files would make each file one record, "
    "with its path as the id."
)
_NO_LABELS = "this is text without entities. Give a labelled file, or tag this one with `predict`."
_NO_RECORD = (
    "there is no labelled record: the file is empty, or nothing in it was annotated. To "
    "convert a model's pre-annotations or bare texts, give --take=predictions or --take=texts."
)
_NO_LABELLED_ROW = (
    'no row is labelled. Give each a "text" and a list of "entities", or lists of "tokens" and '
    '"ner_tags". For any other layout, save the table as CSV and give its path.'
)


def read(
    paths: PathLike | Iterable[Any], *, split: Split | None = None, **options: Any
) -> Iterator[Record]:
    """Yields the records of labelled files, in order, reading as it goes.

    Args:
        paths: A file, a glob or a folder, or several. The content of each file shows its format.
            A pandas DataFrame or a Hugging Face Dataset may stand in place of a file.
        split: "train", "dev" or "test" takes only that split of data that names its splits.
        **options: The reading flags by name, such as `encoding="cp1252"` or `type_map="MISC=O"`.

    Raises:
        InputError: A file cannot be read. The message names its line and the cause.
    """
    if split not in (None, *get_args(Split)):
        raise InputError(f"split={split!r} is unknown. Choose from train, dev, test.")
    data = data_items(paths, "data")
    return read_for(Purpose.LABELS, data, ReadOptions(**options), unlabelled=True, split=split)


def read_for(
    purpose: Purpose,
    paths: Sequence[Data],
    options: ReadOptions,
    *,
    strict: bool = False,
    unlabelled: bool = False,
    split: Split | None = None,
) -> Iterator[Record]:
    """Yields the records of every file, or those of one split, as `read_splits` chooses them.

    `unlabelled` admits formats that hold no entities. With `strict`, ill-formed runs of tags are no
    entities.
    """
    how = {"strict": strict, "unlabelled": unlabelled}
    if split:
        yield from read_splits(paths, options, split, purpose=purpose, **how)[split]
    else:
        given = _given(paths)
        found = _found(given, options, purpose)
        yield from (record for _, record in _read(given, found, options, purpose, (), **how))


read_labelled = functools.partial(read_for, Purpose.LABELS)
read_predictions = functools.partial(read_for, Purpose.PREDICTIONS)
read_texts = functools.partial(read_for, Purpose.TEXTS)


def read_share(paths: Sequence[str], options: ReadOptions, shard: str) -> Iterator[Record]:
    """Yields the texts of the shard's files, and opens no other.

    A record without an id gets `FILE:NUMBER`, which is the same however many shards there are.
    """
    found = list(map(str, _found(paths, options, Purpose.TEXTS)))
    labels = dict(share_of(zip(found, _labels(found), strict=True), shard))
    records = _read(paths, list(labels), options, Purpose.TEXTS, labels.values())
    for file, run in itertools.groupby(records, lambda one: labels[str(one[0])]):
        for number, (_, record) in enumerate(run, 1):
            named = record.id not in (None, "")
            yield record if named else dataclasses.replace(record, id=f"{file}:{number}")


def read_gold_and_predicted(
    paths: Sequence[Data], options: ReadOptions, *, strict: bool = False, split: Split | None = None
) -> Iterator[tuple[Record, Record]]:
    """Yields the gold and the predicted record of each sentence in files that hold both."""
    records = read_for(Purpose.PAIRS, paths, options, strict=strict, split=split)
    return zip(records, records, strict=True)


def read_splits(
    paths: Sequence[Data],
    options: ReadOptions,
    split: Split,
    *others: Split,
    purpose: Purpose = Purpose.LABELS,
    **how: bool,
) -> dict[Split, list[Record]]:
    """Returns the records of `split`, and those that the data itself gives to the `others`.

    A path that holds several splits gives each its own, and what names none goes to train. A path
    that holds only one is taken for `split`.
    """
    given, chosen = _given(paths), {name: list[Record]() for name in (split, *others)}
    if options.split_names is False:
        return chosen | {split: list(read_for(purpose, given, options, split=None, **how))}
    named = {path: _named_files(path, options, purpose) for path in given}
    found: list[Data] = []
    for path, names in named.items():
        if split == "train" and (loose := [file for file in names if names[file] == "unclear"]):
            raise split_names.unclear(path, f"it is not clear which split {loose[0]} belongs to.")
        present = set(names.values()) - {"other"}
        needed: set[str | None] = {*(present if len(present) == 1 else chosen)}
        # A file that names no split may hold partitions.
        needed |= {None} if split == "train" or split not in present else set()
        found += [file for file in names if names[file] in needed]
    records: dict[Data, list[Record]] = {file: [] for file in found}
    for file, record in _read(given, list(records), options, purpose, (), **how) if found else ():
        records[file].append(record)
    sample = functools.partial(_sample, options, purpose)
    parts = [
        split_names.divided(path, names, records, list(chosen), sample)
        for path, names in named.items()
    ]
    # Two paths may hold one file. Its records count once, and for `split` if either says so.
    taken: set[int] = set()
    for name, part in itertools.product(chosen, parts):
        chosen[name] += [record for record in part.get(name, ()) if id(record) not in taken]
        taken.update(map(id, part.get(name, ())))
    return chosen


def _named_files(path: Data, options: ReadOptions, purpose: Purpose) -> dict[Data, Named]:
    found = _found([path], options, purpose)
    if not split_names.is_collection(path):
        return dict.fromkeys(found)
    size = functools.partial(_size, options, purpose)
    named = split_names.of_files(str(path), list(map(str, found)), size)
    return {file: named[str(file)] for file in found}


def _size(options: ReadOptions, purpose: Purpose, file: str) -> int:
    """Counts a file's first records. A bad file is refused when it is read, if it is wanted."""
    with contextlib.suppress(InputError), Source(file, options, purpose) as source:
        reader = detect.choose(source)
        if reader in (standoff.read_brat, webanno.read, text_rows.read_text):
            return 1
        return sum(1 for _ in itertools.islice(reader(source), DOCUMENT_RECORDS + 1))
    return 0


def _sample(options: ReadOptions, purpose: Purpose, file: str) -> list[Record]:
    """Returns a file's first texts, or none if it is bad."""
    with contextlib.suppress(InputError), Source(file, options, purpose) as source:
        items = itertools.islice(detect.choose(source)(source), DOCUMENT_RECORDS)
        return [record for item in items if (record := item.text())]
    return []


def _given(paths: Sequence[Data]) -> list[Data]:
    if not paths:
        raise InputError("No input file was given. Name a file, a glob or a folder.")
    return [path if isinstance(path, InMemory) else os.fspath(path) for path in paths]


def _read(
    paths: Sequence[Data],
    found: Sequence[Data],
    options: ReadOptions,
    purpose: Purpose,
    labels: Iterable[str],
    *,
    strict: bool = False,
    unlabelled: bool = False,
) -> Iterator[tuple[Data, Record]]:
    """Yields each record of the files that were found for the paths, after its file.

    `labels` name the files in ids, if they are only some of those that were found.
    """
    names = [path.name if isinstance(path, InMemory) else path for path in paths]
    labels = iter(labels or _labels([path for path in found if isinstance(path, str)]))
    shared: dict[str, object] = {}
    sources = (
        Source(path, options, purpose, strict=strict, label=next(labels), shared=shared)
        if isinstance(path, str)
        else MemorySource(path, options, purpose, strict=strict)
        for path in found
    )
    types: set[str] = set()
    records = skipped = 0
    several = len(found) > 1 or Path(names[0]).is_dir()
    hints = [_BY_LINES] if several and options.records == "lines" else []
    for path, source in zip(found, sources, strict=True):
        before = records
        try:
            own = _records(source, unlabelled, hints)
            for record in own if purpose is Purpose.TEXTS else _yeses_joined(own):
                records += 1
                yield path, record
            if records == before and purpose is not Purpose.TEXTS:
                if isinstance(source, MemorySource):
                    raise InputError(_NO_LABELLED_ROW, source.name)
                # A Rasa project's folder holds stories too, and a folder of tasks, cancelled ones.
                if source.path in paths or len(found) == 1:
                    raise InputError(_NO_RECORD, source.name)
                _log.warning("%s: the file holds no labelled record.", source.name)
        except InputError as error:
            skipped += 1
            if options.on_error != "skip" or skipped == len(found):
                raise
            _log.warning("skipped the rest of %s", error)
        types |= source.types
    if isinstance(doubt := shared.get("doubt"), InputError):
        raise doubt
    if skipped:
        _log.warning("Files not read to their end: %d of %d.", skipped, len(found))
    if not records and purpose is not Purpose.TEXTS:
        raise InputError(_NO_RECORD, ", ".join(names))
    # Predictions are mapped too, but need not have every type that the gold has.
    if purpose in (Purpose.LABELS, Purpose.PAIRS):
        _check_types(options, types, ", ".join(names))


def _found(paths: Sequence[Data], options: ReadOptions, purpose: Purpose) -> list[Data]:
    """Returns the files to read, and the data in memory, in the order given."""
    as_text = options.format == "text" or (purpose is Purpose.TEXTS and options.format is None)
    found: list[Data] = []
    for in_memory, run in itertools.groupby(paths, lambda path: isinstance(path, InMemory)):
        if in_memory:
            found += run
        else:
            expanded = libraries.without_bookkeeping(files.expand(map(str, run)))
            found += standoff.one_file_a_document(expanded, as_text=as_text)
    return found


def _records(source: Source, unlabelled: bool, hints: list[str]) -> Iterator[Record]:
    with source:
        if isinstance(source, MemorySource):
            items = source.items()
        else:
            reader = detect.choose(source)
            if reader is text_rows.read_text and hints:
                _log.info(hints.pop())
            items = reader(source)
        for number, item in enumerate(items):
            if item.gold is None and source.purpose is not Purpose.TEXTS and not number:
                if not unlabelled:
                    raise InputError(_NO_LABELS, source.name)
                _log.warning(
                    "%s: this format has no labels, so no record has entities.", source.name
                )
            with source.record(item.where):
                for record in wanted(source, item):
                    source.types.update(entity.type for entity in record.entities)
                    if source.purpose is not Purpose.TEXTS and not record.source:
                        record = dataclasses.replace(record, source=source.name)
                    yield map_types(record, source.type_map)


def _yeses_joined(records: Iterable[Record]) -> Iterator[Record]:
    """Prodigy asks about one span a task, so its yeses in a row to one text are one record."""
    held: Record | None = None
    for record in records:
        yes = "_view_id" in record.extra and record.labelled_types == frozenset()
        yes = yes and not record.rejected_spans
        if held and yes and held.text == record.text:
            both = {(e.start, e.end, e.type): e for e in (*record.entities, *held.entities)}
            held = held.with_entities(both.values())
            continue
        if held:
            yield held
        held = record if yes else None
        if not yes:
            yield record
    if held:
        yield held


def _check_types(options: ReadOptions, types: set[str], where: str) -> None:
    mapping = parse_type_map(options.type_map)
    if absent := mapping.keys() - types:
        folded = {name.casefold(): name for name in types - {*mapping, *mapping.values()}}
        if miswritten := sorted(name for name in absent if name.casefold() in folded):
            meant = folded[miswritten[0].casefold()]
            raise InputError(
                f"--type_map names {miswritten[0]}, but the type is {meant}. Write it so.", where
            )
        _log.warning(
            "%s: --type_map names %s, but the types here are: %s.",
            where,
            ", ".join(sorted(absent)),
            ", ".join(sorted(types)) or "none",
        )
    spellings: dict[str, str] = {}
    for name in sorted({mapping.get(name, name) for name in types}):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            _log.warning(
                "%s: the types %s and %s differ only in case. --type_map=%s=%s merges them.",
                *(where, first, name, name, first),
            )


def _labels(paths: Sequence[str]) -> list[str]:
    """Names each file by its path below the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    levels = zip(*(path.parent.parts for path in whole), strict=False)
    shared = sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    return ["/".join(path.parts[shared:]) for path in whole]
