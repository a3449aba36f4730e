"""Which dictionary each training record meets in an epoch."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.dictionary import Dictionary
from debias_jax.dictionary.simulation import simulated
from debias_jax.training.data.examples import Example


@dataclasses.dataclass(frozen=True)
class Listing:
    """Gives examples the user's dictionary or, if there is none, simulated ones."""

    dictionary: Dictionary | None
    splitter: Splitter

    @property
    def readings(self) -> int:
        """How often an epoch reads each record.

        A real list finds so many names that a model which always had it would learn too little
        from the words, and miss those that are not listed. So a first reading goes without it.
        """
        return 1 if self.dictionary is None else 2

    def __call__(
        self,
        records: Sequence[Record],
        examples: Sequence[Sequence[Example]],
        rng: np.random.Generator,
    ) -> list[list[Example]]:
        """Takes an epoch's readings, and gives their examples the dictionary that they meet."""
        met: Sequence[Dictionary | None]
        if self.dictionary is not None:
            met = [None] * (len(records) // 2) + [self.dictionary] * (len(records) // 2)
        else:
            words = [[r.text[a:b] for a, b in self.splitter.words(r)] for r in records]
            met = simulated(records, words, rng)
        return [[_with(e, one) for e in own] for own, one in zip(examples, met, strict=True)]


def _with(example: Example, dictionary: Dictionary | None) -> Example:
    return dataclasses.replace(example, dictionary=dictionary)
