import io

from debias_jax import Entity, Record
from debias_jax.workflows.journal import Journal

INPUTS = [Record(text).with_intent("gold", 0.1) for text in ("call anna", "", "i will")]
STORED = {
    1: b'1 job\n["76c5f2cf96e1e47b", [[5, 9, "PER", 0.5, []]]]\n',
    2: b'2 job\n["76c5f2cf96e1e47b", [[5, 9, "PER", 0.5, []]], '
    b'{"intent": "ring", "intent_score": 0.75}]\n',
}


def job(file, records, tagged, *, intents):
    """Returns what a job yields, if the model would give `tagged`."""
    journal = Journal(None, file)
    journal.begin("job")
    found = journal.tagged(iter(records), lambda _: iter(tagged), intents=intents)
    return list(found)


def test_a_resumed_job_has_the_intents_and_rejected_hits_of_the_first():
    tagged = [
        Record("call anna", (Entity(5, 9, "PER"),)).with_intent("ring", 0.75),
        Record("", extra={"intent": None, "intent_score": None}),
        Record("i will", rejected_hits=(Entity(2, 6, "PER", "will"),)).with_intent("yes", 0.5),
    ]
    file = io.BytesIO()
    assert job(file, INPUTS, tagged, intents=True) == tagged
    assert job(file, INPUTS, [], intents=True) == tagged


def test_without_an_intent_head_the_inputs_intent_passes_through_afresh():
    file, relabelled = io.BytesIO(), [record.with_intent("new") for record in INPUTS]
    job(file, INPUTS, INPUTS, intents=False)
    assert job(file, relabelled, [], intents=False) == relabelled


def test_a_journal_of_each_version_resumes():
    expected = INPUTS[0].with_entities([Entity(5, 9, "PER", score=0.5)])
    assert job(io.BytesIO(STORED[1]), INPUTS[:1], [], intents=False) == [expected]
    found = job(io.BytesIO(STORED[2]), INPUTS[:1], [], intents=True)
    assert found == [expected.with_intent("ring", 0.75)]
