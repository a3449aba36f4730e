import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debias_jax import Record
from debias_jax.corpus.record import join_words
from debias_jax.corpus.splitter import JOINERS, Splitter


def split(text, joiners=""):
    sentences = Splitter(joiners).sentences(Record(text))
    return [" ".join(text[start:end] for start, end in sentence) for sentence in sentences]


@pytest.mark.parametrize(
    ("text", "joiners", "expected"),
    [
        ("Ada’s IL-2 (new).", "", ["Ada ’s IL - 2 ( new ) ."]),
        ("O'Neil's U.S. IL-2 cost 1,200.", JOINERS, ["O'Neil 's U.S. IL-2 cost 1,200 ."]),
        (
            "2. S. Waugh of Acme Corp., St. Ives.",
            JOINERS,
            ["2. S. Waugh of Acme Corp. , St. Ives ."],
        ),
        ("call Anna. then Acme Corp..", JOINERS, ["call Anna .", "then Acme Corp. ."]),
        ('"Oslo." or Lima... or', JOINERS, ['" Oslo . " or Lima . . . or']),
        (
            '"Ask Anna. She is U.S.-born," I said',
            JOINERS,
            ['" Ask Anna . She is U.S.-born , " I said'],
        ),
        ("the U.S.'s and Corp.'s", JOINERS, ["the U.S. 's and Corp. 's"]),
        ("给李伟 ok", "", ["给 李 伟 ok"]),
        ("😀😀 Zoe\u0308 left. Dr. Lee came.", "", ["😀 😀 Zoe\u0308 left .", "Dr . Lee came ."]),
        (" \u200b\t", "", []),
    ],
)
def test_words_and_sentences(text, joiners, expected):
    assert split(text, joiners) == expected


@given(st.text(st.characters(), max_size=40), st.sampled_from(["", JOINERS]))
def test_every_letter_and_digit_is_in_one_word(text, joiners):
    words = list(itertools.chain.from_iterable(Splitter(joiners).sentences(Record(text))))
    covered = [index for start, end in words for index in range(start, end)]
    assert covered == sorted(set(covered))
    assert {index for index, character in enumerate(text) if character.isalnum()} <= set(covered)


def test_raw_text_is_cut_like_the_corpus():
    def like(*words):
        text, spans = join_words(words)
        return Splitter.like([Record(text, words=spans)]).joiners

    assert like("London-based", "U.S.", ",") == "-."
    assert like("IL", "-", "2") == ""
