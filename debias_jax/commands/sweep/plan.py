"""Reads a sweep's config file into jobs. Every mistake in it shows before any training."""

import dataclasses
import hashlib
import itertools
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from xopen import xopen

from debias_jax.commands.sweep.folder import NAME
from debias_jax.commands.sweep.sections import (
    FILES,
    KINDS,
    Control,
    Flags,
    TableSpec,
    TestVariant,
    assignments,
    build,
    check_keys,
    dotted,
    names_in,
    sections,
    spelt,
    train_flags,
    within,
)
from debias_jax.config.commands import SweepOptions
from debias_jax.config.migrations import applicable
from debias_jax.config.model import NO_DICTIONARY
from debias_jax.config.settings import split_items
from debias_jax.config.train import TrainConfig
from debias_jax.corpus import datasets as catalogue
from debias_jax.corpus import rewrites
from debias_jax.corpus.files import expand
from debias_jax.errors import InputError

_SECTIONS = ("seeds", "split", "settings", "datasets", "systems", "tests", "tables", "reported")
_SMALL_RECORDS = 48


@dataclasses.dataclass(frozen=True)
class Job:
    """One run to train and score.

    Attributes:
        flags: Those of `train`, and `test` for the test files.
        tests: The fields of each `TestVariant`.
        shifts: Whether to score it under each shift of O too.
        records: How many records of each split to use, if not all.
        dev_only: Whether the test split stays unread.
        defaults: The flags that its folder gives to every run that has none of its own.
    """

    dataset: str
    system: str
    seed: int
    flags: Flags
    tests: dict[str, Flags]
    shifts: bool
    records: int | None
    dev_only: bool = False
    defaults: Flags = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return job_name(self.dataset, self.system, self.seed)

    def config(self, output_dir: Path) -> TrainConfig:
        flags = self.with_defaults({k: v for k, v in self.flags.items() if k != "test"})
        # Among the flags, which name only real files, this stands for `none`.
        if flags.get("dictionary") == []:
            flags["dictionary"] = NO_DICTIONARY
        return TrainConfig(output_dir=str(output_dir), seed=self.seed, distributed="off", **flags)

    def with_defaults(self, flags: Flags) -> Flags:
        """Adds what the folder gives to a run with these flags."""
        return applicable(self.defaults, flags) | flags

    def identity(self) -> Flags:
        """Returns all that decides the model. Files count by their content, not their place."""
        limits = {"records": self.records, "dev_only": self.dev_only}
        return self.flags | self.digests() | {key: value for key, value in limits.items() if value}

    def digests(self) -> dict[str, str]:
        """Returns a hash of the content behind each flag that names files."""
        return {name: _digest(self.flags[name]) for name in FILES if name in self.flags}


def job_name(dataset: str, system: str, seed: int) -> str:
    """Returns the name of a run's files."""
    return "--".join([_slug(dataset), _slug(system), str(seed)])


def plan(options: SweepOptions) -> tuple[list[Job], dict[str, Any]]:
    """Returns the jobs, a seed's before the next one's, and the content of `sweep.json`."""
    path = Path(options.config).expanduser()
    with within(path):
        with xopen(path, "rt", encoding="utf-8-sig") as stream:
            content = tomllib.loads(stream.read())
        check_keys(content, _SECTIONS)
        return _plan(content, options, path.absolute().parent)


def _plan(content: Flags, options: SweepOptions, home: Path) -> tuple[list[Job], dict[str, Any]]:
    seeds = content.get("seeds", [0])
    if not isinstance(seeds, list) or not seeds or not all(type(seed) is int for seed in seeds):
        raise InputError("seeds is not a list of whole numbers. Write seeds = [1, 2, 3].")
    split = str(content.get("split", "test")).lower()
    with within("split"):
        check_keys([split], ("dev", "test"))
    shared = train_flags(content.get("settings", {}), "[settings]", home)
    datasets = {
        name: ({} if "train" in flags else {"dataset": name}) | train_flags(flags, name, home)
        for name, flags in sections(content, "datasets").items()
    }
    if not datasets:
        raise InputError("no dataset is named. Add a section such as [datasets.wnut17].")
    systems, controls = _systems(sections(content, "systems") or {"plain": {}}, home)
    for flags in systems.values():
        check_keys(flags.get("only", ()), datasets)
    tests, test_datasets = _tests(sections(content, "tests"), datasets)
    listed = content.get("tables", {})
    tables = [
        build(TableSpec, fields, "[[tables]]")
        for fields in (listed if isinstance(listed, list) else [listed])
    ]
    rows = [*systems, *(f"{s} @ {test}" for s in systems for test in ("dev", "test", *tests))]
    for table in tables:
        with within("[[tables]]"):
            check_keys(table.rows, rows)
            check_keys([table.baseline] if table.baseline else [], table.rows or systems)
            check_keys(table.datasets, datasets)
            _check_columns(table.columns)
    reported = _reported(content, datasets, rows)

    forced = train_flags(assignments(options.set), "--set", Path.cwd())
    forced |= {"encoder": options.encoder} if options.encoder else {}
    if options.small:
        for flags in datasets.values():
            for name in flags.keys() & FILES:
                expand(split_items(flags[name]))
        seeds, datasets = seeds[:1], dict([next(iter(datasets.items()))])
        forced = {"max_steps": 2, "warmup_steps": 0} | forced
    shifted = {control.shift for control in controls.values()}
    jobs, encoders = [], {}
    for seed, dataset, system in itertools.product(seeds, datasets, systems):
        if system not in controls:
            flags = shared | datasets[dataset] | systems[system]
            if dataset in flags.pop("only", [dataset]):
                records = _SMALL_RECORDS if options.small else None
                own = {name: test for name, test in tests.items() if dataset in test_datasets[name]}
                scoring = own, system in shifted, records, split == "dev"
                jobs.append(Job(dataset, system, seed, flags | forced, *scoring))
                if flags.get("encoder") not in (None, jobs[-1].flags.get("encoder")):
                    encoders[dataset] = flags["encoder"]
    _check_jobs(jobs)
    outline = {
        "seeds": seeds,
        "datasets": list(datasets),
        "systems": list(systems),
        "jobs": [job.name for job in jobs],
        "controls": {name: dataclasses.asdict(control) for name, control in controls.items()},
        "tables": [dataclasses.asdict(table) for table in tables],
        "reported": reported,
        "overrides": {name: value for name, value in forced.items() if name != "encoder"},
        "replaced_encoders": encoders,
    }
    return jobs, outline


