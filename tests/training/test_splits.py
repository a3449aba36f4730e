import pytest
from hypothesis import given
from hypothesis import strategies as st

from debias_jax import Entity, InputError, Record
from debias_jax.training.data.splits import hold_out


def record(text, document=None):
    return Record(text, (Entity(0, 1, "X"),), document=document)


@given(st.integers(0, 1000))
def test_documents_and_duplicates_stay_together(seed):
    records = [record(f"text {index}", f"doc {index // 4}") for index in range(200)]
    records += [record(f"TEXT  {index}") for index in range(0, 200, 10)]
    train, dev = hold_out(records, seed)
    assert sorted(train + dev, key=records.index) == records
    assert 19 <= len(dev) <= 25
    assert not {r.document for r in train} & {r.document for r in dev} - {None}
    assert not {r.text.split()[1] for r in train} & {r.text.split()[1] for r in dev}


def test_the_seed_decides():
    records = [record(f"text {index}") for index in range(100)]
    assert hold_out(records, 1) == hold_out(records, 1) != hold_out(records, 2)


def test_one_document_is_split_and_the_user_is_told(caplog):
    caplog.set_level("INFO", "debias_jax")
    assert len(hold_out([record(f"text {index}", "only") for index in range(50)], 0)[1]) == 5
    assert "documents are too few" in caplog.text


def test_one_text_cannot_be_split():
    with pytest.raises(InputError, match="Give --dev"):
        hold_out([record("same")] * 20, 0)
