"""Sets a record's labels against what a model believes, and says where they may be wrong."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from debias_jax.corpus.record import Entity, Record, longest, words_touched
from debias_jax.corpus.tags import DROPPED, covered_words, map_types
from debias_jax.evaluation import find_mistakes
from debias_jax.evaluation.scores import SpanIndex, judged, span_of
from debias_jax.models.heads import tags_for, types_of
from debias_jax.pipeline.neural import WordProbabilities

NO_LABEL = "O"
UNSURE = "unsure"
# A model's mistake, if the labels are right, is the opposite mistake of the labels.
_KINDS = {"missed": "spurious", "spurious": "missing"}
# An entity's score is rounded to six places.
_LEAST_CHANCE = 1e-7


class Priors(NamedTuple):
    """How likely these slips are at a word, as multiples of giving it one certain wrong type."""

    missing: float
    spurious: float


# People overlook more names than they invent. These were chosen on CoNLL-2003's dev split.
PRIORS = Priors(missing=10.0, spurious=0.3)


@dataclasses.dataclass(frozen=True)
class Finding:
    """One doubted span.

    Attributes:
        doubt: From 0 to 1.
        kind: missing, spurious, wrong_type, wrong_boundary, or unsure if the model has no better.
        span: The labelled entity, or words that have the type `NO_LABEL`.
        replacement: The entities that the model would have in its place.
    """

    doubt: float
    kind: str
    span: Entity
    replacement: tuple[Entity, ...]

    def to_json(self) -> dict[str, Any]:
        """Returns the finding as it stands in JSON Lines."""
        return {
            "doubt": round(self.doubt, 6),
            "kind": self.kind,
            "span": {"start": self.span.start, "end": self.span.end, "text": self.span.text},
            "label": self.span.type,
            "proposed": self.replacement[0].type if self.replacement else NO_LABEL,
            "replacement": [entity.to_json() for entity in self.replacement],
        }


class Verdict(NamedTuple):
    """A labelled record, the model's proposal for it, and at least one finding, the worst first."""

    record: Record
    proposed: Record
    findings: list[Finding]

    @property
    def doubt(self) -> float:
        return self.findings[0].doubt


def judge(
    record: Record, said: WordProbabilities, *, overlaps: bool = False, priors: Priors = PRIORS
) -> Verdict:
    """Judges a record that has words. Only a model that `overlaps` judges the inner entities."""
    gold = record if overlaps else record.with_entities(longest(record.entities))
    doubts, findings = word_doubts(gold, said, overlaps, priors), []
    explained = np.zeros(len(doubts), bool)
    for mistake in find_mistakes([gold], [said.tagged]):
        entities = (mistake.subject, *mistake.predicted)
        words = [word for entity in entities for word in _words_of(entity, said)]
        span = mistake.gold or Entity(*span_of(mistake.subject), NO_LABEL, mistake.subject.text)
        kind, explained[words] = _KINDS.get(mistake.kind, mistake.kind), True
        findings.append(Finding(float(doubts[words].max(initial=0)), kind, span, mistake.predicted))
    proposed = said.tagged
    if not explained[worst := int(doubts.argmax())]:
        start, end = said.words[worst]
        own = tuple(e for e in gold.entities if e.start < end and e.end > start)[-1:]
        span = own[0] if own else Entity(start, end, NO_LABEL, record.text[start:end])
        finding = Finding(float(doubts[worst]), UNSURE, span, own)
        if not own and finding.doubt > 0.5:
            for entity in gold.entities:
                explained[_words_of(entity, said)] = True
            faint = _faint_entity(said, worst, (doubts > 0.5) & ~explained)
            span = dataclasses.replace(faint, type=NO_LABEL)
            finding = Finding(finding.doubt, "missing", span, (faint,))
            proposed = proposed.with_entities([*proposed.entities, faint])
        findings.append(finding)
    return Verdict(record, proposed, sorted(findings, key=lambda finding: -finding.doubt))


