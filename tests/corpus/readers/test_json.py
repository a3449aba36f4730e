import json

import pytest

from debias_jax import InputError
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import read_gold_and_predicted, read_predictions, read_texts

TEXT = "Call Ada now"
ADA = [("Ada", "PER")]
SPAN = {"start": 5, "end": 8}
DOCCANO = {"start_offset": 5, "end_offset": 8}
RECORDS = {
    "ours": {"text": TEXT, "entities": [SPAN | {"type": "PER"}]},
    "spacy": [TEXT, {"entities": [[5, 8, "PER"]]}],
    "spacy doc": {"text": TEXT, "ents": [SPAN | {"label": "PER"}], "tokens": [{"id": 0}]},
    "prodigy": {"text": TEXT, "spans": [SPAN | {"label": "PER"}], "answer": "accept"},
    "doccano": {"id": 1, "text": TEXT, "label": [[5, 8, "PER"]], "Comments": []},
    "doccano 1.0": {"text": TEXT, "labels": [[5, 8, "PER"]], "meta": {}},
    "doccano 1.4": {"id": 1, "data": TEXT, "label": [[5, 8, "PER"]]},
    "doccano entities": {"text": TEXT, "entities": [DOCCANO | {"id": 3, "label": "PER"}]},
    "doccano annotations": {"text": TEXT, "annotations": [DOCCANO | {"label": "PER"}]},
    "rasa": {"text": TEXT, "entities": [SPAN | {"entity": "PER", "value": "Ada"}]},
    "hub": {
        "id": "0",
        "tokens": TEXT.split(),
        "pos_tags": [1, 2, 3],
        "ner_tags": ["O", "B-PER", "O"],
    },
    "words": {"words": TEXT.split(), "ner": ["O", "U-PER", "O"]},
    "io": {"tokens": TEXT.split(), "tags": ["O", "PER", "O"], "spans": ["PER: Ada"]},
    "gliner": {"tokenized_text": TEXT.split(), "ner": [[1, 1, "PER"]]},
    "massive": {"utt": TEXT, "annot_utt": "Call [PER : Ada] now"},
    "slurp": {
        "sentence": TEXT,
        "sentence_annotation": "Call [PER : Ada] now",
        "entities": [{"span": [1], "type": "PER"}],
    },
    "snips": {
        "intent": "call",
        "data": [{"text": "Call "}, {"text": "Ada", "entity": "PER"}, {"text": " now"}],
    },
    "pair": {"text": TEXT, "entities": [{"name": "Ada", "span": [5, 8], "type": "PER"}]},
    "retyped": {"Text": TEXT, "Label": [["5", 8.0, " PER "]]},
}
LAYOUTS = {
    "lines": lambda records: "\r\n\r\n".join(map(json.dumps, records)),
    "list": json.dumps,
    "indented": lambda records: "\ufeff\n" + json.dumps(records, indent=2),
    "unindented": lambda records: json.dumps(records, indent=0),
    "a record a line": lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
    "one after another": lambda records: "\n".join(json.dumps(r, indent=1) for r in records),
    "wrapped": lambda records: json.dumps({"classes": [], "annotations": records}),
}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("tool", RECORDS)
def test_every_tool_in_every_layout(load, tool):
    for name, layout in LAYOUTS.items():
        result = load(layout([RECORDS[tool]] * 2))
        assert (result.texts, result.found, result.log) == ([TEXT] * 2, ADA * 2, ""), name
    texts = load(jsonl(RECORDS[tool]), using=read_texts)
    assert (texts.texts, texts.found) == ([TEXT], [])


@pytest.mark.parametrize("tool", RECORDS)
def test_a_tagged_record_is_read_for_its_entities_and_not_for_its_old_labels(load, tool):
    (record,) = load(jsonl(RECORDS[tool]), using=read_texts).records
    for entities, found in [([], []), ([{"start": 0, "end": 4, "type": "X"}], [("Call", "X")])]:
        assert load(jsonl(record.to_json() | {"entities": entities})).found == found


def test_a_list_longer_than_the_buffer_keeps_its_line_numbers(load):
    records = [{"text": "é" * (n * 37 % 900) + "x", "entities": []} for n in range(300)]
    records[150]["text"] = "y" * 300_000
    result = load(json.dumps(records, indent=1))
    assert result.texts == [record["text"] for record in records]
    assert result.records[-1].origin.endswith(f"input:{2 + 299 * 4}: item 300")


def test_spans_are_trimmed_and_the_longest_overlap_stays(load):
    spans = [[0, 4, "A"], [0, 13, "B"], [9, 18, "C"], [13, 18, "D"], [3, 4, "E"]]
    result = load({"text": "New York City Hall", "label": spans})
    assert result.found == [("New York City", "B"), ("Hall", "D")]
    assert "overlapping spans left out in favour of the longest: 2" in result.log
    assert "empty spans left out: 1" in result.log


