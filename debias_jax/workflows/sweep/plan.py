"""Reads a sweep's config file into jobs. Every mistake in it shows before any training."""

import contextlib
import dataclasses
import difflib
import hashlib
import itertools
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from xopen import xopen

from debias_jax.config.settings import Settings, split_items
from debias_jax.config.sweep import Control, SweepOptions, TableSpec, TestVariant, names_in
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.datasets import catalogue
from debias_jax.corpus.files import expand
from debias_jax.errors import InputError
from debias_jax.workflows.sweep import columns

SettingsT = TypeVar("SettingsT", bound=Settings)
Flags = dict[str, Any]

_SECTIONS = ("seeds", "settings", "datasets", "systems", "tests", "tables", "reported")
_FILES = ("train", "dev", "test", "bias_table")
_FLAGS = {field.name for field in dataclasses.fields(TrainConfig)} | {"test"}
_FLAGS -= {
    "output_dir",
    "overwrite",
    "seed",
    "distributed",
    "coordinator",
    "num_processes",
    "process_id",
}
_SMALL_RECORDS = 48


@dataclasses.dataclass(frozen=True)
class Job:
    """One run to train and score.

    Attributes:
        flags: Those of `train`, and `test` for the test files.
        tests: The fields of each `TestVariant`.
        shifts: Whether to score it under each shift of O too.
        records: How many records of each split to use, if not all.
    """

    dataset: str
    system: str
    seed: int
    flags: Flags
    tests: dict[str, Flags]
    shifts: bool
    records: int | None

    @property
    def name(self) -> str:
        return job_name(self.dataset, self.system, self.seed)

    def config(self, output_dir: Path) -> TrainConfig:
        flags = {name: value for name, value in self.flags.items() if name != "test"}
        return TrainConfig(output_dir=str(output_dir), seed=self.seed, distributed="off", **flags)

    def identity(self) -> Flags:
        """Returns all that decides the scores. Files count by their content, not their place."""
        extras = {"tests": self.tests, "shifts": self.shifts, "records": self.records}
        hashes = {name: _digest(self.flags[name]) for name in _FILES if name in self.flags}
        return self.flags | hashes | {name: value for name, value in extras.items() if value}


def job_name(dataset: str, system: str, seed: int) -> str:
    """Returns the name of a run's files."""
    return "--".join([_slug(dataset), _slug(system), str(seed)])


def plan(options: SweepOptions) -> tuple[list[Job], dict[str, Any]]:
    """Returns the jobs, a seed's before the next one's, and the content of `sweep.json`."""
    path = Path(options.config).expanduser()
    with _within(path):
        with xopen(path, "rt", encoding="utf-8-sig") as stream:
            content = tomllib.loads(stream.read())
        _check_keys(content, _SECTIONS)
        return _plan(content, options, path.absolute().parent)


def _plan(content: Flags, options: SweepOptions, home: Path) -> tuple[list[Job], dict[str, Any]]:
    seeds = content.get("seeds", [0])
    if not isinstance(seeds, list) or not seeds or not all(type(seed) is int for seed in seeds):
        raise InputError("seeds is not a list of whole numbers. Write seeds = [1, 2, 3].")
    shared = _flags(content.get("settings", {}), "[settings]", home)
    datasets = {
        name: ({} if "train" in flags else {"dataset": name}) | _flags(flags, name, home)
        for name, flags in _sections(content, "datasets").items()
    }
    if not datasets:
        raise InputError("no dataset is named. Add a section such as [datasets.wnut17].")
    systems, controls = _systems(_sections(content, "systems") or {"plain": {}}, home)
    for flags in systems.values():
        _check_keys(flags.get("only", ()), datasets)
    tests = {
        name: dataclasses.asdict(_build(TestVariant, fields, f"[tests.{name}]"))
        for name, fields in _sections(content, "tests").items()
    }
    if any(name in ("dev", "test") or name != _slug(name) for name in tests):
        raise InputError("name a test in lower-case letters, digits and -, but not dev or test.")
    tables = [_build(TableSpec, fields, "[[tables]]") for fields in content.get("tables", [{}])]
    for table in tables:
        _check_table(table, datasets, systems, tests)

    forced = _flags(dict(map(_assignment, options.set)), "--set", Path.cwd())
    forced |= {"encoder": options.encoder} if options.encoder else {}
    if options.small:
        seeds, datasets = seeds[:1], dict([next(iter(datasets.items()))])
        forced = {"max_steps": 2, "warmup_steps": 0} | forced
    shifted = {control.shift for control in controls.values()}
    jobs, replaced = [], {}
    for seed, dataset, system in itertools.product(seeds, datasets, systems):
        if system not in controls:
            flags = shared | datasets[dataset] | systems[system]
            if dataset in flags.pop("only", [dataset]):
                records = _SMALL_RECORDS if options.small else None
                jobs.append(
                    Job(dataset, system, seed, flags | forced, tests, system in shifted, records)
                )
                replaced[dataset] = {
                    k: flags[k] for k in forced if flags.get(k, forced[k]) != forced[k]
                }
    _check_jobs(jobs)
    outline = {
        "seeds": seeds,
        "datasets": list(datasets),
        "systems": list(systems),
        "jobs": [job.name for job in jobs],
        "controls": {name: dataclasses.asdict(control) for name, control in controls.items()},
        "tables": [dataclasses.asdict(table) for table in tables],
        "reported": _reported(content),
        "replaced": replaced,
    }
    return jobs, outline


