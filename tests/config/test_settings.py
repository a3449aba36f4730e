from pathlib import Path

import numpy as np
import pytest

from debias_jax import InputError, Record, TrainConfig


def config(**settings):
    return TrainConfig(**{"train": "a.conll", "output_dir": "run"} | settings)


def test_python_values_equal_their_flags_spelling():
    typed = config(
        train=[Path("a.conll"), "b.conll"],
        output_dir=Path("run"),
        regime=["PMI", "masked_entity"],
        type_map={"MISC": "O"},
        seed=np.int64(3),
        weight_decay=0,
    )
    spelt = config(
        train="a.conll, b.conll",
        regime="pmi,masked_entity",
        type_map="MISC=O",
        seed=3,
        weight_decay=0.0,
    )
    assert repr(typed) == repr(spelt)


def test_a_file_with_a_comma_in_its_name_stays_whole(tmp_path):
    path = tmp_path / "Notes, final.conll"
    path.touch()
    assert config(train=path).train == (str(path),)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 2.5}, "--epochs=2.5 has the wrong type"),
        ({"batch_size": None}, "--batch_size=None has the wrong type"),
        ({"dropout": 1}, "too large"),
        ({"mention_pool": [Record("text")]}, "A Record was given in place of a path"),
        ({"train": 3}, "`train` is empty or of the wrong type"),
        ({"dev": iter([])}, "`dev` is empty, or was read before"),
        ({"regime": "masked_entity", "mask_strategy": "all", "mask_probability": 0.3}, "every"),
    ],
)
def test_bad_values_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        config(**settings)