def test_a_dropped_type_does_not_push_out_a_shorter_span(load):
    result = load({"text": "lung cancer", "label": [[0, 11, "A"], [0, 4, "B"]]}, type_map="A=O")
    assert (result.found, result.log) == ([("lung", "B")], "")


def test_a_quote_shows_that_offsets_count_utf16(load):
    def found(start, end, quoted):
        span = {"start": start, "end": end, "type": "X", "text": quoted}
        result = load({"text": "🙂🙂 Ada 🙂", "entities": [span]})
        return result.found[0][0], result.log.partition("input: ")[2].partition(":")[0]

    assert found(3, 6, "Ada") == ("Ada", "")
    repaired = "spans whose offsets counted UTF-16 units and were repaired"
    assert found(5, 8, "Ada") == ("Ada", repaired)
    assert found(5, 11, "Ada 🙂") == ("Ada 🙂", repaired)
    with pytest.raises(InputError, match="holds 'Ad', but its quote 'Eve' stands nowhere"):
        found(3, 5, "Eve")


def test_prodigy_keeps_accepted_tasks_only(load):
    span = SPAN | {"label": "PER"}
    content = jsonl(
        {"text": TEXT, "spans": [span], "answer": "reject"},
        {"text": TEXT, "spans": [span], "answer": "ignore"},
        {"text": TEXT, "spans": [span], "_task_hash": 1},
        {"text": "nobody", "answer": "accept"},
        {
            "text": TEXT,
            "spans": [span | {"answer": "reject"}],
            "answer": "accept",
            "relations": [1],
        },
    )
    result = load(content)
    assert (result.texts, result.found) == (["nobody", TEXT], [])
    for note in (
        "ignored: 2",
        "annotated them: 1",
        "rejected spans left out: 1",
    ):
        assert note in result.log
    assert len(load(content, using=read_texts).records) == 5


def test_rasa_json_keeps_roles_and_examples_without_entities(load):
    entity = SPAN | {"entity": "PER", "value": "Ada Lind", "role": "to", "group": "1"}
    examples = [{"text": TEXT, "intent": "call", "entities": [entity]}, {"text": "hi"}]
    result = load({"rasa_nlu_data": {"regex_features": [{}], "common_examples": examples}})
    assert (result.texts, result.found) == ([TEXT, "hi"], ADA)
    assert result.records[0].entities[0].extra == {"value": "Ada Lind", "role": "to", "group": "1"}


def test_doccano_keeps_relations_and_reports_numbered_labels(load):
    record = {"text": TEXT, "entities": [DOCCANO | {"id": 1, "label": 4}], "relations": [{}, {}]}
    result = load(record, type_map="4=PER")
    assert result.found == ADA
    (read,) = result.records
    assert (read.extra, read.entities[0].extra) == ({"relations": [{}, {}]}, {"id": 1})
    assert "type is a number" in result.log


def test_words_are_placed_in_the_text_that_comes_with_them(load):
    (record,) = load(
        {"text": "Hi,  Ada!", "tokens": ["Hi", ",", "Ada"], "tags": [0, 0, 1]}, labels="O,B-PER"
    ).records
    assert (record.text, record.words) == ("Hi,  Ada!", ((0, 2), (2, 3), (5, 8)))
    assert record.entities[0].text == "Ada"


def test_gold_and_predicted_fields(load, save):
    record = {"tokens": ["a", "b"], "ner_tags": ["B-X", "O"], "predictions": ["O", "B-X"]}
    ((gold, predicted),) = read_gold_and_predicted([save(record)], ReadOptions())
    assert (gold.entities[0].text, predicted.entities[0].text) == ("a", "b")
    assert load(record, using=read_predictions).found == [("b", "X")]


