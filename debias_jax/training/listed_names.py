"""A dictionary's names as training data.

Most mentions in a corpus repeat a few names and teach little, so listed names take their places.
Single names are also hidden from the hints, or the model would learn that names are always listed.
"""

import collections
import itertools
import logging
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import is_common, kinds_of
from debias_jax.lexicon.normalise import cut, is_acronym
from debias_jax.training.augment import Phrase, name_record, phrases, rewritten
from debias_jax.training.examples import Example, Labeller

logger = logging.getLogger(__name__)

# Of a name's n mentions, about n to this power stay. So a rare name is never lost.
_KEPT = 0.7
# The chances that the corpus's own name, and one that is swapped in, is hidden from the hints.
_HIDDEN_OWN, _HIDDEN_LISTED = 0.2, 0.4
# Swaps lengthen a window only up to so many subwords, since a step has few wide rows.
_ROOMY = 56
# The most names of one type that are kept for swaps.
_MOST_NAMES = 50_000


class _Group(NamedTuple):
    """Names that may stand in for each other."""

    kind: int
    acronym: bool


class _Name(NamedTuple):
    """A name, however it is spelt."""

    group: _Group
    stems: tuple[str, ...]

    @classmethod
    def of(cls, kind: int, text: str) -> "_Name":
        parts, stems = cut(text)
        return cls(_Group(kind, is_acronym(parts[1::2])), tuple(stems))

    @property
    def shape(self) -> tuple[_Group, int]:
        return self.group, len(self.stems)


class _Pool(NamedTuple):
    """A group's listed names, with the running total of their expected uses in an epoch."""

    texts: Sequence[str]
    totals: Sequence[float]


class ListedNames:
    """Swaps listed names into examples, and hides names from their hints.

    Args:
        epochs: How many have swaps. A small corpus has many, and so repeats even its rare names.
    """

    def __init__(
        self, dictionary: Dictionary, examples: Iterable[Example], labeller: Labeller, epochs: int
    ) -> None:
        self._labeller, self._epochs = labeller, epochs
        mentions = (p for example in examples for _, p in phrases(example) if _can_go(p))
        counts = collections.Counter(map(_name_of, mentions if epochs else ()))
        spare = {name: 1 - (n * max(epochs / 2, 1)) ** (_KEPT - 1) for name, n in counts.items()}
        wanted: dict[_Group, float] = collections.defaultdict(float)
        for name, count in counts.items():
            wanted[name.group] += count * spare[name]
        kinds = kinds_of(dictionary.types, labeller.types)
        self._pools = _pools(_sample(dictionary, kinds), counts, wanted)
        self._chances = {
            name: spare[name] * pool.totals[-1] / wanted[name.group]
            for name in counts
            if (pool := self._pools.get(name.group))
        }
        if self._pools:
            logger.info(
                "%s of the dictionary's names may stand in for mentions of %s.",
                f"{sum(len(pool.texts) for pool in self._pools.values()):,}",
                ", ".join(sorted({labeller.types[group.kind] for group in self._pools})),
            )
        elif not kinds:
            logger.info(
                "The dictionary has none of the corpus's types, so its names are only hints. "
                "--dictionary_type_map=OLD=NEW renames its types."
            )

    def __call__(self, example: Example, rng: random.Random, longest: int, epoch: int) -> Example:
        """Returns a changed example of at most `longest` subwords."""
        if not example.entities:
            return example
        swaps, longest = epoch < self._epochs, min(longest, max(example.length, _ROOMY))
        return rewritten(example, lambda phrase: self._changed(phrase, rng, swaps), longest)

    def _changed(self, phrase: Phrase, rng: random.Random, swaps: bool) -> Phrase:
        if not phrase.entities:
            return phrase
        hidden = _HIDDEN_OWN
        if swaps and _can_go(phrase) and (listed := self._stand_in(phrase, rng)):
            phrase, hidden = listed, _HIDDEN_LISTED
        if rng.random() >= hidden:
            return phrase
        first, *rest = phrase.words
        return phrase._replace(words=[first._replace(unlisted=len(phrase.words)), *rest])

    def _stand_in(self, mention: Phrase, rng: random.Random) -> Phrase | None:
        name, labeller = _name_of(mention), self._labeller
        if rng.random() >= self._chances.get(name, 0):
            return None
        pool = self._pools[name.group]
        (text,) = rng.choices(pool.texts, cum_weights=pool.totals)
        text = text if name.group.acronym else _in_the_case_of(_text_of(mention), text)
        record = name_record(text, labeller.types[name.group.kind], labeller.windower.splitter)
        match labeller.examples(record):
            case [whole]:
                return Phrase(whole.words, whole.entities, whole.targets)
        return None


def _sample(dictionary: Dictionary, kinds: Mapping[str, int]) -> dict[int, list[str]]:
    """Returns names of each of these types, the same for every seed, by reservoir sampling.

    Names with a comma are mostly inverted, as "Cancer, Lung" is, and no text spells them so.
    """
    samples: dict[int, list[str]] = collections.defaultdict(list)
    met, rng = collections.Counter[int](), random.Random(0)
    for name, type, _ in dictionary.names() if kinds else ():
        if type in kinds and "," not in name and ";" not in name:
            sample = samples[kind := kinds[type]]
            met[kind] += 1
            if len(sample) < _MOST_NAMES:
                sample.append(name)
            elif (place := rng.randrange(met[kind])) < _MOST_NAMES:
                sample[place] = name
    return samples


def _pools(
    samples: Mapping[int, Sequence[str]], own: Collection[_Name], wanted: Mapping[_Group, float]
) -> dict[_Group, _Pool]:
    """Shares each group's `wanted` swaps so that the names are as long as the corpus's `own`.

    No name gets more than one an epoch, or a short list would crowd out the corpus's variety.
    """
    groups = collections.Counter(name.group for name in own)
    shapes = collections.Counter(name.shape for name in own)
    listed = collections.defaultdict(list)
    for kind, texts in samples.items():
        for text in texts:
            name = _Name.of(kind, text)
            if name.shape in shapes and wanted[name.group] and not all(map(is_common, name.stems)):
                listed[name.shape].append(text)
    names: dict[_Group, list[str]] = collections.defaultdict(list)
    uses: dict[_Group, list[float]] = collections.defaultdict(list)
    for (group, length), texts in listed.items():
        swaps = wanted[group] * shapes[group, length] / groups[group]
        names[group] += texts
        uses[group] += [min(1, swaps / len(texts))] * len(texts)
    return {group: _Pool(names[group], [*itertools.accumulate(uses[group])]) for group in names}


def _can_go(phrase: Phrase) -> bool:
    """A listed name could not make up for an entity inside a mention, or for an item's end."""
    return len(phrase.entities) == 1 and not phrase.words[-1].ends_item


def _text_of(mention: Phrase) -> str:
    return " ".join(word.spelling for word in mention.words)


def _name_of(mention: Phrase) -> _Name:
    return _Name.of(mention.entities[0].kind, _text_of(mention))


def _in_the_case_of(mention: str, name: str) -> str:
    """A list's capitals are its own, as those of "Lung Cancer" and "LIPOMA" are."""
    if mention.islower():
        return name.lower()
    if mention.isupper():
        return name.upper()
    return name.title() if name.islower() or name.isupper() else name
