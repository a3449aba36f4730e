import re
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debias_jax.errors import InputError
from debias_jax.lexicon import dictionary as module
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import longest
from debias_jax.lexicon.matcher import WordHit


def listing(*names, type="T"):
    dictionary = Dictionary()
    for name in names:
        dictionary.add(name, type)
    return dictionary


def found(dictionary, text):
    words = text.split()
    return [" ".join(words[hit.first : hit.stop]) for hit in dictionary.hits(words)]


def weight(dictionary, text):
    (hit,) = dictionary.hits(text.split())
    return hit.weight


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Breast Cancer", "breast cancers"),
        ("Neuropathies", "neuropathy"),
        ("Abscess", "abscesses"),
        ("Anemia, Hemolytic", "haemolytic anaemia"),
        ("Anemia, Hemolytic", "anemia , hemolytic"),
        ("Tumor", "tumours"),
        ("Crohn&apos;s Disease", "Crohn disease"),
        ("Crohn Disease", "Crohn ’s disease"),
        ("Crohn's", "Crohn ' s"),
        ("SCA1", "SCA - 1"),
        ("Type II Diabetes", "type 2 diabetes"),
        ("TNF-alpha", "TNF-α"),
        ("Sjögren", "SJOGREN"),
        ("Yahoo!", "Yahoo !"),
        (".NET", ". NET"),
        ("北京", "北 京"),
        ("C++", "C + +"),
        ("SARS", "sars"),
        ("MRI", "MRIs"),
        ("headache", "headaches"),
        ("Headaches", "headache"),
        ("adenovirus", "adenoviruses"),
        ("cookie", "cookies"),
        ("tomato", "tomatoes"),
        ("lens", "lenses"),
        ("menu", "menus"),
        ("TNF-alpha", "TNFα"),
        ("NF-kappaB", "NF-κB"),
        ("PPAR-γ", "ppargamma"),
        ("interferon lambda", "interferon Λ"),
        ("Bjørnstad", "Bjornstad"),
        ("Łódź", "Lodz"),
        ("factor VIII", "factor 8"),
        ("type IIb", "type 2B"),
    ],
)
def test_a_name_is_found_in_another_spelling(name, text):
    dictionary = listing(name)
    assert found(dictionary, f"see {text} here") == [text]
    assert text in dictionary


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Breast Cancer", "cancer breast"),
        ("Breast Cancer", "breast , cancer"),
        ("Anemia, Hemolytic", "hemolytic , anemia"),
        ("Protein S Deficiency", "protein deficiency"),
        ("Type 1 Diabetes", "type 2 diabetes"),
        ("Cancer", "cancerous"),
        ("C++", "C"),
        ("Nimbus X2+", "Nimbus X2"),
        ("CD4+ T cell", "CD4- T cell"),
        ("SARS", "SAR"),
        ("SARS", "SARs"),
        ("SAR", "SARS"),
        ("Julie", "July"),
        ("Roche", "Roch"),
        ("TNF-alpha", "TNFβ"),
        ("trisomy X", "trisomy 10"),
    ],
)
def test_other_words_are_no_hit(name, text):
    dictionary = listing(name)
    assert found(dictionary, text) == []
    assert text not in dictionary


@pytest.mark.parametrize(
    "text", ["non-Hodgkin's lymphoma", "non-Hodgkin 's lymphoma", "non - Hodgkin ' s lymphoma"]
)
def test_the_splitter_does_not_matter(text):
    words = text.split()
    hits = listing("Non-Hodgkin Lymphoma").hits(words)
    assert hits == [WordHit(0, len(words), ("T",), weight=1.0)]


def test_hits_overlap_and_the_longest_win():
    dictionary = listing("acute renal", "acute renal failure", "failure", "renal failure rate")
    hits = dictionary.hits(["acute", "renal", "failure", "rate", "failure"])
    assert [(hit.first, hit.stop) for hit in hits] == [(0, 2), (0, 3), (1, 4), (2, 3), (4, 5)]
    assert [(hit.first, hit.stop) for hit in longest(hits)] == [(0, 3), (4, 5)]


def test_a_hit_has_every_type_of_its_name():
    dictionary = listing("Jordan", type="PER")
    dictionary.add("JORDAN", "ORG")
    dictionary.add("Jordan", "LOC")
    assert dictionary.hits(["Jordan"])[0].types == ("LOC", "PER")


def test_doubtful_hits_weigh_little():
    dictionary = listing("AIDS", "WAS", "Home")
    assert weight(dictionary, "with AIDS") > 0.5
    assert weight(dictionary, "hearing aids") <= 0.05
    assert weight(dictionary, "Was it") <= 0.05
    assert weight(dictionary, "go home") <= 0.1
    assert weight(listing("London"), "a London-based firm") == 0.25
    assert weight(listing("Nimbus X2"), "a Nimbus X2+") == 0.25


