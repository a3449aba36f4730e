"""What a pipeline is made of: components, each of which takes records and gives records.

The model is in `neural.py`, and the dictionary in `ruler.py`. Those that follow them are here, with
the two that put others behind a personal database's mask.
"""

import bisect
import dataclasses
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from debias_jax.corpus.record import Entity, Record, confident, with_intent_fields
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents import consistent, documents
from debias_jax.errors import InputError
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.english import is_ordinary
from debias_jax.lexicon.entry import Candidate, Hit
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking import Linker
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.masking import Masked, mask
from debias_jax.personal.request import STAND_IN, Placeholder, Request
from debias_jax.personal.wording import is_commanded

# It yields one record for each that it takes, in order, and reads no further ahead than it must.
Component = Callable[[Iterable[Record]], Iterator[Record]]

# Texts are tagged in chunks of about this many characters: enough to pack well, in flat memory.
_CHUNK_CHARACTERS = 100_000
_RECORD_OVERHEAD = 20
# The characters on each side of a name in which a command is looked for.
_CONTEXT = 80


def piped(records: Iterable[Record], components: Iterable[Component]) -> Iterator[Record]:
    """Passes the records through each component in turn, lazily."""
    for component in components:
        records = component(records)
    return iter(records)


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Groups records for tagging together."""
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(record.text) + _RECORD_OVERHEAD
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


@dataclasses.dataclass(frozen=True, slots=True)
class MaskedRecord(Record):
    """A masked request as a record, so that it passes through the same components as any text."""

    placeholders: tuple[Placeholder, ...] = ()

    @classmethod
    def of(cls, request: Request) -> "MaskedRecord":
        """Returns the request's record, which is a document of its own."""
        return cls(request.text, words=request.words, placeholders=request.placeholders)


def cleared(records: Iterable[Record]) -> Iterator[Record]:
    """Takes away the entities that the records came with, as a model does."""
    return (record.with_entities(()) if record.entities else record for record in records)


@dataclasses.dataclass(frozen=True)
class Consistency:
    """Makes each document agree with itself.

    Attributes:
        splitter, overlaps: The model's words, and whether its entities may nest.
        vouches: Says whether a list means a short form, whatever the text says that it stands for.
    """

    splitter: Splitter
    overlaps: bool
    vouches: Callable[[Entity], bool] = lambda _: False

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        for document in documents(records):
            for record in consistent(
                document, splitter=self.splitter, overlaps=self.overlaps, vouches=self.vouches
            ):
                # The words would take far more memory than the rest of the record.
                yield (
                    dataclasses.replace(record, tagged_words=()) if record.tagged_words else record
                )


@dataclasses.dataclass(frozen=True)
class ScoreFilter:
    """Leaves out the entities that score less than `min_score`."""

    min_score: float

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        return (confident(record, self.min_score) for record in records)


@dataclasses.dataclass(frozen=True)
class Linking:
    """Gives entities their concept ids. A pattern's match gets that pattern's, if it has any.

    Attributes:
        linker, dictionary: Return those that are current when a document comes.
    """

    linker: Callable[[], Linker | None]
    dictionary: Callable[[], Dictionary]

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        for document in documents(records):
            linker, parts = self.linker(), list(map(self._parted, document))
            rest = [record for record, _ in parts]
            linked = linker.link_document(rest) if linker else rest
            for record, (_, settled) in zip(linked, parts, strict=True):
                yield record.with_entities([*settled, *record.entities]) if settled else record

    def _parted(self, record: Record) -> tuple[Record, list[Entity]]:
        """Takes out the entities that the linker must not see: masked names, and matches."""
        hits = self.dictionary().pattern_hits(record.text) if record.entities else ()
        ids = {(hit.start, hit.end, hit.type.casefold()): hit.ids for hit in hits}
        rest, settled = [], []
        for entity in record.entities:
            own = ids.get((entity.start, entity.end, entity.type.casefold()))
            if isinstance(record, MaskedRecord) and STAND_IN in entity.text:
                settled.append(entity)
            elif own and not any(isinstance(one, Candidate) for one in entity.candidates):
                settled.append(dataclasses.replace(entity, concepts=own[:1]))
            else:
                rest.append(entity)
        return record.with_entities(rest) if settled else record, settled


