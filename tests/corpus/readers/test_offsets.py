import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def doccano(*records):
    return "".join(
        json.dumps({"text": text, "label": [[*span, "X"]]}) + "\n" for text, span in records
    )


def mentions(result):
    return [mention for mention, _ in result.found]


@pytest.mark.parametrize(
    ("text", "span", "mention", "counted"),
    [
        ("🎉🎉 Oona starts", (5, 9), "Oona", "UTF-16 units"),
        ("🎉 we met Oona", (10, 14), "Oona", "UTF-16 units"),
        ("a\r\nbb\r\nIlse left", (5, 9), "Ilse", "CRLF as one character"),
        ("🎉🎉🎉\r\nhi Ilse left", (10, 14), "Ilse", "UTF-16 units and CRLF as one character"),
        ("🎉🎉 Oona starts", (3, 7), "Oona", None),
        ("🎉 antiVarnex works", (6, 12), "Varnex", None),
        ("Oona\r\n🎉", (0, 4), "Oona", None),
    ],
)
def test_the_count_that_falls_on_words_wins(load, text, span, mention, counted):
    result = load(doccano((text, span)))
    assert mentions(result) == [mention]
    assert f"counted {counted} and were" in result.log if counted else "repaired" not in result.log


def test_a_span_that_fits_two_counts_follows_the_file_or_gets_a_warning(load):
    doubtful = ("🎉李伟来了", (2, 4))
    alone = load(doccano(doubtful))
    assert mentions(alone) == ["伟来"]
    assert "read as counting characters, which may count UTF-16 units: 1" in alone.log
    after = load(doccano(("🎉 Oona starts", (3, 7)), doubtful))
    assert mentions(after) == ["Oona", "李伟"]
    assert "may count" not in after.log


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["🎉", "\r\n", "é ", "\n"])), st.booleans(), st.booleans())
def test_a_quote_finds_its_place_however_the_tool_counted(load, pieces, in_units, crlf_as_one):
    before = "".join(pieces)
    seen = before.replace("\r\n", "\n") if crlf_as_one else before
    start = len(seen.encode("utf-16-le")) // 2 if in_units else len(seen)
    span = {"start": start, "end": start + 4, "type": "X", "text": "Ilse"}
    (record,) = load({"text": f"{before}Ilse left", "entities": [span]}).records
    assert [(e.start, e.text) for e in record.entities] == [(len(before), "Ilse")]
