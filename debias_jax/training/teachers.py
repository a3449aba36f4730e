"""The two kinds of teacher, a model and another tool's predictions, and the labels they give."""

import base64
import bisect
import dataclasses
import glob
import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int

from debias_jax.config.model import ModelOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import Data
from debias_jax.corpus import files
from debias_jax.corpus.files import output_file
from debias_jax.corpus.reading import read_predictions
from debias_jax.corpus.record import (
    LABELLED_TYPES,
    Entity,
    Record,
    Span,
    intent_of,
    overlap,
    words_touched,
)
from debias_jax.corpus.sameness import wording
from debias_jax.corpus.tags import DROPPED, map_types
from debias_jax.errors import InputError
from debias_jax.evaluation.scores import SpanIndex, identity
from debias_jax.models.heads import types_of
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.pipeline.tagger import Tagger, word_probabilities
from debias_jax.progress import progress
from debias_jax.storage import checksums, identify
from debias_jax.storage.hub import CONFIG
from debias_jax.storage.run import RunFolder

logger = logging.getLogger(__name__)

# What a run keeps of its teacher's work: a header line, then one answer a line.
FILE = "taught.jsonl"
# Version 1 has each answer's text in place of its `question`.
FORMAT_VERSION = 2
_STORED = "<f2"
# A missing path with one of these is a mistyped file, and not a name on the hub.
_DATA_SUFFIXES = (".json", ".jsonl", ".conll", ".txt", ".csv", ".tsv")


@dataclasses.dataclass(frozen=True, eq=False)
class SoftLabels:
    """A teacher's probabilities of O, then of B and I for each of `types`, on its own words.

    They lie on characters, not on subwords, so the teacher and the student need share no tokenizer.
    """

    types: Sequence[str]
    words: Int[np.ndarray, "words 2"]
    probabilities: Float[np.ndarray, "words tags"]

    def retyped(self, types: Sequence[str], renamed: Mapping[str, str]) -> "SoftLabels":
        """Adds each type's probabilities to those of its new name, or to O if `types` lacks it."""
        moves = np.zeros((self.probabilities.shape[1], 1 + 2 * len(types)), np.float32)
        for old, name in enumerate(renamed.get(name, name) for name in self.types):
            if name in types:
                new = types.index(name)
                moves[[1 + 2 * old, 2 + 2 * old], [1 + 2 * new, 2 + 2 * new]] = 1
        moves[:, 0] = 1 - moves.sum(-1)
        return SoftLabels(types, self.words, (self.probabilities @ moves).astype(_STORED))

    def on(self, words: Sequence[Span]) -> Float[np.ndarray, "words tags"]:
        """Returns a row for each of another splitter's words: zeros if no one word holds it."""
        rows = np.zeros((len(words), self.probabilities.shape[1]), _STORED)
        starts, ends = self.words.T.tolist()
        for row, (start, end) in zip(rows, words, strict=True):
            at = bisect.bisect_right(starts, start) - 1
            if at >= 0 and end <= ends[at]:
                row[:] = self.probabilities[at]
                if start > starts[at]:
                    # Only the first part of the teacher's word can open an entity.
                    row[2::2] += row[1::2]
                    row[1::2] = 0
        return rows


@dataclasses.dataclass(frozen=True, slots=True)
class Taught(Record):
    """A record to which a model added labels. Whatever rewrites its text makes a plain `Record`."""

    soft_labels: SoftLabels | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, record: Record, soft_labels: SoftLabels | None = None) -> Self:
        """Returns the record with those probabilities."""
        whole = {field.name: getattr(record, field.name) for field in dataclasses.fields(Record)}
        return cls(**whole, soft_labels=soft_labels)

    def to_row(self) -> dict[str, Any]:
        """Returns all that is learnt from it, as JSON."""
        entities = [(e.start, e.end, e.type) for e in self.entities]
        row: dict[str, Any] = {"text": self.text, "words": self.words}
        row |= {"entities": entities, "intent": self.intent}
        if self.labelled_types is not None:
            row[LABELLED_TYPES] = sorted(self.labelled_types)
        if not (soft := self.soft_labels):
            return row
        stored = base64.b64encode(soft.probabilities.astype(_STORED).tobytes()).decode()
        return row | {"beliefs": [soft.types, soft.words.tolist(), stored]}


