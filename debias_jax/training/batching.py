"""Packs each step's examples into arrays, in the one shape that is chosen for a run."""

import dataclasses
import heapq
import logging
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from debias_jax.config.train import ScheduleOptions
from debias_jax.models.network import Network
from debias_jax.models.packing import Blocks, Inputs, Targets, capacity, fill, pack
from debias_jax.models.windows import Windower
from debias_jax.training.early_exit import SubwordTargets
from debias_jax.training.examples import Example
from debias_jax.training.sampler import Sampler

logger = logging.getLogger(__name__)

# The weight of the utterances' mean loss, beside the words' mean loss.
_INTENT_WEIGHT = 0.15
# Row widths are multiples of this, for vector units and tensor cores.
_ALIGNMENT = 8
# Only the fullest steps and a sample of the rest are tried. One that overflows still runs.
_STEPS_TRIED = 512


def choose_blocks(
    steps: Sequence[Sequence[int]], batches: int, hidden: int, *, mixed: bool
) -> Blocks:
    """Returns the cheapest blocks of rows of which `batches` copies hold any step.

    Args:
        steps: The lengths of each step's windows.
        hidden: The encoder's width, against which the cost of attention is weighed.
        mixed: Allows a few wide rows beside many narrow ones. That saves a CPU the attention over
            long rows, but would cost an accelerator more kernel launches.
    """
    wide = _ALIGNMENT * -(-max(max(step, default=1) for step in steps) // _ALIGNMENT)
    tried = sorted(steps, key=sum, reverse=True)
    tried = tried[:_STEPS_TRIED] + tried[_STEPS_TRIED :: len(tried) // _STEPS_TRIED + 1]
    needed = -(-sum(tried[0]) // batches)

    def candidate(fixed: Blocks, rows: int, width: int) -> tuple[float, Blocks]:
        blocks = (*fixed, (rows, width))
        return sum(r * w * (1 + w / (2 * hidden)) for r, w in blocks), blocks

    options: list[tuple[Blocks, int]] = [((), w) for w in range(wide, 2 * wide + 1, _ALIGNMENT)]
    for width in range(2 * _ALIGNMENT, wide if mixed else 0, _ALIGNMENT):
        options += [(((rows, wide),), width) for rows in range(1, -(-needed // wide))]
    queue = [candidate(f, -(-(needed - capacity(f)) // width), width) for f, width in options]
    heapq.heapify(queue)
    while True:
        _, blocks = heapq.heappop(queue)
        misfit = next(
            (i for i, step in enumerate(tried) if len(pack(step, blocks, batches)) > batches), None
        )
        if misfit is None:
            return blocks
        # The step that broke these blocks is the likeliest to break the next.
        tried.insert(0, tried.pop(misfit))
        rows, width = blocks[-1]
        heapq.heappush(queue, candidate(blocks[:-1], rows + 1, width))


class StepBatch(NamedTuple):
    """One step's work. Arrays lead with the axes `devices` and `micro`.

    Attributes:
        used: How many micro-batches hold anything.
        words: The number of labelled words in the whole step.
        subwords: What early exits learn.
    """

    inputs: Inputs
    targets: Targets
    used: np.ndarray
    words: np.ndarray
    subwords: SubwordTargets | None = None


@dataclasses.dataclass(frozen=True)
class Batcher:
    """Packs a step's examples for the devices.

    Attributes:
        blocks: The shape of one micro-batch on one device.
        micro: The number of micro-batches that a step is planned to take.
        spare: The number that a step is padded to if it needs more, so all such share one shape.
        blank: An example without words, which gives an empty micro-batch its targets' shapes.
    """

    blocks: Blocks
    devices: int
    micro: int
    spare: int
    network: Network
    windower: Windower
    blank: Example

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
        spare = max(micro, schedule.batch_size)
        return cls(blocks, devices, micro, spare, network, sampler.windower, sampler.blank)

    def __call__(self, examples: Sequence[Example]) -> StepBatch:
        """Returns the arrays that hold every one of the examples."""
        windows = [example.window(self.windower) for example in examples]
        placements = pack([len(w.ids) for w in windows], self.blocks, self.devices * self.micro)
        used = -(-len(placements) // self.devices)
        micro = self.micro if used <= self.micro else max(used, self.spare)
        placements += [[]] * (self.devices * micro - len(placements))
        blank, *own = self._targets([self.blank, *examples])
        network, size = self.network, capacity(self.blocks)
        batches = [
            (
                fill(windows, placement, self.blocks, network.features, network.hints),
                Targets.concatenated([blank, *(own[index] for index, _ in placement)]).padded(size),
                SubwordTargets.of(examples, placement, size) if network.exits else None,
            )
            for placement in placements
        ]
        inputs, targets, subwords = jax.tree.map(
            lambda *arrays: (
                np.stack(arrays).reshape(micro, self.devices, *arrays[0].shape).swapaxes(0, 1)
            ),
            *batches,
        )
        totals = np.full((2, self.devices), [[used], [targets.mask.sum()]], np.int32)
        return StepBatch(inputs, targets, totals[0], totals[1], subwords)

    def _targets(self, examples: Sequence[Example]) -> list[Targets]:
        """Completes each example's. They follow from the whole step, whatever its layout."""
        utterances = sum(example.share for example in examples) or 1
        # The step's loss is divided by its words, and this part is to be a mean over utterances.
        scale = _INTENT_WEIGHT * sum(len(e.owned) for e in examples) / utterances
        completed = []
        for example in examples:
            mask = np.zeros(len(example.words), bool)
            mask[example.owned.start : example.owned.stop] = True
            gold = self.network.head.targets(example.entities, len(mask))
            targets = example.targets._replace(gold=gold, mask=mask)
            if self.network.intents:
                weight = 0 if example.intent is None else scale * example.share / len(example.owned)
                targets = targets._replace(
                    intents=mask * np.int32(example.intent or 0),
                    intent_weights=mask * np.float32(weight),
                )
            completed.append(targets)
        return completed
