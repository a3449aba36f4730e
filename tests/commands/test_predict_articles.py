"""From articles to a table of concepts, with a dictionary alone."""

import csv
import gzip
import io
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from debias_jax import Entity, Record, Tagger, read
from debias_jax.corpus.writers import write

EXAMPLE = Path(__file__).parents[2] / "examples" / "medline_on_spark.py"
ARTICLE = """<article><front><journal-meta><journal-title>Gut</journal-title></journal-meta>
<article-meta><article-id pub-id-type="pmid">7</article-id><pub-date><year>2011</year></pub-date>
<abstract><p>We saw Fanconi anaemia (FA).</p></abstract></article-meta></front>
<body><sec><title>Results</title><p>=α was rare. FA was not. It ended.</p></sec></body></article>"""
CITATION = (
    "<PubmedArticle><MedlineCitation><PMID>{}</PMID><Article><Journal><JournalIssue><PubDate>"
    "<Year>1999</Year></PubDate></JournalIssue></Journal><ArticleTitle>On podagra</ArticleTitle>"
    "<Abstract><AbstractText>=Gout hurts.</AbstractText></Abstract></Article></MedlineCitation>"
    "</PubmedArticle>"
)
FLAGS = ["--dictionary=names.csv", "--link", "--consistent"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("names.csv").write_text(
        "name,type,id\nFanconi anaemia,Disease,D1\ngout,Disease,D2\npodagra,Disease,D2\n"
    )
    Path("pubmed").mkdir()
    for n in range(3):
        content = f"<PubmedArticleSet>{CITATION.format(2 * n)}{CITATION.format(2 * n + 1)}"
        Path(f"pubmed/{n}.xml.gz").write_bytes(
            gzip.compress(f"{content}</PubmedArticleSet>".encode())
        )
    Path("a.nxml").write_text(ARTICLE, "utf-8")


@pytest.fixture
def predict(cli):
    def call(*flags):
        done = cli("predict", *FLAGS, *flags)
        assert done.code == 0, done.err
        return done

    return call


def test_csv_and_parquet_are_one_table(predict):
    for name in ("out.csv", "out.parquet"):
        predict("--input=a.nxml,pubmed/0.xml.gz", f"--output={name}")
    rows = pq.read_table("out.parquet").to_pylist()
    names = "document", "year", "section", "sentence", "text", "concept_name", "link_score"
    assert [tuple(map(row.get, names)) for row in rows[1:5]] == [
        ("7", 2011, "abstract", "We saw Fanconi anaemia (FA).", "FA", "Fanconi anaemia", 1.0),
        ("7", 2011, "Results", "FA was not.", "FA", "Fanconi anaemia", 1.0),
        ("0", 1999, "title", "On podagra", "podagra", "gout", 1.0),
        ("0", 1999, "abstract", "=Gout hurts.", "Gout", "gout", 1.0),
    ]
    sheet = csv.DictReader(io.StringIO(Path("out.csv").read_text("utf-8-sig").replace("'=", "=")))
    assert list(sheet) == [{k: "" if v is None else str(v) for k, v in r.items()} for r in rows]


def test_no_name_crosses_from_one_passage_into_the_next(predict):
    passages = [{"offset": 0, "text": "On Fanconi"}, {"offset": 11, "text": "anaemia of gout"}]
    Path("a.json").write_text(json.dumps({"documents": [{"passages": passages}]}))
    assert [e["text"] for e in json.loads(predict("--input=a.json").out)["entities"]] == ["gout"]


def test_parquet_is_written_as_the_records_come(monkeypatch):
    monkeypatch.setattr("debias_jax.corpus.mention_table._GROUP_ROWS", 10)
    monkeypatch.setattr("debias_jax.corpus.mention_table._LOOKAHEAD", 1)
    sizes = []

    def records():
        for _ in range(35):
            sizes.append(stream.buffer.tell())
            yield Record("Bo\ud800", (Entity(0, 2, "X", extra={"negated": True}),))

    with Path("out").open("w") as stream:
        write(records(), stream, "parquet")
    assert sizes[1] == sizes[9] < sizes[10] == sizes[19] < sizes[20] < sizes[30]
    table = pq.read_table("out", columns=["sentence", "negated"]).to_pylist()
    assert table == [{"sentence": "Bo\ufffd", "negated": "true"}] * 35


def test_a_stopped_job_gives_the_whole_table(cli, predict, monkeypatch):
    tag_all = Tagger.tag_all

    def interrupted(*given, **named):
        yield next(tag_all(*given, **named))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Tagger, "tag_all", interrupted)
        assert cli("predict", *FLAGS, "--input=a.nxml", "--output=out.parquet").code == 130
    assert not Path("out.parquet").exists()
    assert "Resuming after record 1" in predict("--input=a.nxml", "--output=out.parquet").err
    predict("--input=a.nxml", "--output=whole.parquet")
    assert pq.read_table("out.parquet") == pq.read_table("whole.parquet")


