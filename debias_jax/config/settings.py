"""Dataclass fields that carry their own help and limits, so flags and the API share both.

In Python, records, rows or a table may stand in a field that names files.
"""

import dataclasses
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, Self

from debias_jax.errors import InputError

SettingsT = typing.TypeVar("SettingsT", bound="Settings")

WANTED = "Give paths, Records, a pandas DataFrame or a Hugging Face Dataset."


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    minimum: float = -math.inf,
    maximum: float = math.inf,
    parse: Callable[[Any, str], Any] | None = None,
    if_missing: str = "",
) -> Any:
    """Declares a field of a `Settings` class.

    Args:
        help: Its first sentence must stand alone, since `--help` shows no more.
        parse: Takes a value and the field's name, in place of the checks of the field's type.
        if_missing: The remedy for leaving the field empty, which makes it a required one.
    """
    metadata = {"help": help, "choices": choices, "minimum": minimum, "maximum": maximum}
    metadata |= {"parse": parse, "if_missing": if_missing}
    return dataclasses.field(default=default, metadata=metadata)


def kind_of(field: dataclasses.Field[Any]) -> type:
    """Returns str, int, float, bool or tuple: the field's type without its `| None`."""
    hint: Any = field.type
    if isinstance(hint, types.UnionType):
        hint = typing.get_args(hint)[0]
    return typing.cast(type, typing.get_origin(hint) or hint)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Normalises and checks every `setting` once, on construction.

    A tuple field also takes one path, a string of comma-separated items, or a mapping.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field, value))
            if (remedy := field.metadata["if_missing"]) and not getattr(self, field.name):
                raise InputError(f"--{field.name} is missing. {remedy}")

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Builds the settings from the values that are theirs, and passes over the others."""
        return cls(**{f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values})

    def part(self, kind: type[SettingsT]) -> SettingsT:
        """Returns only the settings of one of this class's bases."""
        return kind.among(vars(self))

    def changed(self) -> dict[str, Any]:
        """Returns the settings that are not at their defaults."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def to_json(self) -> dict[str, Any]:
        """Returns the settings by name. Data that stands among paths is only described."""
        return {k: tuple(map(str, v)) if isinstance(v, tuple) else v for k, v in vars(self).items()}


def split_items(value: Any) -> tuple[str, ...]:
    """Flattens a path, a comma-separated string or a sequence of them. A real path stays whole."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return tuple(item for part in value for item in split_items(part))
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"A {type(value).__name__} was given in place of a path or a name.")
    text = os.fspath(value)
    if os.path.lexists(text):
        return (text,)
    return tuple(item.strip() for item in text.split(",") if item.strip())


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, limits = kind_of(field), field.metadata
    if parse := limits["parse"]:
        return parse(value, field.name)
    if kind is tuple and isinstance(value, Mapping):
        value = tuple(f"{old}={new}" for old, new in value.items())
    elif kind is tuple and isinstance(value, str | os.PathLike | Sequence):
        value = split_items(value)
    elif kind is str and isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif kind is float and isinstance(value, numbers.Real):
        value = float(value)
    elif kind is int and isinstance(value, numbers.Integral):
        value = int(value)
    given = f"--{field.name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
    if not isinstance(value, kind):
        raise InputError(f"{given} has the wrong type. Give a value of type {kind.__name__}.")
    if limits["choices"]:
        chosen = tuple(
            str(item).lower() for item in (value if isinstance(value, tuple) else [value])
        )
        if not set(chosen) <= set(limits["choices"]):
            raise InputError(f"{given} is unknown. Choose from {', '.join(limits['choices'])}.")
        return chosen if kind is tuple else chosen[0]
    if isinstance(value, int | float):
        if not math.isfinite(value):
            raise InputError(f"{given} is not a finite number.")
        if value < limits["minimum"]:
            raise InputError(f"{given} is too small. Give at least {limits['minimum']}.")
        if value > limits["maximum"]:
            raise InputError(f"{given} is too large. Give at most {limits['maximum']}.")
    return value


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
        return all(map(_is_source, item)) or all(hasattr(one, "entities") for one in item)
    return isinstance(item, str | os.PathLike | InMemory) or is_table(item)
