import collections
import logging

import pytest

from debias_jax import Dictionary, Entity, Record, TrainConfig
from debias_jax.corpus.splitter import Splitter
from debias_jax.lexicon.features import FIRST
from debias_jax.models.packing import Labelled
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import Windower
from debias_jax.storage.pretrained import load_encoder
from debias_jax.training import listed_names
from debias_jax.training.examples import Labeller
from debias_jax.training.sampler import Sampler
from tests.training.test_augment import TYPES, call, epoch
from tests.training.test_dictionary import WORDS

ANNAS = [call("anna")] * 300
# Of 300 mentions, 300 ** 0.7 = 54 stay.
SWAPS = pytest.approx(246, abs=20)


@pytest.fixture(scope="module")
def sampler(tiny_encoder):
    subwords = Subwords(load_encoder(str(tiny_encoder)).tokenizer)

    def plan(records, names, type="PER", learn_names=True, **flags):
        dictionary = Dictionary()
        for name in names:
            dictionary.add(name, type)
        config = TrainConfig(train="unused", output_dir="unused", **{"epochs": 3} | flags)
        windower = Windower(subwords, Splitter(), config.max_length or 128, (), ("PER",))
        labeller = Labeller(windower, TYPES, overlaps=True)
        return Sampler(records, labeller, config, config, config, (), dictionary, learn_names)

    return plan


def mentions(plan, number=0):
    """Counts an epoch's names, and checks that each is labelled whole in its sentence."""
    found = collections.Counter()
    for example in epoch(plan, number):
        first, *name, last = (word.spelling for word in example.words)
        assert (first, last, example.entities[0][:2]) == ("call", "now", (1, 1 + len(name)))
        assert len(example.owned) == len(example.targets.units) == len(example.words)
        found[" ".join(name)] += 1
    return found


def test_listed_names_replace_repeats_of_their_type_until_the_last_third(sampler):
    plan = sampler([*ANNAS, call("ben"), *[call("oslo", "LOC")] * 50], WORDS, "per")
    first, second, last = (mentions(plan, number) for number in range(3))
    for found in first, second:
        assert (sum(found[word] for word in WORDS), found["ben"], found["oslo"]) == (SWAPS, 1, 50)
    assert first != second
    assert last == {"anna": 300, "ben": 1, "oslo": 50}


def test_a_small_corpus_has_its_rare_names_swapped_over_many_epochs(sampler):
    plan = sampler(list(map(call, WORDS[:100])), WORDS[100:], epochs=30)
    # Each name counts as ten mentions, of which five stay.
    assert sum(mentions(plan)[word] for word in WORDS[:100]) == pytest.approx(50, abs=12)


@pytest.mark.parametrize("flags", [{"epochs": 1}, {"learn_names": False}, {"type": "Disease"}])
def test_nothing_is_swapped(sampler, flags, caplog):
    caplog.set_level(logging.INFO)
    assert mentions(sampler(ANNAS[:50], WORDS[:50], **flags)) == {"anna": 50}
    assert ("only hints" in caplog.text) == ("type" in flags)


def test_a_short_list_does_not_crowd_out_the_corpus(sampler):
    assert mentions(sampler(ANNAS, WORDS[:20]))["anna"] == pytest.approx(280, abs=10)


def test_a_long_list_is_sampled_from_end_to_end(sampler, monkeypatch):
    monkeypatch.setattr(listed_names, "_MOST_NAMES", 100)
    places = [WORDS.index(name) for name in mentions(sampler(ANNAS, WORDS)) if name != "anna"]
    assert len(places) <= 100
    assert sum(places) / len(places) == pytest.approx(len(WORDS) / 2, abs=100)


@pytest.mark.parametrize(
    ("mention", "swapped"),
    [
        ("anna", {"lipoma"}),
        ("Anna", {"Lipoma"}),
        ("anna berg", {"lung cancer"}),
        ("Anna Berg", {"Lung Cancer"}),
        ("ANNA BERG", {"LUNG CANCER"}),
        ("AB", {"ARF"}),
        ("anna b c d", set()),
    ],
)
def test_a_name_is_swapped_for_one_like_it_in_its_case(sampler, mention, swapped):
    names = ["lipoma", "Lung Cancer", "Cancer, Skin", "ARF", "in the", "Acute Renal Failure"]
    plan = sampler([call(mention)] * 10, names, epochs=15)
    assert {name for number in range(10) for name in mentions(plan, number)} - {mention} == swapped


def test_a_mention_with_an_entity_inside_stays(sampler):
    record = Record("call oslo ben now", (Entity(5, 13, "PER"), Entity(5, 9, "LOC")))
    examples = epoch(sampler([record] * 30, [f"{word} berg" for word in WORDS[:50]]))
    assert {(e.words[1].spelling, *e.entities) for e in examples} == {
        ("oslo", Labelled(1, 3, 2), Labelled(1, 2, 1))
    }


def test_a_name_that_is_too_long_for_a_window_is_passed_over(sampler):
    plan = sampler([call("anna berg")] * 30, [f"{w} {w}" for w in WORDS[:50]], max_length=8)
    assert mentions(plan) == {"anna berg": 30}


@pytest.mark.parametrize(
    ("learn_names", "number", "names", "hidden"),
    [(True, 0, WORDS, 0.4), (True, 2, ["anna"], 0.2), (False, 0, ["anna"], 0)],
)
def test_single_names_are_hidden_from_the_hints(sampler, learn_names, number, names, hidden):
    plan = sampler(ANNAS * 2, [*WORDS, "anna"], learn_names=learn_names)
    examples = [e for e in epoch(plan, number) if e.dictionary and e.words[1].spelling in names]
    hits = [e.window(plan.windower).hints[1, FIRST] for e in examples]
    assert hits.count(0) / len(hits) == pytest.approx(hidden, rel=0.25)
