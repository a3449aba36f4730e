"""A linear-chain CRF (Lafferty, McCallum and Pereira 2001) on packed rows, alone or on a BiLSTM."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from debias_jax.config.manifest import HeadOptions
from debias_jax.errors import InputError
from debias_jax.models.graph import Graph
from debias_jax.models.heads.head import (
    IMPOSSIBLE,
    KERNEL,
    Drop,
    Head,
    HostWeights,
    Weights,
    log_agreement,
)
from debias_jax.models.heads.linear import Linear, target_probabilities
from debias_jax.models.heads.tag_decoder import TRANSITIONS
from debias_jax.models.packing import Inputs, Labelled, Targets


@dataclasses.dataclass(frozen=True)
class Crf(Linear):
    """The linear head, with a score for each tag after each other."""

    decoder_weights: ClassVar[tuple[str, ...]] = (TRANSITIONS,)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes() | {TRANSITIONS: (self.tags, self.tags)}

    def transfer(
        self, new: HostWeights, source: Head, old: HostWeights, ours: list[int], theirs: list[int]
    ) -> bool:
        kept = super().transfer(new, source, old, ours, theirs)
        if kept and isinstance(source, Crf):
            new[TRANSITIONS][np.ix_(ours, ours)] = old[TRANSITIONS][np.ix_(theirs, theirs)]
        return kept

    def word_losses(
        self,
        weights: Weights,
        log_probs: Float[Array, "words tags"],
        tags: Int[Array, " words"],
        inputs: Inputs,
        targets: Targets,
    ) -> Float[Array, " words"]:
        transitions, mask = jnp.asarray(weights[TRANSITIONS]), jnp.asarray(targets.mask)
        if targets.unlabelled is not None and targets.soft_labels is not None:
            # A sum over paths has no mean to take, so a partly labelled record keeps to its tags.
            whole = ~jnp.any(targets.unlabelled, -1, keepdims=True)
            targets = targets._replace(soft_labels=whole * targets.soft_labels)
        gold = tags if targets.soft_labels is None else target_probabilities(tags, targets)
        # Normalising moved all of a word's emissions alike, which a CRF cannot tell.
        losses = crf_loss(log_probs, transitions, gold, mask, inputs)
        if targets.unlabelled is None:
            return losses
        own = jnp.where(tags[:, None] == jnp.arange(self.tags), 0, IMPOSSIBLE)
        agreeing = jnp.where(tags[:, None] == 0, log_agreement(targets.unlabelled, self.tags), own)
        # The gold path's own score cancels, which leaves the share of all the paths that agree.
        return losses - crf_loss(log_probs + agreeing, transitions, tags, mask, inputs)


HEAD = Crf


@dataclasses.dataclass(frozen=True)
class BiLstmCrf(Crf):
    """A BiLSTM under the CRF. Its state starts afresh in each packed window.

    The gates are in PyTorch's order: input, forget, cell, output.
    """

    lstm_size: int

    @classmethod
    def settings(
        cls, options: HeadOptions, entities: Iterable[Sequence[Labelled]]
    ) -> dict[str, Any]:
        return {"lstm_size": options.lstm_size}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        size = self.lstm_size
        shapes = super().shapes() | {KERNEL: (2 * size, self.tags)}
        for name in ("lstm.backward", "lstm.forward"):
            shapes[f"{name}.input.bias"] = (4 * size,)
            shapes[f"{name}.input.kernel"] = (self.hidden, 4 * size)
            shapes[f"{name}.recurrent.kernel"] = (size, 4 * size)
        return shapes

    def __call__(
        self, weights: Weights, hidden: Float[Array, "words hidden"], inputs: Inputs, drop: Drop
    ) -> Float[Array, "words tags"]:
        return super().__call__(weights, bilstm(weights, drop(hidden), inputs), inputs, drop)

    def graph(self, graph: Graph, hidden: str) -> str:
        raise InputError(
            "The BiLSTM reads words, and an ONNX export sees only subwords. Use --format=orbax."
        )


def crf_loss(
    emissions: Float[Array, "words tags"],
    transitions: Float[Array, "tags tags"],
    tags: Int[ArrayLike, " words"] | Float[ArrayLike, "words tags"],
    mask: Bool[ArrayLike, " words"],
    inputs: Inputs,
) -> Float[Array, " words"]:
    """Returns terms whose sum over a window is the negative log-likelihood of its tags.

    A window's chain is its words for which `mask` holds. `transitions[a, b]` scores tag b after
    tag a. Nothing scores a chain's ends, since a window may start or stop inside a sentence.
    Given probabilities as `tags`, it is the mean over all paths, each word's tag drawn alone.
    """

    def forward(
        state: tuple[Array, Array, Array], word: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array, Array], Array]:
        (alpha, previous, begun), (emission, tag) = state, word
        arriving = jax.nn.logsumexp(alpha[:, :, None] + transitions, axis=1)
        alpha = emission + jnp.where(begun[:, None], arriving, 0)
        # Each word's growth of log Z is paid at once, so the sums stay small.
        growth = jax.nn.logsumexp(alpha, axis=-1)
        if tag.ndim == 1:
            own, move = emission[jnp.arange(len(tag)), tag], transitions[previous, tag]
        else:
            own, move = (emission * tag).sum(-1), (previous @ transitions * tag).sum(-1)
        gold = own + jnp.where(begun, move, 0)
        return (alpha - growth[:, None], tag, jnp.ones_like(begun)), growth - gold

    tags = jnp.asarray(tags)
    start = jnp.zeros(len(transitions)), jnp.zeros_like(tags[0]), jnp.zeros((), bool)
    return _scan_words(forward, start, (emissions, tags), inputs, mask=mask)


def bilstm(
    weights: Weights, x: Float[Array, "words hidden"], inputs: Inputs
) -> Float[Array, "words 2*size"]:
    """Returns each word's forward and backward state."""

    def direction(name: str, *, reverse: bool) -> Float[Array, "words size"]:
        kernel = jnp.asarray(weights[f"{name}.recurrent.kernel"])

        def cell(state: tuple[Array, Array], gates: Array) -> tuple[tuple[Array, Array], Array]:
            memory, output = state
            admit, keep, new, emit = jnp.split(gates + output @ kernel, 4, -1)
            memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(admit) * jnp.tanh(new)
            output = jax.nn.sigmoid(emit) * jnp.tanh(memory)
            return (memory, output), output

        # Apart from the recurrence, the input's product is one large one for all the words.
        gates = x @ weights[f"{name}.input.kernel"] + weights[f"{name}.input.bias"]
        zero = jnp.zeros(len(kernel))
        return _scan_words(cell, (zero, zero), gates, inputs, reverse=reverse)

    both = direction("lstm.forward", reverse=False), direction("lstm.backward", reverse=True)
    return jnp.concatenate(both, -1)


