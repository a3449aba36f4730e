import logging

import pytest

from debias_jax.config.model import DictionaryOptions
from debias_jax.errors import InputError
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.storage import given_dictionary

OBO = r"""format-version: 1.2
ontology: doid/subsets/slim

[Term]
id: BFO:1
name: continuant

[Term]
id: DOID:1 ! gout
name: gout {source="X"} ! a remark
alt_id: DOID:7
synonym: "podagra" EXACT OMO:3 [url:http\://x]
synonym: "the \"king's\" ill" EXACT []
synonym: "joint trouble" BROAD []
synonym: "rheum" RELATED EXACT []
synonym: "old gout" EXACT obsolete_synonym []
is_a: DOID:3 ! disorder

[Term]
id: DOID:2
name: dropsy
is_obsolete: true

[Term]
id: DOID:4
name: 2-{[oxo]amino} acid\, type {b}

[Typedef]
id: DOID:9
name: part of
"""
MRCONSO = """C1|ENG|S|L2|PF|S2|Y|A2||||MSH|ET|D1|Podagra|0|N||
C1|ENG|P|L1|VC|S3|Y|A3||||NCI|SY|N1|"gout"|0|N|256|
C1|ENG|P|L1|PF|S1|Y|A1||||MSH|MH|D1|Gout|0|N|256|
C1|ENG|P|L1|PF|S1|N|A6||||NCI|PT|N1|Gout|0|N|256|
C1|ENG|S|L4|PF|S4|Y|A4||||SNM|OP|1|Gout NOS|9|O||
C1|FRE|P|L5|PF|S5|Y|A5||||MSHFRE|MH|D1|Goutte|3|N||
C2|ENG|P|L7|PF|S7|Y|A7||||ICD|AB|2|Oth dis|0|Y||
"""
COMMENTS = (
    "# A vocabulary: name, type\n#\n" + "#  A term of use, among others.\n" * 60 + "# Fields:\n"
)
CTD = """# DiseaseName,DiseaseID,AltDiseaseIDs,Definition,Synonyms
#
Gout,MESH:D1,OMIM:2|DO:DOID:3,"Sore, swollen.","Arthritis, Gouty"
"""
GOUT = [("Disease", "MESH:D1|OMIM:2|DO:DOID:3", "Gout", "Arthritis, Gouty")]
HGNC = """hgnc_id\tsymbol\tname\tstatus\talias_symbol\talias_name\tprev_symbol\tgene_group
HGNC:1\tZQ1\tzeta 1, long\tApproved\t"ZA|ZB"\tquux, first\tZQ\tZetas
HGNC:2\tZQ2\tentry withdrawn\tEntry Withdrawn\t\t\t\t
"""
TERMS = "<ConceptList><Concept><TermList><Term><String>{}</String></Term></TermList></Concept>"
TERMS += "</ConceptList>"
HEADING = (
    "<DescriptorRecord><DescriptorUI>{}</DescriptorUI><DescriptorName><String>{}</String>"
    "</DescriptorName><SeeRelatedList><DescriptorUI>D9</DescriptorUI><DescriptorName><String>No"
    "</String></DescriptorName></SeeRelatedList><TreeNumberList><TreeNumber>{}</TreeNumber>"
    f"</TreeNumberList>{TERMS}</DescriptorRecord>"
)
MESH = (
    '<?xml version="1.0"?>\n<!DOCTYPE DescriptorRecordSet SYSTEM "x.dtd">\n<DescriptorRecordSet>'
    + HEADING.format("D1", "Gout", "C05.1", "Gouts")
    + HEADING.format("D2", "Aspirin", "D02.4", "Aspirin")
    + HEADING.format("D3", "Paris", "Z01", "Paris")
    + "</DescriptorRecordSet>"
)
SUPPLEMENT = (
    '<SupplementalRecordSet><SupplementalRecord SCRClass="3"><SupplementalRecordUI>C1'
    "</SupplementalRecordUI><SupplementalRecordName><String>Zed ill</String>"
    f"</SupplementalRecordName>{TERMS.format('ZI')}</SupplementalRecord></SupplementalRecordSet>"
)
TYPED = [
    (
        OBO,
        [
            ("Disease", "DOID:1|DOID:7", "gout", "podagra", 'the "king\'s" ill'),
            ("Disease", "DOID:4", "2-{[oxo]amino} acid, type {b}"),
        ],
    ),
    (
        '[Term]\nid: GO:1\nname: mitosis\nnamespace: biological_process\nexact_synonym: "M" []\n',
        [("biological_process", "GO:1", "mitosis", "M")],
    ),
    (COMMENTS + CTD, GOUT),
    ("A title\n\n" + CTD.replace("#\n", "#,,,,\n"), GOUT),
    (
        "# GeneSymbol\tGeneName\tGeneID\tAltGeneIDs\tSynonyms\n#\nZQ\tzeta\t7\t8\tZ;1|Z2\n",
        [("Gene", "7|8", "ZQ", "zeta", "Z;1", "Z2")],
    ),
    (
        "# ChemicalName,ChemicalID,MESHSynonyms,CTDCuratedSynonyms\n#\nzin,MESH:C1,a|b,c\n",
        [("Chemical", "MESH:C1", "zin", "a", "b", "c")],
    ),
    (HGNC, [("Gene", "HGNC:1", "ZQ1", "zeta 1, long", "ZA", "ZB", "quux, first", "ZQ")]),
    (
        "HGNC ID\tApproved symbol\tApproved name\tAlias symbols\nHGNC:1\tZQ\tzeta, 1\tZA, ZB\n",
        [("Gene", "HGNC:1", "ZQ", "zeta, 1", "ZA", "ZB")],
    ),
    (
        "cui,name,name_status,type_ids\nC1,Podagra|Gouts,A,\nC2,Acne,,T2\nC1,Gout,P,T1|T3\n",
        [("T1", "C1", "Gout", "Podagra", "Gouts"), ("T2", "C2", "Acne")],
    ),
    (
        'id\tlabel\tsubClassOf\n"DOID:1"\t"gout"\t"ill"\n"DOID:1"\t"gout"\t"pain"\n',
        [("Disease", "DOID:1", "gout")],
    ),
    (
        MESH,
        [
            ("Disease", "D1", "Gout", "Gouts"),
            ("Chemical", "D2", "Aspirin"),
            ("Other", "D3", "Paris"),
        ],
    ),
    (SUPPLEMENT, [("Disease", "C1", "Zed ill", "ZI")]),
]
UNTYPED = [
    (MRCONSO, [("C1", "Gout", "Podagra", '"gout"')]),
    (
        "600|D1||Gout|Arthritis, Gouty\n\n7||Acne\n",
        [("D1|600", "Gout", "Arthritis, Gouty"), ("7", "Acne")],
    ),
    ("ontology: efo\n[Term]\nid: X:1\nname: gout\n", [("X:1", "gout")]),
    (COMMENTS + "# name,id\n#\ngout,1\n# Thanks, all, again\n", [("1", "gout")]),
    ("# name, type and so on\ngout\n#MeToo\n", [(None, "gout"), (None, "#MeToo")]),
]


