import dataclasses
import json
import logging
import signal

import jax
import numpy as np
import pytest

from debias_jax import Dictionary, Entity, InputError, Record, Tagger, TrainConfig, evaluate, train
from debias_jax.models.packing import pack, rows_of
from debias_jax.storage.pretrained import load_encoder
from debias_jax.storage.run import RunFolder
from debias_jax.training import early_exit, exit_threshold
from debias_jax.training.exit_threshold import Mistakes
from debias_jax.training.model_selection import EXIT_THRESHOLDS
from tests import tiny


@pytest.mark.parametrize(
    ("layers", "exits"), [(2, (1,)), (6, (2, 4)), (12, (3, 6, 9)), (24, (6, 12, 18))]
)
def test_where_the_exits_stand(layers, exits):
    assert early_exit.exits_for(layers) == exits


def test_a_head_that_reads_neighbours_takes_no_exits():
    with pytest.raises(InputError, match="no word can leave early"):
        TrainConfig(train="x", output_dir="y", head="bilstm_crf", early_exit=True)


def test_the_neediest_stay_in_order_within_their_windows():
    choose, blocks = jax.jit(early_exit.neediest, static_argnums=(2, 3)), ((4, 16),)
    for rng in map(np.random.default_rng, range(40)):
        lengths = rng.integers(3, 14, 7).tolist()
        rows = rows_of(lengths, pack(lengths, blocks)[0], blocks)
        windows, need = rows.segments[0].ravel(), rng.normal(size=64).astype(np.float32)
        chosen, later = jax.device_get(choose(need, rows, 2, 16))
        owners = later.segments[0].ravel()
        assert (windows[chosen] == owners)[owners > 0].all()
        assert np.count_nonzero(owners) >= 24
        for window in set(owners.tolist()) - {0}:
            places, own = np.flatnonzero(owners == window), np.flatnonzero(windows == window)
            assert len({*places // 16}) == 1
            assert later.positions[places].tolist() == (places - places[0]).tolist()
            stay = chosen[places].tolist()
            assert stay == sorted(set(stay))
            assert stay[0] == own[0]
            near = {at: need[[*{at - 1, at, at + 1} & {*own}]].max() for at in own[1:]}
            left = [near[at] for at in near if at not in stay]
            assert max(left, default=-9) <= min(map(near.get, stay[1:]), default=9) + 0.01


def test_mistakes_are_told_apart_by_kind():
    anna, oslo = Entity(0, 4, "PER"), Entity(8, 12, "LOC")
    gold = Record("anna in oslo", (anna, oslo)).with_intent("travel")
    guess = gold.with_entities([Entity(5, 7, "LOC")]).with_intent("contact")
    found = Mistakes.of([gold, gold], [gold, guess], {"anna"})
    assert list(map(len, found)) == [3, 1, 1]


@pytest.mark.parametrize(
    ("worse", "better", "answers", "costs"),
    [(4, 0, 99, 0), (5, 0, 99, 1), (5, 0, 1000, 0), (12, 4, 99, 0), (13, 4, 99, 1), (0, 9, 99, 0)],
)
@pytest.mark.parametrize("kind", Mistakes._fields)
def test_a_cost_must_stand_out_from_chance(kind, worse, better, answers, costs):
    shared = Mistakes({"a"}, {"b"}, {"c"})
    mine = shared._replace(**{kind: {"d", *range(worse)}})
    theirs = shared._replace(**{kind: {"d", *range(-better, 0)}})
    assert mine.exceed(theirs, Mistakes(*[set(range(answers))] * 3)) == costs


@pytest.mark.parametrize(
    ("flags", "hidden", "suits"),
    [
        ({}, 384, True),
        ({}, 768, False),
        ({"head": "crf"}, 384, False),
        ({"regime": "pmi"}, 384, False),
    ],
)
def test_exits_are_the_default_only_where_they_were_measured(
    flags, hidden, suits, tiny_encoder, monkeypatch
):
    small = load_encoder(str(tiny_encoder)).manifest
    sizes = dataclasses.replace(small.architecture, hidden=hidden, layers=6)
    encoder = dataclasses.replace(small, architecture=sizes)
    config = TrainConfig(**{"train": "x", "output_dir": "y", "head": "linear"} | flags)
    corpus = [Record("a" * 1000)] * 100
    assert early_exit.suits(config, encoder, corpus) == suits
    assert not early_exit.suits(config, encoder, corpus[1:])
    monkeypatch.setattr(early_exit.runtime, "on_cpu", lambda: False)
    assert not early_exit.suits(config, encoder, corpus)


@pytest.fixture(scope="module")
def config(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exits")
    return TrainConfig(
        train=tiny.write_records(folder / "train.jsonl", tiny.commands(320)),
        dev=tiny.write_records(folder / "dev.jsonl", tiny.commands(80, seed=1)),
        encoder=tiny_encoder,
        output_dir=folder / "run",
        early_exit=True,
        consistent=False,
        learning_rate=1e-2,
        epochs=12,
    )


@pytest.fixture(scope="module")
def run(config):
    return train(config)


TEXTS = [record.text for record in tiny.commands(30, seed=2)]


def spans(tagger):
    return [[(e.start, e.end, e.type) for e in r.entities] for r in tagger.tag_all(TEXTS)]


def work_left(tagger):
    list(tagger.tag_all(TEXTS))
    done, whole = tagger._model.backend.work
    return done / whole


def test_a_run_learns_and_tags_with_and_without_its_exits(run):
    assert run.best_dev_f1 == evaluate(run)["overall"]["f1"] > 0.95
    assert evaluate(run, early_exit=False)["overall"]["f1"] > 0.95
    assert work_left(Tagger.load(run)) < 0.8


def test_a_shift_or_a_bonus_keeps_words_in_the_encoder(run):
    usual, listed = work_left(Tagger.load(run)), Dictionary()
    listed.add("fly", "PER")
    assert work_left(Tagger.load(run, outside_shift=30)) == 1
    assert usual < work_left(Tagger.load(run, dictionary=listed, dictionary_bonus=30)) < 1


@pytest.mark.parametrize(("form", "exits"), [("orbax", [1]), ("onnx", [1]), ("hf", None)])
def test_exports_tag_as_the_run(run, form, exits, cli, tmp_path):
    done = cli("export", f"--model={run.output_dir}", f"--format={form}", f"--output={tmp_path}/x")
    assert done.code == 0, done.err
    if exits:
        assert json.loads((tmp_path / "x" / "manifest.json").read_text())["exits"] == exits
    assert spans(Tagger.load(tmp_path / "x")) == spans(Tagger.load(run, early_exit=bool(exits)))


@pytest.mark.parametrize(("refused", "chosen"), [(1, EXIT_THRESHOLDS[1]), (99, 0)])
def test_a_threshold_that_costs_is_passed_over(
    config, refused, chosen, tmp_path, monkeypatch, caplog
):
    verdicts = iter([True] * refused + [False])
    monkeypatch.setattr(Mistakes, "exceed", lambda *_: next(verdicts))
    with caplog.at_level(logging.INFO):
        result = train(dataclasses.replace(config, output_dir=tmp_path / "run", max_steps=2))
    assert Tagger.load(result)._model.manifest.exit_threshold == chosen
    assert ("of the encoder's work" if chosen else "tags with every layer") in caplog.text


def test_a_run_stopped_while_choosing_its_threshold_chooses_on_resuming(
    config, tmp_path, monkeypatch
):
    config = dataclasses.replace(config, output_dir=tmp_path / "run", max_steps=2)
    scores, folder = exit_threshold.DevScores, RunFolder(tmp_path / "run")

    def interrupted(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGTERM)
        return scores(*arguments)

    monkeypatch.setattr(exit_threshold, "DevScores", interrupted)
    with pytest.raises(SystemExit):
        train(config)
    assert "exit_threshold" not in folder.notes(folder.best)
    assert train(config).steps == 2
    assert folder.notes(folder.best)["exit_threshold"] in EXIT_THRESHOLDS
