"""How the entities of one text lie to each other."""

import bisect
import itertools
from collections.abc import Iterable, Sequence

from debias_jax.corpus.record import Entity, Span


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
