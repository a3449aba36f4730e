import dataclasses
import functools
import shutil
import tomllib
from pathlib import Path

import pytest

from debias_jax.commands.report import markdown, tables
from debias_jax.commands.sweep.folder import SweepFolder, store, stored
from debias_jax.commands.sweep.job import run_job
from debias_jax.commands.sweep.plan import plan
from debias_jax.config.commands import SweepOptions
from debias_jax.config.migrations import changed_flags
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus import datasets
from debias_jax.corpus.datasets import load_split
from debias_jax.training import setup
from tests import tiny

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"), layers=1, hidden=8)


@functools.cache
def read_once(paths, options, read=datasets.read_labelled):
    return list(read(paths, options))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("pmi-table-2", [5, 4]),
        ("pmi-table-3", [5, 4]),
        ("pmi-table-4", [9]),
        ("pmi-table-7", [5, 4]),
        ("pmi-table-8", [9, 9, 9]),
    ],
)
def test_a_papers_config_plans_its_tables(name, rows):
    options = SweepOptions(config=EXPERIMENTS / f"{name}.toml", output_dir="x", small=True)
    _, outline = plan(options)
    (dataset,) = outline["datasets"]
    specs = [spec for spec in outline["tables"] if dataset in (spec["datasets"] or [dataset])]
    assert [len(spec["rows"] or outline["systems"]) for spec in specs] == rows


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda path: path.stem)
def test_a_published_config_spells_out_its_encoder_and_smoothing(path):
    content = tomllib.loads(path.read_text("utf-8"))
    assert "encoder" in content["settings"]
    for flags in content["systems"].values():
        assert flags.get("bias") != "frequency" or "bias_smoothing" in flags


@pytest.mark.release
def test_a_papers_config_runs_small(data, encoder, tmp_path, monkeypatch):
    """This one has the most kinds of test split."""
    name, rows = "mem-bert-tables-3-to-7", [5, 5, 2, 2, 2]
    monkeypatch.setattr(datasets, "read_labelled", lambda paths, o: read_once(tuple(paths), o))
    monkeypatch.setattr(setup, "load_encoder", functools.cache(setup.load_encoder))
    # Windows this short give every corpus one shape, and so one compiled step.
    settings = {"set": "max_length=24,batch_size=2", "encoder": encoder, "small": True}
    jobs, outline = plan(
        SweepOptions(config=EXPERIMENTS / f"{name}.toml", output_dir="x", **settings)
    )
    folder = SweepFolder(tmp_path)
    store(folder.outline, outline)
    for job in jobs:
        # A record may be a whole abstract, which makes many such windows.
        run_job(dataclasses.replace(job, records=16), folder)
    found = tables(folder)
    assert [len(table.rows) for table in found] == rows
    assert all(table.columns and "in place of" in table.note for table in found)


def test_jnlpba_is_merged_as_the_paper_does(data):
    jobs, _ = plan(SweepOptions(config=EXPERIMENTS / "pmi-table-7.toml", output_dir="x"))
    flags = next(job.flags for job in jobs if job.dataset == "JNLPBA")
    test = load_split(flags["dataset"], "test", ReadOptions(type_map=flags["type_map"]))
    assert [entity.type for record in test for entity in record.entities] == ["Gene"] * 6241


@pytest.mark.parametrize(
    "name",
    ["base-size", "defaults", "nested", "precision", "replication", "robust", "robust-parts"],
)
def test_published_tables_are_the_report_of_their_configs_scores(name, tmp_path, request):
    """If not, copy the tables.md that `debias-jax report` writes for the folder."""
    folder = SweepFolder(EXPERIMENTS / "results" / name)
    config = shutil.copy(EXPERIMENTS / f"{name}.toml", tmp_path)
    if name in ("nested", "precision"):
        (tmp_path / "data").symlink_to(request.getfixturevalue("data") / "extra")
    jobs, outline = plan(SweepOptions(config=config, output_dir="x"))
    assert stored(folder.outline)["jobs"] == outline["jobs"]
    for job in jobs:
        run = stored(folder.scores(job.name))
        assert changed_flags(run, job.identity(), folder.defaults()) == {}
    assert (folder.path / "tables.md").read_text("utf-8") == markdown(tables(folder))
