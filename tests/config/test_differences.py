import dataclasses
from pathlib import Path

from debias_jax.config.differences import RunSettings, between, comparable, differing
from debias_jax.storage.run import RunFolder


def test_files_count_by_their_content_and_noise_not_at_all():
    config = {"train": ["/a/b.conll"], "dev": [], "seed": 3, "output_dir": "/c", "epochs": 2}
    assert comparable(config, {"train": "sha256:1"}) == {
        "train": "sha256:1",
        "dev": [],
        "epochs": 2,
    }


def test_a_run_without_its_defaults_differs_only_by_its_flags():
    groups = {
        "old": [RunSettings({}, {"epochs": 3, "head": "crf"})],
        "new": [RunSettings({"epochs": 3, "head": "linear", "dropout": 0.1}, {"epochs": 3})],
    }
    assert differing(groups) == {"old": {"head": "crf"}, "new": {"head": "linear"}}


def test_a_default_that_changed_between_seeds_shows_both_values():
    low, high = RunSettings({"rate": 1e-4}), RunSettings({"rate": 2e-3})
    expected = {"a": {"rate": "0.0001"}, "b": {"rate": "0.0001 or 0.002"}}
    assert differing({"a": [low, low], "b": [low, high]}) == expected


def test_two_runs_differ_in_settings_and_data_but_not_in_place_or_seed():
    first = RunFolder(Path(__file__).parents[1] / "fixtures" / "run-v2").manifest()
    moved = {"train": ["elsewhere"], "output_dir": "other", "seed": 9}
    second = dataclasses.replace(first, config=first.config | moved)
    assert between(first, second) == {}
    second = dataclasses.replace(
        second,
        config=second.config | {"head": "linear"},
        data=first.data | {"train": {"sha256": "0" * 64}},
    )
    found = between(first, second)
    assert found.keys() == {"head", "train"}
    assert found["head"] == ("crf", "linear")
