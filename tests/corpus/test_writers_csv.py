import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debias_jax import Entity, InputError, Record
from debias_jax.corpus.writers import write


def written(records):
    stream = io.StringIO()
    write(records, stream, "csv")
    return stream.getvalue()


def test_an_entity_is_a_row(logged):
    gout, city = Entity(0, 4, "Disease", score=0.25, concepts=("D1", "D2")), Entity(10, 14, "LOC")
    records = [
        Record('Gout,\nin "Bodø"', (gout, city), id="007", origin="a.txt:1").with_intent("ask"),
        Record("nothing"),
        Record("x" * 150 + " Bo " + "y" * 150, (Entity(151, 153, "PER"),), document="d"),
    ]
    assert written(records).splitlines() == [
        "\ufeffid,start,end,type,text,score,context,concepts,candidates,intent,document,origin,"
        "section,sentence,year,journal,concept_name,link_score",
        '"007",0,4,"Disease","Gout",0.25,"Gout, in ""Bodø""","D1|D2","","ask","","a.txt:1",'
        '"","Gout, in ""Bodø""","","","",""',
        '"007",10,14,"LOC","Bodø","","Gout, in ""Bodø""","","","ask","","a.txt:1",'
        '"","Gout, in ""Bodø""","","","",""',
        f'3,151,153,"PER","Bo","","…{"x" * 99} Bo {"y" * 99}…","","","","d","",'
        f'"","{"x" * 150} Bo {"y" * 150}","","","",""',
    ]
    assert logged == ["Writing csv: records without an entity, which have no row: 1."]


@given(st.text("=+-@＝a ;,\"'\t\r\n", min_size=1, max_size=6))
def test_no_cell_is_a_formula_and_only_apostrophes_are_added(text):
    entity = Entity(0, len(text), text, concepts=(text,))
    record = Record(text, (entity,), id=text, document=text, origin=text).with_intent(text)
    content = written([record])
    _, row = csv.reader(io.StringIO(content, newline=""))
    assert not [cell for cell in row if re.match(r"\s*[=+\-@＝]", cell)]
    assert row[4].replace("'", "") == text.replace("'", "")
    # As Excel cuts it where lists are parted by semicolons.
    assert not [cell for cell in re.split("[;\r\n]", content) if re.match(r'"*[=+\-@＝]', cell)]


def test_ordinary_signs_are_left_alone():
    text = "IL-2; -5 a@b.c C++"
    (row,) = csv.DictReader(io.StringIO(written([Record(text, (Entity(0, 18, "X"),))])))
    assert row["text"] == text


def test_it_is_not_mistaken_for_a_corpus(load):
    with pytest.raises(InputError, match="what --to=csv wrote"):
        load(written([Record("Bo", (Entity(0, 2, "PER"),))]))


def test_an_entitys_own_fields_get_columns():
    entities = Entity(0, 2, "X", extra={"negated": True, "=id": "=1"}), Entity(3, 5, "X")
    header, *rows = csv.reader(io.StringIO(written([Record("Bo Li", entities)])))
    assert [row[18:] for row in (header, *rows)] == [["negated", "'=id"], ["true", "'=1"], ["", ""]]
