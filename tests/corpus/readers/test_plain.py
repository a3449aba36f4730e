import pytest

from debias_jax import InputError
from debias_jax.corpus.reading import read_texts


def test_each_line_is_a_record_untouched(load):
    result = load(' a O \r\n\n{"b": 1}\u2028c\x0c\nlast', "in.TXT", using=read_texts)
    assert result.texts == [" a O ", "", '{"b": 1}\u2028c\x0c', "last"]
    assert load("", "in.txt", using=read_texts).records == []


def test_prose_under_any_name_is_plain_text(load):
    assert load("I ran, far\nI sat\n", "notes", using=read_texts).texts == ["I ran, far", "I sat"]


def test_a_txt_file_in_another_format_is_pointed_out(load):
    content = "7|t|Flu\n7|a|Bad.\n"
    result = load(content, "in.txt", using=read_texts)
    assert len(result.records) == 2
    assert "--format=auto" in result.log
    assert load(content, "in.txt", using=read_texts, format="auto").texts == ["Flu Bad."]


def test_bytes_that_do_not_decode_name_their_line_and_not_the_text(load):
    content = b"ok\n" * 5000 + b"Secret L\xe9a\nok\n"
    with pytest.raises(InputError, match=r"in\.txt:5001: .*--encoding") as caught:
        load(content, "in.txt", using=read_texts)
    assert "Secret" not in str(caught.value)
    assert len(load(content, "in.txt", using=read_texts, on_error="skip").records) == 5001
    assert load(content, "in.txt", using=read_texts, encoding="cp1252").texts[-2] == "Secret Léa"


def test_rows_of_text_keep_their_other_columns(load):
    content = 'Export;;;\n\nKey;Post;lang;lang\n007;"a;\r\n""b""";en;x\n;;;\n8;token\n9;;de\n'
    result = load(content, "in.csv", using=read_texts, text_field="post", id_field="KEY")
    assert [(record.id, record.text) for record in result.records] == [
        ("007", 'a;\r\n"b"'),
        ("8", "token"),
        ("9", ""),
    ]
    assert result.records[0].extra == {"lang_3": "en", "lang_4": "x"}


def test_a_column_called_text_needs_no_flag(load):
    result = load("id,text,size\n1,word,S\n2,I ran,M\n", "in.csv", using=read_texts)
    assert result.texts == ["word", "I ran"]
    assert load('text\nyes, "you"\n"a, b"\n', "in.csv", using=read_texts).texts == [
        'yes, "you"',
        "a, b",
    ]


def test_a_missing_column_names_its_flag(load):
    with pytest.raises(InputError, match="--text_field"):
        load("a,b\n1,2\n", "in.csv", using=read_texts)
    with pytest.raises(InputError, match="--id_field"):
        load("a,text\n1,2\n", "in.csv", using=read_texts, id_field="key")
