"""What follows the model: a document is made to agree with itself."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator

from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents import consistent
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.masking import Masked, mask
from debias_jax.personal.request import Request


@dataclasses.dataclass(frozen=True)
class Reviser:
    """Revises a model's entities. Like the model, it reads only masked text.

    Attributes:
        splitter, overlaps: The model's words, and whether its entities may nest.
    """

    consistent: bool
    splitter: Splitter
    overlaps: bool = False

    def records(
        self, documents: Iterable[list[Record]], personal_db: PersonalDB | None
    ) -> Iterator[Record]:
        """Yields the records of each tagged document, revised."""
        for document in documents:
            if personal_db is None or not self.consistent:
                yield from self._revised(document)
                continue
            masked = [mask(record, personal_db) for record in document]
            revised = self._revised([_record(item.request, _hidden(item)) for item in masked])
            for item, record in zip(masked, revised, strict=True):
                yield item.restore(record.entities)

    def answer(self, request: Request, entities: tuple[Entity, ...]) -> tuple[Entity, ...]:
        """Returns the revised entities of a request, which is a document of its own."""
        if not self.consistent:
            return entities
        return self._revised([_record(request, entities)])[0].entities

    def _revised(self, document: list[Record]) -> list[Record]:
        if self.consistent:
            document = consistent(document, splitter=self.splitter, overlaps=self.overlaps)
        return document


def _record(request: Request, entities: Iterable[Entity]) -> Record:
    return Record(request.text, tuple(entities), request.words)


def _hidden(masked: Masked) -> Iterator[Entity]:
    """Undoes `Masked.restore`: yields the record's entities at offsets in the masked text."""
    ends = [hit.end for hit in masked.hits]
    shifts = [0, *itertools.accumulate(hit.end - hit.start - 1 for hit in masked.hits)]
    for entity in masked.record.entities:
        start, end = (
            at - shifts[bisect.bisect_right(ends, at)] for at in (entity.start, entity.end)
        )
        yield dataclasses.replace(entity, start=start, end=end, candidates=())
