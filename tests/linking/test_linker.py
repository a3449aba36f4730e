import itertools
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debias_jax import Dictionary, Entity, InputError, Record
from debias_jax import linking as linker_module
from debias_jax.lexicon.entry import Candidate
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking import Linker, index
from debias_jax.linking.names import concept_key
from debias_jax.pipeline.components import Linkers

DISEASES = {
    "D1": ["Anemia, Hemolytic"],
    "D2": ["Breast Cancer", "Breast Tumor"],
    "D3": ["Ovarian Cancer", "Ovarian Tumor"],
    "D4": ["Skin Cancer"],
    "D5": ["Cocaine Abuse"],
    "D6": ["Angelman Syndrome", "AS"],
    "D7": ["Ankylosing Spondylitis", "AS"],
    "D8": ["Cleft Lip"],
    "D9": ["Cleft Palate"],
    "D10": ["Sjögren's Syndrome, Type II"],
    "D11": ["糖尿病"],
}


def listed(type="Disease"):
    return [(name, type, [id]) for id, names in DISEASES.items() for name in names]


def marked(line, **fields):
    """Builds a record from text such as `[gout]`, `[gout](Disease)` or `[gout](Disease:D1)`."""
    text, entities = "", []
    for mention, label, plain in re.findall(r"\[([^]]+)](?:\(([^)]+)\))?|([^[]+)", line):
        if mention:
            type, *ids = (label or "Disease").split(":", 1)
            entities.append(Entity(len(text), len(text + mention), type, concepts=tuple(ids)))
        text += mention + plain
    return Record(text, tuple(entities), **fields)


def trained(line):
    return Mentions.from_records([marked(line)])


def ids(linker, line):
    return ["|".join(entity.concepts) for entity in linker.link(marked(line)).entities]


@pytest.fixture(scope="module")
def linker():
    return Linker(listed(), None)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[haemolytic anaemias]", ["D1"]),
        ("[type-2 SJOGREN syndrome]", ["D10"]),
        ("[糖尿病]", ["D11"]),
        ("[ankylosing spondilitis]", ["D7"]),
        ("[skin tumours]", ["D4"]),
        ("[breast and ovarian cancer]", ["D2|D3"]),
        ("[skin, breast or ovarian cancers]", ["D4|D2|D3"]),
        ("[cleft lip/palate]", ["D8|D9"]),
        pytest.param(f"[cleft{' ' * 9000}lips and palate]", ["D8|D9"], id="spaces"),
        ("[AS]", ["D6"]),
        ("ankylosing spondylitis (AS) and severe [AS]", ["D7"]),
        ("[AS] or [ankylosing spondylitis]", ["D7", "D7"]),
        ("aortic stenosis ([AS])", [""]),
        ("[CA] or [cocaine abuse]", ["D5", "D5"]),
        ("[lung cancer] [Down syndrome] [alcohol abuse]", [""] * 3),
        ("[gout](Disease:D1) [???] [\ud800] [ASD]", [""] * 4),
    ],
)
def test_links(linker, line, expected):
    assert ids(linker, line) == expected


def test_candidates_are_ranked_and_scored(linker):
    (entity,) = linker.link(marked("[AS]")).entities
    assert entity.to_json()["candidates"] == [
        {"ids": ["D6"], "name": "AS", "score": 1, "preferred_name": "Angelman Syndrome"},
        {"ids": ["D7"], "name": "AS", "score": 1, "preferred_name": "Ankylosing Spondylitis"},
    ]


def test_another_ending_is_near_but_not_the_same():
    linker = Linker([("dystonia", "Disease", ["2"]), ("dystonic", "Disease", ["1"])])
    (entity,) = linker.link(marked("[dystonic](Disease)")).entities
    assert [(c.name, c.score) for c in entity.candidates] == [("dystonic", 1), ("dystonia", 0.99)]


def test_training_outranks_the_dictionary_and_its_majority_wins():
    mentions = trained("[cleft lips](Disease:D1)" + " [Cleft lips](Disease:D9)" * 20)
    assert ids(Linker(listed(), mentions), "[Cleft Lip]") == ["D9"]
    assert ids(Linker([], mentions), "[cleft lip]") == ["D9"]


