import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from debias_jax import InputError, Tagger
from debias_jax.storage.pretrained import load_pretrained
from tests import tiny

KEY = "bert.encoder.layer.1.attention.self.key.weight"


@pytest.fixture
def folder(tmp_path):
    return tiny.write_encoder(tmp_path / "model", ["O", "B-PER", "I-PER"])


def rewrite(folder, change):
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    safetensors.numpy.save_file(change(weights), folder / "model.safetensors")


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_old_names_and_half_precision_load(folder):
    def old(key):
        return key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    expected = load_pretrained(str(folder)).weights
    rewrite(
        folder, lambda weights: {old(k): v.astype(ml_dtypes.bfloat16) for k, v in weights.items()}
    )
    found = load_pretrained(str(folder)).weights
    assert found.keys() == expected.keys()
    for name, array in found.items():
        assert array.dtype == np.float32
        np.testing.assert_allclose(array, expected[name], rtol=0.01)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda f: rewrite(f, lambda w: {k: w[k] for k in w if k != KEY}),
            "1.key.kernel is missing",
        ),
        (lambda f: rewrite(f, lambda w: w | {KEY: w[KEY][:5]}), r"has shape \(32, 5\)"),
        (lambda f: configure(f, num_hidden_layers=3), "layers.2.* is missing"),
        (lambda f: configure(f, model_type="gpt2"), "'gpt2' is not supported"),
        (lambda f: configure(f, hidden_act="silu"), "silu is not supported"),
        (lambda f: configure(f, architectures=["BertModel"]), "no token classifier"),
        (lambda f: configure(f, id2label=dict(enumerate("abc"))), "id2label"),
        (lambda f: (f / "model.safetensors").write_bytes(b"junk"), "no usable model"),
        (lambda f: (f / "model.safetensors").unlink(), "model.safetensors"),
        (lambda f: (f / "vocab.txt").unlink(), "tokenizer"),
    ],
)
def test_a_faulty_model_is_an_error(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        Tagger.load(folder)


def test_training_never_starts_from_a_random_stand_in(folder, tmp_path, cli):
    rewrite(folder, lambda weights: {key: weights[key] for key in weights if key != KEY})
    corpus = tiny.write_records(tmp_path / "train.jsonl", tiny.commands(40))
    result = cli(
        "train", f"--train={corpus}", f"--encoder={folder}", f"--output_dir={tmp_path}/run"
    )
    assert result.code == 2
    assert "encoder.layers.1.key.kernel is missing" in result.err
    assert not (tmp_path / "run").exists()
