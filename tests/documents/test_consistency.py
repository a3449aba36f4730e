import dataclasses
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debias_jax.corpus.record import Entity, Record, join_words, longest, overlap
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents import consistent, documents, passage

MARK = re.compile(r"<([^<>|]+)\|(\w)([.\d]*)>")


def parse(marked):
    """Reads "<gout|D.7>" as an entity of type D and score 0.7. The default score is 0.99."""
    entities = []
    while match := MARK.search(marked):
        at = match.start()
        entities.append(Entity(at, at + len(match[1]), match[2], score=float(match[3] or 0.99)))
        marked = marked[:at] + match[1] + marked[match.end() :]
    return Record(marked, tuple(entities))


def spans(record):
    return [(entity.start, entity.text, entity.type) for entity in record.entities]


def check(before, after, **options):
    """A slash parts records. Without `after`, nothing may change."""
    found = consistent([parse(part) for part in before.split(" / ")], **options)
    expected = [parse(part) for part in (after or before).split(" / ")]
    assert list(map(spans, found)) == list(map(spans, expected))


ABBREVIATIONS = {
    "takes the long form's type": (
        "RF came / <renal failure|D> (RF) / two RFs, <RF|C>, no rf or RFX",
        "<RF|D> came / <renal failure|D> (<RF|D>) / two <RFs|D>, <RF|D>, no rf or RFX",
    ),
    "is none if its long form is none": (
        "heart rate (<HR|D>) / <HR|D> in <gout|D>",
        "heart rate (HR) / HR in <gout|D>",
    ),
    "is none if its long form only starts with an entity": (
        "<dopamine|C> transporter (<DAT|C>)",
        "<dopamine|C> transporter (DAT)",
    ),
    "takes a last word's type if the model agrees somewhere": (
        "<heparin|C>-induced <thrombocytopenia|D> (HIT) / <HIT|C>",
        "<heparin|C>-induced <thrombocytopenia|D> (<HIT|D>) / <HIT|D>",
    ),
    "does not take it otherwise": ("dose-limiting <toxicity|D> (DLT) / DLT", None),
    "must fit": ("<renal failure|D> (XQ) / XQ", None),
    "stays inside a longer entity": (
        "protein kinase (PK) / <PK deficiency|D>",
        None,
    ),
    "is left alone if an entity spans its definition": (
        "<von Hippel-Lindau (VHL) disease|D> / <VHL|D>",
        None,
    ),
    "follows the latest definition": (
        "<multiple sclerosis|D> (MS), MS / mass spectrometry (MS), MS",
        "<multiple sclerosis|D> (<MS|D>), <MS|D> / mass spectrometry (MS), MS",
    ),
    "may come before its long form": (
        "<gout|D>, RF (<renal failure|D>)",
        "<gout|D>, <RF|D> (<renal failure|D>)",
    ),
    "joins its pieces": (
        "<ataxia-telangiectasia|D> (<A|D>-<T|D>)",
        "<ataxia-telangiectasia|D> (<A-T|D>)",
    ),
    "follows a long form found elsewhere": (
        "renal failure (RF) / <renal failure|D>",
        "<renal failure|D> (<RF|D>) / <renal failure|D>",
    ),
    "of one letter is no statistic": (
        "<phlorizin|C> (P) / P fell, P = 0.01",
        "<phlorizin|C> (<P|C>) / <P|C> fell, P = 0.01",
    ),
}
NAMES = {
    "is found at its other places, as whole words": (
        "gout, gouty / <gout|D> / Gout",
        "<gout|D>, gouty / <gout|D> / <Gout|D>",
    ),
    "gains capitals but loses none": ("<Bush|P> / BUSH / bush", "<Bush|P> / <BUSH|P> / bush"),
    "of few letters keeps its case": ("<flu|D> / FLU / <US|L> / us", None),
    "may cross a line": (
        "<renal failure|D>, renal\nfailure",
        "<renal failure|D>, <renal\nfailure|D>",
    ),
    "replaces its pieces": (
        "<renal failure|D> / renal <failure|D>",
        "<renal failure|D> / <renal failure|D>",
    ),
    "corrects a doubtful type": ("<Leeds|O> / <Leeds|L.6>", "<Leeds|O> / <Leeds|O>"),
    "leaves a sure type": ("<Leeds|O> / <Leeds|O> / <Leeds|L>", None),
    "is dropped if doubtful and mostly missed": ("<loss|D.6> / loss", "loss / loss"),
    "is kept if doubtful and mostly found": (
        "<rash|D.7>, <rash|D.7>, rash",
        "<rash|D.7>, <rash|D.7>, <rash|D>",
    ),
    "is kept if doubtful and alone": ("<rash|D.2>", None),
    "does not spread from one slip": ("<the|D>" + " the" * 30, None),
    "cuts a doubtful entity back": (
        "<heroin|C> / <heroin addicts|D.6>",
        "<heroin|C> / <heroin|C> addicts",
    ),
    "leaves a sure longer entity": ("<heroin|C> / <heroin abuse|D>", None),
    "leaves a longer proper name": ("<New York|L> / <New York Times|O.6>", None),
    "leaves an entity that crosses it": ("<renal failure|D> / <acute renal|D> failure", None),
    "is never a placeholder": ("<\ufffc|P> \ufffc / <Dr \ufffc|P>, Dr \ufffc", None),
}


