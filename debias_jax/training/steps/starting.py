"""The weights that a run starts from."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Float

from debias_jax.config.manifest import Manifest
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.encoding.decoding import Decoder, tags_for
from debias_jax.encoding.subwords import Subwords
from debias_jax.errors import InputError
from debias_jax.models.network import PLACEHOLDERS, SUBWORDS, TRANSITIONS, Network, Weights
from debias_jax.personal.placeholder import CASES
from debias_jax.storage.pretrained import Pretrained
from debias_jax.training.steps.objective import GATE, in_encoder

logger = logging.getLogger(__name__)

_HEAD_DEVIATION = 0.02


def tags_after(source: Pretrained, types: Collection[str]) -> tuple[str, ...]:
    """Returns the tags of the corpus's types, and of any that the source already knows."""
    known = Decoder(source.tags).types if "O" in source.tags else ()
    return tags_for({*types, *known})


def starting_weights(
    source: Pretrained,
    manifest: Manifest,
    config: TrainConfig,
    train: Sequence[Record],
    subwords: Subwords,
) -> Weights:
    """The encoder must be whole in the source. The rest is new, unless the source has it."""
    network = Network.of(manifest)
    rng = np.random.default_rng(config.seed)
    new = {
        name: _fresh(name, shape, rng).astype(np.float32)
        for name, shape in network.shapes().items()
        if not in_encoder(name) or name == PLACEHOLDERS
    }
    weights = network.checked(source.weights | new, config.encoder)
    table = np.asarray(weights[SUBWORDS])
    for row, name in enumerate(manifest.placeholder_types):
        if name not in source.placeholder_types:
            new[PLACEHOLDERS][row] = _typical_embedding(table, subwords, train, name)
    _keep_placeholders(source, manifest, new)
    if "O" in source.tags:
        _keep_head(source, manifest, new, config.encoder)
    if config.fusion != "product":
        weights[GATE] = np.zeros(manifest.architecture.hidden, np.float32)
    return weights


def _keep_placeholders(source: Pretrained, manifest: Manifest, new: dict[str, np.ndarray]) -> None:
    before, now = source.placeholder_types, manifest.placeholder_types
    if before and now:
        ours, theirs = _matched([*now, *CASES], [*before, *CASES])
        new[PLACEHOLDERS][ours] = np.asarray(source.weights[PLACEHOLDERS])[theirs]
    if lost := sorted(set(before) - set(now)):
        logger.warning(
            "The placeholders for %s are left out. To keep them, give --regime=masked_entity and "
            "leave none out of --mask_types.",
            ", ".join(lost),
        )


def _keep_head(
    source: Pretrained, manifest: Manifest, new: dict[str, np.ndarray], where: str
) -> None:
    old = {name: np.asarray(w) for name, w in source.weights.items() if not in_encoder(name)}
    if (
        "head.kernel" not in old
        or "head.bias" not in old
        or len(old["head.bias"]) != len(source.tags)
    ):
        raise InputError("the classifier's weights are missing, or do not fit its labels.", where)
    lstm_before, lstm_now = (
        {name: w.shape for name, w in side.items() if name.startswith("lstm.")}
        for side in (old, new)
    )
    if lstm_before != lstm_now:
        logger.warning("%s has another kind of head, so this one starts afresh. See --head.", where)
        return
    for name in lstm_now:
        new[name][...] = old[name]
    ours, theirs = _matched(manifest.tags, source.tags)
    new["head.kernel"][:, ours] = old["head.kernel"][:, theirs]
    new["head.bias"][ours] = old["head.bias"][theirs]
    if TRANSITIONS in old and TRANSITIONS in new:
        new[TRANSITIONS][np.ix_(ours, ours)] = old[TRANSITIONS][np.ix_(theirs, theirs)]
    elif TRANSITIONS in old:
        logger.warning("The CRF of %s is left out. --head=crf keeps it.", where)
    added = [tag for tag in manifest.tags if tag not in source.tags]
    logger.info(
        "Keeping %d tags of %s. New tags: %s.", len(ours), where, ", ".join(added) or "none"
    )


def _matched(now: Sequence[str], before: Sequence[str]) -> tuple[list[int], list[int]]:
    """Returns where each shared name stands in the two lists."""
    shared = [name for name in now if name in before]
    return list(map(now.index, shared)), list(map(before.index, shared))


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
