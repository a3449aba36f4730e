import json
import signal

import pytest

from debias_jax import Entity, InputError, Record, TrainConfig, train
from debias_jax.config.train import ScheduleOptions
from debias_jax.evaluation.scores import Counts
from debias_jax.storage import checksums
from debias_jax.training.model_selection import DevScores, ModelSelection
from tests import tiny
from tests.training.victim import signalled


def selection(entities, steps_per_epoch=3, **flags):
    dev = [Record("anna", (Entity(0, 4, "PER"),))] * entities
    return ModelSelection.of(ScheduleOptions(**flags), steps_per_epoch, dev, intents=False)


@pytest.mark.parametrize(
    ("entities", "flags", "every", "last"),
    [
        (49, {}, 15, True),
        (50, {}, 15, False),
        (50, {"epochs": 20}, 3, False),
        (50, {"epochs": 21}, 6, False),
        (49, {"patience": 2}, 3, False),
    ],
)
def test_when_dev_is_scored_and_whether_it_chooses(entities, flags, every, last):
    assert selection(entities, **flags) == ModelSelection(every, entities, last)


@pytest.mark.parametrize(
    ("entities", "scores", "said"),
    [
        (50, [0.5, 0.6, 0.63], "by 3.0 near the end. Try a longer one, with --max_steps=600."),
        (50, [0.5, 0.6, 0.61], ""),
        (50, [0.7, 0.6, 0.65], ""),
        (50, [0, 0, 0], "stayed at 0"),
        (12, [0.5, 0.6, 0.9], "too small to choose by: it has 12 labels"),
        (0, [0, 0, 0], ""),
    ],
)
def test_a_finished_run_says_what_to_doubt(entities, scores, said, caplog):
    selection(entities).advise(dict(zip((100, 200, 300), scores, strict=True)))
    assert said in caplog.text
    assert len(caplog.records) == bool(said)


@pytest.fixture
def flags(tiny_encoder, tmp_path):
    return {
        "train": tiny.write_records(tmp_path / "train.jsonl", tiny.commands(96, joined=3)),
        "dev": tiny.write_records(tmp_path / "dev.jsonl", tiny.commands(6)),
        "encoder": tiny_encoder,
        "output_dir": tmp_path / "run",
        "learning_rate": 1e-3,
        "checkpoint_steps": 2,
        "epochs": 4,
    }


def settings(run):
    return json.loads((run / "manifest.json").read_text())["config"]


def test_a_tiny_dev_split_leaves_the_last_weights(flags, caplog, monkeypatch):
    falling = (Counts(10, 10, right) for right in (9, 8, 7, 6))
    monkeypatch.setattr(DevScores, "best_of", lambda self, ways: (ways[0], next(falling)))
    result = train(TrainConfig(**flags, consistent=False))
    assert result.best_step == result.steps == 12
    assert result.best_dev_f1 == pytest.approx(0.6)
    assert "The last weights are kept" in caplog.text
    assert settings(result.output_dir)["head_learning_rate"] == 2e-3


def test_an_earlier_run_resumes_with_the_rate_that_its_head_began_with(flags):
    with signalled(2, signal.SIGINT), pytest.raises(KeyboardInterrupt):
        train(TrainConfig(**flags, head_learning_rate=1e-3))
    with pytest.raises(InputError, match=r"--head_learning_rate was 0.001 and is now 0.002"):
        train(TrainConfig(**flags))
    path = flags["output_dir"] / "manifest.json"
    manifest = json.loads(path.read_text()) | {"format_version": 3}
    manifest["config"] |= {"defaults_of": 2, "hold_out": "seeded"}
    del manifest["config"]["labelled_types"]
    checksums.write(path, json.dumps(manifest))
    assert train(TrainConfig(**flags)).steps == 12
