"""Writes records as a page of text with the entities highlighted."""

import html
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
mark { padding: .1em .25em; border-radius: .25em; background: hsl(var(--hue) 85% 86%) }
mark::after { content: attr(data-type); margin-inline-start: .35em; font: 700 .7em system-ui }
</style>
<ol>
"""
# A browser would drop these, or draw them as nothing.
_CONTROL = regex.compile(r"[\p{Cc}--[\t\n\r]]", regex.V1)


def highlighted(records: Iterable[Record]) -> Iterator[str]:
    """Yields the page in pieces. It has no script, and loads nothing."""
    yield _TOP
    for record in records:
        pieces, end = [], 0
        for entity in record.entities:
            pieces += [_text(record.text[end : entity.start]), _mark(entity)]
            end = entity.end
        name = "" if record.id is None else f"<small>{_text(str(record.id))}</small>"
        yield f'<li>{name}<p dir="auto">{"".join(pieces)}{_text(record.text[end:])}</p></li>\n'
    yield "</ol>\n"


def _mark(entity: Entity) -> str:
    hue, kind = zlib.crc32(ascii(entity.type).encode()) % 360, _text(entity.type)
    title = kind if entity.score is None else f"{kind}, confidence {entity.score:.2f}"
    return (
        f'<mark style="--hue: {hue}" data-type="{kind}" title="{title}">{_text(entity.text)}</mark>'
    )


def _text(text: str) -> str:
    return html.escape(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
