"""Scores utterances' intents. A gold record without one is not counted."""

import collections
from collections.abc import Sequence
from typing import Any

from debias_jax.corpus.intents import intent_of
from debias_jax.corpus.record import Record
from debias_jax.scoring.counts import Counts, share


def judged_intent(truth: Record, guess: Record) -> tuple[bool, bool]:
    """Returns whether the guess has the right intent, and whether the gold has one at all."""
    name = intent_of(truth)
    return name is not None and name == intent_of(guess), name is not None


def intent_scores(gold: Sequence[Record], predicted: Sequence[Record]) -> dict[str, Any]:
    """Returns the `intents` section of a report."""
    names = zip(map(intent_of, gold), map(intent_of, predicted), strict=True)
    pairs = [(truth, guess) for truth, guess in names if truth is not None]
    support = collections.Counter(truth for truth, _ in pairs)
    guesses = collections.Counter(guess for _, guess in pairs if guess is not None)
    correct = collections.Counter(truth for truth, guess in pairs if truth == guess)
    return {
        "accuracy": share(correct.total(), len(pairs)),
        "support": len(pairs),
        "correct": correct.total(),
        "by_intent": {
            name: Counts(
                support=support[name], predicted=guesses[name], correct=correct[name]
            ).to_json()
            for name in sorted(support | guesses)
        },
    }


def are_copied(gold: Sequence[Record], predicted: Sequence[Record]) -> bool:
    """Whether the intents are the gold's own fields, which a tagger of entities passed through.

    The gold itself, given as the predictions, is taken at its word.
    """
    pairs = [pair for pair in zip(gold, predicted, strict=True) if pair[0].text.strip()]
    if any(a.entities for a, _ in pairs) and all(a.entities == b.entities for a, b in pairs):
        return False
    return all(a.intent == b.intent and a.intent_score == b.intent_score for a, b in pairs)
