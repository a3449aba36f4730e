"""Chooses the one shape that a run's batches take."""

import heapq
from collections.abc import Sequence

from debias_jax.encoding.packing import Blocks, capacity, pack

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
