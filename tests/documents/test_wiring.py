"""`Tagger`, `predict` and `evaluate` with a scripted model, whose every tag is known."""

import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer, models, processors

from debias_jax import InputError, PersonalDB, Record, Tagger, evaluate
from debias_jax.corpus.record import Entity
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.mentions import Mentions
from debias_jax.models.subwords import Subwords
from debias_jax.personal.masking import mask
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.storage import given_dictionary
from debias_jax.storage.run import RunFolder

RUN = Path(__file__).parents[1] / "fixtures" / "run-v1"
WORDS = ["<unk>", "<s>", "</s>", "had", "call", "renal", "failure"]
TAGS = ("O", "B-Disease", "I-Disease", "B-PER", "I-PER")
CUES = {"had": "B-Disease", "renal": "I-Disease", "call": "B-PER"}


class Scripted:
    """Tags the word that follows a cue, and no other."""

    decoder_weights = {}  # noqa: RUF012

    def logits(self, windows, *_):
        for window in windows:
            tags = [CUES.get(WORDS[window.ids[at - 1]], "O") for at in window.first_subwords]
            yield 20 * np.eye(len(TAGS))[[TAGS.index(tag) for tag in tags]]


@pytest.fixture
def model(monkeypatch, request):
    """Whatever is loaded is this model."""
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "<unk>"))
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    manifest = RunFolder(RUN).manifest()
    manifest = dataclasses.replace(manifest, tags=TAGS, joiners="", placeholder_types=("PER",))
    manifest = dataclasses.replace(manifest, **getattr(request, "param", {}))
    loaded = LoadedModel(manifest, Subwords(tokenizer), Scripted())
    monkeypatch.setattr(
        LoadedModel,
        "load",
        lambda options: dataclasses.replace(loaded, dictionary=given_dictionary(options)),
    )


def names(records):
    return [[entity.text for entity in record.entities] for record in records]


def document(name, defined=True):
    """The abbreviation comes before its definition, and again after it."""
    texts = ["RF is rare", "she had renal failure" + " (RF)" * defined, "so RF again"]
    return [Record(text, document=name) for text in texts]


DEFINED = [["RF"], ["renal failure", "RF"], ["RF"]]
UNDEFINED = [[], ["renal failure"], []]


def predict(cli, folder, records, *flags):
    (folder / "in.jsonl").write_text("".join(json.dumps(r.to_json()) + "\n" for r in records))
    return cli("predict", "--model=scripted", f"--input={folder}/in.jsonl", *flags)


def written(text):
    return [[e["text"] for e in json.loads(line)["entities"]] for line in text.splitlines()]


@pytest.mark.parametrize("chunk", [1, 70, 100_000])
def test_a_document_agrees_wherever_a_chunk_ends(model, monkeypatch, chunk):
    monkeypatch.setattr("debias_jax.pipeline.components._CHUNK_CHARACTERS", chunk)
    records = [*document("a"), *document("b", False), *document(None)]
    found = Tagger.load("scripted", consistent=True).tag_all(records)
    assert names(found) == [*DEFINED, *UNDEFINED, [], DEFINED[1], []]


def test_records_stream_a_document_at_a_time(model, monkeypatch):
    monkeypatch.setattr("debias_jax.pipeline.components._CHUNK_CHARACTERS", 1)
    endless = (record for number in itertools.count() for record in document(str(number)))
    found = Tagger.load("scripted", consistent=True).tag_all(endless)
    assert names(itertools.islice(found, 6)) == DEFINED * 2


def test_each_request_is_a_document_of_its_own(model):
    texts = ["she had renal failure (RF)", "so RF again"]
    requests = [mask(Record(text), None).request for text in texts]
    answers = Tagger.load("scripted", consistent=True).answer(requests)
    assert [[(e.start, e.end) for e in found] for found in answers] == [[(8, 21), (23, 25)], []]


def test_a_device_and_a_server_agree_and_placeholders_are_no_equal_names(model):
    database = PersonalDB()
    for name in ("Anna Berg", "Ben"):
        database.add(name, "PER")
    record = Record("call Anna Berg (AB) as Ben had renal failure (RF), and AB knows RF")
    tagger = Tagger.load("scripted", consistent=True)
    local = tagger.tag(record, personal_db=database)
    assert names([local]) == [["Anna Berg", "renal failure", "RF", "RF"]]
    assert [c.name for c in local.entities[0].candidates] == ["Anna Berg"]
    masked = mask(record, database)
    assert masked.restore(next(tagger.answer([masked.request]))) == local


def test_evaluate_scores_the_consistent_entities(model):
    text = "she had renal failure (RF)"
    gold = [Record(text, (Entity(8, 21, "Disease"), Entity(23, 25, "Disease")))]
    for consistent, recall in [(False, 0.5), (True, 1.0)]:
        report = evaluate(test=gold, model="scripted", consistent=consistent)
        assert report["overall"]["recall"] == recall


def test_shards_take_whole_documents_and_keep_those_of_one_name_apart(model, cli, tmp_path):
    records = [*document("a"), *document("b"), *document("a", False)]
    shards = [predict(cli, tmp_path, records, "--consistent", f"--shard={i}/2") for i in (0, 1)]
    assert written(shards[0].out) == DEFINED + UNDEFINED
    assert written(shards[1].out) == DEFINED


