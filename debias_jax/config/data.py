"""Data that a program gives in place of files: records, rows or a table."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from debias_jax.config.settings import split_items
from debias_jax.errors import InputError

WANTED = "Give paths, Records, a pandas DataFrame or a Hugging Face Dataset."


@dataclasses.dataclass(frozen=True, eq=False)
class InMemory:
    """Stands among paths. As a string it tells the data's kind and size, and nothing of its text.

    Attributes:
        name: The argument that gave it, as messages name it.
    """

    name: str
    rows: Any = dataclasses.field(repr=False)

    def __str__(self) -> str:
        size = f" of {len(self.rows):,} rows" if isinstance(self.rows, Sized) else ""
        return f"<{type(self.rows).__name__}{size}>"


Data = str | InMemory


def is_table(value: object) -> bool:
    """Whether it has columns, as the tables of pandas, datasets, Arrow, Polars and Spark do."""
    return hasattr(type(value), "columns") or hasattr(type(value), "column_names")


def data_items(value: Any, name: str) -> tuple[Data, ...]:
    """Is `split_items` for an argument that takes data too. An iterator is read here, once."""
    if isinstance(value, InMemory):
        return (value,)
    if isinstance(value, str | os.PathLike):
        return split_items(value)
    if isinstance(value, Mapping):
        raise InputError(
            f'`{name}` is a {type(value).__name__}. Give one split of it, such as data["train"], '
            "or make a DataFrame of its columns."
        )
    if is_table(value):
        return (InMemory(name, value),)
    if hasattr(value, "entities"):
        return (InMemory(name, [value]),)
    if not isinstance(value, Iterable) or isinstance(value, bytes):
        raise InputError(f"`{name}` is empty or of the wrong type. {WANTED}")
    items = list(value)
    if not items and not isinstance(value, Sequence):
        raise InputError(f"`{name}` is empty, or was read before. {WANTED}")
    if not all(map(_is_source, items)):
        return (InMemory(name, items),)
    return tuple(one for n, item in enumerate(items) for one in data_items(item, f"{name}[{n}]"))


def _is_source(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return all(map(_is_source, item))
    return isinstance(item, str | os.PathLike | InMemory) or is_table(item)
