import collections

import numpy as np
import pytest
from tokenizers import BertWordPieceTokenizer, Tokenizer

from debias_jax import Entity, InputError, Record, TrainConfig
from debias_jax.corpus.splitter import Splitter
from debias_jax.encoding.subwords import Subwords
from debias_jax.encoding.tags import tags_for
from debias_jax.encoding.windows import Windower
from debias_jax.models.heads.linear import Linear
from debias_jax.personal.placeholder import Placeholder
from debias_jax.training.data import masking
from debias_jax.training.data.examples import NO_UNIT, Labeller

TEXT = "Will will see Paris United in Paris"
RECORD = Record(TEXT, (Entity(0, 4, "PER"), Entity(14, 26, "ORG"), Entity(30, 35, "LOC")))
TAGS = tags_for(["PER", "ORG", "LOC"])


def config(**settings):
    return TrainConfig(train="unused", output_dir="unused", regime="masked_entity", **settings)


def draw(records, seed=0, **settings):
    return masking.draw(records, config(**settings), Splitter(), np.random.default_rng(seed))


@pytest.fixture(scope="module")
def labeller(tiny_encoder):
    tokenizer = Tokenizer.from_str(BertWordPieceTokenizer(str(tiny_encoder / "vocab.txt")).to_str())
    windower = Windower(Subwords(tokenizer), Splitter(), 32, ("LOC", "PER"))
    return Labeller(windower, ("LOC", "ORG", "PER"))


def test_random_masks_each_mention_by_chance_and_afresh():
    settings = {"mask_strategy": "random", "mask_types": "PER,LOC", "mask_probability": 0.4}
    first, second = (draw([RECORD] * 2000, seed, **settings) for seed in (0, 1))
    counts = collections.Counter(p for _, masked in first for p in masked)
    assert counts.keys() == {Placeholder(0, 4, ("PER",)), Placeholder(30, 35, ("LOC",))}
    assert list(counts.values()) == pytest.approx([800, 800], abs=70)
    assert sum(len(masked) == 2 for _, masked in first) == pytest.approx(320, abs=55)
    assert first != second


def test_all_and_copy():
    records, masked = [RECORD, Record("no name")], (Placeholder(0, 4, ("PER",)),)
    assert draw(records, mask_strategy="all", mask_types="PER") == [(0, masked), (1, ())]
    assert draw(records, mask_strategy="copy", mask_types="PER") == [(0, ()), (1, ()), (0, masked)]


def test_matched_masks_wrong_hits_too_and_sends_every_listed_type():
    records = [RECORD, Record("Paris sings", (Entity(0, 5, "PER"),))] * 500
    variants = draw(records, mask_types="PER,LOC", mask_probability=0.5)
    assert variants[:1000] == [(index, ()) for index in range(1000)]
    assert all(masked for _, masked in variants[1000:])
    assert 1400 < len(variants) < 1550
    found = {p for index, masked in variants for p in masked if index % 2 == 0}
    assert found >= {
        Placeholder(0, 4, ("PER",), "title"),
        Placeholder(5, 9, ("PER",), "lower"),
        Placeholder(14, 19, ("LOC", "PER"), "title"),
        Placeholder(30, 35, ("LOC", "PER"), None),
    }


def test_a_placeholder_keeps_its_true_tag_and_has_no_bias(labeller):
    hits = [Placeholder(0, 4, ("PER",)), Placeholder(5, 9, ("PER",)), Placeholder(14, 19, ("LOC",))]
    (example,) = labeller.examples(RECORD, hits)
    tags, lengths = Linear(1, len(TAGS)).targets(example.entities, len(example.words)).T
    assert [TAGS[tag] for tag in tags] == [
        "B-PER",
        "O",
        "O",
        "B-ORG",
        "I-ORG",
        "O",
        "B-LOC",
    ]
    assert lengths.tolist() == [1, 0, 0, 2, 2, 0, 1]
    assert [i for i, unit in enumerate(example.units) if unit == NO_UNIT] == [0, 1, 3]


def test_default_and_unknown_types():
    assert masking.mask_types(config(), ["LOC", "ORG", "PER"]) == ("LOC", "PER")
    assert masking.mask_types(config(mask_strategy="copy"), ["location", "person"]) == ("person",)
    with pytest.raises(InputError, match=r"--mask_types.*The corpus has Disease"):
        masking.mask_types(config(), ["Disease"])
    with pytest.raises(InputError, match="DEVICE, which never occurs"):
        masking.mask_types(config(mask_types="PER,DEVICE"), ["PER"])
