import json
import shutil

import numpy as np
import pytest

from debias_jax import InputError, Tagger, evaluate
from debias_jax.config.manifest import FORMAT_VERSION
from debias_jax.storage.checkpoints import Saver, restore
from tests import tiny


@pytest.fixture
def moved(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "moved")


def test_a_moved_run_needs_only_its_best_weights(moved, monkeypatch):
    shutil.rmtree(moved / "latest")
    monkeypatch.chdir(moved.parent)
    assert [e.text for e in Tagger.load("moved").tag("call anna now").entities] == ["anna"]


def test_a_run_shared_without_its_data_still_scores(moved):
    (moved / "dev.jsonl").unlink()
    (moved / "mentions.json").unlink()
    report = evaluate(moved, test=tiny.commands(20))
    assert report["overall"]["f1"] == 1
    assert "partitions" not in report
    with pytest.raises(InputError, match="Give --test"):
        evaluate(moved)


def test_a_checkpoint_holds_the_arrays_as_they_were_when_it_began(tmp_path):
    array = np.ones(2**22, np.float32)
    with Saver() as saver:
        saver.save(tmp_path, 1, {"array": array}, {})
        array[:] = 2
    assert (restore(tmp_path)["array"] == 1).all()


def test_the_latest_checkpoint_holds_the_optimiser(tiny_run):
    state, manifest = (
        restore(tiny_run / "latest"),
        json.loads((tiny_run / "manifest.json").read_text()),
    )
    assert state["count"] == manifest["config"]["max_steps"]
    assert state["weights"].keys() == state["mu"].keys() == state["nu"].keys()
    assert state["nu"]["encoder.layers.0.query.kernel"].any()
    assert manifest["format_version"] == FORMAT_VERSION
    assert len(manifest["data"]["train"]["sha256"]) == 64
    assert list((tiny_run / "tensorboard").glob("events.*"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "manifest.json").write_text('{"format_version": 99}'), "version 99"),
        (lambda run: (run / "manifest.json").write_text("{"), r"manifest\.json: .*damaged"),
        (lambda run: (run / "tokenizer.json").unlink(), r"tokenizer\.json: .*missing"),
        (lambda run: shutil.rmtree(run / "best"), "no checkpoint"),
        (lambda run: next(run.glob("best/*/default/_METADATA")).write_text("{"), "damaged"),
    ],
)
def test_a_damaged_run_says_what_is_wrong(moved, damage, message):
    damage(moved)
    with pytest.raises(InputError, match=message):
        Tagger.load(moved)
