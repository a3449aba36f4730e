"""Augmentation: varies spellings and dictionaries by epoch, so that no model leans on them."""

import collections
import dataclasses
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from debias_jax.config.methods import RobustOptions
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.errors import InputError
from debias_jax.lexicon.contacts import CONTACT_TYPE
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.read import parse_list_type_map, read_lists
from debias_jax.lexicon.simulate import simulated_dictionaries
from debias_jax.models.packing import Labelled, Targets
from debias_jax.models.windows import Windower, Word
from debias_jax.training.examples import NO_UNIT, Example

# The share of windows that meet no dictionary, so that the model also learns to do without.
# With more, it loses less when its dictionary is taken away, but gains less by it.
_UNLISTED = 0.3


class Phrase(NamedTuple):
    """A mention, with its own entity first and then those inside it, or one other word.

    Attributes:
        targets: Only a mention that is swapped in has its own.
        hidden: The words that are spelt with the unknown subword.
    """

    words: Sequence[Word]
    entities: Sequence[Labelled] = ()
    targets: Targets | None = None
    hidden: Sequence[int] = ()

    @property
    def length(self) -> int:
        """Its subwords."""
        return sum([len(word.pieces) for word in self.words])


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Mention replacement, and entity and word dropout.

    Attributes:
        unknown: The subword that a hidden word is spelt with.
        pools: For each type, the groups of mentions that may be swapped in.
    """

    options: RobustOptions
    unknown: int
    pools: Mapping[int, Sequence[Sequence[Phrase]]]

    @classmethod
    def of(
        cls, options: RobustOptions, unknown: int, groups: Iterable[Iterable[Example]]
    ) -> "Augmentation":
        """Pools the mentions of each group of examples.

        A spelling counts once, however often it occurs, or the common names would stay common.
        Groups are drawn from equally, so that a short list is not lost beside a corpus.
        """
        pools: dict[int, list[list[Phrase]]] = collections.defaultdict(list)
        for examples in groups if options.mention_replacement else ():
            found: dict[int, dict[object, Phrase]] = collections.defaultdict(dict)
            for example in examples:
                for at, phrase in phrases(example):
                    if phrase.entities:
                        spelt = tuple(word.pieces for word in phrase.words)
                        own = example.targets.sliced(slice(at, at + len(spelt)))
                        found[phrase.entities[0].kind][spelt] = phrase._replace(targets=own)
            for kind, mentions in found.items():
                pools[kind].append(list(mentions.values()))
        return cls(options, unknown, dict(pools))

    def __call__(self, example: Example, rng: random.Random, longest: int) -> Example:
        """Returns a changed example of at most `longest` subwords. Placeholders stay."""
        return rewritten(example, lambda phrase: self._changed(phrase, rng), longest)

    def _changed(self, phrase: Phrase, rng: random.Random) -> Phrase:
        """Returns the phrase or its replacement, with some of those words hidden."""
        options, hide_all = self.options, False
        if phrase.entities:
            pools = self.pools.get(phrase.entities[0].kind)
            if pools and rng.random() < (options.mention_replacement or 0):
                phrase = rng.choice(rng.choice(pools))
            hide_all = rng.random() < (options.entity_dropout or 0)
        hidden = [
            index
            for index, word in enumerate(phrase.words)
            if not word.placeholder and (rng.random() < (options.word_dropout or 0) or hide_all)
        ]
        if not hidden:
            return phrase
        words = list(phrase.words)
        for at in hidden:
            words[at] = words[at]._replace(pieces=(self.unknown,) * len(words[at].pieces))
        return phrase._replace(words=words, hidden=hidden)


def rewritten(example: Example, change: Callable[[Phrase], Phrase], longest: int) -> Example:
    """Changes each of the example's `phrases`, unless it would then pass `longest` subwords."""
    room, others = longest - example.length, list(example.entities)
    words: list[Word] = []
    entities, hidden, parts, taken = [], [], [], 0
    for at, phrase in phrases(example):
        changed = change(phrase)
        if (growth := changed.length - phrase.length) > room:
            changed, growth = phrase, 0
        room -= growth
        start, stop = len(words), at + len(phrase.words)
        while others and others[0].first < stop:
            first, end, kind = others.pop(0)
            if not phrase.entities:
                entities.append(Labelled(first + start - at, end + start - at, kind))
        if changed.targets:
            parts += [example.targets.sliced(slice(taken, at)), changed.targets]
            taken = stop
        entities += [Labelled(a + start, b + start, k) for a, b, k in changed.entities]
        hidden += [start + index for index in changed.hidden]
        words += changed.words
    targets = Targets.concatenated([*parts, example.targets.sliced(slice(taken, None))])
    # The bias table knows only a word's real spelling.
    np.asarray(targets.units)[hidden] = NO_UNIT
    # Only owned mentions change their number of words, so each side's context keeps its own.
    owned = range(example.owned.start, example.owned.stop + len(words) - len(example.words))
    return dataclasses.replace(
        example, words=words, targets=targets, owned=owned, entities=entities
    )


