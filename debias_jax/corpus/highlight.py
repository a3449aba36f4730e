"""A record's text as HTML, with its entities highlighted."""

import collections
import html
import itertools
import zlib
from collections.abc import Callable

import regex

from debias_jax.corpus.intents import shown_intent
from debias_jax.corpus.record import Entity, Record

# Gives a mark's start and end tags. Only the last piece of a broken mark is named.
Tags = Callable[[Entity, bool], tuple[str, str]]

# A browser would drop these, or draw them as nothing. A lone surrogate has no UTF-8.
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}--[\t\n\r]]", regex.V1)


def marked(record: Record, tags: Tags) -> str:
    """Nests the marks. One that crosses another's end is broken there, and named at its own."""
    waiting = collections.deque(record.entities)
    edges = {0, len(record.text), *(edge for e in waiting for edge in (e.start, e.end))}
    pieces: list[str] = []
    # Each open mark's entity, and the place among the pieces that is kept for its start tag.
    opened: list[tuple[Entity, int]] = []
    for start, end in itertools.pairwise(sorted(edges)):
        while waiting and waiting[0].start <= start:
            opened.append((waiting.popleft(), len(pieces)))
            pieces.append("")
        pieces.append(escaped(record.text[start:end]))
        depth = next((n for n, (entity, _) in enumerate(opened) if entity.end == end), len(opened))
        closed, opened = opened[depth:], opened[:depth]
        for entity, place in reversed(closed):
            pieces[place], closing = tags(entity, entity.end == end)
            pieces.append(closing)
        waiting.extendleft(entity for entity, _ in reversed(closed) if entity.end > end)
    return "".join(pieces)


def for_notebook(record: Record) -> str:
    """Returns a fragment with inline styles, since notebooks strip a style sheet or share it."""

    def tags(entity: Entity, named: bool) -> tuple[str, str]:
        hue = zlib.crc32(ascii(entity.type).encode()) % 360
        style = (
            f"padding: .1em .25em; border-radius: .25em; color: #000; "
            f"background: hsl({hue}, 85%, 86%); border: 1px solid hsl({hue}, 55%, 62%)"
        )
        name = f' <b style="font-size: .7em">{escaped(entity.type)}</b>' * named
        return f'<mark style="{style}" title="{tooltip(entity)}">', f"{name}</mark>"

    intent = f"\n<small>Intent: {label}</small>" if (label := intent_label(record)) else ""
    # The classes keep a text's dollar signs from being set as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" dir="auto" '
        f'style="white-space: pre-wrap; line-height: 2">{marked(record, tags)}{intent}</div>'
    )


def tooltip(entity: Entity) -> str:
    """Returns the entity's type, confidence and concept ids, escaped."""
    score = [] if entity.score is None else [f"confidence {entity.score:.2f}"]
    return escaped(", ".join([entity.type, *score, *entity.concepts]))


def intent_label(record: Record) -> str:
    """Returns the record's intent with any confidence, escaped, or nothing if it has none."""
    intent, score = shown_intent(record), record.intent_score
    return escaped(intent + (f" {score:.2f}" if isinstance(score, float) else "")) if intent else ""


def escaped(text: str) -> str:
    """Returns HTML that shows the text, in an element or in a quoted attribute."""
    return html.escape(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