def _faint_entity(said: WordProbabilities, word: int, free: Bool[np.ndarray, " words"]) -> Entity:
    """Returns the name at a word that the model would not tag, but people may have overlooked."""
    first, stop = word, word + 1
    while first and free[first - 1]:
        first -= 1
    while stop < len(free) and free[stop]:
        stop += 1
    chances = said.expected[first:stop, 1:].mean(0).reshape(-1, 2).sum(-1)
    start, end, types = said.words[first][0], said.words[stop - 1][1], types_of(said.tags)
    text = said.tagged.text[start:end]
    return Entity(start, end, types[chances.argmax()], text, min(float(chances.max()), 1.0))


def word_doubts(
    gold: Record, said: WordProbabilities, overlaps: bool, priors: Priors
) -> Float[np.ndarray, " words"]:
    """Returns, by Bayes' rule, the chance that each word's tag is a slip and the model is right."""
    columns, expected = {tag: column for column, tag in enumerate(said.tags)}, said.expected
    agreement, labelled = np.ones(len(expected)), np.zeros(len(expected), bool)
    nested = ((entity, _words_of(entity, said)) for entity in gold.entities)
    for entity, words in nested if overlaps else covered_words(said.words, gold.entities):
        for word in words:
            own, other = (
                expected[word, columns[tag]] if (tag := f"{role}-{entity.type}") in columns else 0.0
                for role in ("BI" if word == words.start else "IB")
            )
            # The type and the place in the entity are judged apart, so one slip counts once.
            chance = own if overlaps else min(own + other, 1 - other)
            agreement[word], labelled[word] = min(agreement[word], chance), True
    if overlaps:
        # Rival spans may add up to more than 1 at a word, so each speaks by its own score.
        agreement[~labelled] = np.maximum(expected[~labelled, 0], 0.5)
        for entity, known in judged(said.tagged, gold):
            if not known:
                words, chance = _words_of(entity, said), 1 - (entity.score or 0)
                agreement[words] = np.minimum(agreement[words], max(chance, _LEAST_CHANCE))
    else:
        agreement[~labelled] = expected[~labelled, 0]
    against = np.maximum(1 - agreement, 0)
    outside = np.minimum(expected[:, 0], against)
    slip = np.where(labelled, against - outside * (1 - priors.spurious), against * priors.missing)
    return slip / (slip + agreement)


def renamed(said: WordProbabilities, mapping: Mapping[str, str]) -> WordProbabilities:
    """Applies `--type_map` to the model's side. A dropped type's probability goes to O."""
    names = [mapping.get(tag[2:], tag[2:]) for tag in said.tags[1:]]
    tags = tags_for(set(names) - {DROPPED})
    into = [f"{tag[:2]}{name}" for tag, name in zip(said.tags[1:], names, strict=True)]
    columns = [0, *(tags.index(tag) if tag in tags else 0 for tag in into)]
    expected = said.expected @ np.eye(len(tags))[columns]
    return WordProbabilities(map_types(said.tagged, mapping), said.words, tags, expected)


def as_labelled(record: Record, said: WordProbabilities) -> WordProbabilities:
    """Outside the record's entities, gives O the probability of each type that it leaves open."""
    if not (unknown := record.unlabelled(types_of(said.tags))):
        return said
    free = np.ones(len(said.words), bool)
    for entity in record.entities:
        free[_words_of(entity, said)] = False
    moved = said.expected * np.outer(free, [tag[2:] in unknown for tag in said.tags])
    expected = said.expected - moved
    expected[:, 0] += moved.sum(-1)
    own, tagged = SpanIndex(record.entities), said.tagged
    kept = (e for e in tagged.entities if e.type not in unknown or own.touching(e))
    return dataclasses.replace(said, tagged=tagged.with_entities(kept), expected=expected)


def _words_of(entity: Entity, said: WordProbabilities) -> range:
    return words_touched(said.words, entity.start, entity.end)
