"""Finds the name that a dialogue awaits. It runs on the device, so it works with any model."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator

from debias_jax.corpus.record import Entity, Record, Span
from debias_jax.errors import InputError
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.masking import annotated
from debias_jax.personal.ordinary import is_ordinary
from debias_jax.personal.spelling import Gap, pieces

# The dialogue, and not the model, chose such an entity.
_SCORE = 0.5


def check_expected(expect: str | None, types: Collection[str]) -> None:
    """Raises unless the model has the awaited type. The value is not quoted: it may be a name."""
    if expect is not None and expect not in types:
        raise InputError(f"`expect` is no type of this model. Give one of {', '.join(types)}.")


def awaited(record: Record, type: str, database: PersonalDB | None) -> Record:
    """Returns a tagged record with an entity of the type, if any of its words can be one."""
    if any(entity.type == type for entity in record.entities):
        return record
    hits = [] if database is None else database.find(record.text)
    listed = [(hit.start, hit.end) for hit in hits if type in hit.types]
    distinctive = [(a, b) for a, b in listed if not is_ordinary(record.text[a:b])]
    others = [(hit.start, hit.end) for hit in hits if type not in hit.types]
    unknown = [span for span in _unknown_words(record.text) if _apart(span, others)]
    # Of "will you try may" the last is the name, and of "i will take zebulon" the unknown word.
    spans = distinctive or (unknown if len(unknown) == 1 else listed[-1:])
    # The model may know better: "paris" in "the one in paris" is a place, even if a name is due.
    if spans == unknown != listed and not _alone(record.text, spans):
        taken = [(entity.start, entity.end) for entity in record.entities]
        spans = [span for span in spans if _apart(span, taken)] or listed[-1:]
    kept = [entity for entity in record.entities if _apart((entity.start, entity.end), spans)]
    record = record.with_entities([*kept, *(Entity(a, b, type, score=_SCORE) for a, b in spans)])
    if database is None or not spans:
        return record
    # Links are kept, and candidates are looked up anew.
    linked = {(e.start, e.end): e for e in kept}
    record = annotated(record, hits, database)
    return dataclasses.replace(
        record, entities=tuple(linked.get((e.start, e.end), e) for e in record.entities)
    )


def _unknown_words(text: str) -> Iterator[Span]:
    """Yields each run of words that are not ordinary."""
    found = pieces(text)
    stretch = itertools.accumulate(piece.gap == Gap.STOP for piece in found)
    for (ordinary, _), run in itertools.groupby(
        zip(found, stretch, strict=True), lambda pair: (is_ordinary(pair[0].folded), pair[1])
    ):
        if not ordinary:
            words = [piece for piece, _ in run]
            yield words[0].start, words[-1].end


def _alone(text: str, spans: list[Span]) -> bool:
    return all(not _apart((piece.start, piece.end), spans) for piece in pieces(text))


def _apart(span: Span, others: Collection[Span]) -> bool:
    return all(end <= span[0] or span[1] <= start for start, end in others)
