"""A model's tags, and the way from its logits to entities."""

import logging
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from jaxtyping import Float, Int

from debias_jax.config.manifest import SPAN_THRESHOLD
from debias_jax.corpus.record import Entity, Span
from debias_jax.corpus.tags import split_tag
from debias_jax.encoding.spans import Scheme, likely_spans

logger = logging.getLogger(__name__)


def tags_for(types: Iterable[str]) -> tuple[str, ...]:
    """Returns O, then B and I for each type."""
    return ("O", *(f"{prefix}-{name}" for name in sorted(set(types)) for prefix in "BI"))


def _parse(tag: str) -> tuple[str, str | None]:
    """Returns the tag's role, one of O, B, I, E and S, and its type. Takes other tools' schemes."""
    if tag[:2] in ("B-", "I-"):
        return tag[0], tag[2:]
    role, name = split_tag(tag) or ("I", tag)
    return role, name or None


class Decoder:
    """Chooses one tag a word and joins the tags into entities, or chooses whole entities.

    Args:
        decoding: "viterbi", "greedy" or "spans".
        threshold: How likely an entity must be, under "spans".
        transitions: A CRF's score for each tag (column) after each tag (row).
        outside_shift: Is taken off the logit of O.
        foreign: Whether the model may have learnt IOB1, which its labels do not show.
    """

    def __init__(
        self,
        tags: Sequence[str],
        *,
        decoding: str = "viterbi",
        threshold: float = SPAN_THRESHOLD,
        transitions: Float[np.ndarray, "tags tags"] | None = None,
        outside_shift: float = 0.0,
        foreign: bool = False,
    ) -> None:
        roles, self._types = zip(*map(_parse, tags), strict=True)
        self._opens, self._closes = ([role in some for role in roles] for some in ("BS", "ES"))
        # How many more entities the model has opened with an inside tag than with its own.
        self._strays: int | None = 0 if foreign else None
        self.decoding, self._threshold, self._transitions = decoding, threshold, transitions
        self._shift = np.array([outside_shift * (tag == "O") for tag in tags], np.float32)
        self.types: tuple[str, ...] = tuple(sorted({name for name in self._types if name}))
        opened = {name for opens, name in zip(self._opens, self._types, strict=True) if opens}
        types = np.array(self._types, object)
        # An inside tag must follow its own type, unless the model has no other way to open one.
        self._may_start = np.array(self._opens) | [name not in opened for name in self._types]
        continued = (types[:, None] == types) & ~np.array(self._closes)[:, None]
        self._may_follow = self._may_start | continued
        kinds = np.array(self.types, object)[:, None] == types
        self._scheme = Scheme(self._may_start, continued & ~np.array(self._opens), kinds)

    def path(
        self, logits: Float[np.ndarray, "words tags"], seams: Collection[int] = ()
    ) -> Int[np.ndarray, " words"]:
        """Returns each word's tag. As in training, no transition is scored into a seam's word."""
        if self.decoding == "greedy":
            return self.probabilities(logits, seams).argmax(-1)
        logits = logits - self._shift
        best = logits.argmax(-1)
        if not self._count_strays(best) and self._transitions is None:
            return best
        barred = np.where(self._may_follow, 0.0, -np.inf)
        scored = barred if self._transitions is None else barred + self._transitions
        total = np.where(self._may_start, logits[0], -np.inf).astype(np.float64)
        came_from = np.zeros(logits.shape, np.int32)
        for word in range(1, len(logits)):
            options = total[:, None] + (barred if word in seams else scored)
            came_from[word] = options.argmax(0)
            total = options.max(0) + logits[word]
        best[-1] = total.argmax()
        for word in range(len(logits) - 1, 0, -1):
            best[word - 1] = came_from[word, best[word]]
        return best

    def _count_strays(self, best: Int[np.ndarray, " words"]) -> int:
        """Returns how many of these tags break the BIO rules, and warns if that is a habit."""
        strays = int((~self._may_start[best[0]]) + (~self._may_follow[best[:-1], best[1:]]).sum())
        if self._strays is not None:
            self._strays += strays - sum(self._opens[tag] for tag in best.tolist())
            if self._strays > 1:
                self._strays = None
                logger.warning(
                    "This model opens its entities with I- tags, as in IOB1, so the BIO rules drop "
                    "some of them. Give --decoding=greedy."
                )
        return strays

    def probabilities(
        self, logits: Float[np.ndarray, "words tags"], seams: Collection[int] = ()
    ) -> Float[np.ndarray, "words tags"]:
        """Returns each tag's probability at each word: for a CRF, its marginal."""
        logits = logits - self._shift
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        if self._transitions is not None:
            moves = np.exp(self._transitions - self._transitions.max(), dtype=np.float64)
            before, after = np.ones((2, *weights.shape))
            linked = [word for word in range(1, len(weights)) if word not in seams]
            for word in linked:
                message = (before[word - 1] * weights[word - 1]) @ moves
                before[word] = message / message.sum()
            for word in reversed(linked):
                message = moves @ (after[word] * weights[word])
                after[word - 1] = message / message.sum()
            weights = before * weights * after
        return weights / weights.sum(-1, keepdims=True)

    def entities(
        self,
        words: Sequence[Span],
        logits: Float[np.ndarray, "words tags"],
        seams: Collection[int] = (),
    ) -> tuple[Entity, ...]:
        """Returns the entities. A score is the mean probability of its tags, or a span's own."""
        if not words:
            return ()
        if self.decoding == "spans":
            return self._likely(words, logits - self._shift, seams)
        path = self.path(logits, seams).tolist()
        runs: list[list[int]] = []
        previous = None
        for word, tag in enumerate(path):
            name = self._types[tag]
            if name and (self._opens[tag] or name != previous):
                runs.append([word])
            elif name:
                runs[-1].append(word)
            previous = None if self._closes[tag] else name
        if not runs:
            return ()
        chance = self.probabilities(logits, seams)[np.arange(len(path)), path].tolist()
        return tuple(
            Entity(
                words[run[0]][0],
                words[run[-1]][1],
                self._types[path[run[0]]],
                score=round(sum(chance[word] for word in run) / len(run), 6),
            )
            for run in runs
        )

    def _likely(
        self, words: Sequence[Span], logits: Float[np.ndarray, "words tags"], seams: Collection[int]
    ) -> tuple[Entity, ...]:
        self._count_strays(logits.argmax(-1))
        allowed = scored = self._may_follow.astype(np.float64)
        if self._transitions is not None:
            scored = allowed * np.exp(self._transitions - self._transitions.max(), dtype=np.float64)
        moves = [allowed if word in seams else scored for word in range(len(words))]
        found = likely_spans(logits, moves, self._scheme, self._threshold)
        return tuple(
            Entity(words[first][0], words[last][1], self.types[kind], score=round(chance, 6))
            for chance, first, last, kind in found
        )
