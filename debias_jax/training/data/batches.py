"""Each step's arrays."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from debias_jax.config.schedule import ScheduleOptions
from debias_jax.encoding.batch import Inputs, IntentTargets, Targets
from debias_jax.encoding.packing import Blocks, Placement, capacity, fill, pack
from debias_jax.encoding.windows import Windower
from debias_jax.models.network import Network
from debias_jax.training.data.examples import Example
from debias_jax.training.data.row_blocks import choose_blocks
from debias_jax.training.data.sampler import Sampler

logger = logging.getLogger(__name__)

# The weight of the utterances' mean loss, beside the words' mean loss.
_INTENT_WEIGHT = 0.15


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
        blocks: The shape of one micro-batch on one device.
        micro: The number of micro-batches that a step is planned to take.
        spare: The number that a step is padded to if it needs more, so all such share one shape.
    """

    blocks: Blocks
    devices: int
    micro: int
    spare: int
    network: Network
    windower: Windower

    @classmethod
    def plan(
        cls,
        sampler: Sampler,
        schedule: ScheduleOptions,
        network: Network,
        devices: int,
        *,
        cpu: bool,
    ) -> "Batcher":
        """Finds the shape for a run."""
        steps = sampler.step_lengths()
        subwords = max(map(sum, steps))
        limit = max(schedule.micro_batch_tokens or (1536 if cpu else 16384), sampler.longest)
        micro = -(-subwords // (devices * limit))
        blocks = choose_blocks(steps, devices * micro, network.architecture.hidden, mixed=cpu)
        if devices > 1 and subwords <= (devices - 1) * capacity(blocks):
            logger.warning(
                "A step has too few rows to feed all %d devices. Raise --batch_size.", devices
            )
        return cls(
            blocks, devices, micro, max(micro, schedule.batch_size), network, sampler.windower
        )

    def __call__(self, examples: Sequence[Example]) -> StepBatch:
        """Returns the arrays that hold every one of the examples."""
        windows = [example.window(self.windower) for example in examples]
        placements = pack([len(w.ids) for w in windows], self.blocks, self.devices * self.micro)
        used = -(-len(placements) // self.devices)
        micro = self.micro if used <= self.micro else max(used, self.spare)
        placements += [[]] * (self.devices * micro - len(placements))
        batches = [
            (
                fill(windows, placement, self.blocks, self.network.features, self.network.hints),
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
        head, size = self.network.head, capacity(self.blocks)
        gold, units, mask = head.targets((), size), np.zeros(size, np.int32), np.zeros(size, bool)
        taught = any(example.chances is not None for example in examples)
        chances, word = np.zeros((size, head.tags), np.float32) if taught else None, 0
        for example in (examples[index] for index, _ in placement):
            here = slice(word, word + len(example.words))
            gold[here], units[here] = (
                head.targets(example.entities, len(example.words)),
                example.units,
            )
            mask[word + example.owned.start : word + example.owned.stop] = True
            if chances is not None:
                chances[here] = example.chances
            word = here.stop
        intents = _intents(examples, placement, size) if self.network.intents else None
        return Targets(gold, units, mask, intents, chances)


def _intents(examples: Sequence[Example], placement: Placement, size: int) -> IntentTargets:
    """The weights follow from the whole step, so its layout on the devices changes nothing."""
    utterances = sum(example.share for example in examples) or 1
    # The step's loss is divided by its words, and this part is to be a mean over utterances.
    scale = _INTENT_WEIGHT * sum(len(e.owned) for e in examples) / utterances
    gold, weights, word = np.zeros(size, np.int32), np.zeros(size, np.float32), 0
    for example in (examples[index] for index, _ in placement):
        if example.intent is not None:
            owned = slice(word + example.owned.start, word + example.owned.stop)
            gold[owned], weights[owned] = example.intent, scale * example.share / len(example.owned)
        word += len(example.words)
    return IntentTargets(gold, weights)
