"""Reads files of any format as records."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import split_items
from debias_jax.corpus import files
from debias_jax.corpus.readers import detect
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Purpose, Source
from debias_jax.corpus.type_map import map_types, parse_type_map
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def read(paths: PathLike | Sequence[PathLike], **options: Any) -> Iterator[Record]:
    """Yields the records of labelled files, in order, reading as it goes.

    Args:
        paths: A file, a glob or a folder, or several. The content of each file shows its format.
        **options: The reading flags by name, such as `encoding="cp1252"` or `type_map="MISC=O"`.

    Raises:
        InputError: A file cannot be read. The message names its line and the cause.
    """
    return read_for(Purpose.LABELS, split_items(paths), ReadOptions(**options), unlabelled=True)


def read_labelled(
    paths: Sequence[str], options: ReadOptions, *, strict: bool = False
) -> Iterator[Record]:
    """Yields gold records. With `strict`, ill-formed runs of tags are no entities."""
    return read_for(Purpose.LABELS, paths, options, strict=strict)


def read_texts(paths: Sequence[str], options: ReadOptions) -> Iterator[Record]:
    """Yields a record without entities for each text to tag, whether it was labelled or not."""
    return read_for(Purpose.TEXTS, paths, options, unlabelled=True)


def read_predictions(
    paths: Sequence[str], options: ReadOptions, *, strict: bool = False
) -> Iterator[Record]:
    """Yields a model's records: the last column of tags, or a labelling tool's pre-annotations."""
    return read_for(Purpose.PREDICTIONS, paths, options, strict=strict)


def read_gold_and_predicted(
    paths: Sequence[str], options: ReadOptions, *, strict: bool = False
) -> Iterator[tuple[Record, Record]]:
    """Yields the gold and the predicted record of each sentence in files that hold both."""
    records = read_for(Purpose.PAIRS, paths, options, strict=strict)
    return zip(records, records, strict=True)


def read_for(
    purpose: Purpose,
    paths: Sequence[str],
    options: ReadOptions,
    *,
    strict: bool = False,
    unlabelled: bool = False,
) -> Iterator[Record]:
    """Yields the records of every file. `unlabelled` admits formats that hold no entities."""
    mapping = parse_type_map(options.type_map)
    found = files.expand(paths)
    if not found:
        raise InputError("No input file was given. Name a file, a glob or a folder.")
    types: set[str] = set()
    for path, label in zip(found, _labels(found), strict=True):
        empty = True
        with Source(path, options, purpose, strict=strict, label=label) as source:
            reader = detect.choose(source)
            if reader in detect.UNLABELLED and not unlabelled:
                raise InputError(
                    "this format holds text without entities. Give a labelled file, or tag this "
                    "one with `predict`.",
                    source.name,
                )
            for record in reader(source):
                empty = False
                types.update(entity.type for entity in record.entities)
                yield map_types(record, mapping)
        types |= source.types
        if empty and purpose is not Purpose.TEXTS:
            raise InputError(
                "the file holds no labelled record. Check that it is the right file, and that its "
                "tasks were annotated.",
                source.name,
            )
    # Predictions and a model's types are mapped too, and need not have every type of the gold.
    if purpose in (Purpose.LABELS, Purpose.PAIRS) and (absent := mapping.keys() - types):
        _log.warning(
            "--type_map names %s, which %s does not have. Its types are: %s.",
            ", ".join(sorted(absent)),
            ", ".join(paths),
            ", ".join(sorted(types)) or "none",
        )


def _labels(paths: Sequence[str]) -> list[str]:
    """Names each file by its path below the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    shared = len(os.path.commonprefix([path.parent.parts for path in whole]))
    return ["/".join(path.parts[shared:]) for path in whole]
