import numpy as np
import pytest

from debias_jax import InputError, PersonalDB, Tagger
from debias_jax.models.heads.tag_decoder import TagDecoder
from debias_jax.models.windows import Encoded, Window
from debias_jax.personal.request import Placeholder
from debias_jax.pipeline.bonuses import Listed

TAGS = ("O", "B-LOC", "I-LOC", "B-PER", "I-PER")


def decoded(tags, ordinary, *, hint=True, decoding="viterbi"):
    """Word n is character 2n. `ordinary` has the placeholders' hints, and the model is sure."""
    words, every = [(2 * at, 2 * at + 1) for at in range(len(tags))], range(len(tags))
    text = Encoded(words, [Window([], [], every, every, [])], [every], [], [""] * len(tags))
    logits = 12 * np.eye(len(TAGS))[[TAGS.index(tag) for tag in tags]]
    masked = [Placeholder(*words[at], ("PER",), None, value) for at, value in ordinary.items()]
    found = Listed(TagDecoder(TAGS, decoding=decoding), hint).entities(text, logits, masked, [])
    return [(e.start // 2, e.end // 2 + 1, e.type) for e in found]


@pytest.mark.parametrize("decoding", ["viterbi", "greedy", "spans"])
def test_only_a_distinctive_name_is_kept_against_the_model(decoding):
    hints = {0: True, 1: False, 2: False, 4: None}
    assert decoded(["O"] * 5, hints, decoding=decoding) == [(1, 2, "PER"), (2, 3, "PER")]


def test_it_may_be_a_part_of_another_entity():
    assert decoded(["B-LOC", "I-LOC", "O"], {1: False}) == [(0, 2, "LOC")]


@pytest.mark.parametrize(
    ("said", "found"), [("ring _", 1), ("please Phone _", 1), ("my phone _", 0), ("pay _", 0)]
)
def test_a_verb_of_calling_tips_a_close_decision_on_an_ordinary_word(said, found):
    spellings = [*said.split()[:-1], ""]
    words, every = [(2 * at, 2 * at + 1) for at in range(len(spellings))], range(len(spellings))
    text = Encoded(words, [Window([], [], every, every, [])], [every], [], spellings)
    logits = 2 * np.eye(len(TAGS))[[0] * len(words)]
    masked = [Placeholder(*words[-1], ("PER",), None, True)]
    assert len(Listed(TagDecoder(TAGS), True).entities(text, logits, masked, [])) == found


def test_a_model_without_the_hint_decides_alone():
    assert decoded(["O"], {0: False}, hint=False) == []


def test_a_trained_model_finds_a_listed_name_in_any_command(tiny_run):
    tagger, db = Tagger.load(tiny_run), PersonalDB()
    db.add("Priya", "PER")
    db.add("Will", "PER")
    texts = ["priya", "priya please", "no priya", "what is the priya now"]
    for record in tagger.tag_all(texts, personal_db=db):
        assert any("priya" in entity.text for entity in record.entities), record.text
    found = tagger.tag("will", personal_db=db, expect="PER")
    assert [(e.text, e.type) for e in found.entities] == [("will", "PER")]
    with pytest.raises(InputError, match="`expect` is no type"):
        tagger.tag("will", expect="person")
