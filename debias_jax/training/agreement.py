"""How well an entity of each type agrees with a word that is not labelled for that type.

These are the values of `Targets.unlabelled`. At 1, nothing would speak for "no entity" in text that
only one source has. Much lower, a type's unlabelled names would outvote its labelled ones.
"""

import collections
from collections.abc import Mapping, Sequence

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.corpus.tags import bio_tags

# The values of the types that a record is not labelled for, by the set of those types.
Agreement = Mapping[frozenset[str], Mapping[str, float]]

# How much of a type's labelled share of the text speaks against it elsewhere.
_CAUTION = 0.125
# A type seems absent where its words are so much rarer than in the text that is labelled for it.
_RARER = 0.1
# Even there, a name that the model is sure of is hardly contradicted.
_ABSENT = 0.25
# So many sightings are granted, so that a small source seems to lack nothing.
_GRANTED = 3


def agreement_of(records: Sequence[Record], types: Sequence[str], splitter: Splitter) -> Agreement:
    """Is empty if every record is labelled for every type."""
    gaps = [record.unlabelled(types) for record in records]
    outside = {one: collections.Counter[str]() for one in gaps}
    inside = {name: collections.Counter[str]() for name in types}
    for record, unknown in zip(records, gaps, strict=True) if any(gaps) else ():
        spans = splitter.words(record)
        for (start, end), tag in zip(spans, bio_tags(spans, record.entities), strict=True):
            (outside[unknown] if tag == "O" else inside[tag[2:]])[
                record.text[start:end].lower()
            ] += 1
    sizes = {unknown: words.total() for unknown, words in outside.items()}
    values: dict[frozenset[str], dict[str, float]] = {unknown: {} for unknown in outside if unknown}
    for name in frozenset().union(*values):
        labelled = [unknown for unknown in outside if name not in unknown]
        size = sum(sizes[unknown] for unknown in labelled)
        # Words that are mostly of this type give it away, wherever it is not labelled.
        telling = [
            word
            for word, count in inside[name].items()
            if count > max(1, sum(outside[unknown][word] for unknown in labelled))
        ]
        rate = sum(inside[name][word] for word in telling) / size if size else 0
        # A yes or a no to single spans labels no text whole.
        share = max(size, 2 * inside[name].total()) / max(sum(sizes.values()), 1)
        for unknown in (unknown for unknown in values if name in unknown):
            seen = sum(outside[unknown][word] for word in telling)
            presence = (seen + _GRANTED) / (_RARER * rate * sizes[unknown] + _GRANTED)
            values[unknown][name] = max(_ABSENT, min(presence, 1 - _CAUTION * min(share, 1)))
    return values
