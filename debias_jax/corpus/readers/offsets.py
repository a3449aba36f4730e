"""Finds out what a file's offsets count, and turns them into characters."""

import bisect
import dataclasses
import re
from collections.abc import Sequence

from debias_jax.corpus.record import Entity
from debias_jax.corpus.source import Source
from debias_jax.corpus.splitter import inside_word

# A mention as its file gives it, with `text` as quoted there (or empty), and its `file:line`.
Mention = tuple[Entity, str]

_CHARACTERS = "characters"
# Tools in JavaScript or Java count an emoji as two, and a browser's text box counts CRLF as one.
_WIDE = "[\U00010000-\U0010ffff]"
_COUNTED_OTHERWISE = {
    "UTF-16 units": re.compile(_WIDE),
    "CRLF as one character": re.compile("\r\n"),
    "UTF-16 units and CRLF as one character": re.compile(f"{_WIDE}|\r\n"),
}


def quotes(text: str, entity: Entity) -> bool:
    """Whether the text at the offsets is the quoted mention, if any, apart from its spacing."""
    if not entity.text or entity.end - entity.start > 2 * len(entity.text) + 100:
        return not entity.text
    return text[entity.start : entity.end].split() == entity.text.split()


def in_characters(source: Source, text: str, mentions: Sequence[Mention]) -> Sequence[Mention]:
    """Moves the mentions by the way of counting that fits most of the file's mentions so far."""
    if not mentions or (text.isascii() and "\r\n" not in text):
        return mentions
    given = [entity for entity, _ in mentions]
    readings = {_CHARACTERS: given}
    readings |= {name: _moved(text, given, odd) for name, odd in _COUNTED_OTHERWISE.items()}
    fits = {name: [_fits(text, entity) for entity in moved] for name, moved in readings.items()}
    source.countings.update({name: sum(fit) for name, fit in fits.items()})
    ranked = sorted(readings, key=lambda name: -source.countings[name])
    rivals = [
        name
        for name in ranked[1:]
        if source.countings[name] == source.countings[ranked[0]]
        or sum(fits[name]) > sum(fits[ranked[0]])
    ]
    placed = []
    for index, (entity, where) in enumerate(mentions):
        name = ranked[0]
        if entity.text:
            # A quote settles it, even where a model and a person counted differently.
            order = sorted(ranked, key=lambda name: (not fits[name][index], -sum(fits[name])))
            name = next((n for n in order if quotes(text, readings[n][index])), _CHARACTERS)
        elif rival := next((n for n in rivals if readings[n][index] != readings[name][index]), ""):
            source.note(f"spans read as counting {name}, which may count {rival}", where)
        if readings[name][index] != entity:
            source.note(f"spans whose offsets counted {name} and were repaired", where)
        placed.append((readings[name][index], where))
    return placed


def _moved(text: str, entities: list[Entity], odd: re.Pattern[str]) -> list[Entity]:
    """Returns the entities as they lie if `odd` matches what their offsets count otherwise."""
    ends, surplus = [], [0]
    for match in odd.finditer(text):
        surplus.append(surplus[-1] + (-1 if match[0] == "\r\n" else 1))
        ends.append(match.end() + surplus[-1])
    if not ends:
        return entities

    def place(offset: int) -> int:
        return offset - surplus[bisect.bisect_right(ends, offset)]

    return [dataclasses.replace(e, start=place(e.start), end=place(e.end)) for e in entities]


def _fits(text: str, entity: Entity) -> bool:
    """Whether the span is exactly its quote or, if it has none, lies on whole words."""
    start, end = entity.start, entity.end
    if not 0 <= start < end <= len(text):
        return False
    if entity.text:
        return end - start == len(entity.text) and text.startswith(entity.text, start)
    padded = text[start].isspace() or text[end - 1].isspace()
    return not (padded or inside_word(text, start) or inside_word(text, end))
