"""Only the dictionary can tell a name here: "call X now" names a person if X is listed."""

import itertools
import json
import shutil

import numpy as np
import pytest

from debias_jax import Dictionary, Entity, InputError, Record, Tagger, TrainConfig, train
from debias_jax.models.encoders.family import HINTS
from debias_jax.storage.pretrained import load_encoder
from debias_jax.training.setup import set_up
from tests import tiny

WORDS = ["".join(letters) for letters in itertools.product("bdgk", "aeiou", "lmnr", "aeiou", "fp")]
np.random.default_rng(0).shuffle(WORDS)
LISTED = WORDS[::2]
RECORDS = [
    Record(f"call {word} now", (Entity(5, 10, "PER"),) * (word in LISTED)) for word in WORDS[:700]
]
KNOWN, UNKNOWN = WORDS[700:702]


@pytest.fixture(scope="module")
def flags(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    (folder / "private.txt").write_text("\n".join(LISTED))
    return {
        "train": tiny.write_records(folder / "train.jsonl", RECORDS),
        "encoder": tiny_encoder,
        "output_dir": folder / "run",
        "dictionary": folder / "private.txt",
        "dictionary_type": "contact",
        "learning_rate": 5e-3,
        "epochs": 3,
    }


@pytest.fixture(scope="module")
def run(flags):
    return train(TrainConfig(**flags)).output_dir


def score(tagger, word):
    return sum(e.score for e in tagger.tag(f"call {word} now").entities)


def test_the_run_keeps_its_dictionary_and_a_name_added_now_counts_now(run):
    tagger = Tagger.load(run)
    assert score(tagger, KNOWN) > 0.9
    assert score(tagger, UNKNOWN) == 0
    tagger.dictionary.add(UNKNOWN, "contact")
    assert score(tagger, UNKNOWN) > 0.9
    tagger.dictionary.remove(KNOWN)
    assert score(tagger, KNOWN) == 0


def test_another_dictionary_replaces_it(run, tmp_path, cli):
    (tmp_path / "other.csv").write_text(f"name,type\n{UNKNOWN},friend\n")
    (tmp_path / "in.txt").write_text(f"call {KNOWN} now\ncall {UNKNOWN} now\n")

    def found(*more):
        done = cli("predict", f"--model={run}", f"--input={tmp_path}/in.txt", *more)
        return [len(json.loads(line)["entities"]) for line in done.out.splitlines()], done.err

    other = f"--dictionary={tmp_path}/other.csv"
    assert found() == ([1, 0], "The dictionary has 400 names, 0 concepts and 1 type: contact.\n")
    assert found("--dictionary=none") == ([0, 0], "")
    summary = "The dictionary has 1 name, 0 concepts and 1 type: contact.\n"
    assert found(other, "--dictionary_type_map=friend=contact") == ([0, 1], summary)
    assert "lacks the types friend, so the list alone tags them" in found(other)[1]


@pytest.mark.parametrize("kind", ["orbax", "onnx"])
def test_an_export_keeps_it_but_not_its_path(run, kind, tmp_path, cli):
    assert cli("export", f"--model={run}", f"--format={kind}", f"--output={tmp_path}").code == 0
    assert score(Tagger.load(tmp_path), KNOWN) == pytest.approx(
        score(Tagger.load(run), KNOWN), 1e-4
    )
    assert "private" not in (tmp_path / "manifest.json").read_text()


def test_a_lost_or_changed_dictionary_is_refused(run, flags, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    stored = copy / "dictionary.jsonl"
    stored.write_text(stored.read_text().replace(KNOWN, UNKNOWN))
    with pytest.raises(InputError, match="damaged"):
        Tagger.load(copy)
    stored.unlink()
    with pytest.raises(InputError, match="dictionary is missing"):
        Tagger.load(copy)
    assert score(Tagger.load(copy, dictionary=Dictionary()), KNOWN) == 0
    (tmp_path / "short.txt").write_text(KNOWN)
    with pytest.raises(InputError, match=r"the dictionary has changed \(400 records then, 1 now"):
        train(TrainConfig(**flags | {"dictionary": tmp_path / "short.txt"}))


def test_training_on_keeps_the_hints_by_type(run, flags, caplog):
    further = {"train": "unread", "output_dir": "unwritten", "encoder": run}
    old = load_encoder(str(run)).weights[HINTS]
    same = set_up(TrainConfig(**flags | further), RECORDS, RECORDS)[1].weights[HINTS]
    np.testing.assert_array_equal(same, old)
    set_up(TrainConfig(**further, dictionary="none"), RECORDS, RECORDS)
    assert "read a dictionary, and this run will not" in caplog.text


def test_names_are_learnt_by_default_and_a_refusal_goes_with_the_list(run, flags, tmp_path):
    def learns(**more):
        config = TrainConfig(train="unread", output_dir="unwritten", **more)
        return set_up(config, RECORDS[:9], RECORDS[:9])[0].config.learn_names

    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "checksums.json").unlink()
    manifest = json.loads((copy / "manifest.json").read_text())
    assert manifest["config"]["learn_names"] is True
    manifest["config"]["learn_names"] = False
    (copy / "manifest.json").write_text(json.dumps(manifest))
    assert learns(encoder=copy) is False
    assert learns(encoder=copy, dictionary=flags["dictionary"], dictionary_type="x") is True
    with pytest.raises(InputError, match="--learn_names has no list"):
        learns(encoder=flags["encoder"], learn_names=True)


@pytest.mark.parametrize("simulated", [False, True])
def test_each_epoch_leaves_some_windows_without_a_list(flags, simulated):
    none = {"dictionary": (), "dictionary_type": None, "regime": "dictionary"}
    setup, _ = set_up(TrainConfig(**flags | (none if simulated else {})), RECORDS, RECORDS)
    assert setup.manifest.dictionary_types == (("PER",) if simulated else ("contact",))
    steps = setup.sampler.steps_per_epoch
    first, second = (
        {
            example.words[1].spelling
            for step in range(epoch * steps, (epoch + 1) * steps)
            for example in setup.sampler.examples(step)
            if example.dictionary is None
        }
        for epoch in range(2)
    )
    assert 0.2 < len(first) / len(RECORDS) < 0.4
    assert first != second


def test_any_other_model_takes_a_dictionary_as_a_bonus(tiny_run):
    names = Dictionary()
    names.add("time", "device")

    def found(bonus):
        tagger = Tagger.load(tiny_run, dictionary=names, dictionary_bonus=bonus)
        return [(e.text, e.type) for e in tagger.tag("what is the time now").entities]

    assert found(1) == []
    assert found(1000) == [("time", "DEVICE")]
    names.add("gout", "Disease")
    assert Tagger.load(tiny_run, dictionary=names).types == ("DEVICE", "Disease", "LOC", "PER")
