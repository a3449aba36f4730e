"""Runs the page's own blocks. Only the data, the encoder, the training and the port change."""

import gzip
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from debias_jax.corpus.writers import write
from tests import tiny

PAGE = (Path(__file__).parents[2] / "docs" / "tutorials.md").read_text("utf-8")
CORPORA = {
    "--dataset=hwu64": "--train=nlu.yml",
    'dataset = "bc5cdr-pubtator"': 'train = "corpus"',
    "--dataset=bc5cdr-pubtator --type_map=Chemical=O": "--train=corpus",
    'dictionary_type = "Disease"': 'dictionary_type = "LOC"',
    "--dictionary_type=Disease": "--dictionary_type=LOC",
}


@pytest.fixture
def follow(cli, capsys, tmp_path, monkeypatch):
    """Follows one section in an empty folder, and returns all that its commands printed."""
    monkeypatch.chdir(tmp_path)
    servers = []

    def call(title, encoder, *training, sweep=(), downloads=None):
        section, printed, url = PAGE.split(f"## {title}\n")[1].split("\n## ")[0], "", ""
        monkeypatch.setattr("debias_jax.training.initialisation.SMALL_ENCODER", str(encoder))
        section = re.sub(
            r"(sentence-transformers|dmis-lab|FacebookAI)/[\w.-]+", str(encoder), section
        )
        for real, small in CORPORA.items():
            section = section.replace(real, small)
        for language, block in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
            if language == "toml":
                Path("grid.toml").write_text(block.replace("1, 2, 3, 4, 5", "1, 2"))
            elif language == "python":
                exec(block.replace("http://127.0.0.1:8000", url), {})
                printed += capsys.readouterr().out
            for line in block.splitlines() if language == "sh" else ():
                if line.startswith("printf"):
                    subprocess.run(line, shell=True, check=True)
                    continue
                if line.startswith("curl"):
                    *flags, address = shlex.split(line)
                    file = Path(flags[-1] if "-o" in flags else address.rpartition("/")[2])
                    if "--create-dirs" in flags:
                        file.parent.mkdir()
                    content = downloads[file.name].encode()
                    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
                    continue
                _, command, *flags = shlex.split(line.replace("--port=8000", "--port=0"))
                if flags[-1] == "&":
                    program = [sys.executable, "-m", "debias_jax", command, *flags[:-1]]
                    servers.append(subprocess.Popen(program, stdout=subprocess.PIPE, text=True))
                    url = servers[-1].stdout.readline().split()[-1]
                    continue
                shorter = {"train": training, "review": training, "sweep": sweep}
                done = cli(command, *flags, *shorter.get(command, ()))
                assert done.code == 0, done.err
                printed += done.out
        return printed

    yield call
    for server in servers:
        server.terminate()
        server.communicate()


def test_the_laptop_user(follow, tiny_encoder):
    def result(entity):
        value = {"start": entity.start, "end": entity.end, "labels": [entity.type]}
        return {"type": "labels", "from_name": "ner", "to_name": "note", "value": value}

    records = tiny.commands(400, joined=3)
    tasks = [
        {
            "id": n,
            "data": {"text": r.text},
            "annotations": [{"result": list(map(result, r.entities))}],
        }
        for n, r in enumerate(records, 7000)
    ]
    slip = next(task for task in tasks if len(task["annotations"][0]["result"]) > 1)
    slip["annotations"][0]["result"].pop()
    Path("export.json").write_text(json.dumps(tasks))
    follow("A labelled file and a laptop", tiny_encoder, "--learning_rate=5e-3", "--epochs=8")
    assert "Unseen" in Path("errors.html").read_text()
    assert re.search(r"\b7\d{3}\b", Path("review.html").read_text())[0] == str(slip["id"])
    (task,) = (t for t in json.loads(Path("tasks.json").read_text()) if "lima" in t["data"]["text"])
    first = task["predictions"][0]["result"][0]
    assert (first["from_name"], first["to_name"]) == ("ner", "note")
    assert first["value"]["labels"] == ["LOC"]
    assert ">lima</mark>" in Path("new.html").read_text()


def test_the_voice_engineer(follow, tiny_encoder):
    lines = ["nlu:"]
    for record in tiny.with_intents(tiny.commands(600, joined=3)):
        text = record.text
        for e in reversed(record.entities):
            kind = {"PER": "person", "DEVICE": "device_type"}.get(e.type, e.type.lower())
            text = f"{text[: e.start]}[{e.text}]({kind}){text[e.end :]}"
        lines += [f"- intent: {record.intent or 'ask'}", "  examples: |", f"    - {text}"]
    Path("nlu.yml").write_text("\n".join(lines))
    printed = follow(
        "A voice assistant with private contacts", tiny_encoder, "--learning_rate=5e-3"
    )
    assert "unmasked" in printed
    assert printed.endswith(
        "switch\nkathryn person ['Kathryn Oyelaran']\nrainbow device_type ['Rainbow']\n"
    )


def test_the_biomedical_researcher(follow, tiny_encoder):
    Path("corpus").mkdir()
    for seed, name in enumerate(("train", "dev", "test")):
        with Path(f"corpus/{name}.pubtator").open("w") as stream:
            write(tiny.commands(200, seed, joined=3), stream, "pubtator")
    citation = (
        "<PubmedArticle><MedlineCitation><PMID>{}</PMID><Article><Journal><JournalIssue><PubDate>"
        "<Year>1975</Year></PubDate></JournalIssue></Journal><ArticleTitle>fly to lima today"
        "</ArticleTitle></Article></MedlineCitation></PubmedArticle>"
    )
    downloads = {
        "CTD_diseases.tsv.gz": "# Fields:\n# DiseaseName\tDiseaseID\tAltDiseaseIDs\tSynonyms\n#\n"
        "City of Kings\tMESH:D1\tOMIM:1\tLima|Los Reyes\n",
        "pubmed1.xml.gz": f"<PubmedArticleSet>{''.join(map(citation.format, range(9)))}"
        "</PubmedArticleSet>",
        "PMC3585041.xml": "<pmc-articleset><article><front><article-meta><pub-date><year>2013"
        "</year></pub-date></article-meta></front><body><p>fly to lima today</p><p>anna is in "
        "lima</p></body></article></pmc-articleset>",
    }
    printed = follow(
        "From published files to a table of concepts",
        tiny_encoder,
        *("--learning_rate=1e-2", "--epochs=8"),
        sweep=["--set=learning_rate=1e-2,epochs=2"],
        downloads=downloads,
    )
    assert re.search(r"MESH:D1 +City of Kings +1975\S* +9\n +2013\S* +1\nName", printed)
    assert re.findall(r"^\| ([\w ]+) \| 2 \|", printed, re.MULTILINE) == [
        "Plain",
        "Dictionary",
        "Shifted O",
    ]