@dataclasses.dataclass(frozen=True, slots=True)
class ModelLabelled(Taught):
    """A record that is not the user's own, and that a model labelled."""

    @classmethod
    def of(cls, record: Record, soft_labels: SoftLabels | None = None) -> Self:
        """Keeps only the entities' places and types, the intent and the labelled types."""
        entities = tuple(Entity(e.start, e.end, e.type) for e in record.entities)
        bare = dataclasses.replace(record, entities=entities, extra={}, task=None)
        bare = bare.with_intent(intent_of(record)).with_labelled_types(record.labelled_types)
        return super(ModelLabelled, cls).of(bare, soft_labels)

    @classmethod
    def from_row(cls, row: Mapping[str, Any], origin: str = "") -> "ModelLabelled":
        """The inverse of `to_row`."""
        entities = tuple(Entity(*entity) for entity in row["entities"])
        record = Record(row["text"], entities, row["words"], origin=origin)
        record = record.with_labelled_types(row.get(LABELLED_TYPES))
        soft_labels = None
        if "beliefs" in row:
            types, words, stored = row["beliefs"]
            probabilities = np.frombuffer(base64.b64decode(stored), _STORED)
            spans = np.array(words, np.int32).reshape(-1, 2)
            soft_labels = SoftLabels(types, spans, probabilities.reshape(-1, 1 + 2 * len(types)))
        return cls.of(record.with_intent(row["intent"]), soft_labels)


def soft_labels_of(record: Record) -> SoftLabels | None:
    """Returns the probabilities that a teacher gave the record, if any."""
    return record.soft_labels if isinstance(record, Taught) else None


def completed(record: Record, answer: Taught) -> Taught:
    """Adds a model's labels for the types that the record is not labelled for.

    The record's own entities win, and its rejected spans. The model's probabilities share out
    whatever chance of being no entity a word has left.
    """
    types = record.unlabelled(answer.labelled_types or ())
    own, rejected = SpanIndex(record.entities), set(map(identity, record.rejected_spans))
    offered = [entity for entity in answer.entities if entity.type in types]
    added = [e for e in offered if not own.touching(e) and identity(e) not in rejected]
    whole = record.with_entities([*record.entities, *added])
    whole = whole.with_labelled_types(types.union(record.labelled_types or ()))
    before, given, soft = soft_labels_of(record), answer.soft_labels, None
    if given:
        every = sorted({*types, *(before.types if before else ())})
        words = list(map(tuple, (before or given).words.tolist()))
        rows = given.retyped(every, dict.fromkeys(set(given.types) - types, DROPPED)).on(words)
        if before:
            earlier = before.retyped(every, {}).on(words)
            rows = rows * earlier[:, :1]
            rows[:, 1:] += earlier[:, 1:]
        # Zeros leave these words to their tags.
        for entity in (*record.entities, *set(offered).difference(added)):
            at = words_touched(words, entity.start, entity.end)
            rows[at.start : at.stop] = 0
        soft = SoftLabels(every, (before or given).words, rows)
    return (type(record) if isinstance(record, Taught) else Taught).of(whole, soft)


@dataclasses.dataclass(frozen=True)
class StoredAnswers:
    """Lets a run resume without asking its teacher again, and `evaluate` tell what it has read.

    Attributes:
        teacher: The hashes of the models, joined by commas. Empty for files of predictions.
        marks: The `corpus.sameness.marks` of the model-labelled text that the run trains on.
        answers: The models' labels, as `ModelLabelled.to_row` gives them. In place of its text and
            words, each has their hash as `question`.
    """

    teacher: str
    marks: Sequence[str]
    answers: Sequence[dict[str, Any]] = ()


def keep(run: RunFolder, stored: StoredAnswers | None) -> None:
    """Stores it in the folder, in place of any that is there."""
    path = run.path / FILE
    if stored is None:
        path.unlink(missing_ok=True)
        return
    header = {"format_version": FORMAT_VERSION, "teacher": stored.teacher, "marks": stored.marks}
    with output_file(str(path)) as stream:
        for row in (header, *stored.answers):
            print(json.dumps(row), file=stream)
    checksums.seal(path)


def kept(run: RunFolder, *, answers: bool) -> StoredAnswers | None:
    """Returns None if the run had no teacher, or its owner took the file out."""
    if not (path := run.path / FILE).is_file():
        return None
    try:
        checksums.verify(path)
        with path.open(encoding="utf-8") as stream:
            header = json.loads(stream.readline())
            if header["format_version"] <= FORMAT_VERSION:
                rows = list(map(json.loads, stream)) if answers else []
                return StoredAnswers(header["teacher"], header["marks"], rows)
    except (InputError, ValueError, KeyError, TypeError):
        raise InputError(
            "this is damaged. Delete it, and `train` will ask the teacher again.", path
        ) from None
    raise InputError("a later release wrote this. Upgrade debias-jax.", path)


def models_named(teacher: Sequence[Data]) -> list[str]:
    """Returns the models that `--teacher` names, or none if it names predictions."""
    models = [item for item in teacher if isinstance(item, str) and _is_model(item)]
    if models and len(teacher) > len(models):
        raise InputError("this is no file, and --teacher takes either models or files.", models[0])
    return models


def _is_model(name: str) -> bool:
    if (path := Path(name).expanduser()).exists():
        return bool(RunFolder.find(path)) or (path / CONFIG).is_file()
    return not (name == files.STDIN or glob.has_magic(name) or files.suffix(name) in _DATA_SUFFIXES)


