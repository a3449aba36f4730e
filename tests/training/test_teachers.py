import itertools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, logsumexp

from debias_jax import Entity, Record
from debias_jax.models.heads.crf import Crf
from debias_jax.models.heads.linear import Linear
from debias_jax.models.packing import Inputs, Targets
from debias_jax.storage import checksums
from debias_jax.storage.run import RunFolder
from debias_jax.training import teachers
from debias_jax.training.distillation import swapped_copies
from debias_jax.training.teachers import ModelLabelled, SoftLabels
from tests import tiny


def test_probabilities_move_to_the_words_of_another_splitter():
    # The teacher reads "Oslo-based", "a", "." and "b".
    words = np.array([(0, 10), (11, 12), (12, 13), (13, 14)])
    soft_labels = SoftLabels(["LOC"], words, np.array([[0.25, 0.5, 0.25], *[[1, 0, 0]] * 3]))
    assert soft_labels.on([(0, 4), (4, 5), (5, 10), (11, 14)]).tolist() == [
        [0.25, 0.5, 0.25],
        [0.25, 0, 0.75],
        [0.25, 0, 0.75],
        [0, 0, 0],
    ]


def test_types_are_merged_and_dropped_by_adding_up():
    soft_labels = SoftLabels("ABC", np.array([(0, 1)]), np.array([[1, 2, 3, 4, 5, 6, 11]]) / 32)
    merged = soft_labels.retyped("CX", {"A": "X", "B": "X", "C": "O"})
    assert (32 * merged.probabilities).tolist() == [[1 + 6 + 11, 0, 0, 2 + 4, 3 + 5]]


def test_a_model_labelled_record_survives_json():
    record = Record("a b", (Entity(2, 3, "A", score=0.5),), extra={"intent": 3, "other": 1})
    probabilities = [[1, 0, 0], [0.25, 0.75, 0]]
    labelled = ModelLabelled.of(
        record, SoftLabels("A", np.array([(0, 1), (2, 3)]), np.array(probabilities))
    )
    again = ModelLabelled.from_row(json.loads(json.dumps(labelled.to_row())))
    assert again == ModelLabelled("a b", (Entity(2, 3, "A"),), extra={"intent": "3"})
    assert again.soft_labels.on([(0, 1), (2, 3)]).tolist() == probabilities


@pytest.mark.parametrize("head", [Linear(1, 3), Crf(1, 3)], ids=["linear", "crf"])
def test_the_loss_is_the_mean_over_the_paths_that_the_teacher_would_draw(head):
    rng = np.random.default_rng(0)
    logits, probabilities = rng.normal(size=(4, 3)), rng.dirichlet(np.ones(3), 4)
    moves = rng.normal(size=(3, 3)) * isinstance(head, Crf)
    # The second word has only its tag, and another window owns the last.
    probabilities[1], tags, mask = 0, np.array([0, 2, 1, 1]), np.arange(4) < 3
    ones = np.ones(4, np.int32)
    inputs = Inputs(None, None, (ones[None],), None, np.arange(4), ones)
    losses = jax.jit(head.word_losses)(
        {"transitions": moves},
        log_softmax(logits, -1),
        tags,
        inputs,
        Targets(mask=mask, soft_labels=probabilities),
    )
    paths = np.array(list(itertools.product(range(3), repeat=3)))
    scores = logits[range(3), paths].sum(-1) + moves[paths[:, :-1], paths[:, 1:]].sum(-1)
    drawn = probabilities[0, paths[:, 0]] * (paths[:, 1] == 2) * probabilities[2, paths[:, 2]]
    assert losses.sum() == pytest.approx(drawn @ (logsumexp(scores) - scores), rel=1e-5)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(0, 3))
def test_copies_are_new_texts_of_known_contexts_and_names(seed, rounds):
    def context(record):
        text = record.text
        for entity in reversed(record.entities):
            text = text[: entity.start] + entity.type + text[entity.end :]
        return text

    records = tiny.commands(12, seed, joined=3)
    copies = swapped_copies(records, rounds)
    texts = [copy.text for copy in copies]
    assert 3 * rounds <= len(set(texts) - {r.text for r in records}) == len(texts) <= 12 * rounds
    assert set(map(context, copies)) <= set(map(context, records))
    assert all(e.text in tiny.NAMES[e.type] for copy in copies for e in copy.entities)


@pytest.mark.parametrize("version", [1, 2])
def test_the_answers_of_every_format_open(tmp_path, version):
    fixture = Path(__file__).parents[1] / "fixtures" / f"taught-v{version}.jsonl"
    checksums.seal(shutil.copy(fixture, tmp_path / teachers.FILE))
    kept = teachers.kept(RunFolder(tmp_path), answers=True)
    assert (kept.teacher, kept.marks) == ("5f3c", ["0a1b"])
    (labelled,) = (
        ModelLabelled.from_row({"text": "call anna", "words": None} | row) for row in kept.answers
    )
    assert ([(e.text, e.type) for e in labelled.entities], labelled.intent) == (
        [("anna", "PER")],
        "call",
    )
    assert labelled.soft_labels.on([(5, 9)]).tolist() == [[0.25, 0.75, 0]]
