"""The weights of layers that are alike, as one array for all of them.

A looped network reads them so. Its step then has one layer's operations and one layer's updates.
Every stored model has a name for each layer's weight.
"""

import collections
import re

import numpy as np

from debias_jax.models.heads.head import Weights

STACK = "encoder.stack."
_IN_LAYER = re.compile(r"encoder\.layers\.(\d+)\.(.+)")


def stacked(weights: Weights) -> Weights:
    """Gives the layers' host arrays a first axis, in place of their numbers."""
    rest = {name: array for name, array in weights.items() if not _IN_LAYER.match(name)}
    parts: dict[str, dict[int, np.ndarray]] = collections.defaultdict(dict)
    for match in filter(None, map(_IN_LAYER.match, weights)):
        parts[STACK + match[2]][int(match[1])] = np.asarray(weights[match[0]])
    return rest | {name: np.stack([own[i] for i in sorted(own)]) for name, own in parts.items()}


def unstacked(weights: Weights) -> Weights:
    """Undoes `stacked`. Other weights stay as they are."""
    return {name: array for name, array in weights.items() if not name.startswith(STACK)} | {
        f"encoder.layers.{layer}.{name.removeprefix(STACK)}": own
        for name, array in weights.items()
        if name.startswith(STACK)
        for layer, own in enumerate(array)
    }