@pytest.mark.parametrize(
    "training",
    [
        "[gout](Illness:MESH:D1) [aspirin](Drug:C1)",
        "[breast cancers](Illness) [aspirin](Drug)",
    ],
)
def test_training_shows_which_type_a_dictionary_is_for(training):
    linker = Linker(listed("DISO"), trained(training))
    assert ids(linker, "[cocaine abuser](Illness) [cocaine abuse](Drug)") == ["D5", ""]


def test_a_type_of_unknown_kind_takes_only_names_that_are_nearly_the_same(linker, caplog):
    line = "[cocaine](Chemical) [AS](Chemical) [skin cancers](Modifier) [cocaine](SpecificDisease)"
    assert ids(linker, line) == ["", "", "D4", "D5"]
    assert "mentions of Chemical are linked only to" in caplog.text


def test_a_models_type_keeps_its_names_from_the_others():
    linker = Linker(listed(), None, types=["Chemical", "Disease"])
    assert ids(linker, "[skin cancer](Chemical) [skin cancer]") == ["", "D4"]


def test_a_document_shares_its_abbreviations_and_no_other_does(linker):
    lines = ["ankylosing spondylitis (AS)", "[AS]", "[AS]"]
    records = [marked(line, document=name) for line, name in zip(lines, "aab", strict=True)]
    found = [e.concepts for record in linker.link_all(records) for e in record.entities]
    assert found == [("D7",), ("D6",)]


def test_an_entity_of_a_personal_database_stays_as_it_is(linker):
    record = Record("AS", (Entity(0, 2, "Disease", candidates=(Candidate("AS", "Disease"),)),))
    assert linker.link(record) == record


@pytest.mark.parametrize("mentions", [None, trained("[gout](Disease:-1)")])
def test_no_id_is_an_error(mentions):
    with pytest.raises(InputError, match="no concept id to link to"):
        Linker([("gout", "Disease", ())], mentions)


@settings(max_examples=30)
@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_any_listed_name_is_found(names):
    linker = Linker([(name, "X", [concept_key(name, endings=True)]) for name in names], None)
    for name in names:
        (entity,) = linker.link(Record(name, (Entity(0, len(name), "X"),))).entities
        assert entity.concepts == (concept_key(name, endings=True),)


def test_the_index_finds_the_equal_names_of_brute_force():
    draw, words = random.Random(0), ["renal", "Renals", "acute", "of", "2", "II", "β", "beta"]
    names = [" ".join(draw.choices(words, k=draw.choice([1, 2, 3, 14]))) for _ in range(200)]
    found = index.NameIndex(names.__getitem__, len(names), None, 0)
    keys = list(map(concept_key, names))
    for name, key in zip(names, keys, strict=True):
        assert found.equal(name) == [row for row, other in enumerate(keys) if other == key]


def link_of(linker, text):
    return linker.link(Record(text, (Entity(0, len(text), "X"),))).entities[0].concepts