def _systems(
    sections: Mapping[str, Flags], home: Path
) -> tuple[dict[str, Flags], dict[str, Control]]:
    """Returns each system's flags, with one system for each combination of the lists in them."""
    systems: dict[str, Flags] = {}
    controls = {}
    for name, flags in sections.items():
        if "shift" in flags:
            systems[name], controls[name] = {}, _build(Control, flags, name)
            continue
        flags = dict(flags)
        only = {"only": names_in(flags.pop("only"))} if "only" in flags else {}
        axes = {key: value for key, value in flags.items() if isinstance(value, list)}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            label = " ".join([name, *(f"{key}={value}" for key, value in chosen.items())])
            systems[label] = _flags(flags | chosen, name, home) | only
    for name, control in controls.items():
        with _within(name):
            _check_keys([control.shift, control.to_match], systems.keys() - controls.keys())
    return systems, controls


def _flags(given: Any, where: str, home: Path) -> Flags:
    """Checks the names, and reads paths from the config's own folder."""
    with _within(where):
        _check_keys(given, _FLAGS)
        flags = dict(given)
        for name in flags.keys() & _FILES:
            paths = [str(home / Path(path).expanduser()) for path in split_items(flags[name])]
            flags[name] = ",".join(paths) if name == "bias_table" else paths
        if (home / str(flags.get("encoder"))).is_dir():
            flags["encoder"] = str(home / flags["encoder"])
    return flags


def _assignment(item: str) -> tuple[str, Any]:
    name, _, value = item.lstrip("-").partition("=")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, value


def _sections(content: Flags, key: str) -> dict[str, Flags]:
    sections = content.get(key, {})
    if isinstance(sections, list) and all(isinstance(name, str) for name in sections):
        return {name: {} for name in sections}
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise InputError(f"{key} holds a bare value. Write a section [{key}.NAME] for each.")
    return sections


def _reported(content: Flags) -> dict[str, Flags]:
    reported = _sections(content, "reported")
    for dataset, rows in reported.items():
        for scores in _sections({f"reported.{dataset}": rows}, f"reported.{dataset}").values():
            _check_columns(scores)
            if not all(isinstance(value, int | float) for value in scores.values()):
                raise InputError(f"[reported.{dataset}] holds a score that is not a number.")
    return reported


def _build(kind: type[SettingsT], fields: Any, where: str) -> SettingsT:
    with _within(where):
        _check_keys(fields, [field.name for field in dataclasses.fields(kind)])
        return kind(**fields)


def _check_table(
    table: TableSpec, datasets: Collection[str], systems: Collection[str], tests: Collection[str]
) -> None:
    with _within("[[tables]]"):
        rows = [*systems, *(f"{s} @ {test}" for s in systems for test in ("dev", "test", *tests))]
        _check_keys(table.rows, rows)
        _check_keys([table.baseline] if table.baseline else [], table.rows or systems)
        _check_keys(table.datasets, datasets)
        _check_columns(table.columns)


def _check_columns(names: Collection[str]) -> None:
    if unknown := [name for name in names if not columns.NAME.fullmatch(name)]:
        raise InputError(
            f"{unknown[0]!r} is no score. Give one such as f1, unseen, surface.f1, "
            "types.PER.recall or lengths.8+.f1."
        )


def _check_jobs(jobs: Collection[Job]) -> None:
    names: set[str] = set()
    for job in jobs:
        with _within(f"{job.system} on {job.dataset}"):
            if job.name in names:
                raise InputError("two runs would share their files. Rename one, or drop a seed.")
            names.add(job.name)
            dataset = job.config(Path(job.name)).dataset
            if dataset and not dataset.lower().startswith("tfds:"):
                catalogue.find(dataset)


def _check_keys(given: Any, known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            near = difflib.get_close_matches(str(key), known, 1)
            remedy = (
                f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(sorted(known))}."
            )
            raise InputError(f"{key!r} is unknown here. {remedy}")


@contextlib.contextmanager
def _within(where: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error), where) from None
    except (ValueError, TypeError) as error:  # TOML's syntax, and values of the wrong shape.
        raise InputError(f"{error}. See the sweep's layout in docs/sweeps.md.", where) from None


def _slug(name: str) -> str:
    return re.sub(r"[^\w.+]+", "-", name.lower()).strip("-.")


def _digest(paths: Any) -> str:
    digest = hashlib.sha256()
    for path in expand(split_items(paths)):
        with Path(path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:16]}"
