"""Turns settings classes into absl flags, and parsed flags back into settings."""

import dataclasses
from typing import Any

from absl import flags

from debias_jax.config.settings import Settings, SettingsT, kind_of

_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_multi_string,
}


def define(values: flags.FlagValues, settings: type[Settings]) -> None:
    """Defines one flag for each field."""
    for field in dataclasses.fields(settings):
        _DEFINERS[kind_of(field)](field.name, field.default, "", flag_values=values)


def describe(settings: type[Settings]) -> list[tuple[str, str]]:
    """Returns each flag, spelt with its default, and its help."""
    rows = []
    for field in dataclasses.fields(settings):
        default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        spelling = f"--{field.name}"
        if default is not None and default is not False and default != "":
            spelling += f"={default}"
        choices = field.metadata["choices"]
        options = f" One of: {', '.join(choices)}." if choices else ""
        rows.append((spelling, field.metadata["help"] + options))
    return rows


def collect(values: flags.FlagValues, settings: type[SettingsT]) -> SettingsT:
    """Builds the settings from the flags that were given."""
    names = [field.name for field in dataclasses.fields(settings)]
    return settings(**{name: values[name].value for name in names if values[name].present})
