import dataclasses
import itertools
import json
import logging
import re

import jax
import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from debias_jax import Entity, Record, TrainConfig, evaluate, train
from debias_jax.commands.doubts import UNSURE, as_labelled, judge
from debias_jax.corpus.splitter import Splitter
from debias_jax.models.heads import tags_for
from debias_jax.models.heads.crf import Crf
from debias_jax.models.heads.linear import Linear
from debias_jax.models.heads.span import Span
from debias_jax.models.heads.span_decoder import span_logits
from debias_jax.models.packing import Inputs, Targets
from debias_jax.pipeline.neural import WordProbabilities
from debias_jax.storage.run import RunFolder
from debias_jax.training import distributed, rehearsal
from debias_jax.training.agreement import agreement_of
from debias_jax.training.distillation import distil, shared
from debias_jax.training.pmi import BiasScores
from debias_jax.training.setup import set_up
from debias_jax.training.teachers import ModelLabelled, SoftLabels, completed
from tests import tiny
from tests.evaluation.test_sources import only

ONES = np.ones(3, np.int32)
INPUTS = Inputs(None, None, (ONES[None],), None, np.arange(3), ONES)
# Three words, of a record that is labelled for the first of two types.
UNLABELLED = np.array([[0, 0.75], [0, 0.75], [0, 0.5]])
TIMES = [
    r.with_entities(Entity(*m.span(), "TIME") for m in re.finditer("now|today", r.text))
    for r in tiny.commands(30, joined=2)
]


def labelled(text, types, *entities):
    return Record(text, tuple(Entity(*e) for e in entities)).with_labelled_types(types)


@pytest.mark.parametrize("head", [Linear(1, 5), Crf(1, 5)], ids=["linear", "crf"])
def test_the_loss_is_that_of_all_the_paths_that_agree_with_the_labels(head):
    rng = np.random.default_rng(0)
    logits, moves = rng.normal(size=(3, 5)), rng.normal(size=(5, 5)) * isinstance(head, Crf)
    targets, tags = Targets(mask=ONES > 0, unlabelled=UNLABELLED), np.array([0, 1, 0])
    weights, log_probs = {"transitions": moves}, log_softmax(logits, -1)
    losses = jax.jit(head.word_losses)(weights, log_probs, tags, INPUTS, targets)
    paths = np.array(list(itertools.product(range(5), repeat=3)))
    scores = logits[range(3), paths].sum(-1) + moves[paths[:, :-1], paths[:, 1:]].sum(-1)
    agree = np.array([[1, 0, 0, 0.75, 0.75], [0, 1, 0, 0, 0], [1, 0, 0, 0.5, 0.5]])
    expected = logsumexp(scores) - logsumexp(scores, b=agree[range(3), paths].prod(-1))
    assert losses.sum() == pytest.approx(expected, rel=1e-5)


def test_an_unlabelled_span_may_be_of_the_unlabelled_type():
    head, gold = Span(1, 5, 2, "none"), np.array([[0, 0], [1, 0], [0, 0]])
    outputs = np.random.default_rng(0).normal(size=(3, head.outputs)) / 3
    targets = Targets(gold, mask=ONES > 0, unlabelled=UNLABELLED)

    def fuse(logits, *_):
        return jax.nn.log_softmax(logits), np.zeros(3)

    loss = jax.jit(lambda outputs: head.loss({}, outputs, INPUTS, targets, fuse))(outputs)
    chances = np.exp(log_softmax(span_logits(np, outputs, ONES, 2)[0], -1))
    free = {(0, 0): 0.75, (0, 1): 0.75, (1, 1): 0.5, (2, 0): 0.5}
    agreeing = [chances[1, 0, 1], *(chances[at] @ [1, 0, w] for at, w in free.items())]
    assert loss == pytest.approx(-np.log(agreeing).sum(), rel=1e-5)


def test_a_type_is_free_where_its_names_occur_and_doubted_where_they_do_not():
    people = [labelled("call ada now please", {"PER"}, (5, 8, "PER"))] * 500
    lamps = [labelled("tell ada the lamp", {"DEVICE"}, (13, 17, "DEVICE"))] * 500
    found = agreement_of(people + lamps, ["DEVICE", "PER"], Splitter())
    assert found == {
        frozenset(["PER"]): {"PER": 1 - 1 / 16},
        frozenset(["DEVICE"]): {"DEVICE": 0.25},
    }
    assert not agreement_of(people, ["PER"], Splitter())


def test_pmi_counts_a_name_as_outside_only_where_its_type_is_labelled():
    records = [labelled("ada in", {"PER"}, (0, 3, "PER")), labelled("ada", {"PER"})]
    records += [labelled("ada ada in", {"LOC"})]
    counts = BiasScores.count(records, tags_for(["LOC", "PER"]), Splitter())
    assert counts.values.tolist() == [[1, 0, 0, 1, 0], [1, 0, 0, 0, 0]]


def test_review_doubts_no_word_for_a_type_that_is_not_labelled():
    tagged = labelled("ada oslo", None, (0, 3, "PER"), (4, 8, "LOC"))
    expected = np.array([[0.1, 0, 0, 0.9, 0], [0.1, 0.9, 0, 0, 0]])
    said = WordProbabilities(tagged, [(0, 3), (4, 8)], tags_for(["LOC", "PER"]), expected)

    def kinds(record):
        return [finding.kind for finding in judge(record, as_labelled(record, said)).findings]

    assert kinds(labelled("ada oslo", {"PER"}, (0, 3, "PER"))) == [UNSURE]
    assert kinds(labelled("ada oslo", None, (0, 3, "PER"))) == ["missing"]
    assert kinds(labelled("ada oslo", {"PER"}, (0, 3, "PER"), (4, 8, "PER"))) == ["wrong_type"]


