import json
import logging
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pytest

from debias_jax import Entity, InputError, Record, TrainConfig, evaluate, train
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split
from debias_jax.storage.checkpoints import restore
from debias_jax.storage.run import RunFolder
from debias_jax.training import teachers
from debias_jax.training.distillation import distil
from debias_jax.training.setup import set_up
from debias_jax.training.splits import load_splits
from tests import tiny
from tests.training.victim import signalled

ONNX = Path(__file__).parents[1] / "fixtures" / "export-v2-onnx"
OWN, TEXTS, TEST = (tiny.commands(n, seed, joined=3) for seed, n in enumerate((12, 90, 40)))


def plain(path, records):
    path.write_text("".join(f"{record.text}\n" for record in records))
    return path


def labels(records):
    return [(r.text, [(e.start, e.end, e.type) for e in r.entities]) for r in records]


@pytest.fixture(scope="module")
def flags(tiny_encoder, tiny_run, tmp_path_factory):
    """A project without labels."""
    return {
        "teacher": tiny_run,
        "unlabelled": plain(tmp_path_factory.mktemp("texts") / "texts.txt", TEXTS),
        "encoder": tiny_encoder,
        "learning_rate": 1e-2,
        "epochs": 2,
        "batch_size": 4,
    }


@pytest.fixture(scope="module")
def student(flags, tmp_path_factory):
    return train(TrainConfig(**flags, output_dir=tmp_path_factory.mktemp("student"))).output_dir


@pytest.fixture
def distilled(tiny_encoder, tmp_path, caplog):
    """Returns the settings, the user's own splits and what the teacher adds."""
    caplog.set_level(logging.INFO, "debias_jax")

    def call(**given):
        config = TrainConfig(**{"encoder": tiny_encoder, "output_dir": tmp_path / "run"} | given)
        own, dev = load_splits(config)
        return config, own, dev, distil(config, RunFolder(Path(config.output_dir)), own, dev, ())

    return call


def test_a_student_learns_without_labels_and_evaluate_knows_what_it_read(student, caplog):
    new = [Record(f"{r.text} now", r.entities) for r in TEST if len(r.text.split()) > 9]
    assert evaluate(student, test=new, resamples=0)["overall"]["f1"] > 0.9
    assert "teacher" not in caplog.text
    report = evaluate(student, test=[*new, *TEXTS], resamples=0)
    held = {record.text for record in RunFolder(student).dev_records()}
    read = sum(record.text not in held for record in TEXTS)
    assert report["trained_on"]["share"] == read / (len(new) + len(TEXTS))
    caplog.clear()
    evaluate(student, resamples=0)
    assert "dev split is model-labelled" in caplog.text
    assert "gold records" not in caplog.text


def test_a_stopped_run_ends_the_same_without_asking_again(flags, student, tmp_path, monkeypatch):
    config = TrainConfig(**flags, output_dir=tmp_path)
    with signalled(0, signal.SIGTERM), pytest.raises(SystemExit):
        train(config)
    monkeypatch.delattr(teachers, "word_probabilities")
    assert restore(tmp_path / "latest")["count"] < train(config).steps
    jax.tree.map(
        np.testing.assert_array_equal, *(restore(r / "latest") for r in (tmp_path, student))
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teacher": ONNX}, "since the teacher has changed"),
        ({"unlabelled": [Record("call ben in lima")]}, "since the texts for the teacher have"),
        ({"teacher_copies": 1}, "--teacher_copies was 2 and is now 1"),
        ({"teacher": TEXTS, "unlabelled": ()}, "what the teacher labelled has changed"),
    ],
)
def test_other_teaching_is_another_run(flags, student, changes, message, monkeypatch):
    monkeypatch.delattr(teachers, "word_probabilities")
    with pytest.raises(InputError, match=message):
        train(TrainConfig(**flags | changes, output_dir=student))


def test_damaged_answers_are_refused(flags, student, tmp_path):
    run = shutil.copytree(student, tmp_path / "run")
    (run / "taught.jsonl").write_text((run / "taught.jsonl").read_text().replace("PER", "LOC"))
    with pytest.raises(InputError, match=r"taught.jsonl: this is damaged"):
        train(TrainConfig(**flags, output_dir=run))


def test_an_export_keeps_no_path_of_the_teaching(flags, student, tmp_path, cli):
    assert cli("export", f"--model={student}", f"--output={tmp_path / 'out'}").code == 0
    config = json.loads((tmp_path / "out" / "manifest.json").read_text())["config"]
    assert config.keys() & {"teacher", "unlabelled", "teacher_copies"} == {"teacher_copies"}
    assert not (tmp_path / "out" / "taught.jsonl").exists()


@pytest.mark.parametrize("model", [True, False], ids=["model", "predictions"])
def test_no_scored_text_is_taught_and_own_labels_win(distilled, tiny_run, caplog, model):
    given = {"teacher": tiny_run, "unlabelled": OWN + TEXTS} if model else {"teacher": OWN + TEXTS}
    *_, added = distilled(**given, train=OWN, dev=TEXTS[:30])
    own, dev = ({record.text for record in part} for part in (OWN, TEXTS[:30]))
    originals = [record for record in TEXTS if record.text not in own | dev]
    assert labels(added.records[: len(originals)]) == labels(originals)
    assert (len(added.records) > 2 * len(originals)) == model
    assert not {labelled.text for labelled in added.records} & (own | dev)
    assert f"sentence of them: {sum(r.text in dev - own for r in TEXTS)} (first" in caplog.text


def test_a_named_datasets_test_split_is_not_taught(distilled, data):
    scored = load_split("wnut17", "test", ReadOptions())[:20]
    new = Record("Oslo is far", (Entity(0, 4, "location"),))
    *_, added = distilled(dataset="wnut17", teacher=[*scored, new])
    assert labels(added.records) == labels([new])


