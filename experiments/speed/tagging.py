"""Prediction as a race: raw text in, spans out, and the spans are scored."""

import dataclasses
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from debias_jax import Entity, PersonalDB, Record, Tagger, tune_malloc
from debias_jax.evaluation.scores import Counts, score_by, score_overall
from debias_jax.lexicon.mentions import Mentions
from lists.rewrites import naturally_spaced
from speed import onnx_peer
from speed.turns import Pause

_NAMES = 10_000
_COMMANDS = ("call {} on the mobile", "tell {} that I am running late", "when is {}'s birthday")

# A text's entities, each with its start, end and type.
Spans = list[tuple[int, int, str]]


@dataclasses.dataclass(frozen=True)
class Texts:
    """What every contender tags.

    Attributes:
        models: As `models.made` gives them.
        turn: The texts that a contender tags before the next has the machine.
    """

    models: Mapping[str, Path]
    records: list[Record]
    turn: int

    @classmethod
    def of(cls, models: Mapping[str, Path], records: Sequence[Record], turn: int) -> "Texts":
        """Takes split words, and shuffles them as raw sentences."""
        raw = list(map(naturally_spaced, records))
        return cls(models, random.Random(0).sample(raw, len(raw)), turn)

    def turns(self, one: bool) -> Iterator[list[str]]:
        """No text comes twice until all have come, so a cache gains only what it would in use."""
        commands = map(str.format, itertools.cycle(_COMMANDS), itertools.cycle(_people(one)))
        texts = commands if one else itertools.cycle(record.text for record in self.records)
        while True:
            yield list(itertools.islice(texts, self.turn))

    def scores(self, found: Sequence[Spans], seen: Mentions) -> dict[str, float]:
        """Scores what a contender found in its turns."""
        gold = self.records[: len(found)]
        tagged = [
            record.with_entities(Entity(*span) for span in spans)
            for record, spans in zip(gold, found, strict=False)
        ]
        return accuracy(gold, tagged, seen)


def accuracy(gold: Sequence[Record], tagged: Sequence[Record], seen: Mentions) -> dict[str, float]:
    """Returns the F1 and the recall on unseen names, in per cent."""
    groups = score_by(gold, tagged, lambda _, entity: "mem" if seen.has_surface(entity) else "")
    unseen = groups.get("", Counts()).recall
    return {"f1": 100 * score_overall(gold, tagged).f1, "unseen_recall": 100 * unseen}


def ours(texts: Texts, pause: Pause, model: str, one: bool = False) -> None:
    """Tags in bulk, or one utterance at a time with a personal database."""
    tune_malloc()
    tagger, contacts = Tagger.load(texts.models[model]), PersonalDB()
    tagger.warm_up()
    for name in _people(one):
        contacts.add(name, tagger.placeholder_types[-1])

    def tag(turn: list[str]) -> Iterable[Record]:
        return (tagger.tag(t, personal_db=contacts) for t in turn) if one else tagger.tag_all(turn)

    _race(texts, pause, one, tag, lambda found: [(e.start, e.end, e.type) for e in found.entities])


def pipeline(texts: Texts, pause: Pause, batch_size: int = 1, one: bool = False) -> None:
    """The peer. On a GPU it multiplies in TF32, as JAX does."""
    import torch
    import transformers

    torch.backends.cuda.matmul.allow_tf32 = True
    tag = transformers.pipeline(
        "token-classification",
        model=str(texts.models["hf"]),
        aggregation_strategy="first",
        device=0 if torch.cuda.is_available() and not one else "cpu",
    )
    _race(
        *(texts, pause, one),
        lambda turn: map(tag, turn) if one else tag(turn, batch_size=batch_size),
        lambda found: [(e["start"], e["end"], e["entity_group"]) for e in found],
    )


def tuned(texts: Texts, pause: Pause, batch_size: int) -> None:
    """The tuned peer."""
    tag = onnx_peer.Tuned(texts.models["tuned"], batch_size)
    _race(texts, pause, False, tag, lambda found: [span[:3] for span in found])


def spacy_tagger(texts: Texts, pause: Pause) -> None:
    """What a laptop's user might pick instead."""
    import spacy

    tag = spacy.load(texts.models["spacy"]).pipe
    _race(
        texts, pause, False, tag, lambda d: [(e.start_char, e.end_char, e.label_) for e in d.ents]
    )


def _people(wanted: bool) -> list[str]:
    import faker

    people = faker.Faker()
    people.seed_instance(0)
    return [people.unique.name() for _ in range(_NAMES * wanted)]


def _race(
    texts: Texts,
    pause: Pause,
    one: bool,
    tag: Callable[[list[str]], Iterable[Any]],
    spans: Callable[[Any], Spans],
) -> None:
    for turn in texts.turns(one):
        found = list(tag(turn))
        pause(len(found), () if one else map(spans, found))
