"""One self-contained HTML page of scores, plots and errors."""

import base64
import bisect
import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

import jinja2

from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.scoring import plots, summary
from debias_jax.scoring.counts import identity
from debias_jax.scoring.lengths import LENGTHS, length_of
from debias_jax.scoring.mistakes import KINDS, Mistake
from debias_jax.scoring.nesting import SpanIndex
from debias_jax.scoring.report import Outcome, Report
from debias_jax.scoring.tables import percent, visible

# The most characters shown on each side of an error, since a file may have no sentence breaks.
_CONTEXT = 300
_SPACES = str.maketrans("\t\r\n", "   ")


@dataclasses.dataclass(frozen=True)
class _Error:
    """A mistake as the page lists it.

    Attributes:
        pieces: Its sentence, as pairs of a text and the classes that mark it.
        facets: Its values for each filter.
        within: The shortest gold mention that holds its subject, if any.
    """

    mistake: Mistake
    pieces: list[tuple[str, str]]
    facets: dict[str, list[str]]
    within: Entity | None


def write_page(
    stream: TextIO, report: Report, outcome: Outcome, sources: Mapping[str, str]
) -> None:
    """Writes the page. `sources` names what was scored, by role."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters.update(percent=percent, label=summary.label, commas="{:,}".format)
    drawn = {"lengths": plots.length_plot(report)}
    if "partitions" in report:
        drawn["partitions"] = plots.partition_plot(report)
    types = {name: name for name in report["types"]}
    filters = {
        "kind": ("Kind", {kind: summary.label(kind) for kind in KINDS}),
        "gold": ("Gold type", types),
        "predicted": ("Predicted type", types),
        "partition": ("Partition", {name: summary.label(name) for name in outcome.partitions}),
        "length": ("Words", {name: name for name in LENGTHS}),
    }
    page = environment.get_template("page.html.jinja").generate(
        report=report,
        sources=sources,
        headline=summary.headline(report),
        caveats=summary.caveats(report),
        scores=summary.SCORES,
        tables=summary.tables(report),
        plots={name: base64.b64encode(svg).decode() for name, svg in drawn.items()},
        confusion=confusion(report, outcome.mistakes),
        filters={name: entry for name, entry in filters.items() if entry[1]},
        errors=_errors(outcome),
        error_count=len(outcome.mistakes),
    )
    stream.writelines(page)


def confusion(report: Report, mistakes: Sequence[Mistake]) -> list[list[int]]:
    """Returns a row for each gold type, then one of spurious predictions.

    The columns are the types predicted on the exact span, then wrong boundaries, then misses. So a
    gold type's row adds up to its support.
    """
    places = {name: place for place, name in enumerate(report["types"])}
    last = len(places)
    cells = collections.Counter({(n, n): report["types"][t]["correct"] for t, n in places.items()})
    for mistake in mistakes:
        row = places[mistake.gold.type] if mistake.gold else last
        column = {"wrong_boundary": last, "missed": last + 1}.get(mistake.kind)
        cells[row, places[mistake.predicted[0].type] if column is None else column] += 1
    return [[cells[row, column] for column in range(last + 2)] for row in range(last + 1)]


def _printable(value: Any) -> Any:
    # Markup is a subclass of str, and is already escaped.
    return visible(value) if type(value) is str else value


def _errors(outcome: Outcome) -> Iterator[_Error]:
    for _, group in itertools.groupby(outcome.mistakes, key=lambda mistake: id(mistake.record)):
        mistakes = list(group)
        record = mistakes[0].record
        starts, partitions = _sentence_starts(record), outcome.partitions_in(record)
        gold = SpanIndex(record.entities)
        for mistake in mistakes:
            facets = {
                "kind": [mistake.kind],
                "gold": [mistake.gold.type] if mistake.gold else [],
                "predicted": [entity.type for entity in mistake.predicted],
                "partition": list(partitions[identity(mistake.gold)]) if mistake.gold else [],
                "length": [length_of(record, mistake.subject)],
            }
            within = next(reversed(gold.around(mistake.subject)), None)
            yield _Error(mistake, _pieces(mistake, starts), facets, within)


def _sentence_starts(record: Record) -> list[int]:
    """Returns where each sentence starts, and then where the text ends."""
    later = Splitter().sentences(record)[1:]
    return [0, *(words[0][0] for words in later), len(record.text)]


def _pieces(mistake: Mistake, starts: Sequence[int]) -> list[tuple[str, str]]:
    spans = [(entity, "predicted") for entity in mistake.predicted]
    if mistake.gold:
        spans.insert(0, (mistake.gold, "gold"))
    edges = sorted({edge for entity, _ in spans for edge in (entity.start, entity.end)})
    opening = starts[bisect.bisect_right(starts, edges[0]) - 1]
    closing = starts[bisect.bisect_left(starts, edges[-1])]
    start, end = max(opening, edges[0] - _CONTEXT), min(closing, edges[-1] + _CONTEXT)
    pieces = [
        (
            mistake.record.text[a:b].translate(_SPACES),
            " ".join({role: 0 for entity, role in spans if entity.start <= a < entity.end}),
        )
        for a, b in itertools.pairwise([start, *edges, end])
    ]
    return [("…" * (start > opening), ""), *pieces, ("…" * (end < closing), "")]
