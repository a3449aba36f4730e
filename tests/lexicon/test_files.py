import gzip
import hashlib
from pathlib import Path

import pytest

from debias_jax.errors import InputError
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.personal.database import PersonalDB

STORED = Path(__file__).with_name("dictionary-1.jsonl")
STORED_NAMES = [
    ("Anemia, Hemolytic", "Disease", ("D000743", "235700")),
    ("Sjögren's syndrome", "Disease", ("7",)),
    ("SS", "Disease", ("7",)),
    ("aspirin", "Chemical", ()),
]


@pytest.fixture
def load(tmp_path):
    def names(text, **options):
        path = tmp_path / "list.txt"
        path.write_text(text, encoding=options.get("encoding", "utf-8"))
        return list(Dictionary.load(path, **options).names())

    return names


@pytest.mark.parametrize(
    "text",
    [
        "Anemia, Hemolytic\r\n\r\n gout \r\n",
        '"Anemia, Hemolytic"\ngout\n',
        'My terms\nname,source\n"Anemia, Hemolytic",a\ngout,b\n',
        "Name\nAnemia, Hemolytic\ngout\n",
        'name,source\n"Anemia, Hemolytic",a\ngout,b\n',
        "My terms\n\nTerm;Type\nAnemia, Hemolytic;\n;\ngout;D\n",
        '[{"name": "Anemia, Hemolytic"}, {"name": "gout"}]',
    ],
)
def test_names_without_a_type_take_the_given_one(load, text):
    assert load(text, type="D") == [("Anemia, Hemolytic", "D", ()), ("gout", "D", ())]


@pytest.mark.parametrize("text", ["gout\nacne\n", "name\ngout\n", "name,id\ngout,1\n"])
def test_names_without_any_type_name_the_flag(load, text):
    with pytest.raises(InputError, match=r"list\.txt:\d.*--dictionary_type"):
        load(text)


@pytest.mark.parametrize("odd", ["Name", "Surname", "Birth, Term"])
def test_a_name_that_looks_like_a_header_loses_no_other(load, odd):
    assert [name for name, *_ in load(f"Up\n{odd}\nHer\n", type="D")] == ["Up", odd, "Her"]


def test_columns_without_a_header_are_refused(load):
    with pytest.raises(InputError, match=r":1: the line has several columns"):
        load("gout\tD006073\n", type="D")


def test_a_table_keeps_its_own_types_ids_and_synonyms(load):
    text = "name\ttype\tid\tsynonyms\ngout\tA\t1| 2\tArthritis, Gouty|podagra\nacne\tB\t\t\n"
    assert load(text, type="D", type_map={"A": "C", "B": "O"}, encoding="utf-16") == [
        (name, "C", ("1", "2")) for name in ("gout", "Arthritis, Gouty", "podagra")
    ]


@pytest.mark.parametrize(
    "text",
    [
        'name,type,aliases\nRainbow,DEVICE,"lamp, big light"\n',
        "First Name,Last Name\nAda,Lovelace\n",
        "Name,Phone\nAda Lovelace,1\n",
        "BEGIN:VCARD\nVERSION:3.0\nFN:Ada Lovelace\nEND:VCARD\n",
        '{"version": 1, "entries": [{"name": "Ada", "type": "PER", "aliases": ["A. L."]}]}',
    ],
)
def test_a_personal_list_gives_the_same_names(load, tmp_path, text):
    names = [(name, type) for name, type, _ in load(text)]
    (entry,) = PersonalDB.load(tmp_path / "list.txt")
    assert names == [(name, entry.type) for name in entry.names]


def test_version_1_opens_and_is_written_again_byte_for_byte(tmp_path):
    dictionary = Dictionary.load(STORED)
    assert list(dictionary.names()) == STORED_NAMES
    assert len(dictionary) == 3
    dictionary.save(tmp_path / "again.jsonl.gz")
    assert gzip.decompress((tmp_path / "again.jsonl.gz").read_bytes()) == STORED.read_bytes()
    assert list(Dictionary.load(tmp_path / "again.jsonl.gz").names()) == STORED_NAMES
    assert dictionary.digest() == hashlib.sha256(STORED.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 4', "Upgrade"),
        ('["aspirin", "Chemical", null]\n', "", "damaged"),
        ('"Chemical", null]', '"Chem', "damaged"),
        ('"aspirin"', "3", "damaged"),
    ],
)
def test_a_stored_file_that_cannot_be_used_says_why(load, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(STORED.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("gout\n" + "a" * 5_000_000, ":2: a name has 5,000,000 char", id="line"),
        pytest.param("name,aliases\ngout," + "a " * 6000, ":2: a name has 11,999", id="alias"),
        pytest.param("[" * 200_000, "nested", id="json"),
        pytest.param(
            '{"format": "debias-jax dictionary", "version": 1}\n' + "[" * 200_000,
            "damaged",
            id="stored",
        ),
    ],
)
def test_an_endless_name_or_nesting_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text, type="T")
