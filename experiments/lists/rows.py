"""Scores one model under each kind of list."""

import dataclasses
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from debias_jax import Dictionary, Entity, PersonalDB, Record, Tagger, evaluate
from debias_jax.config.model import ModelOptions
from debias_jax.corpus.rewrites import lower_cased, swapped
from debias_jax.models.windows import Window
from debias_jax.personal.database import GoldSpans
from debias_jax.personal.masking import mask
from debias_jax.pipeline.neural import Backend, LoadedModel
from lists import rewrites


@dataclasses.dataclass(frozen=True)
class Corpus:
    """A named dataset, and the types that its users would list."""

    name: str
    person: str
    types: tuple[str, ...]
    device: str | None = None


CORPORA = {
    "conll2003": Corpus("conll2003", "PER", ("LOC", "PER")),
    "hwu64": Corpus("hwu64", "person", ("device_type", "person", "place_name"), "device_type"),
    "demo": Corpus("demo", "PER", ("DEVICE", "LOC", "PER")),
}


class _Remembering:
    """Most windows are the same under every list, so each is run once."""

    def __init__(self, backend: Backend) -> None:
        self._run, self.warm_up, self.decoder_weights = (
            backend.logits,
            backend.warm_up,
            backend.decoder_weights,
        )
        self._known: dict[str, np.ndarray] = {}

    def logits(self, windows: Iterable[Window]) -> list[np.ndarray]:
        windows = list(windows)
        keys = [
            repr((w.ids, w.first_subwords, w.placeholders, w.hints is None or w.hints.tobytes()))
            for w in windows
        ]
        new = {key: w for key, w in zip(keys, windows, strict=True) if key not in self._known}
        self._known.update(zip(new, self._run(list(new.values())), strict=True))
        return [self._known[key] for key in keys]


class ListTagger(Tagger):
    """A tagger that says whether it reads a list as a dictionary."""

    reads_lists = False


def load(run: Path) -> ListTagger:
    """Returns the run's tagger."""
    model = LoadedModel.load(ModelOptions(model=str(run)))
    tagger = ListTagger(dataclasses.replace(model, backend=_Remembering(model.backend)))
    tagger.reads_lists = bool(model.manifest.dictionary_types)
    return tagger


def tag(
    tagger: ListTagger, gold: Sequence[Record], names: PersonalDB | None, expect: str | None = None
) -> list[Record]:
    """Uses the list as the model can: for masking, as a dictionary, or else to override it."""
    tagger.dictionary = Dictionary()
    if names is None or tagger.placeholder_types:
        return list(tagger.tag_all(gold, personal_db=names, expect=expect))
    if not tagger.reads_lists:
        return [overruled(record, names) for record in tagger.tag_all(gold)]
    for entry in names:
        tagger.dictionary.add(entry.name, entry.type)
    return list(tagger.tag_all(gold, expect=expect))


def _mentions(records: Iterable[Record], types: Collection[str]) -> list[tuple[str, str]]:
    return sorted({(e.text, e.type) for r in records for e in r.entities if e.type in types})


def _database(entries: Iterable[tuple[str, str]]) -> PersonalDB:
    database = PersonalDB()
    for name, kind in entries:
        database.add(name, kind)
    return database


