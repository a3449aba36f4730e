import json
from pathlib import Path

import pytest

from debias_jax import InputError, read
from debias_jax.corpus.reading import read_texts
from debias_jax.corpus.splitter import split_sentences

FRONT = """<front><journal-meta><journal-id>J Gout</journal-id><journal-title-group>
<journal-title>Gout Letters</journal-title></journal-title-group></journal-meta><article-meta>
<article-id pub-id-type="pmc">9</article-id><title-group><article-title>On <italic>gout</italic>
</article-title><alt-title>Short</alt-title></title-group><aff>Asthma Institute</aff>
<pub-date pub-type="pmc-release"><year>2001</year></pub-date>
<pub-date pub-type="ppub"><year>2012</year></pub-date><pub-date><year>2011</year></pub-date>
<abstract><title>Abstract</title><sec><title>Aim:</title><p>To see.</p></sec></abstract>
</article-meta></front>"""
ARTICLE = f"""<?xml version="1.0"?><!DOCTYPE article SYSTEM "JATS.dtd"><article>{FRONT}
<body><p>First.</p><sec id="asthma"><label>2.</label><title>Methods</title><sec><title>Mice</title>
<p>They <fig><label>Figure 1</label><caption><title>Paws.</title><p>Swollen.</p></caption>
<graphic><alt-text>A paw</alt-text></graphic></fig> had:<list><list-item><p>pain</p></list-item>
</list></p></sec><table-wrap><label>Table 1</label><table><tr><td>Gout<sup>a</sup></td><td>3<break/>
4</td></tr></table><table-wrap-foot><p><sup>a</sup>Acute.</p></table-wrap-foot></table-wrap>
<ref-list><title>Read</title></ref-list></sec></body>
<back><ack><p>Thanks.</p></ack><app-group><app><title>Doses</title><p>Low.</p></app></app-group>
<ref-list><ref><mixed-citation>Asthma.</mixed-citation></ref></ref-list></back>
<floats-group><fig><label>Figure 2.</label><caption><p>Toes.</p></caption></fig></floats-group>
<sub-article><front-stub><title-group><article-title>Review</article-title></title-group>
</front-stub><body><p>Sound.</p></body></sub-article></article>"""


def test_each_passage_of_an_article_has_its_section(load):
    *own, title, review = records = load(ARTICLE, using=read_texts).records
    assert [(record.extra["section"], record.text) for record in own] == [
        ("title", "On gout"),
        ("abstract", "Abstract"),
        ("abstract > Aim", "Aim:"),
        ("abstract > Aim", "To see."),
        ("body", "First."),
        ("Methods", "Methods"),
        ("Methods > Mice", "Mice"),
        ("Methods > Mice", "They had:"),
        ("Methods > Mice", "pain"),
        ("Methods > Mice > Figure 1", "Paws."),
        ("Methods > Mice > Figure 1", "Swollen."),
        ("Methods > Table 1", "Gout\t3 4"),
        ("Methods > Table 1", "a Acute."),
        ("Doses", "Doses"),
        ("Doses", "Low."),
        ("Figure 2", "Toes."),
    ]
    assert {record.document for record in own} == {"PMC9"}
    assert (own[1].id, title.id, review.document) == ("PMC9:2", "PMC9/1:1", "PMC9/1")
    assert {(r.extra["year"], r.extra["journal"]) for r in records} == {(2011, "Gout Letters")}


def cited(text):
    return f'<xref ref-type="bibr">{text}</xref>'


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (f"gout<sup>{cited(1)},{cited(2)}</sup> and flu{cited(3)}–{cited(5)}.", "gout and flu."),
        (f"gout.{cited('<sup>1</sup>')}<sup>,</sup>{cited(2)}It", "gout. It"),
        (
            f"[{cited(1)}-{cited(3)}], ref. {cited(4)} ({cited('Li 2001')})",
            "[1-3], ref. 4 (Li 2001)",
        ),
        ("asthma<sup>12</sup> in <italic>E. coli</italic><sup>3,4</sup>", "asthma in E. coli"),
        ("Ca<sup>2+</sup>, m<sup>2</sup>, CO<sub>2</sub>, 10<sup>5</sup>", "Ca2+, m2, CO2, 10^5"),
        ("p27<sup>Kip1</sup> and methyl<sup>14</sup>C", "p27Kip1 and methyl14C"),
        ("&agr;&ndash;&OHgr; &beta;&#x3b3;&amp;", "α–Ω βγ&"),
        (
            "TNF-<inline-formula><alternatives><tex-math>\\usepackage{x}</tex-math><mml:math>\n"
            "<mml:mi>α</mml:mi> <mml:mn>2</mml:mn></mml:math></alternatives></inline-formula> is"
            "<disp-formula><mml:math><mml:mi>x</mml:mi></mml:math></disp-formula>high",
            "TNF-α2 is high",
        ),
    ],
)
def test_inline_markup(load, markup, text):
    content = f"<article><body><p>{markup}</p></body></article>"
    assert load(content, "a.txt", using=read_texts).texts == [text]


