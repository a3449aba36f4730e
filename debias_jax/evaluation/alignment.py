"""Lines predictions up with the gold: their texts, however spaced, and the names of their types."""

import bisect
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence, Set

from debias_jax.corpus.record import UNTYPED, Record, distinct, with_intent_fields
from debias_jax.errors import InputError
from debias_jax.evaluation.tables import visible

logger = logging.getLogger(__name__)

# What corpora call these types, in lower case.
PERSON = frozenset({"per", "person"})
PLACE = frozenset({"loc", "location"})
ORGANISATION = frozenset({"org", "organisation", "organization", "corporation"})
# Fewer predictions may all be of a wrong type by chance.
_TELLING = 20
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


def types_in(records: Iterable[Record]) -> set[str]:
    """Returns the types of the records' entities."""
    return {entity.type for record in records for entity in record.entities}


def is_untyped(types: Set[str]) -> bool:
    """Whether these are the types of bare B, I and O tags."""
    return types == {UNTYPED}


def without_types(records: Iterable[Record]) -> list[Record]:
    """Gives every entity one type, so that boundaries alone are scored."""
    return [
        r.with_entities(
            distinct([dataclasses.replace(e, type=UNTYPED) for e in r.entities])
        ).with_labelled_types(None)
        for r in records
    ]


def check_model_types(gold: Set[str], model: Set[str], name: str) -> None:
    """Refuses a model that could get nothing right, and warns of gold types that it lacks."""
    if not gold or is_untyped(gold) or is_untyped(model):
        return
    if not gold & model:
        raise InputError(_nothing_shared(gold, model, name))
    check_spelling(gold, model, name)
    if gold - model:
        logger.warning(
            f"The {name} has only the types {listed(model)}, so it cannot find the gold's "
            f"{listed(gold - model)}. --type_map=OLD=NEW renames a type, and OLD=O drops it."
        )


def check_predicted_types(gold: Set[str], predictions: Sequence[Record], name: str) -> None:
    """Refuses predictions whose types have other names than the gold's."""
    predicted = types_in(predictions)
    if not (gold and predicted) or is_untyped(gold) or is_untyped(predicted):
        return
    check_spelling(gold, predicted, name)
    if not gold & predicted:
        if sum(len(record.entities) for record in predictions) >= _TELLING:
            raise InputError(_nothing_shared(gold, predicted, name))
        logger.warning(_nothing_shared(gold, predicted, name))


def type_key(type: str) -> str:
    """Returns a type's name without its case and punctuation."""
    return "".join(filter(str.isalnum, type.casefold())) or type


def listed(types: Iterable[str]) -> str:
    """Returns types as a message names them."""
    return visible(", ".join(sorted(types))) or "none"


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


def check_spelling(gold: Set[str], other: Set[str], name: str) -> None:
    """Refuses a type that each side has under its own name, which would all count as wrong."""
    lacking = {meaning(type): type for type in sorted(gold - other)}
    if pairs := [f"{t}={new}" for t in sorted(other - gold) if (new := lacking.get(meaning(t)))]:
        raise InputError(
            f"The gold and the {name} name a type differently. "
            f"Give --type_map={visible(','.join(pairs))}, or drop a type with OLD=O."
        )


def meaning(type: str) -> str | frozenset[str]:
    """Returns what the names of one type share, such as PER and person."""
    folded = type_key(type)
    return next((names for names in (PERSON, PLACE, ORGANISATION) if folded in names), folded)


def _nothing_shared(gold: Set[str], other: Set[str], name: str) -> str:
    return (
        f"The gold and the {name} share no type. Gold: {listed(gold)}. "
        f"{name.capitalize()}: {listed(other)}. Give both one set with --type_map=OLD=NEW,..."
    )
