"""Writes records as a page that loads nothing, with a legend and filters."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path

from debias_jax.corpus.citation import citation
from debias_jax.corpus.files import STDIN
from debias_jax.corpus.highlight import Tags, escaped, intent_label, marked, tooltip
from debias_jax.corpus.intents import shown_intent
from debias_jax.corpus.record import Entity, Record

_TOP = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>
{style}</style>
<h1>{title}</h1>
<ol id="records">
"""
# The totals are known last, so the form stands after the records, and its style lifts it.
_BOTTOM = """</ol>
<form id="filters" autocomplete="off">
<div id="legend" role="group" aria-label="Types">{legend}</div>
<input type="search" name="search" placeholder="Search the texts and ids" aria-label="Search">
{intents}<button type="reset">Clear</button>
<small role="status">Showing <span id="shown">{count:,}</span> of {count:,} records.
Tick a type to see only the records that have it.</small>
</form>
<script>
{script}</script>
</html>
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_INPUTS_NAMED = 3
# The golden angle keeps each hue far from all before it.
_FIRST_HUE, _HUE_STEP = 205, 137.5


def _text(row: int, record: Record, tags: Tags) -> str:
    return f'<p dir="auto">{marked(record, tags)}</p>'


def page(
    records: Iterable[Record],
    inputs: Sequence[str] = (),
    *,
    subject: str = "Entities",
    body: Callable[[int, Record, Tags], str] = _text,
) -> Iterator[str]:
    """Yields the page in pieces, as the records come. Its title names the subject and the inputs.

    Args:
        body: Gives the HTML of the record in a row, from 0. Its first paragraph is searched.
    """
    title = escaped(_title(subject, inputs))
    yield _TOP.format(policy=_POLICY, title=title, style=_asset("page.css"))
    types, intents, count = collections.Counter[str](), collections.Counter[str](), 0
    hues: dict[str, int] = collections.defaultdict(
        lambda: round(_FIRST_HUE + _HUE_STEP * len(hues)) % 360
    )
    for count, record in enumerate(records, 1):
        types.update(entity.type for entity in record.entities)
        facet = badge = ""
        if intent := shown_intent(record):
            intents[intent] += 1
            facet = f' data-intent="{escaped(intent)}"'
            badge = f' <bdi class="intent">{intent_label(record)}</bdi>'
        name = f'<bdi class="id">{escaped(citation(record, count - 1))}</bdi>'
        text = body(count - 1, record, functools.partial(_tags, hues))
        yield f"<li{facet}><small>{name}{badge}</small>{text}</li>\n"
    legend = (
        f'<label style="--hue: {hues[name]}"><input type="checkbox" value="{escaped(name)}">'
        f"<bdi>{escaped(name)}</bdi> <small>{total:,}</small></label>\n"
        for name, total in types.most_common()
    )
    yield _BOTTOM.format(
        legend="".join(legend), intents=_menu(intents), count=count, script=_asset("page.js")
    )


def _title(subject: str, inputs: Sequence[str]) -> str:
    names = [Path(path).name for path in inputs if path != STDIN and Path(path).name]
    more = f" and {len(names) - _INPUTS_NAMED} more" * (len(names) > _INPUTS_NAMED)
    return f"{subject} in {', '.join(names[:_INPUTS_NAMED])}{more}" if names else subject


def _tags(hues: dict[str, int], entity: Entity, named: bool) -> tuple[str, str]:
    name = f' data-type="{escaped(entity.type)}"' * named
    return f'<mark style="--hue: {hues[entity.type]}"{name} title="{tooltip(entity)}">', "</mark>"


def _menu(intents: collections.Counter[str]) -> str:
    options = "".join(
        f'<option value="{escaped(name)}">{escaped(name)} ({total:,})</option>'
        for name, total in sorted(intents.items())
    )
    start = '<select name="intent" aria-label="Intent"><option value="">All intents</option>'
    return f"{start}{options}</select>\n" if intents else ""


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