def phrases(example: Example) -> Iterator[tuple[int, Phrase]]:
    """Yields each mention that can be swapped whole, and every other word alone, with its place."""
    clusters: list[list[Labelled]] = []
    for entity in example.entities:
        if clusters and entity.first < max(other.stop for other in clusters[-1]):
            clusters[-1].append(entity)
        else:
            clusters.append([entity])
    mentions = {
        first: cluster
        for cluster in clusters
        for first, stop, _ in cluster[:1]
        if example.owned.start <= first
        and max(entity.stop for entity in cluster) == stop <= example.owned.stop
        and not any(word.placeholder for word in example.words[first:stop])
    }
    at = 0
    while at < len(example.words):
        cluster = mentions.get(at, [])
        here = slice(at, cluster[0].stop if cluster else at + 1)
        entities = [Labelled(first - at, stop - at, kind) for first, stop, kind in cluster]
        yield at, Phrase(example.words[here], entities)
        at = here.stop


def name_record(name: str, type: str, splitter: Splitter, origin: str = "") -> Record:
    """Returns a record of one mention. With words of its own, it is never cut into sentences."""
    words = tuple(splitter.words(Record(name)))
    return Record(name, (Entity(0, len(name), type),), words, origin=origin)


def read_pool(options: RobustOptions, types: Sequence[str], windower: Windower) -> list[Record]:
    """Returns one record for each name and alias in `--mention_pool`, of one of the `types`.

    These are the user's own names, so no message quotes one.
    """
    if not options.mention_pool:
        return []
    type_map = parse_list_type_map(options.pool_type_map, "pool")
    records = []
    for where, entry in read_lists(options.mention_pool, type_map, options.pool_encoding, "pool"):
        if entry.type not in types:
            raise InputError(
                f"the entry's type is none of the corpus's: {', '.join(types)}. Rename it with "
                f"--pool_type_map=OLD=NEW, or drop it with OLD=O. A contact is {CONTACT_TYPE}.",
                where,
            )
        for name in entry.names:
            record = name_record(name, entry.type, windower.splitter, where)
            if len(windower.encode(record).windows) != 1:
                raise InputError(
                    "the name has no word, or is too long for one window. Remove it, or raise "
                    "--max_length.",
                    where,
                )
            records.append(record)
    if not records:
        raise InputError("--mention_pool lists no name. Fill it, or leave the flag out.")
    return records


def with_dictionaries(
    records: Sequence[Record],
    examples: Sequence[Sequence[Example]],
    dictionary: Dictionary | None,
    splitter: Splitter,
    rng: np.random.Generator,
) -> list[Example]:
    """Gives each record's examples the user's dictionary or, if there is none, a simulated one."""
    flat = [example for own in examples for example in own]
    if dictionary is not None:
        met = [dictionary if rng.random() >= _UNLISTED else None for _ in flat]
    else:
        lists = simulated_dictionaries(records, splitter, rng)
        met = [one for own, one in zip(examples, lists, strict=True) for _ in own]
    return [dataclasses.replace(e, dictionary=one) for e, one in zip(flat, met, strict=True)]