def test_a_shard_by_file_opens_only_its_files(predict):
    Path("pubmed/1.xml.gz").write_text("<?xml broken")
    out = predict("--input=pubmed", "--shard=0/2", "--shard_by=file").out
    assert [json.loads(line)["id"] for line in out.splitlines()] == ["0", "1", "4", "5"]


def test_ids_and_columns_do_not_depend_on_the_number_of_shards(predict):
    for name in "ab":
        Path(f"texts/{name}").mkdir(parents=True)
        Path(f"texts/{name}/x.txt").write_text("gout\ngout\n")
    for n in range(3):
        predict("--input=texts", f"--shard={n}/3", "--shard_by=file", f"--output=out/{n}.parquet")
    predict("--input=texts", "--shard_by=file", "--output=whole.parquet")
    table = pq.read_table("out")
    assert table["id"].to_pylist() == ["a/x.txt:1", "a/x.txt:2", "b/x.txt:1", "b/x.txt:2"]
    assert table == pq.read_table("whole.parquet")


@pytest.mark.parametrize("name", ["out.xml", "out.bioc.json"])
def test_bioc_is_read_by_the_bioc_library_and_by_us(predict, name):
    bioc = pytest.importorskip("bioc")
    library = pytest.importorskip("bioc.biocxml" if name == "out.xml" else "bioc.biocjson")
    Path("odd.jsonl").write_text(json.dumps({"text": "😀 <a>&\r\n\f gout"}))
    predict("--input=a.nxml,pubmed/0.xml.gz,odd.jsonl", f"--output={name}")
    with Path(name).open(encoding="utf-8") as file:
        collection = library.load(file)
    bioc.validate(collection)
    article, citation, *_ = collection.documents
    assert (article.id, article.infons) == ("7", {"year": "2011", "journal": "Gut"})
    assert [(p.offset, p.infons["type"], p.text) for p in citation.passages] == [
        (0, "title", "On podagra"),
        (11, "abstract", "=Gout hurts."),
    ]
    (last,) = article.passages[-1].annotations
    assert (last.text, last.infons["identifier"], last.infons["link_score"]) == ("FA", "D1", "1.0")
    article, citation, _, odd = read(name)
    assert [entity.text for entity in article.entities] == ["Fanconi anaemia", "FA", "FA"]
    assert article.extra["section_starts"] == [[0, "abstract"], [29, "Results"], [37, "Results"]]
    assert citation.extra == {"title_length": 10, "year": 1999}
    assert [(e.start, e.concepts) for e in odd.entities] == [(10, ("D2",))]


def test_a_task_of_the_spark_example_tags_its_file_once():
    tag_file = runpy.run_path(str(EXAMPLE))["tag_file"]
    tag_file(Path("pubmed/1.xml.gz"), Path("out"), FLAGS[:1])
    tag_file(Path("pubmed/1.xml.gz"), Path("out"), ["--would_fail"])
    assert pq.read_table("out/1.parquet")["id"].to_pylist() == ["2", "2", "3", "3"]


@pytest.mark.release
def test_the_spark_example():
    pytest.importorskip("pyspark")
    printed = subprocess.check_output([sys.executable, EXAMPLE, "pubmed", "out", *FLAGS], text=True)
    assert "|D2|gout|6|" in printed.replace(" ", "")
    assert sorted(pq.read_table("out")["id"].to_pylist()) == sorted("012345" * 2)
