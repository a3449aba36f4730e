import math

import numpy as np
import pytest

from debias_jax.lexicon import features as columns
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import SHARED_HINTS, TYPE_HINTS, hint_count, hints

WORDS = ["acute", "renal", "failure", "(", "ARF", ")", "was", "in", "Wilson", "diseases"]
NAMES = ["Acute Renal Failure", "Renal Failure", "ARF", "WAS", "Wilson Disease", "Pain in Arm"]


def listing(names=NAMES):
    dictionary = Dictionary()
    for name in names:
        dictionary.add(name, "D")
    return dictionary


TWICE = 0.25 + math.log(2) / 6


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("FIRST", {0: 1, 4: 0.5, 8: 0.9}),
        ("LATER", {1: 1, 2: 1, 9: 0.9}),
        ("LAST", {2: 1, 4: 0.5, 9: 0.9}),
        ("PART", {0: 0.25, 1: TWICE, 2: TWICE, 4: 0.25, 8: 0.25, 9: 0.25}),
        ("FINAL", {2: TWICE, 4: 0.25, 9: 0.25}),
        ("ROOT", {2: 1 / 3, 9: 1 / 3}),
        ("ENDING", {2: 1 / 4, 9: 1 / 4}),
        ("OVERLAP", {1: 1, 2: 1}),
        ("DOUBTFUL", {6: 1}),
        ("CASED", {}),
        ("ACRONYM", {4: 1}),
        ("LOOSE", {8: 0.9, 9: 0.9}),
        # Hits cover seven of the ten words.
        ("CROWDED", {0: 0.4, 1: 0.4, 2: 0.4, 4: 0.6, 8: 0.45, 9: 0.45}),
        ("ABBREVIATES", {4: 1}),
    ],
)
def test_a_worked_sentence(column, expected):
    values = hints(listing(), WORDS, [])[:, getattr(columns, column)]
    assert values.tolist() == pytest.approx([expected.get(word, 0) for word in range(len(WORDS))])


def test_a_hidden_name_leaves_only_its_ending_and_its_much_listed_words():
    acute = [f"Acute {word}" for word in ("Pain", "Gout", "Rash", "Cough")]
    whole, hidden = (hints(listing(NAMES + acute), WORDS, [], hidden=h) for h in ({}, {(0, 3)}))
    expected = np.zeros((3, SHARED_HINTS))
    expected[0, columns.PART], expected[2, columns.ENDING] = 0.25 + math.log(5) / 6, 1 / 4
    np.testing.assert_allclose(hidden[:3], expected, rtol=1e-6)
    np.testing.assert_array_equal(hidden[3:, : columns.CROWDED], whole[3:, : columns.CROWDED])


def test_matching_capitals_are_a_hint():
    table = hints(listing(["Paris"]), ["paris", "Paris", "PARIS"], [])
    assert table[:, columns.CASED].tolist() == [0, 1, 0]


def test_an_unlisted_word_may_start_or_end_as_listed_ones_do():
    table = hints(listing(["neutropenia", "dyskinesia"]), ["neutropenic", "akinesia"], [])
    assert table[:, [columns.PART, columns.ROOT, columns.ENDING]] == pytest.approx(
        np.array([[0, 1 / 3, 0], [0, 0, 1 / 4]])
    )


def test_a_type_sets_its_own_block_and_any_type_the_shared_columns():
    shared = hints(listing(), WORDS, [])
    table = hints(listing(), WORDS, ["C", "D"])
    assert table.shape == (len(WORDS), hint_count(["C", "D"]))
    blocks = [np.zeros((len(WORDS), TYPE_HINTS)), shared[:, :TYPE_HINTS]]
    np.testing.assert_array_equal(table, np.hstack([shared, *blocks]))
    assert not hints(listing(), WORDS, ["C"])[:, SHARED_HINTS:].any()


def test_nothing_listed_gives_zeros():
    assert not hints(Dictionary(), WORDS, ["D"]).any()
    assert not hints(listing(), ["in", "the", "garden", ""], ["D"]).any()
    assert hints(listing(), [], ["D"]).shape == (0, hint_count(["D"]))


def test_removed_names_leave_no_trace():
    dictionary, others = listing(), ["Acute", "The Way", "Failure, Renal", "Wilsonian Disease"]
    for name in others:
        dictionary.add(name, "D")
    expected = hints(listing(), WORDS, ["D"])
    assert not np.array_equal(hints(dictionary, WORDS, ["D"]), expected)
    for name in others:
        dictionary.remove(name)
    np.testing.assert_array_equal(hints(dictionary, WORDS, ["D"]), expected)


def test_a_list_of_ordinary_titles_gives_only_doubtful_hits():
    common = ["way", "day", "end", "game", "life", "love", "man", "night", "world", "year"]
    titles = [f"{first} {second}".title() for first in common for second in common]
    table = hints(listing([*titles, "Rainbow"]), ["a", "rainbow", "game", "night"], [])
    assert table[:, columns.DOUBTFUL].tolist() == [0, 1, 1, 1]
    assert not table[:, columns.FIRST].any()


def test_a_listed_type_in_another_letter_case_sets_the_same_hints():
    np.testing.assert_array_equal(hints(listing(), WORDS, ["d"]), hints(listing(), WORDS, ["D"]))


def test_an_ignored_type_sets_no_hint():
    dictionary = listing()
    dictionary.add("Wilson", "C")
    dictionary.add("renal tea", "C")
    expected = hints(listing(), WORDS, ["D"])
    np.testing.assert_array_equal(hints(dictionary, WORDS, ["D"], {"C"}), expected)
