"""One self-contained HTML page of scores, plots and errors."""

import base64
import collections
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

import jinja2

from debias_jax.scoring import plots, summary
from debias_jax.scoring.error_groups import WRONG_INTENT, error_groups
from debias_jax.scoring.lengths import LENGTHS
from debias_jax.scoring.mistakes import KINDS, Mistake
from debias_jax.scoring.report import Outcome, Report
from debias_jax.scoring.tables import percent, visible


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
    groups = error_groups(outcome)
    kinds = [*KINDS, *[WRONG_INTENT] * outcome.has_intents]
    intents = {error.intents[0] for group in groups for error in group}
    filters = {
        "kind": ("Kind", {kind: summary.label(kind) for kind in kinds}),
        "gold": ("Gold type", types),
        "predicted": ("Predicted type", types),
        "partition": ("Partition", {name: summary.label(name) for name in outcome.partitions}),
        "length": ("Words", {name: name for name in LENGTHS}),
        "intent": ("Gold intent", {name: name for name in sorted(filter(None, intents))}),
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
        groups=groups,
        error_count=sum(map(len, groups)),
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
