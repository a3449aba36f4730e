"""The page's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from debias_jax.scoring.report import Report
from debias_jax.scoring.summary import SCORES, label

_INK = "#334155"
_COLOURS = {"precision": "#e69f00", "recall": "#56b4e9", "f1": "#1e3a8a"}


def partition_plot(report: Report) -> bytes:
    """Draws recall in each partition, with its interval if there is one."""
    groups = report["partitions"]
    intervals = report.get("intervals", {}).get("partitions", {})
    names = [label(name).replace(" ", "\n") for name in groups]
    axes = _axes("Recall (%)", names, list(groups.values()))
    for place, (name, group) in enumerate(groups.items()):
        if not group["support"]:
            continue
        recall = top = 100 * group["recall"]
        axes.bar(place, recall, width=0.55, color=_COLOURS["recall"])
        if name in intervals:
            low, top = (100 * end for end in intervals[name]["recall"])
            axes.plot([place, place], [low, top], color=_INK, marker="_", markersize=10)
        axes.text(place, max(top, recall) + 2, f"{recall:.1f}", ha="center", color=_INK)
    return _svg(axes)


def length_plot(report: Report) -> bytes:
    """Draws precision, recall and F1 at each entity length."""
    groups = list(report["lengths"].values())
    axes = _axes("Score (%)", list(report["lengths"]), groups)
    width = 0.26
    for shift, (key, name) in enumerate(SCORES.items(), -1):
        places = [place + shift * width for place in range(len(groups))]
        heights = [100 * group[key] for group in groups]
        axes.bar(places, heights, width=width, color=_COLOURS[key], label=name)
    axes.set_xlabel("Words in the entity", color=_INK)
    axes.legend(ncols=3, frameon=False, loc="upper right", borderaxespad=-0.6, labelcolor=_INK)
    return _svg(axes)


def _axes(quantity: str, names: Sequence[str], groups: Sequence[Mapping[str, Any]]) -> Axes:
    axes = Figure(figsize=(6, 3.2), layout="constrained").subplots()
    ticks = [f"{name}\nn={group['support']:,}" for name, group in zip(names, groups, strict=True)]
    axes.set_xticks(range(len(ticks)), ticks, fontsize=9)
    axes.set(xlim=(-0.6, len(ticks) - 0.4), ylim=(0, 112), yticks=range(0, 101, 25), axisbelow=True)
    axes.set_ylabel(quantity, color=_INK)
    axes.grid(axis="y", color="#e2e8f0")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor=_INK)
    return axes


def _svg(axes: Axes) -> bytes:
    stream = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    # With a fixed salt and no date, the same scores give the same page.
    with matplotlib.rc_context({"svg.hashsalt": "debias-jax"}):
        axes.figure.savefig(stream, format="svg", metadata={"Date": None})
    return stream.getvalue()
