"""Writes records as a page of text with the entities highlighted."""

import collections
import html
import itertools
import zlib
from collections.abc import Iterable, Iterator

import regex

from debias_jax.corpus.record import Entity, Record

_TOP = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { max-width: 55rem; margin: 2rem auto; padding: 0 1rem; font: 16px/1.9 system-ui, sans-serif }
li { padding: .4rem 0; border-top: 1px solid #e2e8f0 }
p { margin: 0; min-height: 1lh; white-space: pre-wrap; overflow-wrap: anywhere }
small { color: #526075 }
mark {
  padding: .1em .25em; border-radius: .25em;
  background: hsl(var(--hue) 85% 86%); box-shadow: inset 0 0 0 1px hsl(var(--hue) 55% 62%)
}
mark[data-type]::after {
  content: attr(data-type); margin-inline-start: .35em; font: 700 .7em system-ui
}
mark:has(mark) { padding-block: .3em }
mark:has(mark mark) { padding-block: .5em }
p:has(mark mark) { line-height: 2.5 }
</style>
<ol>
"""
# A browser would drop these, or draw them as nothing.
_CONTROL = regex.compile(r"[\p{Cc}--[\t\n\r]]", regex.V1)


def highlighted(records: Iterable[Record]) -> Iterator[str]:
    """Yields the page in pieces. It has no script, and loads nothing."""
    yield _TOP
    for record in records:
        name = "" if record.id is None else f"<small>{_text(str(record.id))}</small>"
        if record.intent_score is not None:
            name += f" <small>{_text(str(record.intent))}</small>"
        yield f'<li>{name}<p dir="auto">{_marked(record)}</p></li>\n'
    yield "</ol>\n"


def _marked(record: Record) -> str:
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
        pieces.append(_text(record.text[start:end]))
        depth = next((n for n, (entity, _) in enumerate(opened) if entity.end == end), len(opened))
        closed, opened = opened[depth:], opened[:depth]
        for entity, place in closed:
            pieces[place] = _start_tag(entity, named=entity.end == end)
            pieces.append("</mark>")
        waiting.extendleft(entity for entity, _ in reversed(closed) if entity.end > end)
    return "".join(pieces)


def _start_tag(entity: Entity, *, named: bool) -> str:
    hue, kind = zlib.crc32(ascii(entity.type).encode()) % 360, _text(entity.type)
    title = kind if entity.score is None else f"{kind}, confidence {entity.score:.2f}"
    name = f' data-type="{kind}"' if named else ""
    return f'<mark style="--hue: {hue}"{name} title="{title}">'


def _text(text: str) -> str:
    return html.escape(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
