import itertools
import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, processors

from debias_jax import Record
from debias_jax.corpus import splitter
from debias_jax.corpus.record import join_words
from debias_jax.corpus.splitter import JOINERS, Splitter
from debias_jax.encoding.subwords import Subwords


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


@pytest.mark.parametrize(
    "layout",
    [
        "Offices|Oslo|Bergen|Paris|Madrid",
        "Oslo|Bergen",
        "Tova Brandt|University of Oslo",
        "Acme Inc.|Globex Corp.|Initech",
        "aspirin|acute renal failure|gout|These were found in the notes.",
        "Diagnoses:|chronic obstructive pulmonary disease|type 2 diabetes|non-small cell cancer",
        "Our firm has had offices in each of these cities for years|Oslo|Bergen",
        "北京|上海交通大学|广州",
        "She was given these:|- a drug against acute renal~failure|- rest",
        "acute renal~failure",
        "He had acute renal~failure.",
        "I met Ada~Lovelace",
        "Ada~Lovelace wrote programs.",
        "Bank of~America",
        "The patient was~admitted with acute renal~failure after a trip to New~York.",
        "After all that had happened in the spring, they flew to New~York.|Thanks",
        "a heading|| |and a paragraph",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_list_has_a_sentence_a_line_and_wrapped_prose_does_not(layout, end):
    """A bar is a line break that ends a sentence, and a tilde one that does not."""
    text = layout.replace("|", end).replace("~", end)
    for joiners in ("", JOINERS):
        found = [text[s[0][0] : s[-1][1]] for s in Splitter(joiners).sentences(Record(text))]
        assert found == [part.replace("~", end) for part in layout.split("|") if part.strip()]


def test_legacy_cuts_ignore_the_layout():
    assert len(Splitter(legacy=True).sentences(Record("Oslo\nBergen\n \nParis"))) == 1


PIECES = ["É.", "Zoë", "'s", " ", " ", "été", ".", "?", "A.É.", "Dr.", "한국", "が", "Việt", "-"]


@given(st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from(["", JOINERS]))
def test_accents_stored_apart_are_cut_like_composed_ones(pieces, joiners):
    text = "".join(pieces)
    apart = unicodedata.normalize("NFD", text)
    assert split(apart, joiners) == [unicodedata.normalize("NFD", s) for s in split(text, joiners)]
    record = Record(apart)
    words = itertools.chain.from_iterable(Splitter(joiners).sentences(record))
    assert Splitter(joiners).words(record) == list(words)


def test_accents_stored_apart_give_the_composed_subwords():
    vocabulary = {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "Zoë": 3}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    assert Subwords(tokenizer).split("Zoe\u0308") == (3,)
    assert Subwords(tokenizer, legacy=True).split("Zoe\u0308") == (0,)


@given(st.text("🇳🇴😀\ufe0f\u200d\u0903", max_size=8))
def test_flags_are_cut_into_unicodes_graphemes(rest):
    text = f"🇳{rest}"
    assert [text[a:b] for a, b in Splitter().words(Record(text))] == regex.findall(r"\X", text)


# Work that grew with the square of the size would take minutes on these.
@pytest.mark.parametrize(
    ("text", "words"),
    [("🇳🇴" * 100_000, 100_000), ("a" + "\u0301\u0323" * 300_000, 1)],
    ids=["flags", "accents"],
)
def test_long_runs_end(text, words):
    assert len(Splitter().words(Record(text))) == words


def test_a_long_text_without_spaces_is_cut_the_same_a_stretch_at_a_time(monkeypatch):
    record = Record("他来了。她说「好。走吧。」我们就走了！" * 1200)
    whole = Splitter(legacy=True).sentences(record)
    sizes, starts = [], splitter._sentence_starts
    monkeypatch.setattr(splitter, "_sentence_starts", lambda t: sizes.append(len(t)) or starts(t))
    assert Splitter().sentences(record) == whole
    assert max(sizes) == 3000