class TeacherModel:
    """Labels each text once, and takes the answers that it gave the same folder before.

    Args:
        renamed: `--type_map`.
        before_asking: Is called with what is new, before the model labels anything.

    Attributes:
        types: Its types, under their new names.
        used: The answers that the run is to keep, by their question.
    """

    def __init__(
        self,
        options: ModelOptions,
        renamed: Mapping[str, str],
        before: StoredAnswers | None,
        before_asking: Callable[[str], None],
    ) -> None:
        self._model, self.hash = LoadedModel.load(options), identify(str(options.model)).hash
        self.tagger, self._own_types = (
            Tagger(self._model, options),
            types_of(self._model.manifest.tags),
        )
        self._renamed, self._before_asking = renamed, before_asking
        self.types = sorted({renamed.get(old, old) for old in self._own_types} - {DROPPED})
        same = before is not None and self.hash in before.teacher.split(",")
        self._news = "the texts for the teacher have" if same else "the teacher has"
        self._known = {
            row.get("question") or self._question(Record(row["text"], words=row["words"])): row
            for row in (before.answers if before and same else ())
        }
        self.used: dict[str, dict[str, Any]] = {}

    def label(self, records: Sequence[Record]) -> list[ModelLabelled]:
        """Returns each record as the model labels it. Its own labels play no part."""
        questions = list(map(self._question, records))
        asked = dict(zip(questions, records, strict=True))
        if new := {one: record for one, record in asked.items() if one not in self._known}:
            self._before_asking(f"{self._news} changed")
            self._known.update(zip(new, self._answers(list(new.values())), strict=True))
        for one in asked:
            row = {k: v for k, v in self._known[one].items() if k not in ("text", "words")}
            self.used[one] = row | {"question": one}
        return list(map(self._labelled, records, map(self.used.__getitem__, questions)))

    def vocabulary(self) -> list[str]:
        """Returns the words and marks that are one subword each."""
        tokenizer = self._model.subwords.tokenizer
        spelt = tokenizer.decode_batch([[one] for one in sorted(tokenizer.get_vocab().values())])
        return [word for word in map(str.strip, spelt) if word.isalnum() or len(word) == 1]

    def _question(self, record: Record) -> str:
        content = json.dumps([self.hash, record.text, record.words])
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    def _answers(self, records: Sequence[Record]) -> Iterator[dict[str, Any]]:
        bare = (Record(record.text, words=record.words) for record in records)
        with progress(len(records)) as show:
            for done, said in enumerate(word_probabilities(self.tagger, bare), 1):
                if not np.isfinite(said.expected).all():
                    raise InputError("the teacher's outputs are not finite.", self.tagger.source)
                words = np.array(said.words, int).reshape(-1, 2)
                soft = SoftLabels(self._own_types, words, said.probabilities)
                # One row a word would blend an entity with those inside it.
                nested = overlap(said.tagged.entities)
                yield ModelLabelled.of(said.tagged, None if nested else soft).to_row()
                show(done, f"{self.tagger.source} has labelled {done} of {len(records)} texts")

    def _labelled(self, record: Record, row: Mapping[str, Any]) -> ModelLabelled:
        answer = ModelLabelled.from_row({**row, "text": record.text, "words": record.words})
        soft = answer.soft_labels and answer.soft_labels.retyped(self.types, self._renamed)
        labelled = dataclasses.replace(record, entities=answer.entities, extra=answer.extra)
        labelled = map_types(labelled, self._renamed).with_labelled_types(set(self.types))
        return ModelLabelled.of(labelled, soft)


def filled_in(records: Sequence[Record], models: Sequence[TeacherModel]) -> list[Record]:
    """Has the models label the types that each record is not labelled for, the first one first."""
    filled = list(records)
    for model in models:
        places = [at for at, record in enumerate(filled) if record.unlabelled(model.types)]
        for at, answer in zip(places, model.label([filled[at] for at in places]), strict=True):
            filled[at] = completed(filled[at], answer)
    return filled


def predictions(
    paths: Sequence[Data], texts: Sequence[Record], options: ReadOptions
) -> list[Record]:
    """Returns another tool's records: all of them, or those of `texts`, which it must all have."""
    records = list(read_predictions(paths, options))
    if not texts:
        return records
    has, wanted = set(map(wording, records)), set(map(wording, texts))
    if missing := [text for text in texts if wording(text) not in has]:
        raise InputError(
            f"--teacher has no prediction for this text ({len(missing)} such of {len(texts)}). "
            "Tag them all, or leave --unlabelled out to learn from the texts that it has.",
            missing[0].origin,
        )
    if others := sum(wording(record) not in wanted for record in records):
        logger.info("Predictions left out, since --unlabelled lacks their text: %d.", others)
    return [record for record in records if wording(record) in wanted]
