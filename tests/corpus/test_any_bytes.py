"""Whatever a file holds, reading it gives records or an `InputError`, and they can be written."""

import contextlib
import io
import json
import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from debias_jax import InputError
from debias_jax.config import commands
from debias_jax.config.reading import FORMATS, ReadOptions
from debias_jax.corpus.reading import read_for
from debias_jax.corpus.source import Purpose
from debias_jax.corpus.writers import write

SPAN = {"start": 0, "end": 2, "text": "Bo", "labels": ["X"], "score": 0.5}
RESULT = [{"type": "labels", "to_name": "text", "value": SPAN, "meta": {"concepts": ["D"]}}]
VALUES = [
    {
        "id": 1,
        "document": "d",
        "text": "Bo 🙂",
        "words": [[0, 2]],
        "title_length": 2,
        "entities": [SPAN | {"concepts": ["D"], "candidates": [{}]}],
    },
    {"text": "Bo", "spans": [SPAN], "answer": "accept", "relations": []},
    {"text": "Bo", "tokens": ["Bo"], "ner_tags": [1], "predictions": ["O"]},
    {
        "id": 1,
        "data": {"text": "Bo"},
        "annotations": [{"id": 1, "result": RESULT, "reviews": [{"id": 1}]}],
        "predictions": [{"result": RESULT}],
    },
    {"id": 1, "annotation_id": 1, "text": "Bo", "label": [SPAN]},
    {"tokenized_text": ["Bo", ""], "ner": [[0, 1, "X"]]},
    {"utt": "Bo r", "annot_utt": "[X : Bo] r", "partition": "dev"},
    {"intents": {"a": {"utterances": [{"data": [{"text": "Bo", "slot_name": "X"}]}]}}},
    ["Bo", {"entities": [[0, 2, "X"]]}],
    {"rasa_nlu_data": {"common_examples": [{"text": "Bo", "entities": [SPAN]}]}},
]
SEEDS = {
    "a.conll": '-DOCSTART- O\n\n# sent_id = 1\n1\tBo\tB-X\tO\n2\t"\tO\tS-X\n\n1\t#\tO\tO\n',
    "a.bio": "B Bo\nO ran\n",
    "a.csv": 'sep=,\nSentence #,Word,Tag,Pred\n1,Bo,B-X,O\n,",",O,O\n',
    "a.tsv": 'id\ttext\n1\t"a\nb"\n',
    "rows.csv": "text,tags,pred\nBo ran,B-X O,['O' 'O']\n",
    "tasks.csv": 'annotation_id,label,text\n1,"[{""start"":0,""end"":2,""labels"":[""X""]}]",Bo\n',
    "a.conllu": "# newdoc\n# text = Bo\n1-2\tBo" + "\t_" * 8 + "\n1\tB" + "\t_" * 7 + "\tNE=S-X\n",
    "webanno.tsv": "#FORMAT=WebAnno TSV 3.3\n#T_SP=a.NamedEntity|identifier|value\n\n"
    "1-1\t0-2\tBo\t*[1]|D\tX[1]|Y\n1-1.1\t0-1\tB\t*\tZ\n",
    "a.json": json.dumps(VALUES[:2], indent=1),
    "a.pubtator": "7|t|Bo\n7|a|ran\n7\t0\t2\tBo\tX\tD1\n7\tCID\tD1\tD2\n",
    "a.ann": "T1\tX 0 2;3 6\tBo ran\nN1\tReference T1 D:1\nR1\tIn\n",
    "a.yml": "nlu:\n- intent: &a a\n  examples: |\n"
    '    - [Bo](X:v) [r]{"entity": "Y"}\n- intent: *a\n  examples:\n  - text: hi\n',
    "bioc.xml": "<collection><document><id>7</id><passage><offset>0</offset>"
    "<text>Bö</text><annotation><infon key='type'>X</infon>"
    "<location offset='0' length='2'/><text>Bö</text></annotation>"
    "</passage></document></collection>",
    "a.nxml": "<article><front><article-meta><article-id pub-id-type='pmc'>1</article-id>"
    "</article-meta></front><body><sec><title>A</title><p>Bo<xref ref-type='fn'>1</xref></p></sec>"
    "</body></article>",
    "medline.xml": "<PubmedArticleSet><MedlineCitation><PMID>1</PMID><Abstract>"
    "<AbstractText Label='A'>x</AbstractText></Abstract></MedlineCitation></PubmedArticleSet>",
}
PIECES = [*'\t\n\r ,;|"#[]{}<>&:-*!\\0\x00é🙂\u2028\ufeff²', "", "O", "-1", "9" * 5000, "\\ud800"]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "on_error": st.just("skip"),
        "labels": st.just("O,B-X"),
        "type_map": st.just("X=Y"),
        "overlaps": st.just("keep"),
    },
)
RARE_OPTIONS = st.sampled_from(
    [{}] * 40
    + [{"format": name} for name in FORMATS]
    + [{f"{flag}_column": v} for flag in ("word", "tag", "sentence") for v in ("1", "-1", "tag")]
    + [{"text_field": "text"}, {"id_field": "text"}, {"encoding": "utf-16"}, {"records": "files"}]
)
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 0, -1, 2, 10**400, 1.0, float("nan"), "", " ", "Bo", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(list(SPAN)), inner, max_size=2)
    ),
    max_leaves=4,
)
fuzzing = settings(
    max_examples=int(os.environ.get("DEBIAS_JAX_FUZZ_EXAMPLES", 25)),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def survives(path, options):
    """Returns how many records the file gave, over every purpose."""
    count = 0
    for purpose in Purpose:
        with contextlib.suppress(InputError):
            records = list(read_for(purpose, [path], ReadOptions(**options), unlabelled=True))
            count += len(records)
            for to in commands.FORMATS:
                write(records, io.TextIOWrapper(io.BytesIO(), "utf-8"), to)
    return count


def test_the_seeds_are_good_files(save, logged):
    save("Bo ran", "a.txt")
    for name, content in [*SEEDS.items(), *(("a", value) for value in VALUES)]:
        assert survives(save(content, name), {"labels": "O,B-X"}), content


@fuzzing
@given(
    st.sampled_from(
        [b"", b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PAR1\x15", b"ARROW1\0"]
    ),
    st.binary(),
    RARE_OPTIONS,
)
def test_random_bytes(save, logged, magic, content, options):
    survives(save(magic + content), options)


@pytest.mark.parametrize("name", SEEDS)
@fuzzing
@given(data=st.data())
def test_damaged_files(save, logged, name, data):
    save("Bo ran", "a.txt")
    parts = re.findall(r"(?s)\w+|.", SEEDS[name])
    for _ in range(data.draw(st.integers(1, 4))):
        index = data.draw(st.integers(0, len(parts)))
        parts[index : index + data.draw(st.integers(0, 3))] = [
            data.draw(st.sampled_from(PIECES + parts))
        ]
    survives(save("".join(parts), name), data.draw(OPTIONS) | data.draw(RARE_OPTIONS))


def replaced(value, data):
    """Returns the value with one of its parts replaced by any JSON."""
    if not isinstance(value, list | dict) or not data.draw(st.integers(0, 5)):
        return data.draw(ANY_JSON)
    copy = value.copy()
    if copy:
        key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
        copy[key] = replaced(copy[key], data)
    return copy


@pytest.mark.parametrize("value", VALUES)
@fuzzing
@given(data=st.data())
def test_json_with_a_field_of_the_wrong_kind(save, logged, value, data):
    damaged = replaced(value, data)
    survives(save([value, damaged, damaged]), data.draw(OPTIONS) | data.draw(RARE_OPTIONS))


# Work that grew with the square of the size would take minutes on these.
MANY = 100_000
HOSTILE = {
    "open quotes": ("a.csv", "id,text\n" + 'a","b\n' * (MANY // 5)),
    "declaration": ("a.csv", "sep=," + "\t" * MANY + "x"),
    "markup": ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - " + "[a](" * MANY),
    "brackets": ("a.yml", "nlu: " + "[" * MANY),
    "slots": ("a", json.dumps({"annot_utt": "[a : " * MANY})),
    "cell": ("a.csv", "text,tags\na b,O O\na,[" + "'a' " * MANY + "x]"),
    "prologue": ("a.xml", "<!DOCTYPE " + "[<?" * MANY),
    "spans": ("a", json.dumps({"text": "x" * MANY * 5, "label": [[0, MANY * 5, "X"]] * 2000})),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_files_end(save, logged, kind):
    name, content = HOSTILE[kind]
    with contextlib.suppress(InputError):
        list(read_for(Purpose.LABELS, [save(content, name)], ReadOptions()))
    with contextlib.suppress(InputError):
        list(read_for(Purpose.TEXTS, [save(content, name)], ReadOptions()))
