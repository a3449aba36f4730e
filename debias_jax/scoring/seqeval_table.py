"""seqeval's own table, for comparison with papers and other tools."""

import itertools
from collections.abc import Sequence

from debias_jax.corpus.bio import bio_tags
from debias_jax.corpus.record import Record


def seqeval_table(gold: Sequence[Record], predicted: Sequence[Record]) -> str:
    """Returns `classification_report` for these spans, written as IOB2 tags."""
    from seqeval.metrics import classification_report

    true_tags, predicted_tags = [], []
    for truth, guess in zip(gold, predicted, strict=True):
        # Cutting at the spans' edges, not at words, keeps a span that ends inside a word exact.
        edges = {edge for e in truth.entities + guess.entities for edge in (e.start, e.end)}
        pieces = list(itertools.pairwise(sorted(edges)))
        if pieces:
            true_tags.append(bio_tags(pieces, truth.entities))
            predicted_tags.append(bio_tags(pieces, guess.entities))
    if not true_tags:
        return "seqeval has no table, since there is no entity.\n"
    return classification_report(true_tags, predicted_tags, digits=4, zero_division=0)
