"""`predict` and `serve` with a dictionary and no model."""

import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from debias_jax import Client, Tagger
from debias_jax.config.commands import FORMATS
from debias_jax.corpus.reading import read

NAMES = "name,type,id\ngout,Disease,D1\nrenal failure,Disease,D2\n"
DOCUMENTS = {"a": ["Renal failure (RF) is rare.", "RF and gout."], "b": ["RF again.", "Gout."]}
FOUND = [
    [("Renal failure", "D2"), ("RF", "D2")],
    [("RF", "D2"), ("gout", "D1")],
    [],
    [("Gout", "D1")],
]
WITHOUT_JAX = "import sys; sys.modules['jax'] = None; import debias_jax.__main__"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.csv").write_text(NAMES)
    rows = [{"text": text, "document": key} for key, texts in DOCUMENTS.items() for text in texts]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return ["predict", "--input=in.jsonl", "--dictionary=names.csv", "--consistent", "--link"]


def linked(lines):
    records = map(json.loads, lines.splitlines())
    return [[(e["text"], *e["concepts"]) for e in record["entities"]] for record in records]


def test_it_links_and_follows_abbreviations_without_jax(command):
    assert linked(subprocess.check_output([sys.executable, "-c", WITHOUT_JAX, *command])) == FOUND


def test_shards_keep_each_document_whole(command, cli):
    assert [linked(cli(*command, f"--shard={i}/2").out) for i in (0, 1)] == [FOUND[:2], FOUND[2:]]


@pytest.mark.parametrize("to", FORMATS)
def test_every_format_holds_the_entities(command, cli, tmp_path, to):
    assert cli(*command, f"--to={to}", "--output=out").code == 0
    if to in ("csv", "html", "label_studio"):
        assert (tmp_path / "out").read_text().count("Disease") >= 5
    elif to == "parquet":
        assert pq.read_table("out")["text"].to_pylist() == [t for one in FOUND for t, _ in one]
    else:
        found = [entity.text for record in read("out") for entity in record.entities]
        assert found == [text for entities in FOUND for text, _ in entities]


@pytest.mark.parametrize(
    ("file", "content", "message", "last"),
    [
        ("config.json", "{}", "Resuming after record 1", FOUND[3]),
        ("model.bin", "no model", "Resuming after record 1", FOUND[3]),
        ("names.csv", NAMES.replace("D1", "D7"), "starts afresh", [("Gout", "D7")]),
    ],
)
def test_a_stopped_job_depends_on_the_list_and_not_on_the_working_folder(
    command, cli, tmp_path, monkeypatch, file, content, message, last
):
    def interrupted(*given, tag_all=Tagger.tag_all, **named):
        yield next(tag_all(*given, **named))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Tagger, "tag_all", interrupted)
        assert cli(*command, "--output=out.jsonl").code == 130
    (tmp_path / file).write_text(content)
    assert message in cli(*command, "--output=out.jsonl").err
    found = linked((tmp_path / "out.jsonl").read_text())
    assert (found[0], found[1][0], found[3]) == (FOUND[0], FOUND[1][0], last)


def test_it_serves_without_jax(command):
    line = [sys.executable, "-c", WITHOUT_JAX, "serve", *command[2:], "--port=0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            with Client(server.stdout.readline().split()[-1], timeout=60) as client:
                entities = client.tag("Renal failure (RF) and gout").entities
        finally:
            server.terminate()
    assert [(e.text, *e.concepts) for e in entities] == [*FOUND[0], ("gout", "D1")]