@pytest.mark.parametrize(
    "pair",
    [
        "SLC2A4|SLC4A2",
        "SLC2A4 protein|SLC4A2 protein",
        "interleukin-1 receptor|interleukin-11 receptor",
        "interleukin 1|interleukin 1 beta",
        "type 1 diabetes mellitus|Diabetes Mellitus, Type II",
        "factor XI deficiency|factor XII deficiency",
        "trisomy X syndrome|trisomy 10 syndrome",
        "mucopolysaccharidosis IIIa|mucopolysaccharidosis IIIb",
        "hepatitis B|hepatitis C",
        "protein kinase Cζ|protein kinase Cθ",
        "PPARgamma agonist|PPARalpha agonist",
        "α1β2 integrin|α2β1 integrin",
        "(-)-catechin|(+)-catechin",
        "(−)-catechin|catechin",
        "( - ) - catechin|(±)-catechin",
        "CD4+ T cells|CD4- T cells",
        "CD4⁺CD8⁻|CD4⁻CD8⁺",
        "HER2-positive breast cancer|HER2-negative breast cancer",
        "D-glucose|L-glucose",
        "(1R,2S)-ephedrine|(1S,2R)-ephedrine",
        "cis-stilbene oxide|trans-stilbene oxide",
        "right-to-left shunt|left-to-right shunt",
        "right to left shunt|Shunt, Left to Right",
        "left bundle branch block|right bundle branch block",
        "left bundle branch block|bundle branch block",
        "hyperkalaemic paralysis|hypokalemic paralysis",
        "hypogonadotropic hypogonadism|hypergonadotropic hypogonadism",
        "epithelial-to-mesenchymal transition|mesenchymal-epithelial transition",
        "adenosine diphosphate|adenosine triphosphate",
        "non-Hodgkin lymphoma|Hodgkin lymphoma",
        "stage II colon cancer|stage III colon cancer",
        "PDGFRA|PDGFRB",
        "Pdgfra gene|Pdgfrb gene",
        "PARS2|PAR2",
        "ER+/PR- tumor|PR+/ER- tumor",
        "ER+ PR- HER2+ tumor|PR+ HER2- ER+ tumor",
        "ER-negative, PR-positive breast cancer|ER-positive, PR-negative breast cancer",
        "estrogen receptor+ androgen receptor-|androgen receptor+ estrogen receptor-",
        "positive ER, negative PR|negative ER, positive PR",
        "IL2 CD4 complex|CD2 IL4 complex",
        "2-amino-4-nitrophenol|2-nitro-4-aminophenol",
        "sodium 3-methyl-4-methoxybenzoate|sodium 3-methoxy-4-methylbenzoate",
        "2,4-dichloro-6-nitrophenol|2,4-dinitro-6-chlorophenol",
        "seropositive arthritis|seronegative arthritis",
        "familial hypoalphalipoproteinemia|familial hypobetalipoproteinemia",
        "methyl ethanoate|ethyl methanoate",
        "ferrous sulfate|Ferric sulfate",
        "nitrous oxide|nitric oxide",
        "arsenious acid|arsenic acid",
        "sodium nitrate|sodium nitrite",
        "cyclohexane oxide|cyclohexene oxide",
        "insulin-independent diabetes mellitus|Insulin-Dependent Diabetes Mellitus",
        "afebrile seizures|Febrile Seizure",
        "anovulatory cycle|ovulatory cycle",
        "un-conjugated hyperbilirubinemia|conjugated hyperbilirubinemia",
        "unstable angina|stable angina",
        "irreversible pulpitis|reversible pulpitis",
        "painless thyroiditis|painful thyroiditis",
        "conversion of cortisol into cortisone|conversion of cortisone to cortisol",
        "acetyl CoA to malonyl CoA conversion|malonyl CoA to acetyl CoA conversion",
        "synthesis of serine from glycine|synthesis of glycine from serine",
        "graft versus host reaction|host versus graft reaction",
        "anemia due to kidney disease|kidney disease caused by anemia",
        "inward rectifier current|outward rectifier current",
        "downbeat nystagmus syndrome|upbeat nystagmus syndrome",
        "leftward axis deviation|right axis deviation",
        "ventricular inflow obstruction|ventricular outflow obstruction",
    ],
)
def test_digits_signs_and_directions_are_the_name(pair):
    names = pair.split("|")
    both = Linker([(name, "X", [name]) for name in names])
    for name, other in itertools.permutations(names):
        assert link_of(both, name) == (name,)
        assert link_of(Linker([(other, "X", [other])]), name) == ()