def test_a_set_of_articles_and_their_own_entities(load):
    one = "<article><front/><body><p>&tm;</p></body></article>"
    declared = '<!DOCTYPE x [<!ENTITY tm "&#8482;"><!ENTITY f SYSTEM "f.tif" NDATA tif>]>'
    records = load(
        f"{declared}<pmc-articleset>{one * 2}</pmc-articleset>", using=read_texts
    ).records
    assert [(r.document, r.text) for r in records] == [("input#1", "™"), ("input#2", "™")]
    for value in ('SYSTEM "other.xml"', f'"{"x" * 17}"'):
        with pytest.raises(InputError, match="declares entities"):
            load(f"<!DOCTYPE x [<!ENTITY tm {value}>]>{one}", using=read_texts)
    with pytest.raises(InputError, match="holds no article"):
        load("<pmc-articleset><error>No such id</error></pmc-articleset>", using=read_texts)


def test_an_articles_figures_are_not_read_from_its_folder(save):
    save(b"\xff\xd8\xff", "pmc/PMC9/f1.jpg")
    folder = Path(save(ARTICLE, "pmc/PMC9/a.nxml")).parents[1]
    assert next(read(folder)).text == "On gout"


def test_real_articles(data):
    records = list(read(data / "extra" / "articles"))
    assert {(r.document, r.extra["year"], r.extra["journal"]) for r in records} == {
        ("21810267", 2011, "BMC Microbiology"),
        ("23469300", 2013, "PLoS Neglected Tropical Diseases"),
    }
    text = "\n".join(record.text for record in records)
    assert "\nMocuba\t59\t0.0\t0.0, 4.9\t" in text
    assert "genotypes [1-9]. Population" in text
    assert "Microbial cell individuality" not in text


def test_medline_has_sections_a_year_and_a_journal(load):
    (record,) = load(
        "<MedlineCitation><PMID>1</PMID><DateRevised><Year>2020</Year></DateRevised><Article>"
        "<Journal><JournalIssue><PubDate><MedlineDate>1998 Dec-1999 Jan</MedlineDate></PubDate>"
        "</JournalIssue><Title>Gut</Title></Journal><ArticleTitle>Gout</ArticleTitle><Abstract>"
        "<AbstractText Label='AIM'>To see</AbstractText><AbstractText Label='END'>Yes. No."
        "</AbstractText></Abstract></Article></MedlineCitation>",
        using=read_texts,
    ).records
    assert (record.id, record.extra["year"], record.extra["journal"]) == ("1", 1998, "Gut")
    assert [(one.extra["section"], one.text) for one in split_sentences([record])] == [
        ("title", "Gout"),
        ("abstract > AIM", "AIM: To see"),
        ("abstract > END", "END: Yes."),
        ("abstract > END", "No."),
    ]


def passage(offset, text, **infons):
    place = {"offset": offset + text.index("gout"), "length": 4}
    gout = {"infons": {"type": "Disease", "identifier": 7, "valid": True}, "text": "gout"}
    annotations = [gout | {"locations": [place]}]
    return {"offset": offset, "infons": infons, "text": text, "annotations": annotations}


DOCUMENT = {
    "id": 5,
    "passages": [
        passage(0, "On gout", type="front", journal="Gut. 2019 Jun;7(5):1", year="2019"),
        passage(8, "Old gout", section_type="REF"),
        passage(500, "No gout", section_type="RESULTS", type="paragraph"),
    ],
    "annotations": [],
}
COLLECTION = {"source": "PMC", "infons": {}, "documents": [DOCUMENT] * 2, "version": 1}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "values", [[COLLECTION], [[COLLECTION]], [{"PubTator3": [DOCUMENT] * 2}], [DOCUMENT] * 2]
)
def test_bioc_json(load, values, indent):
    content = "".join(json.dumps(value, indent=indent) + "\n" for value in values)
    result = load(content)
    assert result.texts == load(content, "a.txt", using=read_texts).texts == ["On gout No gout"] * 2
    assert result.records == load(content, format="bioc").records
    record = result.records[0]
    assert [(e.start, e.concepts) for e in record.entities] == [(3, ("7",)), (11, ("7",))]
    assert (record.id, record.extra["year"], record.extra["journal"]) == ("5", 2019, "Gut")
    assert record.extra["section_starts"] == [[0, "title"], [8, "RESULTS"]]
    assert "annotations of references left out: 2" in result.log


def test_other_json_is_not_taken_for_bioc(load):
    line = {"documents": [], "passages": [], "sentence": "Gout"}
    assert load(line, using=read_texts).texts == ["Gout"]
    with pytest.raises(InputError, match="not valid JSON"):
        load(json.dumps(COLLECTION).partition('}, {"id"')[0] + "}")
