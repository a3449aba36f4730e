"""The paper's test setting, in which the answers themselves are masked."""

from collections.abc import Collection

from debias_jax.corpus.record import Record
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.entry import Entry, Hit


class GoldSpans(PersonalDB):
    """Hits one record's gold spans and nothing else, which no real list can."""

    def __init__(self, record: Record, types: Collection[str]) -> None:
        super().__init__()
        self._spans = [entity for entity in record.entities if entity.type in types]

    def find(self, text: str) -> list[Hit]:
        return [Hit(e.start, e.end, (Entry(e.text, e.type),)) for e in self._spans]