class Linkers:
    """Keeps a linker for a dictionary that may change. Threads may share it."""

    def __init__(self, mentions: Mentions | None) -> None:
        self._mentions, self._lock = mentions, threading.Lock()
        self._last: tuple[Dictionary, Sequence[str], int, Linker | None] | None = None

    def of(self, dictionary: Dictionary, types: Sequence[str]) -> Linker | None:
        """Returns the linker of the dictionary's present names, or None if only patterns have ids.

        Args:
            types: Those of the entities that are to be linked.
        """
        with self._lock:
            last, self._last = self._last, None
            if last and last[0] is dictionary and last[1] == types:
                (version, changes), linker = dictionary._changes_since(last[2]), last[3]
                if changes is not None and (linker.follow(changes) if linker else not changes):
                    self._last = dictionary, types, version, linker
            if self._last is None:
                (version, columns, names), linker = dictionary._columns(), None
                try:
                    linker = Linker(names, self._mentions, types=types, columns=columns)
                except InputError:
                    if all(one.id is None for one in [*dictionary._patterns.values()]):
                        raise
                self._last = dictionary, types, version, linker
            return self._last[3]


@dataclasses.dataclass(frozen=True)
class MaskedTagging:
    """Masks the listed names, lets `components` find the entities, and restores the names.

    It reads a text again where a mask was needless, which only a local model may do.

    Attributes:
        min_score: A mask that lies in no entity of this score was needless.
    """

    components: Sequence[Component]
    database: PersonalDB
    min_score: float

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        for chunk in chunks(records):
            yield from self._tagged(chunk)

    def _tagged(self, chunk: Sequence[Record]) -> list[Record]:
        masked = [mask(record, self.database) for record in chunk]
        tagged, waiting = list(chunk), list(range(len(chunk)))
        unsure: set[int] = set()
        while waiting:
            read, waiting = waiting, []
            answers = piped([MaskedRecord.of(masked[at].request) for at in read], self.components)
            for at, answer in zip(read, answers, strict=True):
                tagged[at] = masked[at].restore(answer.entities)
                if "intent" in answer.extra:
                    tagged[at] = with_intent_fields(tagged[at], answer.extra)
                if not masked[at].hits:
                    continue
                fewer = mask(confident(tagged[at], self.min_score), self.database, tagged=True)
                if len(fewer.hits) < len(masked[at].hits):
                    masked[at] = fewer
                    waiting.append(at)
                elif "intent" in answer.extra and not _names_an_entry(tagged[at], masked[at].hits):
                    unsure.add(at)
        # The model can take a word for a name just because it was masked.
        read = sorted(unsure)
        for at, plain in zip(read, piped([chunk[at] for at in read], self.components), strict=True):
            tagged[at] = with_intent_fields(tagged[at], plain.extra)
        return tagged


def _names_an_entry(record: Record, hits: Sequence[Hit]) -> bool:
    exact = (e for e in record.entities if any(candidate.exact for candidate in e.candidates))
    covered = {at for entity in exact for at in range(entity.start, entity.end)}
    return any(hit.start in covered and _is_evidence(hit, record) for hit in hits)


def _is_evidence(hit: Hit, record: Record) -> bool:
    """Its mask alone can have made one ordinary word exact, unless a command leaves no doubt."""
    text, name = record.text, record.text[hit.start : hit.end]
    if len(name.split()) > 1 or not is_ordinary(name):
        return True
    sides = text[max(hit.start - _CONTEXT, 0) : hit.start], text[hit.end : hit.end + _CONTEXT]
    before, after = ([side[a:b] for a, b in Splitter().words(Record(side))] for side in sides)
    return is_commanded(before, hit.types, after)


@dataclasses.dataclass(frozen=True)
class MaskedRevising:
    """Lets `components` revise tagged records without seeing the listed names in their entities.

    The mask is not the one that the model read: boundaries have been mended since, and the records
    may come from a stopped job's journal. Restoring looks their candidates up anew.
    """

    components: Sequence[Component]
    database: PersonalDB

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        masks, ahead = itertools.tee(mask(one, self.database, tagged=True) for one in records)
        for masked, revised in zip(masks, piped(map(_hidden, ahead), self.components), strict=True):
            yield masked.restore(revised.entities)


def _hidden(masked: Masked) -> Record:
    """Undoes `Masked.restore`: returns the masked text, with the entities moved onto it."""
    ends = [hit.end for hit in masked.hits]
    shifts = [0, *itertools.accumulate(hit.end - hit.start - 1 for hit in masked.hits)]

    def moved(offset: int) -> int:
        return offset - shifts[bisect.bisect_right(ends, offset)]

    entities = tuple(
        dataclasses.replace(entity, start=moved(entity.start), end=moved(entity.end), candidates=())
        for entity in masked.record.entities
    )
    request = masked.request
    return Record(request.text, entities, request.words, document=masked.record.document)