def test_copies_bear_the_teachers_labels_and_not_their_originals(distilled, tiny_run):
    wrong = [Record(f"call {name}", (Entity(5, 9, "PER"),)) for name in ("lima", "oslo")]
    wrong += [Record("fly to lima today", (Entity(7, 11, "PER"),))]
    *_, added = distilled(teacher=tiny_run, train=wrong, dev=OWN, teacher_copies=9)
    assert labels(added.records) == [("fly to oslo today", [(7, 11, "LOC")])]


def test_a_file_of_predictions_starts_a_project(distilled, tmp_path, caplog):
    file = tiny.write_records(tmp_path / "predicted.jsonl", tiny.with_intents(TEXTS + TEST))
    texts = plain(tmp_path / "texts.txt", TEXTS)
    config, _, _, added = distilled(teacher=file, unlabelled=texts, intents=True, type_map="LOC=O")
    assert {r.text for r in added.records + added.held} == {r.text for r in TEXTS}
    assert not {r.text for r in added.records} & {r.text for r in added.held}
    assert "dev split is model-labelled" in caplog.text
    manifest = set_up(config, added.records, added.held)[0].manifest
    assert manifest.tags == ("O", "B-DEVICE", "I-DEVICE", "B-PER", "I-PER")
    assert manifest.intents == ("contact", "switch", "travel")


def test_each_side_is_labelled_for_its_own_types(distilled, tiny_run):
    own = [*OWN, Record("a cat", (Entity(2, 5, "PET"),))]
    own = [r.with_entities(e for e in r.entities if e.type != "LOC") for r in own]
    *_, added = distilled(teacher=tiny_run, train=own, dev=own)
    assert labels(added.own[:-1]) == labels(OWN)
    assert {r.labelled_types for r in added.records} == {frozenset(tiny.NAMES)}
    *_, added = distilled(
        teacher=tiny_run, train=own, dev=OWN, unlabelled=TEXTS, type_map="LOC=PET"
    )
    labelled = next(labelled for labelled in added.records if labelled.text == "fly to oslo today")
    assert labelled.entities[0].type == "PET"
    assert labelled.soft_labels.types == ["DEVICE", "PER", "PET"]
    assert labelled.soft_labels.probabilities.argmax(-1).tolist() == [0, 0, 5, 0]


def test_several_teachers_merge_into_one(distilled, tiny_run, tmp_path):
    other = shutil.copytree(tiny_run, tmp_path / "other")
    (other / "checksums.json").unlink()
    manifest = other / "manifest.json"
    manifest.write_text(manifest.read_text().replace("-DEVICE", "-APPLIANCE"))
    given = {"unlabelled": TEXTS, "type_map": "DEVICE=O", "teacher_copies": 0}
    *_, added = distilled(teacher=[tiny_run, other], **given)
    merged = next(r for r in added.records if r.text.startswith("tell") and len(r.entities) == 2)
    assert ([e.type for e in merged.entities], merged.labelled_types) == (
        ["PER", "APPLIANCE"],
        None,
    )
    assert merged.soft_labels.types == ["APPLIANCE", "LOC", "PER"]


@pytest.mark.parametrize(
    "more",
    [
        {"regime": "pmi,masked_entity,dictionary", "head": "crf", "max_length": 8},
        {"preset": "robust", "case_noise": 0.5},
        {"head": "span"},
    ],
    ids=str,
)
def test_probabilities_stay_with_their_words_in_every_regime(distilled, tiny_run, more):
    config, own, dev, added = distilled(
        teacher=tiny_run, unlabelled=TEST[:8], train=OWN, dev=OWN, **more
    )
    setup, _ = set_up(config, [*own, *added.records], dev)
    targets = setup.batcher(setup.sampler.examples(0)).targets
    if config.head == "span":
        assert targets.soft_labels is None
        return
    soft = targets.mask & targets.soft_labels.any(-1)
    assert targets.mask.sum() / 3 < soft.sum() < targets.mask.sum()
    assert 0.5 < targets.soft_labels[soft].max(-1).min() < 1
    np.testing.assert_array_equal(targets.soft_labels[soft].argmax(-1), targets.gold[soft][:, 0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train": OWN, "unlabelled": TEXTS}, "--unlabelled would have no effect"),
        ({"teacher": ONNX}, "no text to label"),
        ({"teacher": ONNX, "unlabelled": [Record(" ")]}, "there is no text here"),
        ({"teacher": ONNX, "unlabelled": TEXTS, "output_dir": ONNX}, "would replace its teacher"),
        ({"teacher": [ONNX, "a.jsonl"], "unlabelled": TEXTS}, "either models or files"),
        ({"teacher": "missing.jsonl"}, "missing.jsonl: there is no such file"),
        ({"teacher": TEXTS, "teacher_copies": 1}, "cannot label copies"),
        ({"teacher": TEXTS, "unlabelled": [Record("new")]}, r"no prediction .* \(1 such of 1\)"),
        ({"teacher": [Record("a"), Record("b")]}, "found no entity"),
        ({"teacher": TEXTS, "intents": True}, "no training record has an intent"),
        ({"teacher": OWN, "train": OWN, "dev": TEST}, "no text is left"),
        ({"teacher": OWN, "dev": OWN}, "no text is left"),
        ({"teacher": [Record("a", (Entity(0, 1, "person"),))], "train": TEXTS}, "person=PER"),
    ],
)
def test_teaching_that_cannot_work_is_refused(distilled, given, message):
    with pytest.raises(InputError, match=message):
        distilled(**given)
