"""seqeval's own table, for comparison with papers and other tools."""

from collections.abc import Sequence

from debias_jax.corpus.record import Record
from debias_jax.scoring.counts import identity


def seqeval_table(gold: Sequence[Record], predicted: Sequence[Record]) -> str:
    """Returns `classification_report` for these spans, written as IOB2 tags."""
    from seqeval.metrics import classification_report

    true_tags, predicted_tags = [], []
    for truth, guess in zip(gold, predicted, strict=True):
        # Each distinct entity is a word of its own, since tags could not hold those that overlap.
        true, guessed = (set(map(identity, record.entities)) for record in (truth, guess))
        if places := sorted(true | guessed):
            true_tags.append([f"B-{place[2]}" if place in true else "O" for place in places])
            predicted_tags.append([f"B-{p[2]}" if p in guessed else "O" for p in places])
    if not true_tags:
        return "seqeval has no table, since there is no entity.\n"
    return classification_report(true_tags, predicted_tags, digits=4, zero_division=0)