def stop_after(count, monkeypatch, run):
    tag_all = Tagger.tag_all

    def stopping(*given, **named):
        yield from itertools.islice(tag_all(*given, **named), count)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Tagger, "tag_all", stopping)
        assert run().code


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("defined", [True, False], ids=["same input", "definition deleted"])
def test_a_job_stopped_inside_a_document_revises_all_of_it(
    model, cli, tmp_path, monkeypatch, count, defined
):
    flags = "--consistent", f"--output={tmp_path}/out.jsonl"
    records = [*document("a"), *document("b")]
    stop_after(count, monkeypatch, lambda: predict(cli, tmp_path, records, *flags))
    resumed = predict(cli, tmp_path, [*document("a"), *document("b", defined)], *flags)
    assert f"Resuming after record {count}\n" in resumed.err
    expected = DEFINED + (DEFINED if defined else UNDEFINED)
    assert written((tmp_path / "out.jsonl").read_text()) == expected


@pytest.mark.parametrize(("name", "part"), [("x.pubtator", "|t|"), ("x.csv", ',"Disease",')])
def test_an_output_gets_the_format_that_it_is_named_for(model, cli, tmp_path, name, part):
    predict(cli, tmp_path, document("a"), f"--output={tmp_path}/{name}")
    assert part in (tmp_path / name).read_text()


@pytest.mark.parametrize("model", [{"consistent": True}], indirect=True)
def test_the_model_s_own_choice_holds_unless_a_flag_overrules_it(model, cli, tmp_path):
    assert Tagger.load("scripted").consistent
    assert written(predict(cli, tmp_path, document("a")).out) == DEFINED
    assert written(predict(cli, tmp_path, document("a"), "--noconsistent").out) == UNDEFINED


def test_files_as_records_go_through_shards_and_a_stop(model, cli, tmp_path, monkeypatch):
    (tmp_path / "notes").mkdir()
    for name in "abcd":
        (tmp_path / "notes" / f"{name}.txt").write_text("She had renal\nfailure (RF).\n\nRF again.")
    out = tmp_path / "out.jsonl"
    command = "predict", "--model=scripted", f"--input={tmp_path}/notes", f"--output={out}"
    command += "--records=files", "--consistent", "--shard=1/2"
    stop_after(1, monkeypatch, lambda: cli(*command))
    assert "Resuming after record 1\n" in cli(*command).err
    assert written(out.read_text()) == [["renal\nfailure", "RF", "RF"]] * 2
    ids = [Path(json.loads(line)["id"]).name for line in out.read_text().splitlines()]
    assert ids == ["b.txt", "d.txt"]


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "list.csv").write_text("name,type,id\nrenal failure,Disease,D1\n")
    return tmp_path / "list.csv"


def test_pubtator_gets_the_ids_of_a_whole_document_after_a_stop(
    model, cli, tmp_path, monkeypatch, listed
):
    out = tmp_path / "out.txt"
    flags = "--consistent", "--link", f"--dictionary={listed}", "--to=pubtator", f"--output={out}"
    stop_after(2, monkeypatch, lambda: predict(cli, tmp_path, document("a"), *flags))
    assert "Resuming after record 2\n" in predict(cli, tmp_path, document("a"), *flags).err
    rows = [line.split("\t") for line in out.read_text().splitlines() if "\t" in line]
    assert [(row[3], row[5]) for row in rows] == [
        (name, "D1") for name in ("RF", "renal failure", "RF", "RF")
    ]


def test_linking_follows_the_dictionary_as_it_changes(model):
    def ids():
        return tagger.tag("she had gout").entities[0].concepts

    tagger = Tagger.load("scripted", link=True)
    with pytest.raises(InputError, match="no concept id"):
        ids()
    tagger.dictionary.add("gouty arthritis", "Disease", id="D1")
    assert "D2" not in ids()
    tagger.dictionary.add("gout", "Disease", id="D2")
    assert ids() == ("D2",)
    tagger.dictionary = Dictionary()
    for name, id in [("acne", "D3"), ("gout", "D4")]:
        tagger.dictionary.add(name, "Disease", id=id)
    assert ids() == ("D4",)


def test_a_masked_name_is_never_linked(model, listed):
    database = PersonalDB()
    database.add("Renal Failure", "PER")
    tagger, text = Tagger.load("scripted", link=True, dictionary=listed), "call renal failure"
    tagger.dictionary.add("gout", "Disease", id="D2")
    record = Record(text + " who had gout")
    local = tagger.tag(record, personal_db=database).entities
    served = next(tagger.answer([mask(record, database).request]))
    assert [e.concepts for e in local] == [e.concepts for e in served] == [(), ("D2",)]


def test_link_without_any_id_is_refused_before_reading(model, cli, tmp_path):
    done = predict(cli, tmp_path, [], "--link")
    assert done.code == 2
    assert "no concept id" in done.err


def test_a_run_links_by_its_training_mentions_without_a_dictionary(model, monkeypatch):
    seen = Mentions.from_records([Record("gout", (Entity(0, 4, "Disease", concepts=("D7",)),))])
    monkeypatch.setattr(RunFolder, "training_mentions", lambda run: seen)
    assert Tagger.load(RUN, link=True).tag("she had gout").entities[0].concepts == ("D7",)


def test_consistency_takes_the_models_words_and_leaves_none_on_the_record(model, monkeypatch):
    monkeypatch.setattr("debias_jax.corpus.splitter.Splitter.words", None)
    record = Tagger.load("any", consistent=True).tag("She had gout. Gout hurts.")
    assert (names([record]), record.tagged_words) == ([["gout", "Gout"]], ())
