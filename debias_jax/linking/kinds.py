"""Decides which types of names a mention of each type may be linked to."""

import collections
import enum
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Int

from debias_jax.corpus.record import UNTYPED
from debias_jax.evaluation.alignment import listed, type_key
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking.index import NameIndex, Numbers
from debias_jax.linking.names import LONGEST_ABBREVIATION

logger = logging.getLogger(__name__)

# Two types are of one kind when this share of the smaller one is in the other.
_SHARE = 0.1


class Fit(enum.IntEnum):
    """Whether names of one type are for mentions of another."""

    NO = 0
    UNKNOWN = 1
    YES = 2


class Kinds:
    """Judges by what the types are called, and by the ids and names that they share in training.

    A listed type that belongs to one of the corpus's is not for those that share nothing with it.

    Args:
        listed: The dictionary's types. Type numbers count these, and then `trained`.
        alike: The pairs of a training type and a listed one that have much in common.
        types: The model's.
    """

    def __init__(
        self,
        listed: Sequence[str],
        mentions: Mentions,
        alike: Iterable[tuple[str, str]],
        types: Iterable[str],
    ) -> None:
        self.listed, self.trained = listed, sorted({link[1] for link in mentions.links})
        akin = [
            (one, other)
            for (one, ours), (other, theirs) in itertools.permutations(mentions.concepts.items(), 2)
            if len(ours & theirs) >= max(_SHARE * min(len(ours), len(theirs)), 1)
        ]
        self._alike = {*alike, *akin}
        taken = [*types, *mentions.surfaces, *(name for _, name in self._alike)]
        self._taken = set(map(type_key, taken))
        # A list is for all the types of a kind, as NCBI-disease has four, if it is for one.
        self._alike |= {
            (one, name)
            for (one, other), name in itertools.product(akin, listed)
            if self.between(other, name) == Fit.YES
        }

    def between(self, mention: str, other: str) -> Fit:
        """Says whether a mention of the first type may be a name of the second."""
        shorter, longer = sorted((type_key(mention), type_key(other)), key=len)
        called_alike = longer.startswith(shorter) or longer.endswith(shorter)
        if called_alike or (mention, other) in self._alike or UNTYPED in (mention, other):
            return Fit.YES
        return Fit.NO if type_key(other) in self._taken else Fit.UNKNOWN

    def is_listed(self, type: str) -> bool:
        """Whether the dictionary has names for this type."""
        return any(self.between(type, name) == Fit.YES for name in self.listed)

    def fits(self, type: str) -> Int[np.ndarray, " types"]:
        """Returns how each type number fits a mention's type. The last is for rows without a name.

        The dictionary and the mentions that have ids of their own never both fit.
        """
        bound = self.is_listed(type)
        trained = [
            Fit.NO if bound != self.is_listed(name) else self.between(type, name)
            for name in self.trained
        ]
        own = Fit.YES in trained and not bound
        fits = [*(Fit.NO if own else self.between(type, n) for n in self.listed), *trained, Fit.NO]
        if Fit.YES not in fits:
            doubt = Fit.UNKNOWN in fits
            logger.warning(
                f"The names with ids are of the types {listed({*self.listed, *self.trained})}, so "
                f"mentions of {listed({type})} are "
                + ("linked only to names that are nearly the same" if doubt else "not linked")
                + ". If they are of one kind, give the dictionary's names that type."
            )
        return np.array(fits)


def sharing_ids(
    mentions: Mentions, owners: Mapping[str, int], concepts: Numbers, types: Numbers
) -> Iterator[tuple[str, int]]:
    """Yields the training types and the listed type numbers that share concepts."""
    for type, ids in mentions.concepts.items():
        own = np.isin(concepts, [owners[id] for id in ids if id in owners])
        for number in np.unique(types[own]).tolist():
            held = types == number
            shared, size = (np.count_nonzero(np.bincount(concepts[m])) for m in (held & own, held))
            if shared >= _SHARE * min(len(ids), int(size)):
                yield type, number


def sharing_names(
    mentions: Mentions, index: NameIndex, types: Numbers, listed: Sequence[str]
) -> Iterator[tuple[str, int]]:
    """Yields the training types and the listed type numbers that share names."""
    # The corpus tells its own types apart even where they share names, as teams and towns.
    foreign = {number for number, name in enumerate(listed) if name not in mentions.surfaces}
    for type, surfaces in mentions.surfaces.items() if foreign else ():
        names = [name for name in surfaces if len(name) > LONGEST_ABBREVIATION]
        found = (foreign.intersection(types[index.equal(name)].tolist()) for name in names)
        for number, count in collections.Counter(itertools.chain(*found)).items():
            if count >= _SHARE * min(len(names), int((types == number).sum())):
                yield type, number