def test_unknown_fields_pass_through_and_shadowed_ones_are_renamed(load):
    fields = {"key": 7, "id": "x", "post": "hi", "text": 1, "entities": {"urls": []}, "n": [None]}
    (record,) = load(fields, using=read_texts, text_field="post", id_field="key").records
    written = {"id": 7, "text": "hi", "entities": [], "n": [None]}
    written |= {"input_id": "x", "input_text": 1, "input_entities": {"urls": []}}
    assert record.to_json() == written
    again = load(written, using=read_predictions, text_field="post", id_field="key")
    assert again.records == [record]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "hi", "label": [[1, 9, "X"]]}', "the span 1 to 9 does not lie"),
        ('{"text": "hi", "label": [[-1, 1, "X"]]}', "the span -1 to 1 does not lie"),
        ('{"text": "hi", "label": [[0.5, 1, "X"]]}', "an offset is missing or is no whole"),
        ('{"text": "hi", "label": [[true, 1, "X"]]}', "an offset is missing or is no whole"),
        ('{"text": "hi", "entities": [{"start": 0, "end": 1}]}', "the span 0 to 1 has no type"),
        ('{"text": "hi", "label": ["spam"]}', "a span is neither"),
        ('{"text": "hi", "entities": [], "words": [[0, 5]]}', '"words" are not'),
        ('{"tokenized_text": ["a"], "ner": [[0, 1, "X"]]}', "the span of words 0 to 1 "),
        ('{"annot_utt": "call [Ada]"}', "a slot's markup is broken"),
        ('{"text": "hi", "entities": []} x', "this is not valid JSON: extra data"),
        (
            '{"text": "hi", "answer": "accept", "_view_id": "choice"}',
            "this task of Prodigy's asks about the whole text",
        ),
        ('{"text": null}', "the record has no string .*--text_field"),
        ('{"tokens": ["a"], "ner_tags": ["O", "O"]}', "there are 1 words but 2 tags"),
        ('{"tokens": ["a"], "ner_tags": [1]}', "the tag 1 .*--labels"),
        ('{"text": "hi",}', "this is not valid JSON"),
        pytest.param('{"n": ' + "9" * 5000 + "}", "this .* a number is too long", id="long"),
        pytest.param('{"n": ' + "[" * 101 + "]" * 101 + "}", "the JSON is nested", id="deep"),
        pytest.param("[" * 100_000, "the JSON is nested", id="deeper"),
    ],
)
def test_a_bad_line_stops_the_job_or_is_named_and_skipped(load, line, message):
    content = jsonl(RECORDS["ours"]) + line + "\n" + jsonl(RECORDS["ours"])
    with pytest.raises(InputError, match=f"input:2: {message}"):
        load(content)
    result = load(content, on_error="skip")
    assert result.found == ADA * 2
    assert "input:2: " in result.log
    assert "bad records skipped: 1" in result.log


def test_a_broken_first_line_is_one_bad_record(load):
    for line in ('{"text": "cut off\n', "// a comment\n"):
        assert load(line + jsonl(RECORDS["ours"]), "a.jsonl", on_error="skip").found == ADA


def test_a_list_that_is_cut_off_is_an_error(load):
    with pytest.raises(InputError, match="input:2: this is not valid JSON"):
        load("[\n" + json.dumps(RECORDS["ours"]))


def test_a_key_with_two_values_is_refused(load):
    with pytest.raises(InputError, match='input:1: the key "label" is given two values'):
        load('{"text": "a b", "label": [[0, 1, "X"]], "label": [[2, 3, "Y"]]}')
    assert load('{"text": "a b", "label": [[0, 1, "X"]], "text": "a b"}').found == [("a", "X")]


def test_snips_datasets_and_benchmarks_keep_their_intents(load):
    slot = {"text": "noon", "entity": "snips/datetime", "slot_name": "time"}
    utterances = [{"data": [{"text": "at "}, slot]}, {"data": [{"text": "stop"}]}]
    dataset = {"language": "en", "intents": {"Wake": {"utterances": utterances}}, "entities": {}}
    for content in (dataset, {"Wake": utterances}):
        result = load(content)
        assert result.texts == ["at noon", "stop"]
        assert result.found == [("noon", "time")]
        assert [record.extra for record in result.records] == [{"intent": "Wake"}] * 2


def test_massive_keeps_its_own_spacing_and_its_intent(load):
    row = {"intent": "set", "utt": "五点叫我", "annot_utt": "[time : 五点] 叫我"}
    result = load(jsonl(row | {"partition": "train"}, row | {"partition": "test"}))
    assert result.texts == ["五点叫我"] * 2
    assert result.found == [("五点", "time")] * 2
    assert result.records[0].extra == {"intent": "set", "partition": "train"}


@pytest.mark.parametrize(
    "record",
    [
        {"tokenized_text": ["Oslo", "Zoo"], "ner": [[0, 1, "ORG"], [0, 0, "LOC"], [0, 0, "LOC"]]},
        {"text": "Oslo Zoo", "label": [[0, 8, "ORG"], [0, 4, "LOC"], [0, 5, "LOC"]]},
    ],
)
def test_nested_spans_are_kept_when_asked_for(load, record):
    assert load(record).found == [("Oslo Zoo", "ORG")]
    kept = load(record, overlaps="keep")
    assert kept.found == [("Oslo Zoo", "ORG"), ("Oslo", "LOC")]
    assert "repeated spans left out: 1" in kept.log


def test_a_binary_task_is_a_prediction_and_an_accepted_one_is_no_pair(load):
    task = {"text": TEXT, "spans": [SPAN | {"label": "PER"}], "answer": "accept"}
    assert load(task | {"_view_id": "ner"}, using=read_predictions).found == ADA
    with pytest.raises(InputError, match="one set of entities"):
        load(task, using=read_gold_and_predicted)
