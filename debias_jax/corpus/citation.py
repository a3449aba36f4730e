"""How a page names a record, so that its reader can find it in their own data."""

import re

from debias_jax.corpus.record import Record


def citation(record: Record, row: int) -> str:
    """Returns the user's id, or else `file:line` without the folder, or else the row from 0."""
    if record.id not in (None, ""):
        return f"id {record.id}"
    return re.split(r"[/\\]", record.origin)[-1] or f"row {row}"
