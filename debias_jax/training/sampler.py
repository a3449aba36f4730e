"""Each step's examples. They depend on the seed and the step alone.

An epoch's windows are bucketed into steps of equal size, so that one tight shape fits them all.
"""

import dataclasses
import functools
import math
import random
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from debias_jax.config.methods import MaskOptions, RobustOptions
from debias_jax.config.train import ScheduleOptions
from debias_jax.corpus.record import Record
from debias_jax.corpus.rewrites import lower_cased
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.personal.request import Placeholder
from debias_jax.training import masked_entity
from debias_jax.training.augment import Augmentation, with_dictionaries
from debias_jax.training.examples import Example, Labeller
from debias_jax.training.listed_names import ListedNames

# A record's index, the record in this epoch's letter case, and what is masked in it.
_Text = tuple[int, Record, tuple[Placeholder, ...]]

# Subwords by which augmentation may lengthen the corpus's longest window.
_ROOM_TO_GROW = 16
# Subwords that an augmented step is planned to leave free.
_SPARE = 8
# Standard deviations by which an epoch may draw more masked copies than the planned one.
_MORE_COPIES = 3
# A shape that is fitted to fewer steps of masked text holds those steps and few others.
_PLANNED_STEPS = 32
# The share of a run's epochs that have swaps and dropouts. The rest meet the real text again.
_AUGMENTED_SHARE = 2 / 3
# Listed names are swapped in for at most this share of a run, so never in a run of one epoch.
_MOST_LISTED = 0.8
_SAMPLE = 2000
# Bucketing takes so many rounds, each of which tries every swap among so many windows of two steps.
_ROUNDS, _CANDIDATES = 24, 32


