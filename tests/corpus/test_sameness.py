from hypothesis import given, settings
from hypothesis import strategies as st

from debias_jax import Entity, Record
from debias_jax.corpus.record import join_words
from debias_jax.corpus.sameness import marks, without

SENTENCES = [f"{name} has gone to the market, as ever." for name in ("Ann", "Bob", "Cy", "Dee")]


def document(numbers):
    text = " ".join(SENTENCES[number] for number in numbers)
    starts = [at for at, letter in enumerate(text) if letter.isupper()]
    return Record(text, tuple(Entity(at, text.index(" ", at), "PER") for at in starts))


@settings(max_examples=30)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.sets(st.integers(0, 3)))
def test_shared_sentences_go_and_the_others_keep_their_entities(numbers, scored):
    tokenised = [SENTENCES[n].upper().replace(",", " ,").replace(".", " .") for n in scored]
    dev = [Record(text, (), words) for text, words in (join_words(t.split()) for t in tokenised)]
    parts, left = without(document(numbers), marks(dev)), [n for n in numbers if n not in scored]
    assert " ".join(part.text for part in parts) == document(left).text
    assert [e.text for p in parts for e in p.entities] == [e.text for e in document(left).entities]


def test_a_sentence_of_a_scored_document_is_shared():
    assert without(document([1]), marks([document([0, 1, 2])])) == []


def test_a_short_sentence_is_shared_only_as_a_whole_record():
    scored, longer = marks([Record("Thank you.")]), Record(f"{SENTENCES[0]} Thank you.")
    assert without(Record("thank you ."), scored) == []
    assert without(longer, scored) == [longer]