@pytest.mark.parametrize("case", ABBREVIATIONS)
def test_an_abbreviation(case):
    check(*ABBREVIATIONS[case])


@pytest.mark.parametrize("case", NAMES)
def test_a_name(case):
    check(*NAMES[case])


def test_a_new_entity_has_the_score_of_its_evidence():
    (record,) = consistent([parse("<gout|D.9> <gout|D.7> gout; <renal failure|D.6> (RF)")])
    assert [entity.score for entity in record.entities] == [0.9, 0.7, 0.8, 0.6, 0.6]


def test_a_record_s_own_words_and_the_model_s_splitter_are_respected():
    text, words = join_words(["London", "London-based", "London"])
    (record,) = consistent([Record(text, (Entity(0, 6, "L"),), words)])
    assert spans(record) == [(0, "London", "L"), (20, "London", "L")]
    check("<London|L> London-based", None, splitter=Splitter("-"))
    check("<London|L> London-based", "<London|L> <London|L>-based")


def test_a_personal_hit_neither_changes_nor_spreads():
    record = parse("heart rate (<HR|P.5>) <Anna Berg|P> (AB) Anna Berg")
    record = record.with_entities(dataclasses.replace(e, candidates=(1,)) for e in record.entities)
    assert consistent([record]) == [record]


def test_a_nesting_model_keeps_inner_entities_and_nests_only_what_it_has_nested():
    outer, inner = Entity(0, 9, "DNA"), Entity(0, 4, "protein")
    records = [Record("IL-2 gene", found) for found in [(outer, inner), (outer,), (inner,), ()]]
    both = [(0, "IL-2 gene", "DNA"), (0, "IL-2", "protein")]
    assert list(map(spans, consistent(records, overlaps=True))) == [both] * 4
    check("<IL-2|P> / <IL-2 gene|D.5>", None, overlaps=True)


def test_the_work_grows_with_the_length_of_the_document(monkeypatch):
    looks, on = [], passage.Passage.on
    monkeypatch.setattr(passage.Passage, "on", lambda *given: looks.append(1) or on(*given))
    counts = []
    for copies in (20, 200):
        looks.clear()
        consistent([parse("<renal failure|D> (RF), renal failure and RF. " * copies)])
        counts.append(len(looks))
    assert counts[1] == 10 * counts[0]


@st.composite
def tagged(draw):
    pieces = st.sampled_from(["ab cd", "ab", "cd", "Ab", "( AC )", "AC", "ACs", "\ufffc", "."])
    text, words = join_words(" ".join(draw(st.lists(pieces, min_size=1, max_size=12))).split())
    found = {}
    for _ in range(draw(st.integers(0, 6))):
        first = draw(st.integers(0, len(words) - 1))
        last = min(first + draw(st.integers(0, 2)), len(words) - 1)
        place = words[first][0], words[last][1], draw(st.sampled_from("XY"))
        found[place] = Entity(*place, score=draw(st.sampled_from([0.3, 0.8, 0.99])))
    return Record(text, tuple(found.values()), words)


@given(st.lists(tagged(), max_size=4), st.booleans())
def test_entities_stay_whole_words_and_flat_and_masked_ones_stay_put(records, overlaps):
    if not overlaps:
        records = [record.with_entities(longest(record.entities)) for record in records]
    for before, after in zip(records, consistent(records, overlaps=overlaps), strict=True):
        assert after.with_entities(before.entities) == before
        assert overlaps or not overlap(after.entities)
        starts, ends = zip(*before.words, strict=True)
        assert {entity.start for entity in after.entities} <= set(starts)
        assert {entity.end for entity in after.entities} <= set(ends)
        masked = [{e for e in one.entities if "\ufffc" in e.text} for one in (before, after)]
        assert masked[0] == masked[1]


def test_documents_are_runs_of_one_name():
    names = ["a", "a", None, None, "b", "a"]
    groups = documents(Record("x", document=name) for name in names)
    assert [len(group) for group in groups] == [2, 1, 1, 1, 1]


def test_a_name_does_not_spread_across_a_tab():
    check("<Anna Berg|P> / Anna\tBerg / Anna Berg", "<Anna Berg|P> / Anna\tBerg / <Anna Berg|P>")


def test_a_text_is_split_only_if_something_could_change(monkeypatch):
    check("<A-T|D> or a - t or A - T", "<A-T|D> or a - t or <A - T|D>")
    monkeypatch.setattr(Splitter, "words", None)
    check("<gout|D.5> and <mumps|D> (in 3%)", None)