@pytest.mark.parametrize(
    "pair",
    [
        "IL-1β|il1 beta",
        "NF-κB|NF-kappaB",
        "SLC2A4|slc-2a4",
        "right to left shunts|Shunt, Right-to-Left",
        "(−)-catechin|( - ) - Catechin",
        "ataxia - telangiectasia|Ataxia Telangiectasia",
        "X-linked ataxia 2|Ataxia 2, X-linked",
        "hyperlipoproteinaemia type IIb|Hyperlipoproteinemia, Type 2B",
        "β-catenin|catenin beta",
        "MMPs|MMP",
        "PR-/ER+ tumor|ER+/PR- tumor",
        "breast cancer, PR-negative ER-positive|ER-positive, PR-negative breast cancer",
        "CD8- CD4+ T cells|CD4+ CD8- T cells",
        "conversion of cortisol into cortisone|conversion of cortisol to cortisone",
        "dystonic reaction|dystonia reactions",
        "Bjornstad|Bjørnstad",
        "Lodz tumours|Łódź Tumor",
        "factor 8|Factor VIII",
        "Crohn's disease|Crohn&apos;s Disease",
        "SEIZURES|seizure",
        "nonsmall cell cancer|non-small cell cancer",
        "stage III colorectal carcinoma|colorectal carcinoma",
    ],
)
def test_another_spelling_of_them_is_the_same_name(pair):
    mention, name = pair.split("|")
    assert link_of(Linker([(name, "X", ["1"])]), mention) == ("1",)


@pytest.mark.parametrize("mention", ["Spinocerebellar Ataxia, Type 2", "(R/S)-lipoic acid"])
def test_a_name_is_not_cut_into_parts_that_lose_its_marks(mention):
    names = ["spinocerebellar ataxia", "type 2", "(R) acid", "(S)-lipoic acid"]
    assert link_of(Linker([(name, "X", [name]) for name in names]), mention) == ()


def test_a_mention_whose_opposite_is_listed_gets_no_other_sibling():
    names = ["ferrous glycine sulfate", "ferric sulfate"]
    assert link_of(Linker([(names[0], "X", ["1"])]), "ferrous sulfate") == ("1",)
    assert link_of(Linker([(name, "X", [name]) for name in names]), "ferrous sulfate") == ()


def test_training_mentions_lend_no_id_to_another_gene():
    linker = Linker([], trained("[SLC2A4](Gene:2) " + "[SLC4A2](Gene:1) " * 9))
    assert ids(linker, "[SLC2A4](Gene) [SLC4A2](Gene) [SLC4A4](Gene)") == ["2", "1", ""]


def test_a_linker_follows_a_dictionary_at_a_linear_cost(monkeypatch):
    indexed, words_of = [], index.words_of
    monkeypatch.setattr(index, "words_of", lambda name: indexed.append(name) or words_of(name))
    dictionary, linkers, present, draw = Dictionary(), Linkers(None), set(), random.Random(0)
    for number in range(1000, 1400):
        dictionary.add(f"old protein {number}", "X", id=number)
    for step in range(150):
        number = draw.randrange(30)
        present ^= {number}
        if number in present:
            dictionary.add(f"zinc finger {number}", "X", aliases=[f"ZF{number}"], id=number)
        else:
            assert dictionary.remove(id=number) == 1
        linker = linkers.of(dictionary, ["X"])
        built = len(indexed)
        for asked in (number, step % 30):
            expected = (str(asked),) * (asked in present)
            assert link_of(linker, f"ZF{asked}") == expected
            assert link_of(linker, f"zinc fingger {asked}") == expected
        del indexed[built:]
    assert len(indexed) < 400 + 10 * 2 * 150


def test_a_linker_learns_a_new_type_and_more_changes_than_are_remembered(monkeypatch):
    monkeypatch.setattr("debias_jax.lexicon.dictionary._CHANGES", 2)
    dictionary, linkers = Dictionary(), Linkers(None)
    for number in range(99):
        dictionary.add(f"name {number}", "Y", id=number)
    for names in (["gout"], ["acne", "mumps", "polio"]):
        linkers.of(dictionary, ["X", "Y"])
        for name in names:
            dictionary.add(name, "X", id=name)
        assert link_of(linkers.of(dictionary, ["X", "Y"]), names[0]) == (names[0],)


def test_spelling_out_reads_no_more_abbreviations_as_a_document_defines_more():
    class Forms(dict):
        asked = 0

        def get(self, key):
            Forms.asked += 1
            return super().get(key)

    forms = Forms({f"A{number}": f"long {number}" for number in range(1000, 3000)})
    texts = linker_module._expanded({f"mild {short}s" for short in forms}, forms)
    assert texts == {f"mild {short}s": f"mild {long}" for short, long in forms.items()}
    assert Forms.asked == 2 * len(forms)
