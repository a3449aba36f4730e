"""Every name that has a concept id, in columns."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from debias_jax.errors import InputError
from debias_jax.installs import full_install
from debias_jax.scoring.partitions import Mentions

Name = tuple[str, str, Sequence[str]]


class NameTable:
    """The training mentions come first, then the dictionary's names in their order.

    Attributes:
        counts: How often training had each of the first rows.
        type_numbers: Each row's place in `types`.
    """

    def __init__(self, names: Iterable[Name], mentions: Mentions) -> None:
        links = sorted(mentions.links)
        self.counts = [mentions.links[link] for link in links]
        self.names: list[str] = []
        self.ids: list[tuple[str, ...]] = []
        numbers: dict[str, int] = {}
        type_numbers = []
        for name, type, ids in itertools.chain(links, names):
            if ids and name.strip():
                self.names.append(name)
                self.ids.append(tuple(ids))
                type_numbers.append(numbers.setdefault(type, len(numbers)))
        if not self.names:
            raise InputError(
                "There is no concept id to link to. Give --dictionary a list with an id column, or "
                "use a run that was trained on mentions with ids, as PubTator files have. "
                "An export, or a run of an earlier release, keeps no ids of its training mentions."
            )
        self.types, self.type_numbers = list(numbers), np.array(type_numbers, np.int32)
        with full_install("Linking"):
            from debias_jax.linking.index import NameIndex
        self.index = NameIndex(self.names)
