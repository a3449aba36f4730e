import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from debias_jax.encoding.decoding import Decoder, tags_for

TAGS = tags_for(["PER", "LOC"])
LOGITS = st.builds(
    lambda words, seed: np.random.default_rng(seed).normal(size=(words, len(TAGS))),
    st.integers(1, 5),
    st.integers(0, 10**6),
)


def spans(decoder, logits):
    words = [(index, index + 1) for index in range(len(logits))]
    return [(e.type, e.start, e.end - 1) for e in decoder.entities(words, logits)]


def legal(path):
    tags = [TAGS[tag] for tag in path]
    return all(b[0] != "I" or a[2:] == b[2:] for a, b in itertools.pairwise(["O", *tags]))


@given(LOGITS)
def test_viterbi_is_the_best_legal_path(logits):
    paths = filter(legal, itertools.product(range(len(TAGS)), repeat=len(logits)))
    best = max(paths, key=lambda path: logits[range(len(path)), path].sum())
    assert tuple(Decoder(TAGS).path(logits)) == best


@given(LOGITS)
def test_greedy_entities_are_seqevals(logits):
    expected = get_entities([TAGS[tag] for tag in logits.argmax(-1)])
    assert spans(Decoder(TAGS, decoding="greedy"), logits) == expected


def test_the_score_is_the_mean_probability():
    logits = np.log([[0.1, 0.8, 0.1], [0.3, 0.1, 0.6]])
    (entity,) = Decoder(tags_for(["PER"])).entities([(0, 2), (3, 5)], logits)
    assert (entity.start, entity.end, entity.score) == (0, 5, 0.7)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["I-PER", "I-PER", "O"], [("PER", 0, 1)]),
        (["PER", "O", "LOC"], [("PER", 0, 0), ("LOC", 2, 2)]),
        (["B-PER", "E-PER", "S-PER", "O"], [("PER", 0, 1), ("PER", 2, 2)]),
        (["B_PER", "I_PER", "O", "LOC-B"], [("PER", 0, 1), ("LOC", 3, 3)]),
        (["B-PER", "M-PER", "E-PER", "O"], [("PER", 0, 2)]),
        (["B", "I", "O"], [("ENTITY", 0, 1)]),
    ],
)
@pytest.mark.parametrize(("decoding", "margin"), [("viterbi", 1), ("spans", 9)])
def test_other_tools_schemes(tags, expected, decoding, margin):
    known = sorted(set(tags))
    logits = margin * np.eye(len(known))[[known.index(t) for t in tags]]
    assert spans(Decoder(known, decoding=decoding), logits) == expected


@given(st.lists(st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "I-B"]), min_size=1, max_size=6))
def test_greedy_iobes_is_seqevals(tags):
    known = sorted(set(tags))
    logits = np.eye(len(known))[[known.index(tag) for tag in tags]]
    assert spans(Decoder(known, decoding="greedy"), logits) == get_entities(tags)


@pytest.mark.parametrize(("opener", "warnings"), [("B-PER", 0), ("I-PER", 1)])
@pytest.mark.parametrize("decoding", ["viterbi", "spans"])
def test_a_foreign_model_that_learnt_iob1_is_pointed_out_once(opener, warnings, decoding, caplog):
    decoder = Decoder(TAGS, decoding=decoding, foreign=True)
    for _ in range(5):
        spans(decoder, 9 * np.eye(len(TAGS))[[0, TAGS.index(opener), TAGS.index("I-PER")]])
    assert caplog.text.count("--decoding=greedy") == warnings


@pytest.mark.parametrize("seed", range(8))
def test_a_crfs_best_path_and_marginals_equal_brute_force(seed):
    rng, tags = np.random.default_rng(seed), tags_for(["PER"])
    logits, transitions = rng.normal(size=(5, 3)), 2 * rng.normal(size=(3, 3))
    shifted = logits - [0.7, 0, 0]
    scores = {
        path: shifted[range(5), path].sum()
        + sum(transitions[path[w - 1], path[w]] for w in (1, 2, 4))
        for path in itertools.product(range(3), repeat=5)
    }
    legal = [path for path in scores if (0, 2) not in itertools.pairwise((0, *path))]
    marginals = np.zeros((5, 3))
    for path, score in scores.items():
        marginals[range(5), path] += np.exp(score)
    decoder = Decoder(tags, transitions=transitions, outside_shift=0.7)
    assert tuple(decoder.path(logits, {0, 3})) == max(legal, key=scores.get)
    np.testing.assert_allclose(
        decoder.probabilities(logits, {0, 3}), marginals / marginals[0].sum(), rtol=1e-5
    )
