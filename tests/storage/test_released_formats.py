"""Folders that earlier releases wrote. They are never written again: add one for a new version.

`run-v1` is `tiny.write_encoder(layers=1, hidden=4)` after three steps on `tiny.commands(8)`, with
`--regime=pmi,masked_entity --head=crf`. `run-v1.json` holds the entities that it gave then.
"""

import json
from pathlib import Path

import pytest

from debias_jax import PersonalDB, Tagger, evaluate
from debias_jax.storage.run import RunFolder
from debias_jax.training.resuming import restored_state

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_run_of_version_1_tags_as_it_did():
    expected = json.loads((FIXTURES / "run-v1.json").read_text())
    contacts = PersonalDB()
    contacts.add("Quix", "PER")
    found = Tagger.load(FIXTURES / "run-v1").tag(expected["text"], personal_db=contacts).entities
    assert [[e.start, e.end, e.type] for e in found] == [e[:3] for e in expected["entities"]] != []
    assert [e.score for e in found] == pytest.approx([e[3] for e in expected["entities"]], abs=1e-5)


def test_a_run_of_version_1_opens_whole():
    report = evaluate(FIXTURES / "run-v1", resamples=0)
    assert report["partitions"]["mem"]["support"] == report["overall"]["support"] > 0
    state = restored_state(RunFolder(FIXTURES / "run-v1"))
    assert (state.adam.count, state.adam.mu.keys()) == (3, state.weights.keys())
