"""Plots a report of `benchmark.py --json`: `python experiments/speed/plot.py REPORT PICTURE`."""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

# Each system's name, the start of its contenders' names, and its marker.
_SYSTEMS = (
    ("debias-jax, run", "predict_bulk", "C0", "o"),
    ("debias-jax, int8", "predict_tuned", "C0", "D"),
    ("Hugging Face's pipeline", "pipeline_batch_", "C1", "s"),
    ("Tuned ONNX Runtime", "onnx_batch_", "C2", "^"),
    ("spaCy", "spacy", "C3", "v"),
)
_SCORES = {"f1": "F1", "unseen_recall": "Recall on unseen names"}


def plot(report: dict[str, Any]) -> Figure:
    """Of a system's batch sizes, the fastest is shown."""
    corpora = report["corpora"]
    figure = Figure((3.2 * len(corpora), 5.6), layout="constrained")
    grid = figure.subplots(len(_SCORES), len(corpora), sharex=True, squeeze=False)
    for column, (corpus, part) in zip(grid.T, corpora.items(), strict=True):
        column[0].set_title(corpus)
        column[-1].set_xlabel("Words a second")
        for label, key, colour, marker in _SYSTEMS:
            rows = [
                row
                for name, row in part["scores"].items()
                if name == key or (key.endswith("_") and name.startswith(key))
            ]
            if not rows:
                continue
            best = max(rows, key=lambda row: row["words_per_second"])
            for axes, score in zip(column, _SCORES, strict=True):
                point = best["words_per_second"], best[score]
                axes.scatter(*point, label=label, color=colour, marker=marker, zorder=3)
        for axes in column:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.margins(0.15)
            axes.grid(color="0.9", which="both")
    for axes, label in zip(grid[:, 0], _SCORES.values(), strict=True):
        axes.set_ylabel(label)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


if __name__ == "__main__":
    plot(json.loads(Path(sys.argv[1]).read_bytes())).savefig(sys.argv[2], dpi=100)
