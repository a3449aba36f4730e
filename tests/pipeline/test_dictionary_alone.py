"""A dictionary that tags with no model, or tags the types that a model lacks."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from debias_jax import Client, Dictionary, Entity, InputError, Record, Tagger
from debias_jax.config.model import ModelOptions
from debias_jax.pipeline import server
from debias_jax.pipeline.tagger import word_probabilities
from tests.pipeline.serving import call, listing, running

EXPORT = Path(__file__).parents[1] / "fixtures" / "export-v2-onnx"
TEXT = "She has renal failure (RF), and RF needs furosemide."


@pytest.fixture
def listed(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("name,type,id\nrenal failure,Disease,D1\nfurosemide,Drug,C2\n")
    return path


def found(record):
    return [(entity.text, entity.type, *entity.concepts) for entity in record.entities]


def test_it_replaces_a_record_s_entities(listed):
    tagger = Tagger.load(dictionary=listed)
    assert (tagger.types, tagger.intents, tagger.decoding) == (("Disease", "Drug"), (), None)
    expected = [("renal failure", "Disease"), ("furosemide", "Drug")]
    assert found(tagger.tag(Record(TEXT, (Entity(0, 13, "gold"),)))) == expected
    assert found(pickle.loads(pickle.dumps(tagger)).tag(TEXT)) == expected


def test_it_links_and_agrees_without_jax(listed):
    program = f"""
import sys, debias_jax
tagger = debias_jax.Tagger.load(dictionary={str(listed)!r}, link=True, consistent=True)
print(*(entity.concepts[0] for entity in tagger.tag({TEXT!r}).entities), "jax" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "D1 D1 D1 C2 False\n", done.stderr


def test_a_short_list_s_acronym_outlives_its_definition():
    tagger = Tagger.load(dictionary=Dictionary(), consistent=True)
    tagger.dictionary.add("WHO", "ORG")
    assert found(tagger.tag("The World Health Organization (WHO) met.")) == [("WHO", "ORG")]


def test_a_copy_follows_its_own_dictionary(listed):
    tagger = Tagger.load(dictionary=listed, link=True)
    twin = copy.copy(tagger)
    twin.dictionary = Dictionary()
    twin.dictionary.add("furosemide", "Chemical", id="C9")
    assert found(twin.tag(TEXT)) == [("furosemide", "Chemical", "C9")]
    assert found(tagger.tag(TEXT))[1] == ("furosemide", "Drug", "C2")


@pytest.mark.parametrize(
    "option",
    [
        ("decoding", "greedy"),
        ("outside_shift", 1),
        ("batch_size", 2),
        ("max_length", 64),
        ("dictionary_bonus", 0),
        ("precision", "tf32"),
    ],
    ids=lambda option: option[0],
)
def test_a_model_s_options_are_refused(listed, option):
    with pytest.raises(InputError, match=f"--{option[0]} acts only on a model"):
        Tagger.load(dictionary=listed, **dict([option]))


def test_what_else_needs_a_model_says_so(listed):
    tagger = Tagger.load(dictionary=listed)
    with pytest.raises(InputError, match="personal database needs a model"):
        tagger.tag(TEXT, personal_db=listing("Ann"))
    with pytest.raises(InputError, match="no probabilities"):
        word_probabilities(tagger, [Record(TEXT)])
    for nothing in (None, "none"):
        with pytest.raises(InputError, match=r"Give --model.* Or give --dictionary"):
            Tagger.load(dictionary=nothing)


def test_a_server_takes_plain_text_and_refuses_a_mask(listed):
    identity, tagger = server.load(ModelOptions(dictionary=(str(listed),), link=True))
    assert identity == ("dictionary", Dictionary.load(listed).digest())
    with running(tagger) as url:
        assert call(url, path="/health")[1]["types"] == ["Disease", "Drug"]
        assert found(Client(url).tag(TEXT))[0] == ("renal failure", "Disease", "D1")
        status, body = call(url, {"version": 2, "parts": [{"types": ["PER"]}]})
    assert status == 422
    assert "no masked request" in body["detail"]


def test_spacy_needs_no_model(listed):
    nlp = pytest.importorskip("spacy").blank("xx")
    nlp.add_pipe("debias_jax", config={"options": {"dictionary": str(listed)}})
    assert [span.label_ for span in nlp(TEXT).ents] == ["Disease", "Drug"]


def test_beside_a_model_it_tags_the_types_that_the_model_lacks(listed):
    # So shifted, the model finds nothing, and so leaves every word to the list.
    tagger = Tagger.load(EXPORT, dictionary=listed, outside_shift=-50)
    tagger.dictionary.add("Zanzibar", "loc")
    assert {"Disease", "Drug", "LOC"} <= set(tagger.types) and "loc" not in tagger.types
    assert found(tagger.tag("furosemide in Zanzibar")) == [("furosemide", "Drug")]
    for_linking = Tagger.load(EXPORT, dictionary=listed, outside_shift=-50, dictionary_bonus=0)
    assert "Drug" not in for_linking.types
    assert not for_linking.tag("furosemide").entities


def test_it_takes_no_word_from_the_model(listed):
    eager = Tagger.load(EXPORT, outside_shift=50)
    assert found(Tagger.load(EXPORT, dictionary=listed, outside_shift=50).tag(TEXT)) == found(
        eager.tag(TEXT)
    )


@pytest.mark.parametrize("name_id", ["D1", None])
def test_a_pattern_s_match_is_linked_to_its_id(name_id, logs):
    tagger = Tagger.load(dictionary=Dictionary(), link=True)
    tagger.dictionary.add("renal failure", "Disease", id=name_id)
    tagger.dictionary.add_pattern(r"NCT\d{8}", "Trial", id="T7")
    disease = ("renal failure", "Disease", *filter(None, [name_id]))
    trial = ("NCT01234567", "Trial", "T7")
    assert found(tagger.tag("NCT01234567 on renal failure")) == [trial, disease]
    assert not logs.messages


def test_a_model_gets_no_hint_of_what_the_list_tags_alone(listed, monkeypatch):
    tagger = Tagger.load(EXPORT.with_name("export-v3-onnx"), dictionary=listed)
    backend, windows = tagger._model.backend, []
    logits = backend.logits
    monkeypatch.setattr(backend, "logits", lambda some: windows.extend(some) or logits(windows))
    tagger.dictionary.add("Zanzibar", tagger._model.manifest.dictionary_types[0])
    tagger.tag("furosemide in Zanzibar")
    assert windows[0].hints.any(-1).tolist() == [False, False, True]
