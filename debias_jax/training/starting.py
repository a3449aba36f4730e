"""The weights that a run starts from."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from debias_jax.config.manifest import Manifest
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.encoding.subwords import Subwords
from debias_jax.models.network import PLACEHOLDERS, Network, Weights
from debias_jax.storage.pretrained import Pretrained
from debias_jax.training.objective import GATE, in_encoder

_HEAD_DEVIATION = 0.02


def starting_weights(
    source: Pretrained,
    manifest: Manifest,
    config: TrainConfig,
    train: Sequence[Record],
    subwords: Subwords,
) -> Weights:
    """Only the head, the placeholders and the gate are new. All else must be in the source."""
    network = Network.of(manifest)
    rng = np.random.default_rng(config.seed)
    new = {
        name: _fresh(name, shape, rng).astype(np.float32)
        for name, shape in network.shapes().items()
        if not in_encoder(name) or name == PLACEHOLDERS
    }
    weights = network.checked(source.weights | new, config.encoder)
    table = np.asarray(weights["encoder.subwords.embedding"])
    for row, name in enumerate(manifest.placeholder_types):
        new[PLACEHOLDERS][row] = _typical_embedding(table, subwords, train, name)
    if config.fusion != "product":
        weights[GATE] = np.zeros(manifest.architecture.hidden, np.float32)
    return weights


def _fresh(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Float[np.ndarray, "..."]:
    if name == "head.kernel":
        return rng.normal(0, _HEAD_DEVIATION, shape)
    if name.endswith(".kernel"):
        return rng.uniform(-1, 1, shape) * shape[0] ** -0.5
    return np.zeros(shape)


def _typical_embedding(
    table: Float[np.ndarray, "vocabulary hidden"],
    subwords: Subwords,
    train: Sequence[Record],
    name: str,
) -> Float[np.ndarray, " hidden"]:
    """Returns the mean of a type's first subwords, which already reads as such a name."""
    firsts = [
        subwords.split(e.text)[0] for record in train for e in record.entities if e.type == name
    ]
    return np.average(table, axis=0, weights=np.bincount(firsts, minlength=len(table)))