class Sampler:
    """Says which examples each step trains on, whatever the devices.

    Attributes:
        longest: The most subwords in any window, masked or not.
        windower: Turns the examples into windows.
        blank: An example without words.
        sample: Examples from all over the corpus, the same for every seed.
    """

    def __init__(
        self,
        records: Sequence[Record],
        labeller: Labeller,
        schedule: ScheduleOptions,
        robust: RobustOptions,
        masks: MaskOptions,
        pool: Sequence[Record] = (),
        dictionary: Dictionary | None = None,
        learn_names: bool = False,
    ) -> None:
        self._records, self._seed, self._masks = records, schedule.seed, masks
        self._case_noise, self._dictionary = robust.case_noise or 0, dictionary
        self._by_record = [labeller.examples(record) for record in records]
        unmasked = [example for examples in self._by_record for example in examples]
        self.longest = max(example.length for example in unmasked)
        self.blank = Example((), unmasked[0].targets.sliced(slice(0)), range(0), (), share=0)
        self.sample = unmasked[:: len(unmasked) // _SAMPLE + 1]
        names = [example for record in pool for example in labeller.examples(record)]
        self._augment = None
        if robust.augments:
            unknown = labeller.windower.subwords.unknown
            self._augment = Augmentation.of(robust, unknown, [unmasked, names])
        self._rewrites = robust.augments or learn_names
        if self._rewrites:
            longest = max(example.length for example in unmasked + names)
            self.longest = min(longest + _ROOM_TO_GROW, labeller.windower.max_length)
        # Masking moves window seams. That must not make a window too long for the rows.
        self.windower = dataclasses.replace(labeller.windower, max_length=self.longest)
        self._labeller = dataclasses.replace(labeller, windower=self.windower)
        self._variants = functools.lru_cache(1)(self._draw)
        self._epoch = functools.lru_cache(1)(self._steps)
        # Chance decides how many copies `matched` adds. One fixed draw gives all seeds one plan.
        self._varies = bool(masks.mask_types) and masks.mask_strategy == "matched"
        self._typical = self._variants(0, 0 if self._varies else self._seed)
        windows = sum(len(self._by_record[index]) for index, _, _ in self._typical)
        self.steps_per_epoch = -(-windows // schedule.batch_size)
        epochs = schedule.total_steps(self.steps_per_epoch) / self.steps_per_epoch
        self._augmented_epochs = max(1, round(_AUGMENTED_SHARE * epochs))
        self._listed = None
        if dictionary and learn_names:
            swapping = min(self._augmented_epochs, int(_MOST_LISTED * epochs))
            self._listed = ListedNames(dictionary, unmasked, labeller, swapping)

    def examples(self, step: int) -> list[Example]:
        """Returns the examples of a step, counted from 0."""
        epoch, place = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[place]

    def step_lengths(self) -> list[list[int]]:
        """Returns the windows' lengths in typical steps, with room for other epochs' draws."""
        steps = []
        for texts in self._planned():
            for epoch in (0, self._augmented_epochs) if self._rewrites else (0,):
                lengths = np.array([e.length for e in self._examples(texts, epoch, listed=False)])
                buckets = bucketed(lengths, self.steps_per_epoch, np.random.default_rng(0))
                steps += [lengths[bucket].tolist() for bucket in buckets]
        if not self._rewrites:
            return steps
        # Other epochs draw other lengths. Every step leaves some room, and a row fits any window.
        return [[self.longest], *([*step, _SPARE] for step in steps)]

    def _planned(self) -> Iterator[list[_Text]]:
        """Yields the texts of the epochs that a plan must hold, which no seed changes."""
        if not self._varies:
            # Masking only shortens these texts.
            yield [(index, record, ()) for index, record, _ in self._typical]
            return
        for epoch in range(-(-_PLANNED_STEPS // self.steps_per_epoch)):
            texts = self._draw(epoch, 0) if epoch else self._typical
            copies = texts[len(self._records) :]
            yield texts + copies[: _MORE_COPIES * math.isqrt(len(copies))]

    def _draw(self, epoch: int, seed: int) -> list[_Text]:
        draws = np.random.default_rng([seed, epoch, 2]).random(len(self._records))
        records = [
            lower_cased(record) if draw < self._case_noise else record
            for record, draw in zip(self._records, draws.tolist(), strict=True)
        ]
        rng = np.random.default_rng([seed, epoch, 0])
        splitter, hint = self.windower.splitter, self.windower.ordinary_hint
        variants = masked_entity.draw(records, self._masks, splitter, rng, hint)
        texts = [(index, records[index], masked) for index, masked in variants]
        if hint and self._masks.mask_probability:
            texts += masked_entity.hard_negatives(records, self._masks.mask_types, splitter, rng)
        return texts

    def _examples(self, texts: Sequence[_Text], epoch: int, *, listed: bool) -> list[Example]:
        by_text = [
            self._by_record[index]
            if record is self._records[index] and not masked
            else self._labeller.examples(record, masked)
            for index, record, masked in texts
        ]
        examples = [example for own in by_text for example in own]
        if listed:
            records, splitter = [record for _, record, _ in texts], self.windower.splitter
            draws = np.random.default_rng([self._seed, epoch, 3])
            examples = with_dictionaries(records, by_text, self._dictionary, splitter, draws)
        if self._listed:
            rng = random.Random(f"{self._seed} {epoch} listed")
            examples = [self._listed(example, rng, self.longest, epoch) for example in examples]
        if not self._augment or epoch >= self._augmented_epochs:
            return examples
        rng = random.Random(f"{self._seed} {epoch}")
        return [self._augment(example, rng, self.longest) for example in examples]

    def _steps(self, epoch: int) -> list[list[Example]]:
        listed = bool(self.windower.dictionary_types)
        examples = self._examples(self._variants(epoch, self._seed), epoch, listed=listed)
        lengths = np.array([example.length for example in examples])
        rng = np.random.default_rng([self._seed, epoch, 1])
        return [
            [examples[i] for i in bucket] for bucket in bucketed(lengths, self.steps_per_epoch, rng)
        ]


def bucketed(
    lengths: Int[np.ndarray, " windows"], steps: int, rng: np.random.Generator
) -> list[list[int]]:
    """Returns each step's windows: as many in each, give or take one, and about as many subwords.

    Chance decides among windows of equal length, and the order of the steps. The steps' mixes of
    lengths depend on `lengths` alone, so a shape that fits one epoch fits the next.
    """
    order = np.lexsort((rng.random(len(lengths)), -lengths))
    buckets = _balanced(lengths[order], steps)
    return [order[bucket[bucket < len(order)]].tolist() for bucket in rng.permutation(buckets)]


def _balanced(descending: Int[np.ndarray, " windows"], steps: int) -> Int[np.ndarray, "steps size"]:
    """Returns ranks in `descending`. A rank past its end is an empty place."""
    size = -(-len(descending) // steps)
    lengths = np.pad(descending, (0, steps * size - len(descending)))
    # Filling in order of length spreads the long windows, which need the wide rows.
    buckets = np.arange(steps * size).reshape(size, steps).T.copy()
    buckets[:, 1::2] = buckets[::-1, 1::2].copy()
    rng = np.random.default_rng(0)
    pairs = np.arange(steps // 2)
    for _ in range(_ROUNDS if steps > 1 else 0):
        totals = lengths[buckets].sum(1)
        ranked = totals.argsort(kind="stable")
        light, heavy = rng.permutation(ranked[: len(pairs)]), ranked[-len(pairs) :]
        places = rng.permutation(size)[:_CANDIDATES]
        given = lengths[buckets[heavy][:, places]][:, :, None]
        taken = lengths[buckets[light][:, places]][:, None, :]
        gap = (totals[heavy] - totals[light])[:, None, None]
        left = np.where((given > 0) & (taken > 0), abs(gap - 2 * (given - taken)), gap)
        left = left.reshape(len(pairs), -1)
        best = left.argmin(1)
        helps = left[pairs, best] < gap.ravel()
        giver = heavy[helps], places[best[helps] // len(places)]
        taker = light[helps], places[best[helps] % len(places)]
        buckets[giver], buckets[taker] = buckets[taker], buckets[giver]
    return buckets
