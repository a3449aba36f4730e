"""Finds the command, parses its flags and reports errors."""

import atexit
import dataclasses
import gc
import io
import logging
import os
import pkgutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from absl import flags

from debias_jax.commands import COMMANDS, HEADINGS
from debias_jax.config import process
from debias_jax.config.settings import Settings, kind_of
from debias_jax.corpus.files import NO_ROOM, STDIN, STDOUT_NAME, check_apart, expand, writing_to
from debias_jax.errors import InputError, full_install

Field = dataclasses.Field[Any]

_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_multi_string,
}
_HELP = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
# The flags that name files.
_READ = ("input", "train", "dev", "test", "predictions", "personal_db", "project")
# These may name something else too, such as a model's folder or its name on the hub.
_PERHAPS_READ = ("dictionary", "baseline", "labels")
_WRITTEN = ("output", "html")
_COLUMNS = 80
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> NoReturn:
    """The `debias-jax` entry point."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    process.tune_malloc()
    process.switch_off_telemetry()
    # Importing JAX makes a host of objects, which the collector would walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    _log_to_stderr()
    try:
        # Whatever writes a file names it, so any other lack of room is that of standard output.
        with writing_to(STDOUT_NAME):
            _dispatch(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has left.
        _abandon_stdout()
        return 141
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        if error.filename == STDOUT_NAME:
            _abandon_stdout()
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        print(cause + " Free some space." * (error.errno in NO_ROOM), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _abandon_stdout() -> None:
    """Keeps the flush at exit from complaining too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(arguments: Sequence[str]) -> None:
    name, *rest = arguments or ["help"]
    if name in {*_HELP, "help"}:
        print(_help(rest[0], full=False) if rest and rest[0] in COMMANDS else _overview())
        return
    if name not in COMMANDS:
        raise InputError(f"{name!r} is no command. Choose from {', '.join(COMMANDS)}.")
    if _HELP & set(rest):
        print(_help(name, full="--helpfull" in rest))
        return
    chosen = _parse(name, rest)
    _check_files(name, {key: v for part in chosen for key, v in vars(part).items() if v})
    with full_install(f"`debias-jax {name}`"):
        said = pkgutil.resolve_name(f"{__package__}.{COMMANDS[name].function}")(*chosen)
    if said:
        print(said)


def _parse(name: str, arguments: Sequence[str]) -> list[Settings]:
    """Returns one instance of each of the command's settings classes."""
    values, classes = flags.FlagValues(), COMMANDS[name].settings
    for field in _fields(*classes).values():
        kind = tuple if field.metadata["parse"] else kind_of(field)
        _DEFINERS[kind](field.name, field.default, "", flag_values=values)
    remedy = f"See `debias-jax {name} --helpfull`."
    try:
        _, *stray = values([name, *arguments])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None
    if stray:
        raise InputError(
            f"{stray[0]!r} belongs to no flag. Write --flag=value, and join several files with "
            f"commas or quote their glob. {remedy}"
        )
    given = {key: values[key].value for key in values if values[key].present}
    return [kind.among(given) for kind in classes]


def _check_files(name: str, given: Mapping[str, Any]) -> None:
    """Raises if the command would read standard input twice, or write over a file that it reads."""
    piped = [f"--{key}" for key, value in given.items() if type(value) is tuple and STDIN in value]
    if len(piped) > 1:
        raise InputError(f"{' and '.join(piped)} cannot share standard input. Give one a file.")
    for output in given.keys() & {*_WRITTEN, *(["bias_table"] if name == "inspect" else [])}:
        check_apart([path for key in _READ for path in given.get(key, ())], given[output])
        others = (path for key in _PERHAPS_READ for path in given.get(key, ()))
        check_apart([path for path in others if _names_files(path)], given[output])


def _names_files(path: str) -> bool:
    try:
        return not Path(path).is_dir() and bool(expand([path]))
    except InputError:
        return False


def _overview() -> str:
    rows = "".join(f"  {name:<9} {_first_sentence(c.about)}\n" for name, c in COMMANDS.items())
    return f"Usage: debias-jax COMMAND --flag=value\n\n{rows}\nEach command has its own --help."


def _help(name: str, *, full: bool) -> str:
    """Returns one screen with the main flags or, if `full`, every flag under its heading."""
    command = COMMANDS[name]
    after = f", after that of `{command.after}`" if command.after else ""
    examples = textwrap.indent("\n".join(command.examples), "  ")
    parts = [_fill(command.about), f"Example{after}:\n{examples}"]
    if full:
        for heading, fields in flag_groups(name).items():
            rows = (f"  {spelt(f)}\n{_fill(meaning(f), ' ' * 6)}" for f in fields)
            parts.append("\n".join([f"{heading}:", *rows]))
        return "\n\n".join([*parts, "--flagfile=FILE reads more flags from a file."])
    known = _fields(*command.settings)
    shown = [known[flag] for flag in command.main_flags.split()]
    width = max(len(field.name) for field in shown) + 2
    rows = (_fill(meaning(f, brief=True), f"  --{f.name:<{width}}") for f in shown)
    parts.append("\n".join(["Main flags, written --flag=value:", *rows]))
    return "\n\n".join([*parts, "--helpfull explains every flag, with its default."])


def flag_groups(name: str) -> dict[str, list[Field]]:
    """Returns the command's flags by heading. In each group, the main ones come first."""
    command, own = COMMANDS[name], f"Flags of {name}"
    groups: dict[str, list[Field]] = {heading: [] for heading in (own, *HEADINGS.values())}
    bases = [base for base in HEADINGS if any(issubclass(c, base) for c in command.settings)]
    bases.sort(key=lambda base: len(_fields(base)))
    fields = _fields(*command.settings)
    for flag in dict.fromkeys([*command.main_flags.split(), *fields]):
        heading = next((HEADINGS[base] for base in bases if flag in _fields(base)), own)
        groups[heading].append(fields[flag])
    return {heading: group for heading, group in groups.items() if group}


def spelt(field: Field) -> str:
    """Returns the flag with its default, if it has one to show."""
    default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    shown = default is not None and default is not False and default != ""
    return f"--{field.name}={default}" if shown else f"--{field.name}"


def meaning(field: Field, *, brief: bool = False) -> str:
    """Returns the flag's help, or only its first sentence, and its choices."""
    text, choices = str(field.metadata["help"]), field.metadata["choices"]
    text = _first_sentence(text) if brief else text
    return f"{text} One of: {', '.join(choices)}." if choices else text


def _first_sentence(text: str) -> str:
    return text.partition(". ")[0].rstrip(".") + "."


def _fields(*classes: type[Settings]) -> dict[str, Field]:
    return {field.name: field for settings in classes for field in dataclasses.fields(settings)}


def _fill(text: str, lead: str = "") -> str:
    return textwrap.fill(
        text,
        _COLUMNS,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )


class _Stderr(logging.Handler):
    """Looks standard error up at each line, since a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr, flush=True)


def _log_to_stderr() -> None:
    logger = logging.getLogger("debias_jax")
    logger.handlers = [_Stderr()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
