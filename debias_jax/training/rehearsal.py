"""Keeps the types of the tagger that a run starts from, where the new data does not label them."""

import collections
import dataclasses
import itertools
import logging
import random
from collections.abc import Iterator, Sequence, Set

from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Entity, Record, settled, with_intent_fields
from debias_jax.corpus.rewrites import replaced
from debias_jax.corpus.splitter import Splitter
from debias_jax.corpus.tags import parse_type_map
from debias_jax.evaluation.alignment import is_untyped, listed, meaning, types_in
from debias_jax.evaluation.scores import SpanIndex, counted, judged, score_overall
from debias_jax.models.heads import types_of
from debias_jax.pipeline.tagger import Tagger
from debias_jax.storage.pretrained import stored_tags
from debias_jax.storage.run import RunFolder
from debias_jax.training.teachers import TeacherModel

logger = logging.getLogger(__name__)

# A type is rehearsed unless so many characters of the data are labelled for it.
_ENOUGH_LABELLED = 100_000
# By default the copies have this many characters, or this share of the corpus's if that is more.
_CHARACTERS, _SHARE = 300_000, 0.25
# In a copy, a word outside the entities becomes an old name, or any word, with at most this chance.
_NAMES, _WORDS = 0.2, 0.6
# A loss of F1 from which the run warns.
_FORGOTTEN = 0.03


def old_types(config: TrainConfig, ours: Set[str]) -> set[str]:
    """Returns those of `--encoder`, but for any that the data or `--type_map` calls otherwise."""
    if not config.encoder or config.labelled_types == "all":
        return set()
    tags = stored_tags(config.encoder)
    known = set(types_of(tags)) if "O" in tags else set()
    if is_untyped(ours):
        return known & ours
    renamed, meant = parse_type_map(config.type_map), set(map(meaning, ours))
    return {t for t in known if t in ours or (t not in renamed and meaning(t) not in meant)}


def at_risk(records: Sequence[Record], old: Set[str]) -> set[str]:
    """Returns the old types that some records are not labelled for, and too few are."""
    sizes = collections.Counter[str]()
    for record in records:
        sizes.update(dict.fromkeys(record.unlabelled(old), len(record.text)))
    whole = sum(len(record.text) for record in records)
    return {name for name, size in sizes.items() if whole - size < _ENOUGH_LABELLED}


def copies(config: TrainConfig, records: Sequence[Record], old: TeacherModel) -> Iterator[Record]:
    """Yields texts on which the old tagger can show what it knows, with the records' own labels.

    A few new sentences hold few of its names and contexts. So copies of them are strewn with the
    names that its run learnt, and with random words. The run's seed plays no part, so that runs
    which differ in it can share the tagger's answers.
    """
    run, answers, words = RunFolder.find(str(config.encoder)), old.label(records), old.vocabulary()
    mentions = run and run.training_mentions()
    stored = itertools.chain.from_iterable(mentions.surfaces.values()) if mentions else ()
    found = (" ".join(entity.text.split()) for answer in answers for entity in answer.entities)
    names = sorted({*stored, *found} - {""}) or words
    rng, size = random.Random(0), sum(len(record.text) for record in records)
    left = max(_CHARACTERS, _SHARE * size)
    left = left if config.teacher_copies is None else config.teacher_copies * size
    pairs = [pair for pair in zip(records, answers, strict=True) if pair[0].text.strip()]
    for record, answer in itertools.cycle(rng.sample(pairs, len(pairs))):
        if left <= 0:
            return
        left -= len(record.text)
        copy, labelled = _strewn(record, answer, names, words, rng), record.labelled_types
        yield copy.with_labelled_types((labelled or frozenset()).difference(old.types))


def _strewn(
    record: Record, answer: Record, names: Sequence[str], words: Sequence[str], rng: random.Random
) -> Record:
    """What the tagger is known to find wrongly always gives way, or it would teach that again."""
    wrong = (entity for entity, right in judged(counted(record, answer), record) if not right)
    kept, disputed = SpanIndex(record.entities), SpanIndex(wrong)
    of_names, of_words, swaps = _NAMES * rng.random(), _WORDS * rng.random(), {}
    for start, end in Splitter().words(record):
        word, draw = Entity(start, end, "", record.text[start:end]), rng.random()
        if (draw < of_names + of_words or disputed.touching(word)) and not kept.touching(word):
            # A run keeps its names in lower case. The tagger will say which spelling it knows.
            case = rng.choice([str.lower, str.title, str.title, str.upper])
            swaps[word] = case(rng.choice(names)) if draw < of_names else rng.choice(words)
    return with_intent_fields(dataclasses.replace(replaced(record, swaps), document=None), {})


def old_dev(config: TrainConfig) -> list[Record]:
    """Returns the dev split of the run that `--encoder` names, if it has one."""
    run = RunFolder.find(str(config.encoder))
    return run.dev_records() if run and run.has_dev else []


def old_f1(tagger: Tagger, dev: Sequence[Record], types: Set[str]) -> float:
    """Scores those types alone."""
    gold = [
        record.with_entities(e for e in record.entities if e.type in types).with_labelled_types(
            types - record.unlabelled(types)
        )
        for record in settled(dev, "keep" if tagger.overlaps else "longest")
    ]
    return score_overall(gold, list(tagger.tag_all(gold))).f1


@dataclasses.dataclass(frozen=True)
class OldScore:
    """How well the old tagger finds the types that are to be kept, on its own dev split."""

    dev: Sequence[Record]
    types: Set[str]
    f1: float

    @classmethod
    def of(cls, config: TrainConfig, tagger: Tagger, kept: Set[str]) -> "OldScore | None":
        """Is None if no dev split has those types."""
        types = kept & types_in(dev := old_dev(config))
        return cls(dev, types, old_f1(tagger, dev, types)) if types else None

    def compare(self, run: RunFolder) -> None:
        """Logs the score beside the finished run's."""
        now = old_f1(Tagger.load(run.path), self.dev, self.types)
        logger.info(
            "The old types (%s) on the old dev split: F1 %.2f before, and %.2f after.",
            *(listed(self.types), 100 * self.f1, 100 * now),
        )
        if self.f1 - now > _FORGOTTEN:
            logger.warning(
                "The model has forgotten some of them. Give texts like those that it learnt them "
                "from as --unlabelled, or add its labelled files to --train."
            )