def test_models_fill_in_the_missing_types_in_turn():
    def answer(types, rows, *entities):
        soft = SoftLabels(types, np.array([(0, 1), (2, 3), (4, 5)]), np.array(rows) / 4)
        return ModelLabelled.of(labelled("a b c", set(types), *entities), soft)

    rows = [[0, 0, 0, 4, 0], [0, 1, 0, 3, 0], [2, 2, 0, 0, 0]]
    first = answer("AB", rows, (0, 1, "B"), (2, 3, "B"), (4, 5, "A"))
    second = answer("C", [[0, 4, 0], [0, 4, 0], [1, 3, 0]], (2, 3, "C"), (4, 5, "C"))
    once = completed(labelled("a b c", {"A"}, (0, 1, "A")), first)
    assert once.soft_labels.probabilities.tolist() == [[0, 0, 0], [0.25, 0.75, 0], [1, 0, 0]]
    twice = completed(once, second)
    assert ([e.type for e in twice.entities], twice.labelled_types) == ([*"ABC"], {*"ABC"})
    assert twice.soft_labels.probabilities[2].tolist() == [0.25, 0, 0, 0.75, 0]


def test_a_type_that_the_data_calls_otherwise_is_not_kept(tiny_run):
    config = TrainConfig(train="a", encoder=tiny_run, output_dir="x", type_map="DEVICE=O")
    assert rehearsal.old_types(config, {"person", "TIME"}) == {"LOC"}
    assert rehearsal.old_types(dataclasses.replace(config, labelled_types="all"), {"A"}) == set()


def test_an_old_tagger_labels_its_types_and_never_its_dev_split(tiny_run, tmp_path, monkeypatch):
    old_dev = RunFolder(tiny_run).dev_records()
    texts = [*old_dev[:5], Record("tell carla to fly to lima")]
    flags = {"encoder": tiny_run, "output_dir": tmp_path, "unlabelled": texts, "teacher_copies": 1}
    config, messages = TrainConfig(train=TIMES, **flags, early_exit=True), []
    monkeypatch.setattr(distributed, "lead", lambda task: messages.append(task()) or messages[0])
    added = shared(lambda: distil(config, RunFolder(tmp_path), TIMES, TIMES[:1], ()), TIMES)
    assert [r.entities for r in only(added.own, *tiny.NAMES)] == [
        r.entities for r in tiny.commands(30, joined=2)
    ]
    assert [r.entities for r in only(added.own, "TIME")] == [r.entities for r in TIMES]
    text, *copies = added.records
    assert ([e.text for e in text.entities], text.unlabelled(["TIME"])) == (
        ["carla", "lima"],
        {"TIME"},
    )
    assert len(copies) > 15
    assert not {r.text for r in copies} & {r.text for r in old_dev}
    assert not any("text" in row for row in added.answers.answers)
    assert added.old_score.f1 > 0.9

    monkeypatch.setattr(distributed, "leads", lambda: False)
    monkeypatch.setattr(distributed, "lead", lambda task: json.loads(json.dumps(messages[0])))
    told = shared(pytest.fail, TIMES)
    assert [r.to_row() for r in told.own] == [r.to_row() for r in added.own]

    setup, _ = set_up(config, [*added.own, *added.records], TIMES)
    batch = setup.batcher(setup.sampler.examples(0))
    first, real = batch.inputs.first_subwords[0, 0], batch.targets.mask[0, 0]
    for name in ("soft_labels", "unlabelled"):
        words, subwords = (getattr(part, name)[0, 0] for part in (batch.targets, batch.subwords))
        np.testing.assert_array_equal(subwords[first][real], words[real])


@pytest.mark.release
@pytest.mark.parametrize(
    "more",
    [{"early_exit": True}, {"head": "crf", "regime": "pmi"}, {"head": "span", "preset": "robust"}],
    ids=str,
)
def test_files_of_one_type_each_teach_all_the_types(tiny_encoder, tmp_path, more):
    whole, flags = tiny.commands(600, joined=2), {"learning_rate": 5e-3, "max_steps": 200}
    files = [only(whole[n::3], name) for n, name in enumerate(tiny.NAMES)]
    run = train(TrainConfig(train=files, encoder=tiny_encoder, output_dir=tmp_path, **flags | more))
    scores = evaluate(run, test=tiny.commands(50, 1, joined=2), resamples=0)
    assert min(run.best_dev_f1, scores["overall"]["f1"]) > 0.95


@pytest.mark.release
def test_a_new_type_leaves_the_old_ones(tiny_run, tmp_path, caplog):
    caplog.set_level(logging.INFO, "debias_jax")
    flags = {"learning_rate": 2e-3, "max_steps": 100, "teacher_copies": 10}
    config = TrainConfig(
        train=TIMES,
        dev=TIMES[:9],
        encoder=tiny_run,
        output_dir=tmp_path,
        split_names=False,
        **flags,
    )
    run = train(config)
    assert run.best_dev_f1 > 0.9
    assert float(re.search(r"before, and (\S+) after", caplog.text)[1]) > 95
    assert train(config) == run
