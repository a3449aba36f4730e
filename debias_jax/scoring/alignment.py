"""Lines predictions up with the gold, whatever the spacing of either."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

from debias_jax.corpus.overlaps import distinct
from debias_jax.corpus.record import Record, with_intent_fields
from debias_jax.errors import InputError

_REMEDY = "Give predictions for the same texts, in the same order and with the same breaks."
_QUOTED_WORDS = 4
_QUOTED_CHARACTERS = 60


def align(gold: Sequence[Record], predicted: Iterable[Record]) -> list[Record]:
    """Returns each gold record, holding the predicted entities and intent in place of its own.

    Two texts line up when they differ in white space alone, as a token file's differs from the
    raw text. Blank records pair with nothing, since most formats cannot hold one.

    Raises:
        InputError: At the first difference.
    """
    guesses = (pair for pair in _placed(predicted, "predicted") if pair[0].text.strip())
    aligned, guess_place = [], ""
    for truth, place in _placed(gold, "gold"):
        if not truth.text.strip():
            aligned.append(with_intent_fields(truth.with_entities(()), {}))
            continue
        guess, guess_place = next(guesses, (None, guess_place))
        if guess is None:
            raise InputError(
                f"the predictions end, but the gold goes on at {place} with "
                f"{_quote(truth.text, 0)}. {_REMEDY}",
                guess_place,
            )
        aligned.append(with_intent_fields(_moved(truth, place, guess, guess_place), guess.extra))
    for guess, guess_place in guesses:
        last = f" at {place}" if gold else ""
        raise InputError(
            f"the predictions go on with {_quote(guess.text, 0)}, but the gold ended{last}. "
            f"{_REMEDY}",
            guess_place,
        )
    return aligned


def _placed(records: Iterable[Record], side: str) -> Iterator[tuple[Record, str]]:
    for number, record in enumerate(records, 1):
        yield record, record.origin or f"{side} record {number}"


def _moved(truth: Record, place: str, guess: Record, guess_place: str) -> Record:
    if guess.text == truth.text:
        return truth.with_entities(guess.entities)
    here, there = _inked(truth.text), _inked(guess.text)
    for ours, theirs in itertools.zip_longest(here, there):
        if ours is None or theirs is None or truth.text[ours] != guess.text[theirs]:
            word = len(truth.text[: None if ours is None else ours + 1].split()) + (ours is None)
            raise InputError(
                f"at word {word} of this record the predictions have {_quote(guess.text, theirs)}, "
                f"but the gold at {place} has {_quote(truth.text, ours)}. {_REMEDY}",
                guess_place,
            )
    entities = []
    for entity in guess.entities:
        covered = here[
            bisect.bisect_left(there, entity.start) : bisect.bisect_left(there, entity.end)
        ]
        if not covered:
            raise InputError("a predicted span holds only white space. Remove it.", guess_place)
        entities.append(dataclasses.replace(entity, start=covered[0], end=covered[-1] + 1))
    return truth.with_entities(distinct(entities))


def _inked(text: str) -> list[int]:
    return [index for index, character in enumerate(text) if not character.isspace()]


def _quote(text: str, index: int | None) -> str:
    """Quotes a few words, from the one that holds `index`."""
    if index is None:
        return "no more text"
    start = index
    while start > max(0, index - _QUOTED_CHARACTERS // 2) and not text[start - 1].isspace():
        start -= 1
    return repr(" ".join(text[start:].split()[:_QUOTED_WORDS])[:_QUOTED_CHARACTERS])
