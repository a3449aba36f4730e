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
from debias_jax.models.subwords import Subwords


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


@pytest.mark.parametrize(
    "marked",
    [
        *("Customer|:|Maria", "Thanks|,|Priya", "Hi|,|Al", "FROM|:|Zoë", "Maria|,|25", "12|,|Oslo"),
        *("Paris|/|London", "paris|/|london", "US|/|UK", "Oslo|/|2024", "BRCA1|/|BRCA2"),
        *("IL-2|,|IL-4", "Anna|&|Peter", "broke|.|Anders", "broke|.|NASA", "2020|.|Anders"),
        *("Спасибо|,|Мария", "राम|,|सीता", "Maria|,|maria.Berg|@|mail.Example.org|,|Oslo"),
        *("Link|:|https|:|/|/|ex.org/Paris/London.Html", "www.Ex.org/Oslo/Lima", "ex.org/ab/Oslo"),
        *("doi:10.1371/journal.Pone", "10.1371/Journal", "weather.com", "GO:0008150", "chr1:123"),
        *("1,200.50", "12:30:05", "10:30am", "3/4/2020", "mg/kg", "5mg/dL", "and/or", "BRCA1/2"),
        *("2,4-dinitrophenol", "N,N-dimethyl", "1alpha,25-dihydroxy", "alpha,beta-methylene"),
        *("cis,cis-muconate", "Cu,Zn-SOD", "Na,K-ATPase", "C18:1", "46,XY", "p.Ala539Thr"),
        *("ASP.Net", "VB.Net", "Booking.Com", "amazon.COM", "Node.Js", "fell|.|Net"),
        *("AT&T", "Ph.D", "Jean-Pierre", "O'Neil"),
    ],
)
def test_a_mark_between_two_words_parts_them_and_one_inside_a_code_does_not(marked):
    text = marked.replace("|", "")
    assert [text[a:b] for a, b in Splitter(JOINERS).words(Record(text))] == marked.split("|")


@pytest.mark.parametrize(
    "marked",
    [
        "Candida spp. were common, and one Bacillus sp. was rare. |Both grew.",
        "We found Candida spp. |They grew on Brassica oleracea var. capitata and cv. Chardonnay.",
        "Bacillus sp. CC-123 and Vibrio ponti sp. nov. grew. |Strain YIM 61 (T) and 5 (T) did not.",
        "Staph. aureus and Ae. aegypti got 5 mg. per day. |p53 fell. |mRNA too. |beta-Actin rose.",
        "Moen et al. [12] gave lithium. |So did Li et al. [3, 4], and Wu et al. [5] |None died.",
        "The dose is from ref. [4], and ref. [5]. |We halved it.[6] |It worked.",
        "See Figs. 3-4, Figs. S1-S2 and Suppl. Fig. S1 for approx. three weeks. |He ate figs. |Ok.",
        "Am 3. Oktober kam der 1. FC Köln. |Das war im 19. Jahrhundert, bzw. Ende 1899. |Gut.",
        "Berlin, 3. April 2020 und 4. 5. 2021. |Sie kam zum 2. Mal vom 3. bis 5. Mai.",
        "I am 30. |She was 3. |April came. |The score was 12. |30 rats died after 24 hr. |All did.",
        "La Sra. García y el Sr. Ruiz ven a la Dra. Soto. |Mme. Roux et Dott. Rossi.",
        "It is in SRA. |Glamorgan won (D. Cox 95). |It is HLA-B. |The end.",
        "call anna. |then text bob. |thanks",
        "Call Anna. |then text Bob. |The test failed. |results were poor.",
        "It broke.|Anders came!|Bob saw weather.com and www.Ex.org/a?b=1 in .NET and p.Ala5Thr.",
        "I had to. |shout out. |:) It was over alpha-syn. |We took 5 ul. |Done.|-Cole",
        "Customer:Dr. Smith came. |Thanks,Mr. Brown. |Author:A. Jones. |Hi;Prof. Wu-Dr. Li came.",
        "It broke.|Dr. Smith and Mr.Brown came. |To:Maria. |We took A/B. |It uses ASP.Net daily.",
        "Montag, 3. April kommt er. |Freitag, 3. November um acht. |Er spielt bei 1. FC Köln.",
        "Er ist 30. |Sie wohnt im Haus, 2. Stock. |We lost 2. |Stock fell.",
        "Salmonella enterica ser. Typhimurium grew. |It became Ser. |Puede ser. |Ana vino.",
        "Vive en EE. UU. desde ayer. |Fue a los JJ. OO. |Luego volvió.",
        "It is myopathy.12 |Aspirin does not.3,4 |Nor in COPD.5–7 |It is rare (2%).8 |p53 fell.",
        "It is myopathy.[1,2] |Aspirin is safe.(3) |So is rest.¹² |We had COVID-19.4 |The end.",
        "See Fig.2 Left, No.5 Middle School, Nav1.5 Channels, BA.2 Omicron and pH 7.4 Tris.",
        "Two had hepatitis B. |Lamivudine helped, as did vitamin D. |HBV fell in group A. |Ok.",
        "We gave cyclosporin A. |Rats had hepatitis B and C. |Mice had haemophilia A.12 |Few died.",
        "By captain M. Taylor, cousin J. Smith, John F. Kennedy and serotype S. Typhi in group A.",
        "1. Take aspirin. |2. Rest.",
        "Staff of the big office and of its branches\n|Anna Berg\tOslo\n|Peter\tBergen\n|End",
        "1.\tThe patient was admitted after a trip to New\nYork with acute renal failure.",
    ],
)
def test_a_sentence_ends_only_at_the_bars(marked):
    text = marked.replace("|", "")
    for joiners in ("", JOINERS):
        found = [text[s[0][0] : s[-1][1]] for s in Splitter(joiners).sentences(Record(text))]
        assert found == [part.strip() for part in marked.split("|")]


def test_a_citation_is_no_part_of_the_word_before_it():
    assert split("A myopathy.12 Gout.3", JOINERS) == ["A myopathy . 12", "Gout . 3"]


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


@given(st.text("🇳🇴😀\ufe0f\u200d\u0903", max_size=8))
def test_flags_are_cut_into_unicodes_graphemes(rest):
    text = f"🇳{rest}"
    assert [text[a:b] for a, b in Splitter().words(Record(text))] == regex.findall(r"\X", text)


# Work that grew with the square of the size would take minutes on these.
@pytest.mark.parametrize(
    ("text", "words"),
    [("🇳🇴" * 100_000, 100_000), ("a" + "\u0301\u0323" * 300_000, 1), ("a" * 5_000_000, 1)],
    ids=["flags", "accents", "letters"],
)
def test_long_runs_end(text, words):
    assert len(Splitter().words(Record(text))) == words


def test_a_word_ends_after_a_thousand_joiners():
    assert Splitter("-").words(Record("a-" * 1001 + "a")) == [(0, 2001), (2001, 2002), (2002, 2003)]


def test_a_long_text_without_spaces_is_cut_the_same_a_stretch_at_a_time(monkeypatch):
    record = Record("他来了。她说「好。走吧。」我们就走了！" * 1200)
    with monkeypatch.context() as patch:
        patch.setattr(splitter, "_MOST_STEPS", 10**15)
        whole = Splitter().sentences(record)
    sizes, starts = [], splitter._sentence_starts
    monkeypatch.setattr(splitter, "_sentence_starts", lambda t: sizes.append(len(t)) or starts(t))
    assert Splitter().sentences(record) == whole
    assert max(sizes) == 3000
