"""A run and its export link alike, or the export refuses."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from debias_jax import Dictionary, InputError, Tagger, evaluate
from debias_jax.corpus.record import Entity, Record
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking.table import mentions_matter
from debias_jax.storage import checksums

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXT = "call anna berg"
GOLD = Record(TEXT, (Entity(5, 14, "PER", concepts=("P1",)),))


@pytest.fixture(scope="module")
def run(tiny_run, tmp_path_factory):
    """The tiny run, with a link table as the last release stored it."""
    folder = shutil.copytree(tiny_run, tmp_path_factory.mktemp("linked") / "run")
    table = {"surfaces": {"PER": ["anna berg"]}, "concepts": {"PER": ["P1"]}}
    table |= {"version": 2, "links": [["anna berg", "PER", ["P1"], 3]]}
    checksums.write(folder / "mentions.json", json.dumps(table))
    return folder


def ids(model, **options):
    return [e.concepts for e in Tagger.load(model, link=True, **options).tag(TEXT).entities]


@pytest.mark.parametrize("form", ["orbax", "hf", "onnx"])
def test_an_export_links_as_its_run_does_or_refuses(form, run, tmp_path, cli):
    out, listed = tmp_path / "out", tmp_path / "list.csv"
    listed.write_text("name,type,id\nAnna Berg,PER,L1\n")
    export = "export", f"--model={run}", f"--format={form}", f"--output={out}"
    assert cli(*export, "--with_mentions").code == 0
    assert ids(out) == [("P1",)]
    (out / "mentions.json").write_text((out / "mentions.json").read_text().replace("P1", "P2"))
    with pytest.raises(InputError, match="damaged"):
        ids(out)

    assert cli(*export, "--overwrite").code == 0
    assert not any(b"anna berg" in file.read_bytes() for file in out.glob("*.json*"))
    for command in ("predict", f"--input={listed}"), ("serve", "--port=0"):
        done = cli(*command, f"--model={out}", "--link")
        assert (done.code, "its run links by the training mentions" in done.err) == (2, True)
    with pytest.raises(InputError, match="its run links by"):
        evaluate(out, test=[GOLD], link=True)
    assert ids(out, dictionary=listed) == [("L1",)]


def test_an_export_of_an_export_remembers_what_it_lacks(run, tmp_path, cli):
    first, second = tmp_path / "first", tmp_path / "second"
    cli("export", f"--model={run}", "--format=hf", f"--output={first}")
    again = "export", f"--model={first}", f"--output={second}"
    assert "holds no training mentions" in cli(*again, "--with_mentions").err
    assert cli(*again).code == 0
    with pytest.raises(InputError, match="its run links by"):
        ids(second)
    assert Tagger.load(second, link=True, dictionary=Dictionary())._options.link


def test_a_run_that_links_by_its_dictionary_alone_needs_no_table(tmp_path, cli):
    run, out = FIXTURES / "run-v3", tmp_path / "out"
    assert cli("export", f"--model={run}", f"--output={out}").code == 0
    york = Record("new york", (Entity(0, 8, "LOC"),))
    linker = Tagger.load(out, link=True)._linker()
    assert linker.link(york).entities[0].concepts == ("Q60",)


def test_a_released_export_cannot_tell_so_it_links_only_by_a_given_dictionary():
    old = FIXTURES / "export-v3-onnx"
    with pytest.raises(InputError, match="its run may link by"):
        ids(old)
    tagger = Tagger.load(old, link=True, dictionary=old / "dictionary.jsonl")
    york = Record("new york", (Entity(0, 8, "LOC"),))
    assert tagger._linker().link(york).entities[0].concepts == ("Q60",)


@pytest.mark.parametrize(("listed", "matter"), [("PER", False), ("Contact", True)])
def test_mentions_without_ids_matter_if_they_show_whom_a_list_is_for(listed, matter):
    plain = GOLD.with_entities([dataclasses.replace(GOLD.entities[0], concepts=())])
    names = [("Anna Berg", listed, ["L1"])]
    assert mentions_matter(Mentions.from_records([plain]), names, ["PER"]) == matter