@pytest.fixture
def load(tmp_path):
    def entries(*texts, **options):
        paths = [tmp_path / f"list{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, "utf-8")
        flags = {f"dictionary_{name}": value for name, value in options.items()}
        dictionary = given_dictionary(DictionaryOptions(dictionary=paths, **flags))
        return [(entry.type, entry.id, *entry.names) for entry in dictionary._snapshot()]

    return entries


@pytest.mark.parametrize(("text", "expected"), TYPED, ids=range(len(TYPED)))
def test_a_vocabulary_has_its_own_type_or_the_given_one(load, text, expected):
    assert load(text) == load("\ufeff" + text.replace("\n", "\r\n")) == expected
    assert load(text, type="X") == [("X", *entry[1:]) for entry in expected]


@pytest.mark.parametrize(("text", "expected"), UNTYPED, ids=range(len(UNTYPED)))
def test_a_vocabulary_without_a_type_needs_one(load, text, expected):
    assert load(text, type="X") == [("X", *entry) for entry in expected]
    with pytest.raises(InputError, match=r"list0:\d.*--dictionary_type"):
        load(text)


def test_a_given_type_does_not_spread_to_concepts_of_another_kind(load, caplog):
    assert [type for type, *_ in load(MESH, type="DISEASE")] == ["DISEASE", "Chemical", "Other"]
    assert [type for type, *_ in load(HGNC, "gout\n", type="Disease")] == ["Gene", "Disease"]
    assert "--dictionary_type_map" in caplog.text


def test_umls_gives_one_language(load):
    assert load(MRCONSO, type="X", language="fre") == [("X", "C1", "Goutte")]
    with pytest.raises(InputError, match="--dictionary_language one of ENG, FRE"):
        load(MRCONSO, type="X", language="DUT")


def test_a_plain_table_keeps_its_meaning_beside_a_vocabularys_columns(load):
    assert load("name,id,cui,type\ngout,1,C1,D\n") == [("D", "1", "gout")]
    assert load("name,type,GeneSymbol,GeneID\ngout,D,ZQ,7\n") == [("D", None, "gout")]
    assert load("cui,name,type\nC1,gout,D\n", type="X") == [("D", "C1", "gout")]


def test_a_flag_names_the_columns(load):
    text = (
        "#tax\tGene ID\tSymbol\tOther\tKind\n9\t1\tZQ\ta|b\tG\n9\t2\tZR\tc, d\tP\n9\t3\tZS\t-\tP\n"
    )
    expected = [("G", "1", "ZQ", "a", "b"), ("P", "2", "ZR", "c, d"), ("P", "3", "ZS")]
    assert load(text, columns="name=symbol,id=GeneID,aliases=Other,type=Kind") == expected
    assert load(text.partition("\n")[2], columns="name=3,id=2,aliases=4,type=5") == expected
    both = load(text, "name,type\ngout,D\n", columns="name=Symbol,type=Kind")
    assert [entry[2] for entry in both] == ["ZQ", "ZR", "ZS", "gout"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("name=c", "no row has"), ("name=3", "no row has"), ("a=name", "the item"), ("id=a", "where")],
)
def test_wrong_columns_are_refused(load, columns, cause):
    with pytest.raises(InputError, match=cause):
        load("a,b\ngout,1\n", type="X", columns=columns)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Gout\n\nHe had gout.\nIt hurt a lot!\n", ":3: .* prose"),
        ("the patients were given a drug and then\nwatched for a week or so\n", "prose"),
        ("ZQX1 codes for zeta factor 1.\n", "prose"),
        ("Die Gicht ist eine Krankheit.\n", "prose"),
        ("痛风是一种常见的疾病。\n", "prose"),
        ('<?xml version="1.0"?>\n<rdf:RDF>\n</rdf:RDF>', "OWL"),
        ("Prefix(:=<http://x#>)\nOntology(<http://x>\n)", "OWL"),
        ("@prefix owl: <http://x#> .\n", "RDF"),
        ('{"@context": "x", "name": "gout"}', "graph in JSON"),
        ('{"text": "He had gout.", "entities": []}', "no entry"),
        ("<list>\n<name>gout</name>\n</list>", "XML"),
        ("CREATE TABLE t (\nid, name, type, x\n);\n", "SQL"),
        ("1|t|Gout\n1|a|It hurts\n", "corpus"),
        ("He O\nhad O\ngout B-Disease\n", "corpus"),
        ("He\tO\nhad\tO\n", "several columns"),
        ("terms:\n  - gout\n  - acne\n", "markup"),
        ("*NEWRECORD\nRECTYPE = D\nMH = Gout\n", "markup"),
        ("PMID- 1\nTI  - Gout\n", "markup"),
        ("import os\nx = 1\nprint(x)\n", "code"),
        ("Symbol,Code\nZQ,1\n", "--dictionary_columns"),
        ("gout;D1\nacne;D2\n", "several columns"),
        ("gout, D006073\nacne, D000152\n", "several columns"),
        ("C1|T047|B2.2|Disease or Syndrome|AT1||\n", "several columns"),
        ("1||4|8||Disease||gout||D1\n", "several columns"),
        ("id,text,label\n1,gout,yes\n", "several columns"),
        ("g\0o\0u\0t\0", "--dictionary_encoding"),
        ("ChemicalName,ChemicalID,DiseaseName,DiseaseID\nzin,1,gout,2\n", "several kinds"),
        (MRCONSO + "C3|ENG|P|L", ":8: .* 18 fields"),
        ("1||a\n2||b\nc\n", ":3: .* not like the first"),
        (MESH[:-30], "well-formed"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_no_list_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text, type="X")


