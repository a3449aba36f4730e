import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from debias_jax import Entity, InputError, Record, TrainConfig, evaluate, read
from debias_jax.evaluation.sources import _no_chance, marked
from debias_jax.training.splits import load_splits
from tests import tiny

WHOLE = tiny.commands(240, joined=3)


def only(records, *types):
    return [r.with_entities(e for e in r.entities if e.type in types) for r in records]


def of(source, records, **fields):
    return [dataclasses.replace(record, source=source, **fields) for record in records]


def verdicts(records):
    return {r.source: r.labelled_types and sorted(r.labelled_types) for r in marked(records)}


@pytest.fixture
def files(tmp_path):
    """People are labelled in one file, and places and devices in the other."""
    parts = {"a": only(WHOLE[:120], "PER"), "b": only(WHOLE[120:], "LOC", "DEVICE")}
    return [tiny.write_records(tmp_path / f"{name}.jsonl", part) for name, part in parts.items()]


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(1, 40), st.data())
def test_chance_is_that_of_drawing_no_holder(units, others, data):
    holding = data.draw(st.integers(0, others))
    chance = hypergeom.pmf(0, units + others, holding, units)
    assert _no_chance(units, others, holding) == (chance < 1e-3)


def test_a_source_lacks_only_what_chance_cannot_explain():
    rare = Record("a cat", (Entity(2, 5, "PET"),))
    sources = of("a", only(WHOLE[:100], "PER")) + of("b", [*WHOLE[100:200], rare])
    sources += of("negatives", only(WHOLE)) + of("short", only(WHOLE[200:203], "PER"))
    assert verdicts(sources) == {"a": ["PER", "PET"], "b": None, "negatives": None, "short": None}


def test_a_folder_of_documents_is_one_source():
    def folder(name, *kinds):
        parts = (only(WHOLE[20 * n : 20 * n + 20], kinds[n % len(kinds)]) for n in range(12))
        return [r for n, part in enumerate(parts) for r in of(f"{name}/{n}.conll", part)]

    assert set(verdicts(folder("mixed", "PER", "LOC")).values()) == {None}
    found = verdicts(folder("people", "PER") + folder("places", "LOC"))
    assert (found["people/3.conll"], found["places/7.conll"]) == (["PER"], ["LOC"])


def test_rasa_files_split_by_intent_are_wholly_labelled(tmp_path):
    for intent, kind in {"call": "PER", "fly": "LOC", "switch": "DEVICE"}.items():
        lines = (f"    - {intent} [{name}]({kind}) {n}\n" for n in range(50) for name in "abc")
        head = f"nlu:\n- intent: {intent}\n  examples: |\n"
        (tmp_path / f"{intent}.yml").write_text(head + "".join(lines))
    records = list(read(tmp_path))
    assert list(verdicts(records).values()) == [None] * 3
    bare = [dataclasses.replace(record, extra={}) for record in records]
    assert list(verdicts(bare).values()) == [["PER"], ["LOC"], ["DEVICE"]]


def test_the_field_and_the_flag_override_it(files, caplog):
    caplog.set_level("INFO", "debias_jax")
    said = [Record("fly to oslo", extra={"labelled_types": t}) for t in ("all", ["LOC"], "A, B")]
    said = tiny.write_records(files[0].with_name("c.jsonl"), said)
    train, dev = load_splits(
        TrainConfig(
            train=[*files, said],
            dev=files[0],
            output_dir="x",
            type_map="LOC=GPE",
            split_names=False,
        )
    )
    assert [r.labelled_types for r in train[-4:]] == [{"DEVICE", "GPE"}, None, {"GPE"}, {"A", "B"}]
    assert {record.labelled_types for record in dev} == {frozenset(["PER"])}
    assert "a.jsonl 120 PER DEVICE, GPE" in " ".join(caplog.text.split())
    train, dev = load_splits(
        TrainConfig(train=[*files, said], output_dir="x", labelled_types="all")
    )
    assert {record.labelled_types for record in train + dev} == {None}


