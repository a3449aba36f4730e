"""Counts what predictions get right: entities, intents, concept ids and a personal list's hits.

An entity is correct when its start, end and type equal a gold one's.
"""

import bisect
import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

from debias_jax.corpus.record import Entity, Record, Span, intent_of, words_touched
from debias_jax.corpus.splitter import Splitter
from debias_jax.lexicon.mentions import Partitioner, bare_id, concept_ids

# Entity lengths, in words.
LENGTHS = ("1", "2", "3", "4", "5", "6", "7", "8+")
# A masked span, and every type that it is listed under.
_Masked = tuple[Entity, Set[str]]
_HIT_FAULTS = ("no_entity", "wrong_boundary", "wrong_type")


@dataclasses.dataclass(frozen=True)
class Counts:
    """Gold, predicted and correct mentions. A score with nothing to divide by is 0."""

    support: int = 0
    predicted: int = 0
    correct: int = 0

    @property
    def precision(self) -> float:
        return share(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return share(self.correct, self.support)

    @property
    def f1(self) -> float:
        return share(2 * self.correct, self.support + self.predicted)

    def to_json(self) -> dict[str, Any]:
        """Returns the scores and the counts, as `evaluate --json` prints them."""
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return scores | dataclasses.asdict(self)


def share(part: int, whole: int) -> float:
    """Returns `part / whole`, or 0 if there is no whole."""
    return part / whole if whole else 0.0


def identity(entity: Entity) -> tuple[int, int, str]:
    """Returns what must agree for two entities of one text to be the same."""
    return entity.start, entity.end, entity.type


def span_of(entity: Entity) -> Span:
    """Returns where an entity starts and ends."""
    return entity.start, entity.end


class SpanIndex:
    """Finds entities by place. They come in a record's order, and may nest or cross."""

    def __init__(self, entities: Iterable[Entity]) -> None:
        self._entities = tuple(entities)
        self._reach = list(itertools.accumulate((e.end for e in self._entities), max))

    def touching(self, span: Entity) -> tuple[Entity, ...]:
        """Returns those that share a character with `span`."""
        first = bisect.bisect_right(self._reach, span.start)
        stop = bisect.bisect_left(self._entities, span.end, key=lambda entity: entity.start)
        return tuple(entity for entity in self._entities[first:stop] if entity.end > span.start)

    def at(self, span: Entity) -> tuple[Entity, ...]:
        """Returns those that have just this span, of whatever type."""
        return tuple(entity for entity in self.touching(span) if span_of(entity) == span_of(span))

    def around(self, span: Entity) -> tuple[Entity, ...]:
        """Returns the longer ones that hold all of `span`, the outermost first."""
        return tuple(
            entity
            for entity in self.touching(span)
            if holds(entity, span) and span_of(entity) != span_of(span)
        )


def holds(outer: Entity, other: Entity) -> bool:
    """Whether every character of `other` is in `outer`."""
    return outer.start <= other.start and other.end <= outer.end


def inner_spans(entities: Sequence[Entity]) -> set[Span]:
    """Returns the spans of a record's entities that lie inside a longer one."""
    inner, reach = set(), 0
    for span in dict.fromkeys(map(span_of, entities)):
        if span[1] <= reach:
            inner.add(span)
        reach = max(reach, span[1])
    return inner


def judged(record: Record, other: Record) -> Iterator[tuple[Entity, bool]]:
    """Yields each entity of `record`, and whether `other` holds it too."""
    others = set(map(identity, other.entities))
    for entity in record.entities:
        yield entity, identity(entity) in others


def counted(truth: Record, guess: Record) -> Record:
    """Returns the predictions that the gold can judge.

    Those of a type that it is not labelled for count only at the spans that it accepts or rejects.
    """
    if not (unknown := truth.unlabelled(entity.type for entity in guess.entities)):
        return guess
    known, rejected = SpanIndex(truth.entities), set(map(identity, truth.rejected_spans))
    return guess.with_entities(
        entity
        for entity in guess.entities
        if entity.type not in unknown
        or identity(entity) in rejected
        or any(other.type == entity.type for other in known.touching(entity))
    )


def length_of(record: Record, entity: Entity) -> str:
    """Returns the entity's group in `LENGTHS`, by the words of `record` that it touches.

    Raw text is cut at spaces and punctuation whatever the model, so that models compare.
    """
    if record.words is None:
        count = len(Splitter().words(Record(entity.text)))
    else:
        count = len(words_touched(record.words, entity.start, entity.end))
    return LENGTHS[min(max(count, 1), len(LENGTHS)) - 1]


def score_by(
    gold: Sequence[Record], predicted: Sequence[Record], group: Callable[[Record, Entity], str]
) -> dict[str, Counts]:
    """Counts each group of mentions apart. Records at the same place must hold the same text."""
    support, guesses, correct = [], [], []
    for truth, guess in zip(gold, predicted, strict=True):
        guesses += [group(truth, entity) for entity in counted(truth, guess).entities]
        for entity, found in judged(truth, guess):
            support.append(name := group(truth, entity))
            correct += [name] * found
    return _by_group(support, guesses, correct)


def score_overall(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts all mentions together, which gives micro-averaged scores."""
    return score_by(gold, predicted, lambda record, entity: "").get("", Counts())


def score_surfaces(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts distinct pairs of exact text and type, as WNUT 2017 does (Derczynski et al.).

    A form is correct only if it was predicted at a place where it is gold.
    """
    support, guesses, correct = (set[tuple[str, str]]() for _ in range(3))
    for truth, guess in zip(gold, predicted, strict=True):
        support.update((entity.text, entity.type) for entity in truth.entities)
        for entity, right in judged(guess, truth):
            guesses.add((entity.text, entity.type))
            if right:
                correct.add((entity.text, entity.type))
    return Counts(len(support), len(guesses), len(correct))


def intent_scores(gold: Sequence[Record], predicted: Sequence[Record]) -> dict[str, Any]:
    """Returns the `intents` section of a report. A gold record without one is not counted."""
    names = zip(map(intent_of, gold), map(intent_of, predicted), strict=True)
    pairs = [(truth, guess) for truth, guess in names if truth is not None]
    right = [truth for truth, guess in pairs if truth == guess]
    counts = _by_group((t for t, _ in pairs), (g for _, g in pairs if g is not None), right)
    return {
        "accuracy": share(len(right), len(pairs)),
        "support": len(pairs),
        "correct": len(right),
        "by_intent": {name: one.to_json() for name, one in counts.items()},
    }


def are_copied(gold: Sequence[Record], predicted: Sequence[Record]) -> bool:
    """Whether the intents are the gold's own fields, which a tagger of entities passed through.

    The gold itself, given as the predictions, is taken at its word.
    """
    pairs = [pair for pair in zip(gold, predicted, strict=True) if pair[0].text.strip()]
    if any(a.entities for a, _ in pairs) and all(a.entities == b.entities for a, b in pairs):
        return False
    return all(a.intent == b.intent and a.intent_score == b.intent_score for a, b in pairs)


def same_concept(one: Entity, other: Entity) -> bool:
    """Whether two entities share an id. `MESH:D1` is `D1`, but it is not `OMIM:D1`.

    A linked concept's alternative ids count as its id does.
    """
    return any(
        bare_id(a) == bare_id(b) and (a.casefold() == b.casefold() or ":" not in a or ":" not in b)
        for a in _all_ids(one)
        for b in _all_ids(other)
    )


def _all_ids(entity: Entity) -> set[str]:
    # A file's candidates pass through unchecked, so they may be anything.
    chosen = (one.to_json() for one in entity.candidates[: len(entity.concepts)])
    others = (one.get("alternative_ids") for one in chosen if isinstance(one, dict))
    return concept_ids(entity).union(*(map(str, ids) for ids in others if isinstance(ids, list)))


def accuracy(
    gold: Sequence[Record], linked: Sequence[Record], partitioner: Partitioner
) -> dict[str, Any]:
    """Scores the gold's own mentions as a linker linked them. Those without an id do not count.

    A link is right if it shares any id with the gold mention.
    """
    groups: dict[tuple[str, str], collections.Counter[str]]
    groups = collections.defaultdict(collections.Counter)
    for truth, guess in zip(gold, linked, strict=True):
        for entity, ours in zip(truth.entities, guess.entities, strict=True):
            if concept_ids(entity):
                partitions = (("partitions", name) for name in partitioner.of(entity))
                for group in ("", ""), ("types", entity.type), *partitions:
                    groups[group].update(
                        support=1,
                        linked=int(bool(ours.concepts)),
                        correct=same_concept(entity, ours),
                    )
    section = _accuracy(groups["", ""])
    section["types"] = {n: _accuracy(groups[k, n]) for k, n in sorted(groups) if k == "types"}
    if partitioner.names:
        section["partitions"] = {n: _accuracy(groups["partitions", n]) for n in partitioner.names}
    return section


def end_to_end(gold: Sequence[Record], predicted: Sequence[Record]) -> Counts:
    """Counts the mentions that have an id. A prediction needs the span, the type and an id."""
    support = guesses = correct = 0
    for truth, guess in zip(gold, predicted, strict=True):
        true = {identity(entity): entity for entity in truth.entities if concept_ids(entity)}
        linked = [entity for entity in guess.entities if concept_ids(entity)]
        support, guesses = support + len(true), guesses + len(linked)
        correct += sum(identity(e) in true and same_concept(true[identity(e)], e) for e in linked)
    return Counts(support, guesses, correct)


def exposure(
    gold: Sequence[Record], hits: Sequence[Sequence[_Masked]], types: Set[str]
) -> dict[str, Any]:
    """Returns the `personal` section, given each record's hits in order.

    A gold mention of one of `types` is unmasked if any of its letters or digits was sent as text.
    A hit is right if it is exactly a gold mention, of a type that it is listed under. One
    whose types have all been dropped from the gold cannot be judged, and is not counted.
    """
    mentions = unmasked = 0
    verdicts = collections.Counter[str]()
    for record, found in zip(gold, hits, strict=True):
        hidden = {index for span, _ in found for index in range(span.start, span.end)}
        for entity in record.entities:
            if entity.type in types:
                mentions += 1
                unmasked += any(
                    character.isalnum() and index not in hidden
                    for index, character in enumerate(entity.text, entity.start)
                )
        entities = SpanIndex(record.entities)
        verdicts.update(_verdict(entities, *hit) for hit in found if hit[1])
    wrong = verdicts.total() - verdicts["right"]
    return {
        "types": sorted(types),
        "mentions": mentions,
        "unmasked": unmasked,
        "unmasked_share": share(unmasked, mentions),
        "hits": verdicts.total(),
        "wrong_hits": wrong,
        "wrong_hit_share": share(wrong, verdicts.total()),
        "wrong_hit_kinds": {fault: verdicts[fault] for fault in _HIT_FAULTS},
    }


def seqeval_table(gold: Sequence[Record], predicted: Sequence[Record]) -> str:
    """Returns seqeval's own table of these spans, for comparison with papers and other tools."""
    from seqeval.metrics import classification_report

    true_tags, predicted_tags = [], []
    for truth, guess in zip(gold, predicted, strict=True):
        # Each distinct entity is a word of its own, since tags could not hold those that overlap.
        true, guessed = (set(map(identity, record.entities)) for record in (truth, guess))
        if places := sorted(true | guessed):
            true_tags.append([f"B-{place[2]}" if place in true else "O" for place in places])
            predicted_tags.append([f"B-{p[2]}" if p in guessed else "O" for p in places])
    if not true_tags:
        return "seqeval has no table, since there is no entity.\n"
    return classification_report(true_tags, predicted_tags, digits=4, zero_division=0)


def _by_group(*names: Iterable[str]) -> dict[str, Counts]:
    """Takes the group of each gold mention, of each prediction and of each correct one."""
    support, guesses, correct = map(collections.Counter, names)
    return {n: Counts(support[n], guesses[n], correct[n]) for n in sorted({*support, *guesses})}


def _accuracy(counts: collections.Counter[str]) -> dict[str, Any]:
    totals = {key: int(counts[key]) for key in ("support", "linked", "correct")}
    return {"accuracy": share(counts["correct"], counts["support"])} | totals


def _verdict(gold: SpanIndex, span: Entity, types: Set[str]) -> str:
    if exact := gold.at(span):
        return "right" if any(entity.type in types for entity in exact) else "wrong_type"
    return "wrong_boundary" if gold.touching(span) else "no_entity"