@pytest.mark.parametrize(
    "names",
    [
        ["1,2-dichloroethane", "N,N-dimethylamine", "(2R,3S)-tartrate", "46,XY", "t(9;22)"],
        ["Anemia, Hemolytic", "Crohn&apos;s Disease", "Summer Olympics, 2012"],
        ["Leukemia, B-Cell", "Lymphoma, B-Cell"],
        ["Bacillus sp.", "Acme Holdings Inc.", "Bank of America Corp.", "Procter and Gamble Co."],
        ["Help!", "I Want to Hold Your Hand", "Star Wars: A New Hope", "What Is Love?"],
        ["Fracture of unspecified part of neck of femur, initial encounter for closed fracture"],
        ["Vitamin O", "Vitamin B-12", "C++", "1984", "<unk>", "AC/DC"],
    ],
)
def test_odd_names_are_still_a_list(load, names):
    assert [name for _, _, name in load("\n".join(names), type="X")] == names


def test_a_header_makes_any_lines_names(load):
    assert load("name\nHe had gout.\nLee,Ada\n", type="X")[1] == ("X", None, "Lee,Ada")


def test_loading_says_what_it_found(tmp_path, caplog):
    (tmp_path / "mesh.xml").write_text(MESH)
    with caplog.at_level(logging.INFO, "debias_jax"):
        Dictionary.load(tmp_path / "mesh.xml")
    assert "4 names, 3 concepts and 3 types: Chemical, Disease, Other." in caplog.text