def test_ordinary_names_lower_the_weights_of_their_type_until_removed():
    dictionary = listing("Rainbow", *(f"The {word}" for word in ("Way", "Day", "End", "Game")))
    dictionary.add("Paris", "LOC")
    assert weight(dictionary, "a rainbow") == pytest.approx(1 - 4 / 24)
    assert weight(dictionary, "a Rainbow") == pytest.approx(1 - 0.8 * 4 / 24)
    assert weight(dictionary, "in paris") == 1
    dictionary.add("Casablanca Moon", "T")
    assert weight(dictionary, "casablanca moon") == pytest.approx(1 - 0.5 * 4 / 24)
    dictionary.remove("the way")
    assert weight(dictionary, "a rainbow") == pytest.approx(1 - 3 / 23)


def test_numbered_names_make_no_noise():
    assert weight(listing("gout", "At-V1", "Day 5"), "with gout") == 1


def test_changes_count_at_once():
    dictionary = listing("gout")
    dictionary.add("long covid", "Disease", aliases=["PASC"], id="D1|D2")
    version = dictionary.version
    assert found(dictionary, "PASC or long covid") == ["PASC", "long covid"]
    assert dictionary.types == {"T", "Disease"}
    assert dictionary.remove("PASC") == 0
    assert dictionary.version == version
    assert dictionary.remove(id="D2") == 1
    assert dictionary.version > version
    assert found(dictionary, "PASC or long covid") == []
    assert list(dictionary.names()) == [("gout", "T", ())]
    assert dictionary.types == {"T"}


def test_misuse_is_refused():
    with pytest.raises(InputError, match="nothing to go by"):
        Dictionary().remove()
    with pytest.raises(InputError, match="Split the text"):
        Dictionary().hits("acute gout")
    with pytest.raises(InputError, match="no type"):
        Dictionary().add("gout", "")


def test_a_reader_never_loses_a_name_while_others_change():
    dictionary = listing("acute gout")

    def change():
        for _ in range(300):
            dictionary.add("gout, acute", "U")
            dictionary.remove(type="U")

    writer = threading.Thread(target=change)
    writer.start()
    results = {tuple(found(dictionary, "acute gout")) for _ in range(1000)}
    writer.join()
    assert results == {("acute gout",)}


PHRASES = st.lists(st.sampled_from(["red", "fox", "den", "elk"]), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(PHRASES, max_size=8), st.lists(PHRASES, max_size=3), st.lists(PHRASES, max_size=4))
def test_hits_are_those_of_brute_force(kept, removed, phrases):
    dictionary = listing(*map(" ".join, kept))
    for name in removed:
        dictionary.add(" ".join(name), "U")
    dictionary.remove(type="U")
    words = [word for phrase in phrases for word in phrase]
    spans = [(a, b) for a in range(len(words)) for b in range(a + 1, len(words) + 1)]
    expected = [(a, b) for a, b in spans if words[a:b] in kept]
    assert [(hit.first, hit.stop) for hit in dictionary.hits(words)] == expected


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("aBs2é北 '’-,.()&;", max_size=10))
def test_any_name_finds_itself_however_it_is_split(rest):
    name = f"Zed{rest}"
    dictionary = listing(name)
    assert name in dictionary
    for words in (name.split(), re.findall(r"\w+|\S", name)):
        assert [hit.first for hit in dictionary.hits(words)] == [0]


def test_removing_by_id_reads_only_the_entries_that_have_it(monkeypatch):
    dictionary, read, ids = Dictionary(), [], module.ids_of
    for number in range(300):
        dictionary.add(f"name {number}", "T", id=f"D{number}|G{number // 2}")
    monkeypatch.setattr(module, "ids_of", lambda entry: read.append(entry) or ids(entry))
    for number in range(150):
        assert dictionary.remove(id=f"D{2 * number}") == dictionary.remove(id=f"G{number}") == 1
        assert len(dictionary) == 298 - 2 * number
        assert f"name {2 * number}" not in dictionary
    assert len(read) < 4 * 300
    dictionary.add("again", "T", id=7)
    assert [*dictionary.names()] == [("again", "T", ("7",))]
    assert [dictionary.remove(id=7), dictionary.remove(id="7")] == [1, 0]


def test_an_accent_that_is_stored_apart_is_no_other_spelling():
    dictionary = Dictionary()
    dictionary.add("Sjo\u0308gren syndrome", "Disease")
    assert [hit.weight for hit in dictionary.hits(["Sj\xf6gren", "syndrome"])] == [1]
