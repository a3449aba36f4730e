"""Folders that earlier releases wrote. They are never written again: add one for a new version.

`run-v1` is `tiny.write_encoder(layers=1, hidden=4)` after three steps on `tiny.commands(8)`, with
`--regime=pmi,masked_entity --head=crf`. `run-v2` adds `--decoding=spans`. The JSON file beside
each holds the entities that it gave then.
"""

import json
from pathlib import Path

import pytest

from debias_jax import PersonalDB, Tagger, evaluate
from debias_jax.storage.run import RunFolder
from debias_jax.training.resuming import restored_state

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=["run-v1", "run-v2"])
def run(request):
    return FIXTURES / request.param


def test_a_released_run_tags_as_it_did(run):
    expected = json.loads(run.with_suffix(".json").read_text())
    contacts = PersonalDB()
    contacts.add("Quix", "PER")
    found = Tagger.load(run).tag(expected["text"], personal_db=contacts).entities
    assert [[e.start, e.end, e.type] for e in found] == [e[:3] for e in expected["entities"]] != []
    assert [e.score for e in found] == pytest.approx([e[3] for e in expected["entities"]], abs=1e-5)


def test_a_released_run_opens_whole(run):
    report = evaluate(run, resamples=0)
    assert report["partitions"]["mem"]["support"] == report["overall"]["support"] > 0
    state = restored_state(RunFolder(run))
    assert (state.adam.count, state.adam.mu.keys()) == (3, state.weights.keys())
