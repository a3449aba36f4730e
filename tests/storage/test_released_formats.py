"""Folders that earlier releases wrote. They are never written again: add one for a new version.

`run-v1` is `tiny.write_encoder(layers=1, hidden=4)` after three steps on `tiny.commands(8)`, with
`--regime=pmi,masked_entity --head=crf`. `run-v2` adds `--decoding=spans`. The JSON file beside
each holds the entities that it gave then. The exports are `run-v2`'s. `run-v3` has `--head=span`
and a dictionary. `stopped-v2` was stopped after three of its steps, and its JSON file holds the
head's bias at the end of an unbroken run. So it is with `stopped-v3`. That and `sweep-v1` began
with no `--encoder`, where a copy of `run-v3` lay under the name of the default one. `run-v4` has a
CRF, placeholders, a dictionary and intents.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from debias_jax import PersonalDB, Tagger, TrainConfig, evaluate, train
from debias_jax.commands.sweep import Worker, sweep
from debias_jax.commands.sweep.folder import SweepFolder, stored
from debias_jax.commands.sweep.job import run_job
from debias_jax.config.commands import SweepOptions
from debias_jax.storage.run import RunFolder
from debias_jax.training.resume import as_begun, restored_state
from tests import tiny

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=["run-v1", "run-v2", "run-v3", "run-v4"])
def run(request):
    return FIXTURES / request.param


@pytest.mark.parametrize(
    "name", ["run-v1", "run-v2", "run-v3", "run-v4", "export-v2-orbax", "export-v2-onnx"]
)
def test_a_released_model_tags_as_it_did(name):
    run = FIXTURES / name
    expected = json.loads((FIXTURES / f"run-{name.split('-')[1]}.json").read_text())
    contacts = PersonalDB()
    contacts.add("Quix", "PER")
    found = Tagger.load(run).tag(expected["text"], personal_db=contacts).entities
    assert [[e.start, e.end, e.type] for e in found] == [e[:3] for e in expected["entities"]] != []
    assert [e.score for e in found] == pytest.approx([e[3] for e in expected["entities"]], abs=1e-5)


def test_a_released_run_opens_whole(run):
    report = evaluate(run, resamples=0)
    assert report["partitions"]["mem"]["support"] == report["overall"]["support"] > 0
    state = restored_state(RunFolder(run))
    assert (state.adam.count, state.adam.mu.keys()) == (3, state.weights.keys())


def test_a_stopped_run_resumes_with_its_own_split_and_ends_as_it_would_have(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = RunFolder(shutil.copytree(FIXTURES / "stopped-v2", tmp_path / "run"))
    config = TrainConfig(
        train=tiny.write_records(Path("train.jsonl"), tiny.commands(40, joined=2)),
        encoder=tiny.write_encoder(Path("encoder"), layers=1, hidden=4),
        output_dir="run",
        preset="robust",
        **{"max_steps": 8, "batch_size": 12, "dropout": 0.0, "learning_rate": 0.05},
    )
    assert train(config).steps == 8
    expected = json.loads((FIXTURES / "stopped-v2.json").read_text())["head.bias"]
    assert restored_state(run).weights["head.bias"] == pytest.approx(expected, abs=1e-4)


def test_a_masked_run_from_before_the_hints_is_still_the_run_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = RunFolder(shutil.copytree(FIXTURES / "run-v1", tmp_path / "run"))
    corpus = tiny.write_records(Path("train.jsonl"), tiny.commands(8))
    encoder = tiny.write_encoder(Path(run.manifest().config["encoder"]), layers=1, hidden=4)
    flags = {"regime": "pmi,masked_entity", "head": "crf", "max_steps": 3, "output_dir": "run"}
    assert train(TrainConfig(train=corpus, dev=corpus, encoder=encoder, **flags)).steps == 3


@pytest.fixture
def as_then(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "run-v3", "google-bert/bert-base-cased")
    return tiny.write_records(Path("train.jsonl"), tiny.commands(24, joined=2))


def test_a_stopped_run_keeps_its_encoder_and_smoothing_and_inherits_nothing(as_then):
    run = RunFolder(shutil.copytree(FIXTURES / "stopped-v3", Path("run")))
    flags = {"max_steps": 6, "batch_size": 12, "dropout": 0.0, "learning_rate": 0.05}
    flags |= {"regime": "pmi", "bias": "frequency", "output_dir": "run"}
    assert train(TrainConfig(train=as_then, dev=as_then, **flags)).steps == 6
    expected = json.loads((FIXTURES / "stopped-v3.json").read_text())["head.bias"]
    assert restored_state(run).weights["head.bias"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("then", "now"), [({"epochs": 3}, 6), ({"max_steps": 301}, 301), ({}, None)]
)
def test_an_earlier_run_keeps_a_length_that_no_flag_gave(then, now):
    before = RunFolder(FIXTURES / "stopped-v3").manifest()
    before = dataclasses.replace(before, config=before.config | then)
    assert as_begun(TrainConfig(train="x", output_dir="x"), before).max_steps == now


def test_what_an_earlier_release_began_reads_a_dictionary_only_as_hints():
    given = TrainConfig(train="x", output_dir="x", dictionary="x")
    assert as_begun(given, RunFolder(FIXTURES / "stopped-v3").manifest()).learn_names is False
    assert SweepFolder(FIXTURES / "sweep-v1").defaults()["learn_names"] is False


def test_a_sweep_goes_on_with_the_settings_of_its_first_runs(as_then, monkeypatch):
    monkeypatch.setattr(Worker, "run", lambda self, *job, keep_model: run_job(*job))
    folder = SweepFolder(shutil.copytree(FIXTURES / "sweep-v1", Path("sweep")))
    Path("grid.toml").write_text((folder.path / "grid.toml").read_text().replace("[1]", "[1, 2]"))
    sweep(SweepOptions(config="grid.toml", output_dir="sweep"))
    for system in ("plain", "frequency"):
        old, new = (stored(folder.scores(f"mine--{system}--{seed}"))["config"] for seed in (1, 2))
        del old["defaults_of"], old["hold_out"]
        added = {"dictionary_columns": [], "dictionary_language": "ENG", "labelled_types": "all"}
        added |= {"split_names": False, "early_exit": False, "learn_names": False}
        assert new == old | added
