import gzip
from pathlib import Path

import pytest

import debias_jax
from debias_jax import InputError
from debias_jax.corpus import limits
from debias_jax.corpus.files import expand, output_file

WORDS = "Ada B-PER\nOslo B-LOC\nflu B-MISC\n"


def test_files_globs_and_folders(save, tmp_path):
    a, b, odd = (save(WORDS, f"data/{name}") for name in ("a.conll", "sub/b.conll", "x[1],y"))
    save("", "data/.hidden")
    assert expand([str(tmp_path / "data")]) == [a, b, odd]
    assert expand([odd, f"{tmp_path}/**/*.conll", a]) == [odd, a, b]
    assert len(list(debias_jax.read([Path(odd), f"{a},{b}"]))) == 3
    with pytest.raises(InputError, match="no such file"):
        expand([f"{tmp_path}/*.nothing"])


def test_type_map_renames_swaps_and_drops(load):
    assert load(WORDS, type_map="PER=LOC, LOC=PER,MISC=O").found == [
        ("Ada", "LOC"),
        ("Oslo", "PER"),
    ]
    assert load(WORDS, type_map={"PER": "O", "LOC": "O"}).found == [("flu", "MISC")]
    assert "names per, but the types here are: LOC, MISC, PER" in load(WORDS, type_map="per=O").log
    assert "--type_map=Per=PER merges" in load(WORDS + "Eve B-Per\n").log


@pytest.mark.parametrize(
    "options", [{"type_map": "PER"}, {"type_map": "A=B,A=C"}, {"encoding": "hex"}, {"format": "x"}]
)
def test_a_bad_option_names_its_flag(load, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        load(WORDS, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(WORDS.encode(), mtime=0)[:-9], "cannot be read"),
        (WORDS.encode("utf-16"), "--encoding"),
        (WORDS.encode("utf-16-le"), "--encoding"),
        (b"PK\x03\x04\xff", "binary file"),
        (b"", "no labelled record"),
    ],
    ids=["cut off", "utf-16", "utf-16 without a mark", "workbook", "empty"],
)
def test_an_unreadable_file_stops_the_job_or_is_skipped(save, logged, content, message):
    paths = [save(content, "bad"), save(WORDS, "good")]
    with pytest.raises(InputError, match=f"bad.*{message}"):
        list(debias_jax.read(paths))
    assert len(list(debias_jax.read(paths, on_error="skip"))) == 1
    assert logged[-1] == "Files not read to their end: 1 of 2."
    with pytest.raises(InputError, match=message):
        list(debias_jax.read(paths[0], on_error="skip"))


def test_a_folder_may_hold_files_without_records(save, tmp_path, logged):
    save("nlu:\n- intent: a\n  examples: |\n    - hi\n", "nlu.yml")
    save('version: "3.1"\nstories: []\n', "stories.yml")
    assert [record.text for record in debias_jax.read(tmp_path)] == ["hi"]
    assert "stories.yml" in logged[0]


LONG = "x" * 200_000


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("RECORD_CHARACTERS", f'{{"text": "{LONG}"}}'),
        ("RECORD_CHARACTERS", "7|t|a\n" + f"7|a|{LONG[:600]}\n" * 2),
        ("RECORD_CHARACTERS", f"<collection><document a='{LONG}"),
        ("SENTENCE_WORDS", "a O\n" * 1001),
        ("JSON_CHARACTERS", f'[{{"text": "{LONG}"}}]'),
        ("YAML_CHARACTERS", f"nlu:\n- {LONG}"),
    ],
    ids=["line", "pubtator", "xml", "sentence", "json", "yaml"],
)
def test_limits_are_named(load, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match="limit of 1,000 "):
        load(content)


def test_an_output_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "new" / "out.gz"
    with output_file(str(path)) as stream:
        stream.write("é\n")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), output_file(str(path)) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert gzip.decompress(path.read_bytes()) == "é\n".encode()
    assert list(path.parent.iterdir()) == [path]
