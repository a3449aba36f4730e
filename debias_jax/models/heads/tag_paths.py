"""The best path through a text's tags, and each tag's probability."""

from collections.abc import Collection

import numpy as np
from jaxtyping import Float, Int

from debias_jax.encoding.tags import Scheme

Logits = Float[np.ndarray, "words tags"]


class Paths:
    """Sequences of tags. As in training, no transition is scored into a seam's word.

    Args:
        transitions: A CRF's score for each tag (column) after each tag (row).
    """

    def __init__(self, scheme: Scheme, transitions: Float[np.ndarray, "tags tags"] | None) -> None:
        self._scheme, self._transitions = scheme, transitions
        # Transposed, so that a row holds the ways into one tag.
        self._barred = self._scored = np.where(scheme.may_follow, 0.0, -np.inf).T.copy()
        self._allowed = self._weighted = scheme.may_follow.astype(np.float64)
        if transitions is not None:
            self._scored = self._barred + transitions.T
            self._moves = np.exp(transitions - transitions.max(), dtype=np.float64)
            self._weighted = self._allowed * self._moves
            self._spread = float(np.ptp(transitions))
        # An inside tag has only a few ways in. All others point to the best total, which stands
        # after the tags' own. After that comes -inf, for padding.
        ways = [
            [len(column)] if free else np.flatnonzero(column).tolist()
            for free, column in zip(scheme.may_start, scheme.may_follow.T, strict=True)
        ]
        most = max(map(len, ways))
        self._ways = np.array([way + [len(ways) + 1] * (most - len(way)) for way in ways]).T.copy()

    def best(self, logits: Logits, seams: Collection[int] = ()) -> Int[np.ndarray, " words"]:
        """Returns the best path that obeys the scheme (Viterbi)."""
        words, tags = logits.shape
        totals = np.full((words, tags + 2), -np.inf)
        totals[:, :tags] = logits
        totals[0, :tags][~self._scheme.may_start] = -np.inf
        for word in range(1, words):
            before = totals[word - 1]
            before[tags] = before[:tags].max()
            if self._transitions is None or word in seams:
                totals[word, :tags] += before[self._ways].max(0)
            else:
                totals[word, :tags] += self._arriving(before)
        path = np.empty(words, np.int64)
        path[-1] = totals[-1, :tags].argmax()
        for word in range(words - 1, 0, -1):
            into = (self._barred if word in seams else self._scored)[path[word]]
            path[word - 1] = (totals[word - 1, :tags] + into).argmax()
        return path

    def _arriving(self, before: Float[np.ndarray, " tags+2"]) -> Float[np.ndarray, " tags"]:
        """Returns the best score into each tag of a CRF, without trying every pair of tags."""
        tags = len(before) - 2
        # A tag further behind than any transition can make up leads only to its own inside tags.
        near = np.flatnonzero(before[:tags] >= before[tags] - self._spread)
        own = np.minimum(self._ways, tags - 1)
        inside = (before[own] + self._scored[np.arange(tags), own]).max(0)
        return np.maximum((self._scored.T[near] + before[near, None]).max(0), inside)

    def probabilities(self, logits: Logits, seams: Collection[int] = ()) -> Logits:
        """Returns each tag's probability at each word: for a CRF, its marginal."""
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        if self._transitions is not None:
            before, after = np.ones((2, *weights.shape))
            linked = [word for word in range(1, len(weights)) if word not in seams]
            for word in linked:
                message = (before[word - 1] * weights[word - 1]) @ self._moves
                before[word] = message / message.sum()
            for word in reversed(linked):
                message = self._moves @ (after[word] * weights[word])
                after[word - 1] = message / message.sum()
            weights = before * weights * after
        return weights / weights.sum(-1, keepdims=True)

    def moves(self, words: int, seams: Collection[int]) -> list[Float[np.ndarray, "tags tags"]]:
        """Returns, for each word, the weight of its tag (column) after the previous word's."""
        return [self._allowed if word in seams else self._weighted for word in range(words)]
