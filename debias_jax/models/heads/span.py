"""A head that gives every run of words a type or none, so that entities may overlap."""

import dataclasses
import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from debias_jax import debias
from debias_jax.config.manifest import HeadOptions
from debias_jax.models.heads.head import (
    BIAS,
    Fusion,
    Head,
    HostWeights,
    Weights,
    copy_columns,
    with_unlabelled,
)
from debias_jax.models.heads.span_decoder import (
    FIRST,
    LAST,
    OVERLAPS,
    PAIRING,
    ROLES,
    column,
    ends,
    output_count,
    overlap_of,
    span_logits,
)
from debias_jax.models.packing import Inputs, Labelled, Targets

logger = logging.getLogger(__name__)

# The words in the widest candidate: the corpus's longest entity, within these bounds.
_NARROWEST, _WIDEST = 16, 64
# With this bias on both ends, an untrained head expects about one entity in fifty words.
_RARE = -2.0


@dataclasses.dataclass(frozen=True)
class Span(Head):
    """`span_decoder.py` says what its outputs mean.

    Attributes:
        widest: The most words in an entity.
        overlap: How the training entities overlapped, and so how predicted ones may.
    """

    widest: int
    overlap: str

    @classmethod
    def settings(
        cls, options: HeadOptions, entities: Iterable[Sequence[Labelled]]
    ) -> dict[str, Any]:
        widest, overlap, too_long, doubled = _NARROWEST, 0, 0, 0
        for found in entities:
            widths = [entity.stop - entity.first for entity in found]
            widest = max([widest, *widths])
            too_long += sum(width > _WIDEST for width in widths)
            doubled += len(found) - len(places := sorted({entity[:2] for entity in found}))
            for index, place in enumerate(places):
                later = itertools.islice(places, index + 1, None)
                for other in itertools.takewhile(lambda o, stop=place[1]: o[0] < stop, later):  # type: ignore[misc]
                    overlap = max(overlap, overlap_of(place, other))
        if too_long:
            logger.warning("Training spans of over %d words are not learnt: %d.", _WIDEST, too_long)
        if doubled:
            logger.warning(
                "Training spans with the same words as another are not learnt: %d. The span head "
                "gives a run of words one type.",
                doubled,
            )
        return {"widest": min(widest, _WIDEST), "overlap": OVERLAPS[overlap]}

    @property
    def outputs(self) -> int:
        return output_count(self.tags // 2)

    def start(self, rng: np.random.Generator) -> HostWeights:
        weights = super().start(rng)
        for role in (FIRST, LAST):
            weights[BIAS][column(0, role) :: ROLES] = _RARE
        return weights

    def transfer(
        self, new: HostWeights, source: Head, old: HostWeights, ours: list[int], theirs: list[int]
    ) -> bool:
        def columns(tags: Sequence[int]) -> list[int]:
            kinds = [tag // 2 for tag in tags if tag % 2]
            return [*range(2 * PAIRING), *(column(k, r) for k in kinds for r in range(ROLES))]

        if isinstance(source, Span):
            copy_columns(new, old, columns(ours), columns(theirs))
        return isinstance(source, Span)

    def targets(self, entities: Sequence[Labelled], words: int) -> Int[np.ndarray, "words widths"]:
        """Gives each candidate's class. Of two entities with the same words, the first counts."""
        gold = np.zeros((words, self.widest), np.int32)
        for first, stop, kind in reversed(entities):
            if first >= 0 and stop <= min(words, first + self.widest):
                gold[first, stop - first - 1] = 1 + kind
        return gold

    def loss(
        self,
        weights: Weights,
        outputs: Float[Array, "words outputs"],
        inputs: Inputs,
        targets: Targets,
        fuse: Fusion,
    ) -> Float[Array, ""]:
        """A candidate counts in the window that owns its first word."""
        logits, whole = span_logits(jnp, outputs, inputs.word_segments, self.widest)
        gold, mask = jnp.asarray(targets.gold), jnp.asarray(targets.mask)
        log_probs, penalty = fuse(logits, (gold > 0) * np.arange(1, self.widest + 1), self._pooled)
        if targets.unlabelled is not None:
            rows = jnp.asarray(targets.unlabelled)
            # A candidate is as free as the least free of its words.
            spanned = rows[np.minimum(ends(len(rows), self.widest), len(rows) - 1)]
            log_probs = with_unlabelled(log_probs, jax.lax.cummin(spanned, 1))
        losses = debias.tag_loss(log_probs, gold, whole & mask[:, None])
        return losses.sum() + jnp.where(mask, penalty, 0.0).sum()

    def shifted(self, weights: Weights, shift: float) -> Weights:
        raised = np.array(weights[BIAS])
        raised[column(0, FIRST) :: ROLES] += shift
        return weights | {BIAS: raised}

    def _pooled(self, scores: Float[Array, "words tags"]) -> Float[Array, "words widths classes"]:
        """A span's score for a class is the mean of its words' scores for the tags it implies."""
        opening = jnp.concatenate([scores[:, :1], scores[:, 1::2]], -1)
        later = scores[:, ::2][np.minimum(ends(len(scores), self.widest), len(scores) - 1)]
        sums = later.at[:, 0].set(opening).cumsum(1)
        return sums / np.arange(1, self.widest + 1)[:, None]


HEAD = Span
