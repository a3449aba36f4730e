"""Training with early exits: where they stand, and who passes them in a step.

In prediction a threshold decides who stays. A step has one static shape, so here a fixed share of
the batch stays, the least sure first. A quota for each sentence would not do: if it follows the
labels, the later layers learn to tell a name from how much has stayed.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from debias_jax.config.manifest import Manifest
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError
from debias_jax.models import runtime
from debias_jax.models.exits import stage, windows_of, with_neighbours
from debias_jax.models.heads.head import Weights, with_unlabelled
from debias_jax.models.heads.linear import tags_and_lengths, target_probabilities
from debias_jax.models.layers import Dropout
from debias_jax.models.network import Network
from debias_jax.models.packing import Inputs, Placement, Rows, Targets
from debias_jax.training.examples import Example

# The first exit has room for these shares of the names with their neighbours, and of the other
# subwords. Each later one has this share of the room before it.
_OF_NAMES, _OF_OTHERS, _OF_STAYERS = 1.0, 0.3, 0.8
# This share of the windows passes whole, so that the same weights also tag without exits.
_WHOLE = 0.06
# The weight of the exits' loss beside the head's, at a word's first subword and at any other.
_FIRST_PIECE, _LATER_PIECE = 0.25, 0.06
# Added to the log of a subword's doubt. An exit soon knows the training names, which the later
# layers must still learn from, and noise shows those layers some easy words as well.
_NAME_NEED, _NOISE = 3.0, 1.5
# The width of the later stages' rows. A window that needs more keeps its least sure subwords.
_ROW = 64
_CERTAIN = 1e3
_LEAST_LABELLED = 0.25
# The encoders' family, width and depth, and the regimes, for which exits were measured to suit.
_MEASURED_ENCODERS = {("bert", 384, 6), ("bert", 384, 12)}
_MEASURED_REGIMES = {"plain", "dictionary"}
# On a smaller corpus exits cost accuracy, and its dev split is too small to tell.
_FEWEST_CHARACTERS = 100_000


def suits(config: TrainConfig, before: Manifest, train: Sequence[Record]) -> bool:
    """Returns the default of `--early_exit`. A tagger that is trained on stays as it is."""
    if "O" in before.tags:
        return bool(before.exits) and config.head == before.head and runtime.on_cpu()
    sizes = before.architecture
    return (
        runtime.on_cpu()
        and (sizes.family, sizes.hidden, sizes.layers) in _MEASURED_ENCODERS
        and _MEASURED_REGIMES.issuperset(config.regime)
        and config.head == "linear"
        and sum(len(record.text) for record in train) >= _FEWEST_CHARACTERS
        and not (config.intents or config.freeze_encoder or config.tune_shift or config.teacher)
    )


def exits_for(layers: int) -> tuple[int, ...]:
    """Returns how many layers lie before each exit: thirds of 6 layers, and quarters of more."""
    if layers < 2:
        raise InputError("--early_exit needs an encoder of at least two layers. Leave it out.")
    parts = min(layers, 3 if layers < 12 else 4)
    return tuple(round(layers * part / parts) for part in range(1, parts))


def shares_for(examples: Sequence[Example], exits: int) -> tuple[float, ...]:
    """Returns the share of a batch that passes each exit, which grows with the corpus's names."""
    if not exits:
        return ()
    tags, _, _, unlabelled = _joined([_subword_targets(example) for example in examples])
    near = np.count_nonzero(np.convolve(tags, np.ones(3), "same")) / len(tags)
    if unlabelled is not None and tags.any():
        # Names need room where they are not labelled too.
        labelled = np.maximum((unlabelled == 0).mean(0), _LEAST_LABELLED)
        near = np.minimum(near * (1 / labelled)[(tags[tags > 0] - 1) // 2].mean(), 1)
    first = _OF_NAMES * near + _OF_OTHERS * (1 - near)
    shares = _WHOLE + (1 - _WHOLE) * first * _OF_STAYERS ** np.arange(exits)
    return tuple(shares.round(2).tolist())


class SubwordTargets(NamedTuple):
    """Each subword's gold tag, its weight in the exits' loss, and its word's other `Targets`."""

    tags: Int[ArrayLike, " seq"]
    weights: Float[ArrayLike, " seq"]
    soft_labels: Float[ArrayLike, "seq tags"] | None = None
    unlabelled: Float[ArrayLike, "seq types"] | None = None

    @classmethod
    def of(cls, examples: Sequence[Example], placement: Placement, size: int) -> "SubwordTargets":
        """Returns those of a micro-batch of `size` subwords."""
        like = _subword_targets(examples[0])
        whole = jax.tree.map(lambda rows: np.zeros((size, *rows.shape[1:]), rows.dtype), like)
        for index, start in placement:
            for rows, own in zip(whole, _subword_targets(examples[index]), strict=True):
                if own is not None:
                    rows[start : start + len(own)] = own
        return whole


def _joined(parts: Sequence[SubwordTargets]) -> Any:
    return jax.tree.map(lambda *rows: np.concatenate(rows), *parts)


def _subword_targets(example: Example) -> Any:
    """A word's later pieces are inside its entity, and the window's two ends are outside."""
    pieces = np.array([1, *(len(word.pieces) for word in example.words), 1])
    tags = np.pad(tags_and_lengths(example.entities, len(example.words))[:, 0], 1)
    owned = np.ones(len(pieces), bool)
    owned[1 : 1 + example.owned.start] = owned[1 + example.owned.stop : -1] = False
    first = np.zeros(pieces.sum(), bool)
    first[np.cumsum(pieces)[:-2]] = True
    tags, weights = tags.repeat(pieces), np.where(first, _FIRST_PIECE, _LATER_PIECE)
    soft, unlabelled = jax.tree.map(
        lambda rows: np.pad(rows, ((1, 1), (0, 0))).repeat(pieces, 0),
        (example.targets.soft_labels, example.targets.unlabelled),
    )
    if soft is not None:
        soft[~first, 2::2] += soft[~first, 1::2]
        soft[~first, 1::2] = 0
    # After a mark, as in "@anna", comes a piece that is a word elsewhere, and no "O" may teach it.
    unmarked = np.pad([word.spelling.isalnum() for word in example.words], 1, constant_values=True)
    taught = owned.repeat(pieces) & (first | unmarked.astype(bool).repeat(pieces))
    weights = (weights * taught).astype(np.float32)
    return SubwordTargets(np.where(first, tags, tags + tags % 2), weights, soft, unlabelled)


def through_exits(
    network: Network,
    weights: Weights,
    inputs: Inputs,
    targets: SubwordTargets,
    shares: Sequence[float],
    key: Array,
) -> tuple[Float[Array, "words outputs"], Float[Array, "words hidden"], Float[Array, ""]]:
    """Is `Network.__call__` with words leaving early. It also returns the exits' summed loss."""
    drop, rows, size = Dropout(key), inputs.rows, np.size(inputs.ids)
    gold, counted = jnp.asarray(targets.tags), jnp.asarray(targets.weights)
    whole = jax.random.bernoulli(jax.random.fold_in(key, size), _WHOLE, (size + 1,))
    # A placeholder must stay to the end even if the whole windows lack room.
    head_start = _CERTAIN * (whole[windows_of(rows)] + 2 * jnp.any(inputs.placeholders, -1))
    head_start += _NOISE * jax.random.gumbel(jax.random.fold_in(key, size + 1), (size,))
    head_start += _NAME_NEED * (gold > 0)
    width = min(_ROW, max(np.shape(block)[1] for block in inputs.segments))
    outputs, loss, origins = jnp.zeros((size, network.width)), jnp.zeros(()), jnp.arange(size)
    with network.products():
        x = hidden = network.encoder(weights).embed(inputs, drop)
        for number in range(len(network.stages)):
            own, x, tags = stage(network, weights, number, x, rows, drop)
            outputs = outputs.at[origins].set(own, mode="drop")
            hidden = hidden.at[origins].set(x, mode="drop")
            if tags is None:
                break
            soft, unlabelled = jax.tree.map(
                lambda rows, at=origins: jnp.asarray(rows)[at], targets[2:]
            )
            agreeing = with_unlabelled(tags, unlabelled)
            learnt = right = jnp.take_along_axis(agreeing, gold[:, None], -1)[:, 0]
            if soft is not None:
                learnt = (target_probabilities(gold, Targets(soft_labels=soft)) * agreeing).sum(-1)
            loss -= (counted * learnt).sum()
            right = right if unlabelled is None else jnp.minimum(right, tags.max(-1))
            # Doubt is of the gold tag, so a word that is tagged wrongly stays too.
            need = jnp.log(1e-9 - jnp.expm1(jax.lax.stop_gradient(right))) + head_start
            chosen, rows = neediest(need, rows, math.ceil(shares[number] * size / width), width)
            x, gold, head_start, real = (
                x[chosen],
                gold[chosen],
                head_start[chosen],
                windows_of(rows) > 0,
            )
            counted, origins = counted[chosen] * real, jnp.where(real, origins[chosen], size)
    return outputs[inputs.first_subwords], hidden[inputs.first_subwords], loss


def neediest(
    need: Float[Array, " seq"], rows: Rows, count: int, width: int
) -> tuple[Int[Array, " later"], Rows]:
    """Packs the neediest subwords, as `exits.staying` widens them, into so many new rows.

    Returns the subword that takes each new place, and the rows.
    """
    windows, places, room = windows_of(rows), jnp.arange(len(need)), count * width
    # A subword comes just before the neighbours that it brings along, and after the first token.
    need = with_neighbours(need, windows) + 1e-3 * need
    greatest = jax.ops.segment_max(need, windows, len(need) + 1)[windows]
    need = jnp.where(jnp.asarray(rows.positions) == 0, greatest + 1e-3, need)
    order = jnp.argsort(jnp.where(windows > 0, -need, jnp.inf))
    wanted = jnp.bincount(windows[order[:room]], length=len(need) + 1).at[0].set(0)
    starts, lengths = _packed(wanted, count, width)
    order = order[jnp.argsort(windows[order])]
    ranks = places - jnp.searchsorted(windows[order], windows[order])
    stays = jnp.zeros(len(need), bool).at[order].set(ranks < lengths[windows[order]])
    before = jnp.cumsum(stays) - stays
    positions = before - before[places - rows.positions]
    targets = jnp.where(stays, starts[windows] + positions, room)
    moved = jnp.stack([places, positions, windows])
    chosen, positions, windows = jnp.zeros((3, room), int).at[:, targets].set(moved, mode="drop")
    return chosen, Rows(positions, (windows.reshape(count, width),))


def _packed(
    wanted: Int[Array, " windows"], count: int, width: int
) -> tuple[Int[Array, " windows"], Int[Array, " windows"]]:
    """Is `packing.pack` on the device. Returns each window's start and length.

    One that fits no row is cut to the widest gap.
    """
    order = jnp.argsort(-wanted)

    def place(turn: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        (gaps, starts, lengths), window = state, order[turn]
        length = jnp.minimum(wanted[window], gaps.max())
        row = jnp.argmin(jnp.where(gaps >= length, gaps, width + 1))
        starts = starts.at[window].set((row + 1) * width - gaps[row])
        return gaps.at[row].add(-length), starts, lengths.at[window].set(length)

    empty = jnp.full(count, width), jnp.zeros_like(wanted), jnp.zeros_like(wanted)
    _, starts, lengths = jax.lax.fori_loop(0, jnp.count_nonzero(wanted), place, empty)
    return starts, lengths
