"""Dataclass fields that carry their own help and limits, so flags and the API share both."""

import dataclasses
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from debias_jax.errors import InputError

SettingsT = typing.TypeVar("SettingsT", bound="Settings")


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    minimum: float = -math.inf,
    maximum: float = math.inf,
    parse: Callable[[Any, str], Any] | None = None,
) -> Any:
    """Declares a field of a `Settings` class.

    Args:
        parse: Takes a value and the field's name, in place of the checks of the field's type.
    """
    metadata = {"help": help, "choices": choices, "minimum": minimum, "maximum": maximum}
    return dataclasses.field(default=default, metadata=metadata | {"parse": parse})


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

    def part(self, kind: type[SettingsT]) -> SettingsT:
        """Returns only the settings of one of this class's bases."""
        return kind(**{field.name: getattr(self, field.name) for field in dataclasses.fields(kind)})

    def to_json(self) -> dict[str, Any]:
        """Returns the settings by name. Data that stands among paths is only described."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {k: tuple(map(str, v)) if isinstance(v, tuple) else v for k, v in values.items()}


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
