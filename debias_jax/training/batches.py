"""Each step's arrays. They depend on the seed and the step alone."""

import dataclasses
import functools
import logging
import random
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.encoding.batch import Inputs, Targets
from debias_jax.encoding.packing import Layout, Placement, capacity, fill, pack
from debias_jax.encoding.windows import feature_count
from debias_jax.training import masking
from debias_jax.training.dealing import deal
from debias_jax.training.examples import Example, Labeller
from debias_jax.training.layout import choose_layout
from debias_jax.training.noise import Noise

logger = logging.getLogger(__name__)

# Subwords by which noise may lengthen the corpus's longest window.
_ROOM_TO_GROW = 16
# Subwords that a noisy step is planned to leave free.
_SPARE = 8


class Curriculum:
    """Says which examples each step trains on, whatever the devices.

    Attributes:
        unmasked: The corpus's windows as they are.
        longest: The most subwords in any window, masked or not.
    """

    def __init__(
        self,
        records: Sequence[Record],
        labeller: Labeller,
        config: TrainConfig,
        pool: Sequence[Record] = (),
    ) -> None:
        self._records, self._config = records, config
        self._by_record = [labeller.examples(record) for record in records]
        self.unmasked = [example for examples in self._by_record for example in examples]
        self.longest = max(len(example.window.ids) for example in self.unmasked)
        self._noise = None
        if config.respells:
            names = [example for record in pool for example in labeller.examples(record)]
            subwords = labeller.windower.subwords
            self._noise = Noise.of(config, subwords, labeller.tags, self.unmasked + names)
            self.longest = min(self.longest + _ROOM_TO_GROW, config.max_length)
        # Masking moves window seams. That must not make a window too long for the rows.
        windower = dataclasses.replace(labeller.windower, max_length=self.longest)
        self._labeller = dataclasses.replace(labeller, windower=windower)
        self._variants = functools.lru_cache(1)(self._draw)
        self._epoch = functools.lru_cache(1)(self._deal)
        first = [example for index, _ in self._variants(0) for example in self._by_record[index]]
        self._lengths = np.array([len(e.window.ids) for e in self._respelt(first, 0)])
        self.steps_per_epoch = -(-len(self._lengths) // config.batch_size)

    def examples(self, step: int) -> list[Example]:
        """Returns the examples of a step, counted from 0."""
        epoch, place = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[place]

    def step_lengths(self) -> list[list[int]]:
        """Returns the windows' lengths in each step of an epoch, before masking shortens them."""
        hands = deal(self._lengths, self.steps_per_epoch, np.random.default_rng(0))
        steps = [self._lengths[hand].tolist() for hand in hands]
        if not self._noise:
            return steps
        # Other epochs draw other lengths. Every step leaves some room, and a row fits any window.
        return [[self.longest], *([*step, _SPARE] for step in steps)]

    def _draw(self, epoch: int) -> masking.Variants:
        rng = np.random.default_rng([self._config.seed, epoch, 0])
        return masking.draw(self._records, self._config, self._labeller.windower.splitter, rng)

    def _respelt(self, examples: list[Example], epoch: int) -> list[Example]:
        if not self._noise:
            return examples
        rng = random.Random(f"{self._config.seed} {epoch}")
        return [self._noise(example, rng, self.longest) for example in examples]

    def _deal(self, epoch: int) -> list[list[Example]]:
        examples = [
            example
            for index, masked in self._variants(epoch)
            for example in (
                self._labeller.examples(self._records[index], masked)
                if masked
                else self._by_record[index]
            )
        ]
        examples = self._respelt(examples, epoch)
        lengths = np.array([len(example.window.ids) for example in examples])
        rng = np.random.default_rng([self._config.seed, epoch, 1])
        return [[examples[i] for i in hand] for hand in deal(lengths, self.steps_per_epoch, rng)]


class StepBatch(NamedTuple):
    """One step's work. Arrays lead with the axes `devices` and `micro`.

    Attributes:
        used: How many micro-batches hold anything.
        words: The number of labelled words in the whole step.
    """

    inputs: Inputs
    targets: Targets
    used: np.ndarray
    words: np.ndarray


@dataclasses.dataclass(frozen=True)
class Batcher:
    """Packs a step's examples for the devices.

    Attributes:
        layout: The shape of one micro-batch on one device.
        micro: The number of micro-batches that a step is planned to take.
        spare: The number that a step is padded to if it needs more, so all such share one shape.
    """

    layout: Layout
    devices: int
    micro: int
    spare: int
    features: int

    @classmethod
    def plan(
        cls, curriculum: Curriculum, config: TrainConfig, hidden: int, devices: int, *, cpu: bool
    ) -> "Batcher":
        """Finds the shape for a run."""
        steps = curriculum.step_lengths()
        subwords = max(map(sum, steps))
        limit = max(config.micro_batch_tokens or (1536 if cpu else 16384), curriculum.longest)
        micro = -(-subwords // (devices * limit))
        layout = choose_layout(steps, devices * micro, hidden, mixed=cpu)
        if devices > 1 and subwords <= (devices - 1) * capacity(layout):
            logger.warning(
                "A step has too few rows to feed all %d devices. Raise --batch_size.", devices
            )
        return cls(
            layout, devices, micro, max(micro, config.batch_size), feature_count(config.mask_types)
        )

    def __call__(self, examples: Sequence[Example]) -> StepBatch:
        """Returns the arrays that hold every one of the examples."""
        windows = [example.window for example in examples]
        placements = pack([len(w.ids) for w in windows], self.layout, self.devices * self.micro)
        used = -(-len(placements) // self.devices)
        micro = self.micro if used <= self.micro else max(used, self.spare)
        placements += [[]] * (self.devices * micro - len(placements))
        batches = [
            (
                fill(windows, placement, self.layout, self.features),
                self._targets(examples, placement),
            )
            for placement in placements
        ]
        inputs, targets = jax.tree.map(
            lambda *arrays: (
                np.stack(arrays).reshape(micro, self.devices, *arrays[0].shape).swapaxes(0, 1)
            ),
            *batches,
        )
        totals = np.full((2, self.devices), [[used], [targets.mask.sum()]], np.int32)
        return StepBatch(inputs, targets, *totals)

    def _targets(self, examples: Sequence[Example], placement: Placement) -> Targets:
        tags, units, lengths = np.zeros((3, capacity(self.layout)), np.int32)
        mask = np.zeros(len(tags), bool)
        word = 0
        for index, _ in placement:
            example, window = examples[index], examples[index].window
            span = slice(word, word + len(window.words))
            tags[span], units[span], lengths[span] = (
                example.tags,
                example.units,
                example.entity_lengths,
            )
            shift = word - window.words.start
            mask[window.owned.start + shift : window.owned.stop + shift] = True
            word = span.stop
        return Targets(tags, units, lengths, mask)