def _half(entries: list[tuple[str, str]]) -> list[tuple[str, str]]:
    surfaces = sorted({name.lower() for name, _ in entries})
    kept = set(random.Random(0).sample(surfaces, len(surfaces) // 2))
    return [entry for entry in entries if entry[0].lower() in kept]


def overruled(prediction: Record, database: PersonalDB) -> Record:
    """Makes every hit an entity. The model only chooses among a name's listed types."""
    found = {(entity.start, entity.end): entity.type for entity in prediction.entities}
    hits = [
        Entity(hit.start, hit.end, kind if kind in hit.types else hit.types[0])
        for hit in database.find(prediction.text)
        for kind in [found.get((hit.start, hit.end), "")]
    ]
    clear = [
        e for e in prediction.entities if all(e.end <= h.start or h.end <= e.start for h in hits)
    ]
    return prediction.with_entities(hits + clear)


def _tag_each(
    tagger: ListTagger, gold: Sequence[Record], lists: Sequence[PersonalDB]
) -> list[Record]:
    """Gives each record a list of its own."""
    if not tagger.placeholder_types:
        return list(map(overruled, tag(tagger, gold, None), lists))
    masked = list(map(mask, gold, lists))
    answers = tagger.answer(item.request for item in masked)
    return [item.restore(answer) for item, answer in zip(masked, answers, strict=True)]


def _f1(gold: Sequence[Record], predicted: Sequence[Record]) -> dict[str, float]:
    report = evaluate(test=gold, predictions=predicted, resamples=0)
    groups = {"overall": report["overall"]} | report["types"]
    return {name: round(scores["f1"], 5) for name, scores in groups.items()}


def _intents(gold: Sequence[Record], predicted: Sequence[Record]) -> float:
    report = evaluate(test=gold, predictions=predicted, resamples=0)
    return round(report["intents"]["accuracy"], 5)


def score_rows(
    tagger: ListTagger, corpus: Corpus, dev: list[Record], test: list[Record], names: Path
) -> dict[str, Any]:
    """Returns F1, overall and for the listed types, for each row that suits the model."""
    scores = {}
    for row, gold, lists in _rows(tagger, corpus, dev, test, names):
        predicted = (
            _tag_each(tagger, gold, lists) if isinstance(lists, list) else tag(tagger, gold, lists)
        )
        scores[row] = _f1(gold, predicted)
        if corpus.device:
            scores[row] = {k: v for k, v in scores[row].items() if k in ("overall", *corpus.types)}
            if tagger.intents and gold in (dev, test) and not isinstance(lists, list):
                scores[row]["intents"] = _intents(gold, predicted)
        elif row == "none" or row.startswith("paper"):
            mixed = [
                index
                for index, record in enumerate(gold)
                if {entity.type for entity in record.entities} > {corpus.person}
            ]
            scores[f"{row}/mixed"] = _f1([gold[i] for i in mixed], [predicted[i] for i in mixed])
    return scores


def _rows(
    tagger: ListTagger, corpus: Corpus, dev: list[Record], test: list[Record], names: Path
) -> Iterator[tuple[str, list[Record], PersonalDB | list[PersonalDB] | None]]:
    types = tagger.placeholder_types or corpus.types
    people = (corpus.person,)
    yield "dev/none", dev, None
    yield "dev/people", dev, _database(_mentions(dev, people))
    if not corpus.device:
        # The paper's set mixes Han and pinyin, and its masks are the gold spans.
        chinese = swapped(test, corpus.person, rewrites.people_from(rewrites.ORIGINS[:2], names))
        yield (
            "paper",
            chinese,
            [GoldSpans(r, types) for r in chinese] if tagger.placeholder_types else None,
        )
    if types == people:
        return
    full = _mentions(test, types)
    padding = [
        (n, corpus.person) for p in sorted(names.glob("*.txt")) for n in rewrites.read_names(p)
    ]
    yield "dev/full", dev, _database(_mentions(dev, types))
    yield "none", test, None
    yield "half", test, _database(_half(full))
    yield "full", test, _database(full)
    yield "padded", test, _database(full + padding)
    if not tagger.reads_lists:
        yield "gold", test, [GoldSpans(record, types) for record in test]
    if corpus.device:
        yield "strangers", test, _database(padding)
        renamed = swapped(test, corpus.device, lambda _, rng: rng.choice(rewrites.ORDINARY_WORDS))
        yield "devices/none", renamed, None
        yield "devices/listed", renamed, _database(_mentions(renamed, [corpus.device]))
        return
    lower = [lower_cased(record) for record in test]
    yield "lower/none", lower, None
    yield "lower/full", lower, _database(full)
    for origin in rewrites.ORIGINS:
        renamed = swapped(test, corpus.person, rewrites.people_from([origin], names))
        if not tagger.placeholder_types:
            yield f"{origin}/none", renamed, None
        yield f"{origin}/listed", renamed, _database(_mentions(renamed, people))