def _scan_words(
    step: Callable[[Any, Any], tuple[Any, Float[Array, "rows ..."]]],
    start: Any,
    items: Any,
    inputs: Inputs,
    *,
    mask: Bool[ArrayLike, "#words"] = True,
    reverse: bool = False,
) -> Float[Array, "words ..."]:
    """Walks the words of every packed window in order, all rows at once.

    Returns `step`'s output at each word, and 0 at padding and where `mask` is False.

    Args:
        step: Takes the state and one word's items, for every row. Gives the next state and an
            output.
        start: The state before a window's first word, for one row.
        items: Arrays with an entry for each word.
    """
    widths = [np.shape(block)[1] for block in inputs.segments for _ in range(np.shape(block)[0])]
    first = jnp.asarray(inputs.first_subwords)
    row = jnp.asarray(np.repeat(np.arange(len(widths)), widths))[first]
    column = jnp.asarray(np.concatenate([np.arange(width) for width in widths]))[first]
    segments = jnp.where(mask, jnp.asarray(inputs.word_segments), 0)

    def on_grid(array: Array) -> Array:
        grid = jnp.zeros((max(widths), len(widths), *array.shape[1:]), array.dtype)
        return grid.at[jnp.where(segments > 0, column, len(grid)), row].set(array, mode="drop")

    def advance(carry: tuple[Any, Array], here: tuple[Any, Array]) -> tuple[Any, Array]:
        (state, last), (item, segment) = carry, here
        following, output = step(_where(segment == last, state, fresh), item)
        # Between a word's first subword and the next word's, the state waits.
        return _where(segment > 0, (following, segment), carry), output

    fresh = jax.tree.map(lambda array: jnp.repeat(array[None], len(widths), 0), start)
    grids = jax.tree.map(lambda array: on_grid(jnp.asarray(array)), (items, segments))
    carry = fresh, jnp.zeros(len(widths), segments.dtype)
    outputs = jax.lax.scan(advance, carry, grids, reverse=reverse)[1][column, row]
    return _where(segments > 0, outputs, jnp.zeros_like(outputs))


def _where(condition: Bool[Array, " rows"], chosen: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a.T, b.T).T, chosen, other)
