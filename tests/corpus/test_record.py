import pytest

from debias_jax import Entity, InputError, Record


def test_entities_are_sorted_and_quote_their_text():
    record = Record("Ada met Bo", [Entity(8, 10, "PER"), Entity(0, 3, "PER")], [[0, 3], [4, 7]])
    assert [entity.text for entity in record.entities] == ["Ada", "Bo"]
    assert record.words == ((0, 3), (4, 7))


@pytest.mark.parametrize(
    ("text", "spans", "message"),
    [
        ("Ada", [(0, 4)], "outside its text"),
        ("Ada", [(1, 1)], "empty"),
        ("Ada Lee", [(0, 7), (4, 7), (0, 7)], "given twice"),
        (None, [], "Give a str"),
    ],
)
def test_an_impossible_record_is_refused(text, spans, message):
    with pytest.raises(InputError, match=message):
        Record(text, [Entity(start, end, "PER") for start, end in spans])
