"""Copies of records with their names swapped, which give a teacher more to say."""

import collections
from collections.abc import Sequence

from debias_jax.corpus.record import Record
from debias_jax.corpus.rewrites import renamed
from debias_jax.corpus.sameness import wording


def swapped_copies(records: Sequence[Record], rounds: int) -> list[Record]:
    """Returns up to `rounds` new texts for each record. Each name gives way to one of its type.

    The run's seed plays no part, so runs that differ in it can share the teacher's answers.
    """
    found = collections.defaultdict(set)
    for entity in (entity for record in records for entity in record.entities):
        # A line break in a name could end the sentence that it is put in.
        found[entity.type].add(" ".join(entity.text.split()) or entity.text)
    names = {kind: sorted(texts) for kind, texts in found.items()}
    seen, copies = set(map(wording, records)), []
    for seed in range(rounds):
        for copy in renamed(records, lambda entity, rng: rng.choice(names[entity.type]), seed):
            if (text := wording(copy)) not in seen:
                seen.add(text)
                copies.append(copy)
    return copies
