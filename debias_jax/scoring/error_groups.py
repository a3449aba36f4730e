"""The errors as the page lists them: each in its sentence, with its repeats."""

import bisect
import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterator, Sequence

from debias_jax.corpus.citation import citation
from debias_jax.corpus.intents import shown_intent
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.scoring.counts import identity
from debias_jax.scoring.lengths import length_of
from debias_jax.scoring.mistakes import Mistake, find_mistakes
from debias_jax.scoring.nesting import SpanIndex
from debias_jax.scoring.report import Outcome

WRONG_INTENT = "wrong_intent"

# The most characters shown on each side of an error, since a file may have no sentence breaks.
_CONTEXT = 300
_SPACES = str.maketrans("\t\r\n", "   ")


@dataclasses.dataclass(frozen=True)
class Error:
    """One wrong entity, or one wrong intent.

    Attributes:
        row: The record's place in the gold.
        intents: The record's gold and predicted intents.
        pieces: Its sentence, as pairs of a text and the classes that mark it.
        confidence: The highest score of its wrong predictions. A missed mention has none.
        mistake: None for a wrong intent.
        within: The shortest gold mention that holds its subject, if any.
        partitions: Those of its gold mention.
    """

    row: int
    record: Record
    intents: tuple[str | None, str | None]
    pieces: list[tuple[str, str]]
    confidence: float | None
    mistake: Mistake | None = None
    within: Entity | None = None
    partitions: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.mistake.kind if self.mistake else WRONG_INTENT

    @property
    def citation(self) -> str:
        return citation(self.record, self.row)

    @property
    def facets(self) -> dict[str, list[str]]:
        """Its values for each filter."""
        mistake = self.mistake
        return {
            "kind": [self.kind],
            "gold": [mistake.gold.type] if mistake and mistake.gold else [],
            "predicted": [entity.type for entity in mistake.predicted] if mistake else [],
            "partition": list(self.partitions),
            "length": [length_of(self.record, mistake.subject)] if mistake else [],
            "intent": [self.intents[0]] if self.intents[0] else [],
        }

    @property
    def key(self) -> Hashable:
        """What its repeats share: the kind, and each mention's text and type."""
        if not self.mistake:
            return self.kind, self.intents
        entities = filter(None, (self.mistake.gold, *self.mistake.predicted))
        return self.kind, tuple((" ".join(e.text.split()), e.type) for e in entities)


def error_groups(outcome: Outcome) -> list[list[Error]]:
    """Returns each error with its repeats: the most confident first, and then the most frequent."""
    groups = collections.defaultdict(list)
    for error in sorted(_errors(outcome), key=_doubt):
        groups[error.key].append(error)
    return sorted(groups.values(), key=lambda group: (_doubt(group[0]), -len(group)))


def _doubt(error: Error) -> float:
    return float("inf") if error.confidence is None else -error.confidence


def _errors(outcome: Outcome) -> Iterator[Error]:
    for row, (truth, guess) in enumerate(zip(outcome.gold, outcome.predicted, strict=True)):
        intents = shown_intent(truth), shown_intent(guess) if outcome.has_intents else None
        if outcome.has_intents and intents[0] not in (None, intents[1]):
            text = truth.text[: 2 * _CONTEXT].translate(_SPACES)
            pieces = [(text + "…" * (len(text) < len(truth.text)), "")]
            score = guess.intent_score if isinstance(guess.intent_score, float) else None
            yield Error(row, truth, intents, pieces, score)
        if not (mistakes := find_mistakes([truth], [guess])):
            continue
        starts, partitions = _sentence_starts(truth), outcome.partitions_in(truth)
        gold = SpanIndex(truth.entities)
        for mistake in mistakes:
            scores = [entity.score for entity in mistake.predicted if entity.score is not None]
            yield Error(
                *(row, truth, intents, _pieces(mistake, starts)),
                confidence=max(scores, default=None),
                mistake=mistake,
                within=next(reversed(gold.around(mistake.subject)), None),
                partitions=partitions[identity(mistake.gold)] if mistake.gold else (),
            )


def _sentence_starts(record: Record) -> list[int]:
    """Returns where each sentence starts, and then where the text ends."""
    later = Splitter().sentences(record)[1:]
    return [0, *(words[0][0] for words in later), len(record.text)]


def _pieces(mistake: Mistake, starts: Sequence[int]) -> list[tuple[str, str]]:
    spans = [(entity, "predicted") for entity in mistake.predicted]
    if mistake.gold:
        spans.insert(0, (mistake.gold, "gold"))
    edges = sorted({edge for entity, _ in spans for edge in (entity.start, entity.end)})
    opening = starts[bisect.bisect_right(starts, edges[0]) - 1]
    closing = starts[bisect.bisect_left(starts, edges[-1])]
    start, end = max(opening, edges[0] - _CONTEXT), min(closing, edges[-1] + _CONTEXT)
    pieces = [
        (
            mistake.record.text[a:b].translate(_SPACES),
            " ".join({role: 0 for entity, role in spans if entity.start <= a < entity.end}),
        )
        for a, b in itertools.pairwise([start, *edges, end])
    ]
    return [("…" * (start > opening), ""), *pieces, ("…" * (end < closing), "")]
