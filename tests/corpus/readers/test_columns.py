import csv
import gzip
import io

import pytest

from debias_jax import InputError
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import (
    read_gold_and_predicted,
    read_labelled,
    read_predictions,
    read_texts,
)
from debias_jax.corpus.record import UNTYPED

SENTENCES = [
    [("I", "O"), ("met", "O"), ("Zoë", "B-PER"), ("Lind", "I-PER"), (",", "O"), ('"', "O")],
    [("#", "O"), ("NA", "B-ORG"), (";", "O"), ('"', "O"), ("1,200", "O"), ("#Bodø", "B-LOC")],
]
TEXTS = ['I met Zoë Lind , "', '# NA ; " 1,200 #Bodø']
FOUND = [("Zoë Lind", "PER"), ("NA", "ORG"), ("#Bodø", "LOC")]


def lines(row, before=""):
    blocks = (
        "".join(row.format(w=w, t=t, i=i, j=i + 1, s=s) + "\n" for i, (w, t) in enumerate(words))
        for s, words in enumerate(SENTENCES, 7)
    )
    return "\n".join(before + block for block in blocks)


def sheet(header, row, *, gap=True, **dialect):
    stream = io.StringIO()
    writer = csv.writer(stream, **dialect)
    writer.writerows([header] if header else [])
    for number, words in enumerate(SENTENCES, 1):
        writer.writerows(row(number, i, w, t) for i, (w, t) in enumerate(words))
        writer.writerows([[""] * len(row(0, 0, "", ""))] if gap else [])
    return stream.getvalue()


def pair(number, index, word, tag):
    return [word, tag]


def first_row_id(number, index, word, tag):
    return ["" if index else f"Sentence: {number}", word, "NN", tag]


