"""Draws a table of results."""

import textwrap
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from debias_jax.corpus.files import writing_to
from debias_jax.workflows.report.results import Results
from debias_jax.workflows.sweep.columns import heading

_MEAN, _SEED = "#1e3a8a", "#94a3b8"


def draw(table: Results, path: Path) -> None:
    """Writes the plot that the table's `plot` asks for."""
    # A name with two dollar signs is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.color": "0.9"}):
        figure = _lines(table) if table.spec.plot == "lines" else _points(table)
        figure.suptitle(table.title)
        width = int(15 * figure.get_figwidth())
        figure.supxlabel(textwrap.fill(table.note, width), fontsize=8, color="0.3")
        with writing_to(path):
            figure.savefig(path, dpi=130)


def _points(table: Results) -> Figure:
    """A panel for each score: each seed, and the mean with its standard deviation."""
    size = 2.5 + 1.8 * len(table.columns), 1.9 + 0.35 * len(table.rows)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(table.columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, table.columns, strict=True):
        for place, row in enumerate(table.rows.values()):
            if cell := row.get(column):
                seeds = list(cell.values.values())
                axes.plot(seeds, [place + 0.2] * len(seeds), ".", color=_SEED)
                axes.errorbar(cell.mean, place, xerr=cell.deviation, fmt="o", color=_MEAN)
        axes.set_xlabel(f"{heading(column)} (%)")
    panels[0].set_yticks(range(len(table.rows)), list(table.rows))
    panels[0].set_ylim(len(table.rows) - 0.4, -0.6)
    return figure


def _lines(table: Results) -> Figure:
    """A line for each row, across the scores."""
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes, lines = figure.subplots(), []
    for index, row in enumerate(table.rows.values()):
        places = [place for place, column in enumerate(table.columns) if column in row]
        colour = matplotlib.colormaps["viridis"](index / len(table.rows))
        lines += axes.plot(places, [cell.mean for cell in row.values()], "o-", color=colour)
    names = list(map(heading, table.columns))
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_ylabel("Mean over seeds (%)")
    figure.legend(lines, list(table.rows), loc="outside right center", frameon=False)
    return figure
