"""Reads files of any format as records."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from debias_jax.config.data import Data, InMemory, data_items
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus import files
from debias_jax.corpus.readers import brat, detect, libraries, plain
from debias_jax.corpus.readers.in_memory import MemorySource
from debias_jax.corpus.readers.item import wanted
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.corpus.type_map import map_types, parse_type_map
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

_BY_LINES = (
    "Each line of the text files is a record. --records=files would make each file one record, "
    "with its path as the id."
)
_NO_LABELLED_ROW = (
    'no row is labelled. Give each a "text" and a list of "entities", or lists of "tokens" and '
    '"ner_tags". For any other layout, save the table as CSV and give its path.'
)


def read(paths: PathLike | Iterable[Any], **options: Any) -> Iterator[Record]:
    """Yields the records of labelled files, in order, reading as it goes.

    Args:
        paths: A file, a glob or a folder, or several. The content of each file shows its format.
            A pandas DataFrame or a Hugging Face Dataset may stand in place of a file.
        **options: The reading flags by name, such as `encoding="cp1252"` or `type_map="MISC=O"`.

    Raises:
        InputError: A file cannot be read. The message names its line and the cause.
    """
    data = data_items(paths, "data")
    return read_for(Purpose.LABELS, data, ReadOptions(**options), unlabelled=True)


def read_labelled(
    paths: Sequence[Data], options: ReadOptions, *, strict: bool = False
) -> Iterator[Record]:
    """Yields gold records. With `strict`, ill-formed runs of tags are no entities."""
    return read_for(Purpose.LABELS, paths, options, strict=strict)


def read_texts(paths: Sequence[Data], options: ReadOptions) -> Iterator[Record]:
    """Yields a record without entities for each text to tag, whether it was labelled or not."""
    return read_for(Purpose.TEXTS, paths, options, unlabelled=True)


def read_predictions(
    paths: Sequence[Data], options: ReadOptions, *, strict: bool = False
) -> Iterator[Record]:
    """Yields a model's records: the last column of tags, or a labelling tool's pre-annotations."""
    return read_for(Purpose.PREDICTIONS, paths, options, strict=strict)


def read_gold_and_predicted(
    paths: Sequence[Data], options: ReadOptions, *, strict: bool = False
) -> Iterator[tuple[Record, Record]]:
    """Yields the gold and the predicted record of each sentence in files that hold both."""
    records = read_for(Purpose.PAIRS, paths, options, strict=strict)
    return zip(records, records, strict=True)


def read_for(
    purpose: Purpose,
    paths: Sequence[Data],
    options: ReadOptions,
    *,
    strict: bool = False,
    unlabelled: bool = False,
) -> Iterator[Record]:
    """Yields the records of every file. `unlabelled` admits formats that hold no entities."""
    paths = [path if isinstance(path, InMemory) else os.fspath(path) for path in paths]
    names = [path.name if isinstance(path, InMemory) else path for path in paths]
    as_text = options.format == "text" or (purpose is Purpose.TEXTS and options.format is None)
    if not (found := _found(paths, as_text)):
        raise InputError("No input file was given. Name a file, a glob or a folder.")
    labels = iter(_labels([path for path in found if isinstance(path, str)]))
    sources = (
        Source(path, options, purpose, strict=strict, label=next(labels))
        if isinstance(path, str)
        else MemorySource(path, options, purpose, strict=strict)
        for path in found
    )
    types: set[str] = set()
    records = skipped = 0
    several = len(found) > 1 or Path(names[0]).is_dir()
    hints = [_BY_LINES] if several and options.records == "lines" else []
    for source in sources:
        before = records
        try:
            for record in _records(source, unlabelled, hints):
                records += 1
                yield record
            if records == before and purpose is not Purpose.TEXTS:
                if isinstance(source, MemorySource):
                    raise InputError(_NO_LABELLED_ROW, source.name)
                # A Rasa project's folder holds stories too, and a folder of tasks, cancelled ones.
                if source.path in paths or len(found) == 1:
                    raise _no_record(source.name)
                _log.warning("%s: the file holds no labelled record.", source.name)
        except InputError as error:
            skipped += 1
            if options.on_error != "skip" or skipped == len(found):
                raise
            _log.warning("skipped the rest of %s", error)
        types |= source.types
    if skipped:
        _log.warning("Files not read to their end: %d of %d.", skipped, len(found))
    if not records and purpose is not Purpose.TEXTS:
        raise _no_record(", ".join(names))
    # Predictions are mapped too, but need not have every type that the gold has.
    if purpose in (Purpose.LABELS, Purpose.PAIRS):
        _check_types(options, types, ", ".join(names))


def _found(paths: Sequence[Data], as_text: bool) -> list[Data]:
    """Returns the files to read, and the data in memory, in the order given."""
    found: list[Data] = []
    for in_memory, run in itertools.groupby(paths, lambda path: isinstance(path, InMemory)):
        if in_memory:
            found += run
        else:
            expanded = libraries.without_bookkeeping(files.expand(map(str, run)))
            found += brat.one_file_a_document(expanded, as_text=as_text)
    return found


def _records(source: Source, unlabelled: bool, hints: list[str]) -> Iterator[Record]:
    with source:
        if isinstance(source, MemorySource):
            items = source.items()
        else:
            reader = detect.choose(source)
            if reader is plain.read_text and hints:
                _log.info(hints.pop())
            items = reader(source)
        for number, item in enumerate(items):
            if item.gold is None and source.purpose is not Purpose.TEXTS and not number:
                _no_labels(source, unlabelled)
            with source.record(item.where):
                for record in wanted(source, item):
                    source.types.update(entity.type for entity in record.entities)
                    yield map_types(record, source.type_map)


def _no_labels(source: Source, allowed: bool) -> None:
    if not allowed:
        raise InputError(
            "this is text without entities. Give a labelled file, or tag this one with `predict`.",
            source.name,
        )
    _log.warning("%s: this format has no labels, so no record has entities.", source.name)


def _no_record(where: str) -> InputError:
    return InputError(
        "there is no labelled record: the file is empty, or nothing in it was annotated. To "
        "convert a model's pre-annotations or bare texts, give --take=predictions or --take=texts.",
        where,
    )


def _check_types(options: ReadOptions, types: set[str], where: str) -> None:
    mapping = parse_type_map(options.type_map)
    if absent := mapping.keys() - types:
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
