"""Which dictionary each training record meets in an epoch."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.dictionary import Dictionary
from debias_jax.dictionary.simulation import simulated
from debias_jax.training.data.examples import Example

# The share of windows that meet no dictionary, so that the model also learns to do without.
# With more, it loses less when its dictionary is taken away, but gains less by it.
_UNLISTED = 0.3


@dataclasses.dataclass(frozen=True)
class Listing:
    """Gives examples the user's dictionary or, if there is none, simulated ones."""

    dictionary: Dictionary | None
    splitter: Splitter

    def __call__(
        self,
        records: Sequence[Record],
        examples: Sequence[Sequence[Example]],
        rng: np.random.Generator,
    ) -> list[list[Example]]:
        """Returns each record's examples, with the dictionaries that they meet."""
        if self.dictionary is not None:
            return [
                [_with(e, self.dictionary if rng.random() >= _UNLISTED else None) for e in own]
                for own in examples
            ]
        words = [[r.text[start:end] for start, end in self.splitter.words(r)] for r in records]
        met = simulated(records, words, rng)
        return [[_with(e, one) for e in own] for own, one in zip(examples, met, strict=True)]


def _with(example: Example, dictionary: Dictionary | None) -> Example:
    return dataclasses.replace(example, dictionary=dictionary)