KAGGLE = ["Sentence #", "Word", "POS", "Tag"]
DIALECTS = {
    "tabs": lines("{w}\t{t}"),
    "spaces": lines("{w} {t}"),
    "aligned": lines("  {w:10} {t:6}"),
    "two tabs": lines("{w}\t\t{t}"),
    "padded": lines("{w} \t {t}\t\t"),
    "tag first": lines("{t}\t{w}"),
    "chunks": lines("{w} NN I-NP {t}", "-DOCSTART- -X- -X- O\n"),
    "label studio": "-DOCSTART- -X- O\n" + lines("{w} -X- _ {t}"),
    "index from 0": lines("{i}\t{w}\t{t}"),
    "index, no empty lines": lines("{j}\t{w}\t{t}").replace("\n\n", "\n"),
    "sentence numbers": lines("{s}\t{w}\t{t}").replace("\n\n", "\n"),
    "nested level": lines("{j}\t{w}\t{t}\tO", "#\ta source\t[2005]\n"),
    "annotator": lines("{j}\t{w}\t{t}\t-\tme", "# sent_id = 1\n# text = the word tag O\n"),
    "comments": lines("{w} {t}", "# a comment\n# note\n"),
    "language prefix": lines("en:{w}\t{t}"),
    "tab as a break": lines("{w}\t{t}").replace("\n\n", "\n\t\n"),
    "some spaces": lines("{w}\t{t}").replace("met\t", "met  "),
    "spaced header": "word pos tag\n" + lines("{w} NN {t}"),
    "bare csv": "word,tag\n" + lines("{w},{t}"),
    "lower prefixes": lines("{w}\t{t}").replace("\tO", "\to").replace("\tB", "\tb"),
    "csv": sheet(["token", "label"], pair),
    "csv without a header": sheet(None, pair),
    "semicolons": sheet([" WORD", "Tag "], pair, delimiter=";"),
    "quoted tsv": sheet(["word", "tag"], pair, delimiter="\t"),
    "all quoted": sheet(["word", "tag"], pair, delimiter="\t", quoting=csv.QUOTE_ALL),
    "title": "Word and tag list,,,\r\n,,,\r\n" + sheet(KAGGLE, first_row_id, gap=False),
    "declared": "sep=;\r\n" + sheet(KAGGLE, first_row_id, delimiter=";"),
    "empty rows": sheet(KAGGLE, first_row_id).replace(",met", ",,,\r\n,met"),
    "data frame": sheet(
        ["", "sentence_id", "labels", "words"], lambda s, i, w, t: [i, s, t, w], gap=False
    ),
    "notes": sheet(["word", "tag", "note"], lambda s, i, w, t: [w, t, "a\n\nb" * (i == 2)]),
}
SAVINGS = {
    "as it is": lambda text: text.encode(),
    "crlf and bom": lambda text: text.replace("\r", "").replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\r", "").replace("\n", "\r").encode(),
    "cr cr lf": lambda text: text.replace("\r", "").replace("\n", "\r\r\n").encode(),
    "gzip, no last newline": lambda text: gzip.compress(text.rstrip("\r\n").encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_and_saving_gives_the_same_records(load, dialect):
    for name, saving in SAVINGS.items():
        result = load(saving(DIALECTS[dialect]))
        assert (result.texts, result.found, result.log) == (TEXTS, FOUND, ""), name
    assert load(DIALECTS[dialect], using=read_texts).texts == TEXTS


@pytest.mark.parametrize(
    "tags",
    [
        "I-X I-X B-X O",
        "B-X I-X B-X O",
        "B-X E-X S-X O",
        "B-X L-X U-X O",
        "B_X I_X B_X O",
    ],
)
def test_schemes_tell_touching_entities_apart(load, tags):
    content = "".join(f"{word}\t{tag}\n" for word, tag in zip("abcd", tags.split(), strict=True))
    assert load(content).found == [("a b", "X"), ("c", "X")]


def test_tags_without_a_type_or_a_prefix(load):
    assert load("an O\nold B\npox I\n").found == [("old pox", UNTYPED)]
    assert load("Ada\tPERSON\nLind\tPERSON\nran\tO\n").found == [("Ada Lind", "PERSON")]
    assert load("Ada\tPER-B\nLind\tPER-I\nran\tO\n").found == [("Ada Lind", "PER")]


def test_integer_tags_need_labels(load, save):
    content = "Ada 1\nLind 2\nran 0\n"
    with pytest.raises(InputError, match=r"input:1: .*--labels"):
        load(content)
    assert load(content, labels="O,B-PER,I-PER").found == [("Ada Lind", "PER")]
    assert load(content, labels=save("O\nB-X\nI-X\n", "labels.txt")).found == [("Ada Lind", "X")]
    with pytest.raises(InputError, match=r"input:2: .*only 0 to 1"):
        load(content, labels="O,B-PER")


def test_empty_words_are_counted_once_and_leave_their_entity_whole(load):
    result = load("\tB-PER\nMo\tI-PER\n \tI-PER\nObi\tI-PER\n\u00a0\tB-LOC\nran\tO\n")
    assert (result.texts, result.found) == (["Mo Obi ran"], [("Mo Obi", "PER")])
    assert result.log.endswith("input: empty words left out: 3 (first at line 1).")


def test_words_keep_their_spaces_quotes_and_odd_line_separators(load):
    result = load('San Remo\tB-LOC\n"hi"\tO\na\u2028b\x0cc\tO\n')
    assert result.texts == ['San Remo "hi" a\u2028b\x0cc']
    assert load('O\t"hi"\nB-X\tBo\n').texts == ['"hi" Bo']


@pytest.mark.parametrize("word", ["[", "{", '{"', "<document>", "<?xml", "1|t|", "nlu:"])
def test_a_first_word_is_not_taken_for_another_format(load, word):
    assert load(f"{word}\tO\nAda\tB-PER\n").texts == [f"{word} Ada"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tO\nb\tO\nc\n", "input:3: the row has no tag"),
        ("a\tO\nb\tO\n\n#tag\nc\tO\n", "input:4: the row has no tag"),
        ("a\tO\nb\tQ-LOC\nc\tO\n", "input:2: the tag 'Q-LOC'"),
        ("a\tO\n#\tQ-LOC\nc\tO\n", "input:2: the tag 'Q-LOC'"),
        ("a\tB-PER\nb\tPER\nc\tO\n", "input:2: the tag 'PER'"),
        ("a O\nb O\nNew York B-LOC\n", "input:3: the row has 3 columns"),
        ("Wort\tEtikett\na\tO\nb\tB-X\n", "input:1: .*--word_column"),
        ("I like Oslo\nI do\n", "input:1: no column holds tags"),
        ("-DOCSTART- O\n\n", "no labelled record"),
    ],
)
def test_errors_name_the_line_and_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_flags_choose_columns_by_name_or_number(load):
    content = "Satz;Lemma;Wort;Grob;Fein\nA;ada;Ada;B-PER;B-poet\nB;oslo;Oslo;B-LOC;B-city\n"
    result = load(content, word_column="wort", tag_column="Fein", sentence_column="Satz")
    assert result.found == [("Ada", "poet"), ("Oslo", "city")]
    assert [record.id for record in result.records] == ["A", "B"]
    assert load("x Ada B-A B-B\n", word_column="2", tag_column="-1").found == [("Ada", "B")]
    with pytest.raises(InputError, match="--tag_column=9 is none"):
        load("Ada B-PER\n", tag_column="9")


def test_gold_and_predicted_columns(load, save):
    content = "Ada NNP B-PER B-PER\nLind NNP I-PER O\nran VB O B-LOC\n"
    ((gold, predicted),) = read_gold_and_predicted([save(content)], ReadOptions())
    assert [entity.text for entity in gold.entities] == ["Ada Lind"]
    assert [entity.text for entity in predicted.entities] == ["Ada", "ran"]
    labelled = load(content)
    assert labelled.records == [gold]
    assert "tags in column 4 left out" in labelled.log
    assert load(content, using=read_predictions).records == [predicted]


def test_chunks_are_not_taken_for_gold(save):
    with pytest.raises(InputError, match="one set of entities"):
        list(read_gold_and_predicted([save("Ada NNP I-NP I-PER\n")], ReadOptions()))


def test_strict_reading_judges_by_the_scheme_of_the_whole_file(save):
    path = save("a B-X\nb O\n\nc S-X\nd I-X\n")
    records = read_labelled([path], ReadOptions(), strict=True)
    assert [entity.text for record in records for entity in record.entities] == ["c"]


def test_documents_differ_between_files_but_not_between_folders(save):
    content = "-DOCSTART- O\n\na O\n\nb O\n-DOCSTART- O\nc O\n"

    def documents(root):
        paths = [save(content, f"{root}/{part}/train") for part in "xy"]
        return [record.document for record in read_labelled(paths, ReadOptions())]

    assert documents("here") == documents("else/where")
    assert documents("here") == [f"{part}/train#{n}" for part in "xy" for n in (1, 1, 2)]


def test_comments_give_ids_and_records_know_their_line(load):
    first, second = load(
        "# newdoc id = d1\n# sent_id = s1\n1\ta\tO\n\n1\tb\tO\n2\tc\tO\n3\td\tO\n"
    ).records
    assert (first.id, first.document, second.id, second.document) == ("s1", "d1", None, "d1")
    assert first.origin.endswith("input:3")
    assert second.origin.endswith("input:5")


def test_germevals_levels_are_nested_entities_and_a_prediction_is_not(load):
    levels = "1\tReal\tB-ORG\tO\n2\tMadrid\tI-ORG\tB-LOC\n3\tsiegt\tO\tO\n"
    assert load(levels).found == [("Real Madrid", "ORG")]
    assert load(levels, overlaps="keep").found == [("Real Madrid", "ORG"), ("Madrid", "LOC")]
    assert load(levels, overlaps="keep", tag_column="3").found == [("Real Madrid", "ORG")]
    for more in ("4\tBo\tB-PER\tB-PER\n", "4\tBo\tO\tB-PER\n"):
        assert ("Madrid", "LOC") not in load(levels + more, overlaps="keep").found
