import copy
import json
import pickle
import random
from pathlib import Path

import google_crc32c
import numpy as np
import pytest

from debias_jax.errors import InputError
from debias_jax.lexicon import dictionary as module
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import hints
from debias_jax.lexicon.normalise import stems_of

INDEXED = Path(__file__).with_name("dictionary-3.jsonl")
# These meet each rule of the normaliser, whose results an index holds.
TABLE = r"""name,type,id,aliases,pattern
"Anemia, Hemolytic",Disease,D1|235700,HA|haemolytic anaemias,
,Order,O1,,ORD-\d+
Sjögren's syndrome,Disease,D2,Crohn&apos;s Tumours|type IIb neuropathies,
TNFα,Gene,,NF-kappaB|ICUs|北京|The Way|SARS viruses|+|headaches|DYSTROPHIN,
"""
WORDS = [
    "the",
    "way",
    "gout",
    "acute",
    "renal",
    "failures",
    "AB",
    "CD",
    "dystrophy",
    "dyskinesia",
    "akinesia",
    "1",
    "II",
    "Kinase",
]


@pytest.fixture(autouse=True)
def every_list_is_long(monkeypatch):
    monkeypatch.setattr(module, "INDEXED_NAMES", 1)
    monkeypatch.setattr(module, "FLAT_NAMES", 1)


def test_version_3_opens_by_its_index(caplog):
    dictionary = Dictionary.load(INDEXED)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    assert (len(dictionary), dictionary.types) == (4, {"Disease", "Order", "Gene"})
    assert next(dictionary.names()) == ("Anemia, Hemolytic", "Disease", ("D1", "235700"))
    assert [(h.first, h.stop) for h in dictionary.hits(["a", "hemolytic", "anemia"])] == [(1, 3)]
    assert dictionary.pattern_hits("ORD-7") == [(0, 5, "Order", ("O1",))]
    assert [dictionary.remove(id="O1"), dictionary.remove(id=235700)] == [1, 1]
    assert not dictionary.pattern_hits("ORD-7")
    assert "HA" not in dictionary


def test_an_index_is_written_as_before_or_needs_a_new_version(tmp_path):
    (tmp_path / "list.csv").write_text(TABLE, "utf-8")
    Dictionary.load(tmp_path / "list.csv").save(tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == INDEXED.read_bytes()


@pytest.mark.parametrize("seed", range(4))
def test_a_stored_list_with_changes_is_like_one_in_memory(tmp_path, seed):
    rng, plain = random.Random(seed), Dictionary()

    def phrase(most=3):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))

    def added():
        return (phrase(), rng.choice("TU")), {"aliases": [phrase()], "id": rng.randrange(20)}

    for arguments, options in (added() for _ in range(30)):
        plain.add(*arguments, **options)
    plain.save(tmp_path / "list.jsonl.gz")
    flat = Dictionary.load(tmp_path / "list.jsonl.gz")
    for step in range(12):
        words = phrase(30).split()
        assert flat.hits(words) == plain.hits(words)
        assert flat._sightings(" ".join(words)) == plain._sightings(" ".join(words))
        np.testing.assert_array_equal(hints(flat, words, "TU"), hints(plain, words, "TU"))
        assert (len(flat), flat.digest()) == (len(plain), plain.digest())
        assert list(flat.names()) == list(plain.names())
        for gone in {"name": phrase(1)}, {"id": rng.randrange(20)}:
            assert flat.remove(**gone) == plain.remove(**gone)
        arguments, options = added()
        flat.add(*arguments, **options)
        plain.add(*arguments, **options)
        if step % 4 == 1:
            flat = pickle.loads(pickle.dumps(flat))
        if step % 4 == 3:
            flat.save(tmp_path / "again")
            flat = Dictionary.load(tmp_path / "again")


def test_a_copy_changes_alone():
    dictionary = Dictionary.load(INDEXED)
    copy.copy(dictionary).remove(type="Disease")
    assert "HA" in dictionary


def test_columns_hold_every_name():
    dictionary = Dictionary.load(INDEXED)
    names = list(dictionary.names())
    dictionary.add("gout", "Disease")
    _, columns, more = dictionary._columns()
    assert list(more) == [("gout", "Disease", ())]
    assert list(columns.names) == [name for name, *_ in names]
    assert [columns.types[n] for n in columns.type_numbers] == [type for _, type, _ in names]
    assert [columns.ids[n] for n in columns.concepts] == ["|".join(ids) for *_, ids in names]
    stems = np.split(np.take(columns.stems, columns.stem_numbers), columns.stem_counts.cumsum())
    assert [list(one) for one in stems[:-1]] == [stems_of(name) for name, *_ in names]
    dictionary.remove(id="D1")
    _, columns, more = dictionary._columns()
    assert (columns, list(more)) == (None, list(dictionary.names()))


def test_other_files_and_a_type_map_still_count(tmp_path):
    (tmp_path / "more.csv").write_text("name,type\ngout,Disease\n")
    names, more = list(Dictionary.load(INDEXED).names()), [("gout", "Disease", ())]
    assert list(Dictionary.load([INDEXED, tmp_path / "more.csv"]).names()) == names + more
    assert list(Dictionary.load([tmp_path / "more.csv", INDEXED]).names()) == more + names
    assert Dictionary.load(INDEXED, type_map={"Gene": "O", "Order": "N"}).types == {"Disease", "N"}


@pytest.mark.parametrize(
    ("change", "name", "slow"),
    [
        (lambda data: data.replace(b"\n", b"\r\n"), "HA", False),
        (lambda data: data.replace(b'"HA"', b'"gout"'), "gout", True),
        (lambda data: data[:-300], "HA", True),
        (lambda data: sealed(data.replace(b'"index": 1', b'"index": 0')), "HA", True),
    ],
)
def test_an_index_that_does_not_fit_is_passed_over(tmp_path, caplog, change, name, slow):
    (tmp_path / "list").write_bytes(change(INDEXED.read_bytes()))
    assert name in Dictionary.load(tmp_path / "list")
    assert ("index is out of date" in caplog.text) == slow


def sealed(data):
    body = data[: data.rindex(b"\n", 0, -1) + 1]
    return body + b"%d\n" % google_crc32c.value(body)


@pytest.mark.parametrize("junk", ["", "////////////////", "A", 7, {"index": 1}])
def test_a_forged_file_gives_no_other_error(tmp_path, junk):
    lines = INDEXED.read_bytes().splitlines(keepends=True)
    for at in range(1, len(lines) - 1):
        forged = [*lines[:at], json.dumps(junk).encode() + b"\n", *lines[at + 1 :]]
        (tmp_path / "list").write_bytes(sealed(b"".join(forged)))
        try:
            dictionary = Dictionary.load(tmp_path / "list")
            hints(dictionary, ["hemolytic", "anemia", "TNF", "alpha"], ["Disease"])
            dictionary._columns()
            dictionary.remove(id="D2")
        except InputError as error:
            assert "damaged" in str(error)