@pytest.mark.parametrize(("value", "message"), [(["per"], "the type is PER"), (3, "is neither")])
def test_a_bad_field_is_refused(value, message):
    with pytest.raises(InputError, match=f"a.jsonl:2: .*{message}"):
        marked([*WHOLE[:9], Record("a", extra={"labelled_types": value}, origin="a.jsonl:2")])


def test_evaluate_counts_only_what_was_labelled(files):
    report = evaluate(predictions=WHOLE, test=files, resamples=0)
    labelled, predicted = (sum(len(r.entities) for r in side) for side in (read(files), WHOLE))
    assert (report["overall"]["f1"], report["errors"]["spurious"]) == (1, 0)
    assert report["partly_labelled"]["predicted_left_out"] == predicted - labelled
    assert evaluate(predictions=WHOLE[:120], test=files[0], resamples=0)["overall"]["f1"] == 1
    every = evaluate(predictions=WHOLE, test=files, resamples=0, labelled_types="all")
    assert every["overall"]["precision"] == labelled / predicted


def test_inspect_shows_the_sources_and_no_false_conflict(files, cli):
    found = json.loads(cli("inspect", f"--train={files[0]},{files[1]}", "--json").out)
    assert [(s["records"], s["unlabelled_types"]) for s in found["sources"]] == [
        (120, ["DEVICE", "LOC"]),
        (120, ["PER"]),
    ]
    assert [part["count"] for part in found["conflicts"].values()] == [0, 0]
    assert all(
        word["count"] == word["word_count"] for word in found["shortcuts"] if word["word"] == "anna"
    )


def test_prodigys_yes_and_no_judge_only_their_spans(tmp_path):
    spans = [{"start": start, "end": start + 3, "label": "PER"} for start in (0, 4, 8)]
    tasks = [(spans[:1], "accept"), (spans[1:2], "reject"), (spans, "reject"), ([], "accept")]
    rows = ({"text": "Ada Ben Cy.", "spans": s, "answer": a, "_view_id": "ner"} for s, a in tasks)
    (path := tmp_path / "teach.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    yes, no, empty = read(path, type_map="PER=person")
    assert ([e.text for e in yes.entities], yes.labelled_types) == (["Ada"], set())
    assert (no.entities, no.rejected_spans) == ((), [Entity(4, 7, "person")])
    assert empty.labelled_types is None
    everyone = Record(yes.text, tuple(Entity(start, start + 3, "person") for start in (0, 4, 8)))
    overall = evaluate(predictions=[everyone] * 2, test=[yes, no], resamples=0)["overall"]
    assert (overall["support"], overall["predicted"], overall["correct"]) == (1, 2, 1)


def test_prodigys_yeses_to_one_text_are_one_record(tmp_path):
    tasks = [("Ada Ben", 0), ("Ada Ben", 4), ("Ada Ben", 0), ("Eve Ben", 0)]
    yes = {"answer": "accept", "_view_id": "ner"}
    rows = (
        yes | {"text": t, "spans": [{"start": a, "end": a + 3, "label": "P"}]} for t, a in tasks
    )
    (path := tmp_path / "teach.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert [[e.text for e in r.entities] for r in read(path)] == [["Ada", "Ben"], ["Eve"]]


def test_several_datasets_are_several_sources(data):
    config = TrainConfig(dataset=["wnut17", "ncbi-disease-pubtator"], output_dir="x")
    assert config.dataset == "wnut17,ncbi-disease-pubtator"
    for part in load_splits(config):
        assert ("person" in part[0].labelled_types, "Modifier" in part[0].labelled_types) == (
            True,
            False,
        )
        assert ("person" in part[-1].labelled_types, "Modifier" in part[-1].labelled_types) == (
            False,
            True,
        )
