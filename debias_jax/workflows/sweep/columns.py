"""The names under which a sweep keeps scores, and a table shows them."""

import re
from collections.abc import Mapping
from typing import Any

from debias_jax.scoring.summary import SCORES

_PARTITIONS = ("mem", "unseen", "syn", "con", "inner")
_INTENTS = "intents.accuracy"
NAME = re.compile(
    rf"{'|'.join(_PARTITIONS)}|{re.escape(_INTENTS)}|"
    r"((surface|types\..+|lengths\.([1-7]|8\+))\.)?(precision|recall|f1)"
)


def flattened(report: Mapping[str, Any], *, detail: bool) -> dict[str, float]:
    """Returns the scores of `evaluate`'s report. `detail` adds those of each type and length."""
    groups = {"": report["overall"], "surface.": report["surface"]}
    for section in ("types", "lengths") if detail else ():
        groups |= {f"{section}.{name}.": group for name, group in report[section].items()}
    found = {p + key: g[key] for p, g in groups.items() if g["support"] for key in SCORES}
    found |= {name: g["recall"] for name, g in report.get("partitions", {}).items() if g["support"]}
    if "intents" in report:
        found[_INTENTS] = report["intents"]["accuracy"]
    return {name: round(value, 5) for name, value in found.items()}


def heading(column: str) -> str:
    """Returns a column's name as a table shows it."""
    if column in _PARTITIONS:
        return column.capitalize()
    if column == _INTENTS:
        return "Intent accuracy"
    group, _, score = column.rpartition(".")
    section, _, name = group.partition(".")
    prefix = {"surface": "Surface", "lengths": f"Length {name}"}.get(section, name)
    return f"{prefix} {SCORES[score]}".strip()