def _systems(given: Mapping[str, Flags], home: Path) -> tuple[dict[str, Flags], dict[str, Control]]:
    """Returns each system's flags, with one system for each combination of the lists in them."""
    systems: dict[str, Flags] = {}
    controls = {}
    for name, flags in given.items():
        if "shift" in flags:
            systems[name], controls[name] = {}, build(Control, flags, name)
            continue
        flags = dict(flags)
        only = {"only": names_in(flags.pop("only"))} if "only" in flags else {}
        axes = {key: value for key, value in flags.items() if _is_axis(key, value)}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            label = " ".join([name, *(f"{key}={spelt(value)}" for key, value in chosen.items())])
            systems[label] = train_flags(flags | chosen, name, home) | only
    for name, control in controls.items():
        with within(name):
            check_keys([control.shift, control.to_match], systems.keys() - controls.keys())
    return systems, controls


def _tests(
    given: Mapping[str, Flags], datasets: Collection[str]
) -> tuple[dict[str, Flags], dict[str, Collection[str]]]:
    """Returns each changed test split's fields, and the datasets that it is made of."""
    tests, chosen = {}, dict.fromkeys(given, datasets)
    for name, section in given.items():
        if name in ("dev", "test") or name != _slug(name):
            raise InputError(
                "name a test in lower-case letters, digits and -, but not dev or test."
            )
        fields = dict(section)
        chosen[name] = names_in(fields.pop("only", datasets))
        check_keys(chosen[name], datasets)
        variant = build(TestVariant, fields, f"[tests.{name}]")
        if variant.rename:
            rewrites.people_of(variant.locale)
        tests[name] = dataclasses.asdict(variant)
    return tests, chosen


def _is_axis(name: str, value: Any) -> bool:
    """A flag that takes several values, such as `regime`, needs a list of lists."""
    if not isinstance(value, list):
        return False
    return KINDS.get(name) is not tuple or any(isinstance(item, list) for item in value)


def _reported(content: Flags, datasets: Collection[str], rows: Collection[str]) -> dict[str, Flags]:
    reported: dict[str, Flags] = {}
    for dataset, given in sections(content, "reported").items():
        with within(f"[reported.{dataset}]"):
            check_keys([dataset], datasets)
            check_keys(given, rows)
            reported[dataset] = {k: dotted(v) for k, v in sections({"it": given}, "it").items()}
            for scores in reported[dataset].values():
                _check_columns(scores)
                if not all(isinstance(value, int | float) for value in scores.values()):
                    raise InputError("a score is not a number. Write it as in f1 = 88.3.")
    return reported


def _check_columns(names: Collection[str]) -> None:
    if unknown := [name for name in names if not NAME.fullmatch(name)]:
        raise InputError(
            f"{unknown[0]!r} is no score. Give one such as f1, unseen, surface.f1, "
            "types.PER.recall or lengths.8+.f1."
        )


def _check_jobs(jobs: Collection[Job]) -> None:
    names: set[str] = set()
    for job in jobs:
        with within(f"{job.system} on {job.dataset}"):
            if job.name in names:
                raise InputError("two runs would share their files. Rename one, or drop a seed.")
            names.add(job.name)
            for name in job.flags.keys() & FILES:
                expand(split_items(job.flags[name]))
            dataset = job.config(Path(job.name)).dataset
            for name in dataset.split(",") if dataset else ():
                if not name.lower().startswith("tfds:"):
                    catalogue.find(name)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.+]+", "-", name.lower()).strip("-.")


def _digest(paths: Any) -> str:
    digest = hashlib.sha256()
    for path in expand(split_items(paths)):
        with Path(path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:16]}"
