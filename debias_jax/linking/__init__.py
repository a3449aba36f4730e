"""Gives entities the concept ids of a dictionary and of the training split."""

import collections
import dataclasses
import itertools
import re
import statistics
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from debias_jax.corpus.record import Entity, Record
from debias_jax.documents import documents
from debias_jax.documents.abbreviations import abbreviates, definitions
from debias_jax.lexicon.dictionary import LONGEST_NAME
from debias_jax.lexicon.entry import Candidate
from debias_jax.lexicon.flat import Columns
from debias_jax.lexicon.mentions import Mentions
from debias_jax.lexicon.normalise import is_plural_acronym
from debias_jax.linking.names import is_abbreviation, variants, words_of
from debias_jax.linking.near import LONGEST_MENTION, Context
from debias_jax.linking.ranker import Match, Ranker
from debias_jax.linking.table import Concept, Name, NameTable

__all__ = ["Concept", "Linker"]

_JOINER = re.compile(r"\s*(?:,?\s+(?:and\s*/\s*or|and|or|nor|&)\s+|,\s+|/)\s*", re.IGNORECASE)
_BRACKETED_SLASH = re.compile(r"\( ?\S ?/ ?\S ?\)")
_CANDIDATES = 5
_VARIANT = 0.95
# A document's most frequent mentions speak for the others, so that a book costs no more for each.
_MOST_MENTIONS = 100
_WORD, _FORM_END = re.compile(r"\w+"), re.compile(r"s?(?!\w)")

# A mention's text and type.
Mention = tuple[str, str]


class Linker:
    """Gives entities their concept ids. Threads may share it.

        linker = Linker(Dictionary.load("medic.csv").names(), None)
        linker.link(tagger.tag("Renal failure followed.")).entities[0].concepts

    Args:
        names: A dictionary's names, each with its type and ids. Those without ids are not used.
        mentions: The training split's mentions, which are further names of its concepts.
        types: The model's types. Names listed under one of them are kept from the others, unless
            training shows that the two are of one kind.
        columns: A long dictionary's names, which come before `names`.

    Raises:
        InputError: If no name and no mention has an id.
    """

    def __init__(
        self,
        names: Iterable[Name],
        mentions: Mentions | None = None,
        *,
        types: Iterable[str] = (),
        columns: Columns | None = None,
    ) -> None:
        self._ranker = Ranker(NameTable(names, mentions or Mentions({}, {}), types, columns))
        self._lock = threading.Lock()

    def follow(self, changes: Iterable[tuple[Name, bool]]) -> bool:
        """Adds each name that has True and removes the others, at a cost that is theirs alone.

        Returns False if so much has changed that the caller must build a new linker.
        """
        with self._lock:
            return all(self._ranker.change(name, added) for name, added in changes)

    def link(self, record: Record) -> Record:
        """Returns the record with each entity's `concepts` and ranked `candidates`.

        An entity with no name near it has neither. One that a personal database has resolved stays
        as it is.
        """
        return self.link_document([record])[0]

    def link_all(self, records: Iterable[Record]) -> Iterator[Record]:
        """Links records in order, reading neighbours that name the same document together."""
        for document in documents(records):
            yield from self.link_document(document)

    def link_document(self, records: Sequence[Record]) -> list[Record]:
        """Links the records of one document, which share their abbreviations and concepts."""
        entities = [e for record in records for e in record.entities if not _is_personal(e)]
        if not entities:
            return list(records)
        with self._lock:
            names, context = self._read(records, entities)
            links = {name: self._link(*name, context) for name in set(names.values())}

        def linked(entity: Entity) -> Entity:
            if _is_personal(entity):
                return entity
            ids, candidates = links[names[entity.text, entity.type]]
            return dataclasses.replace(entity, concepts=ids, candidates=candidates)

        return [record.with_entities(map(linked, record.entities)) for record in records]

    def _read(
        self, records: Sequence[Record], entities: Sequence[Entity]
    ) -> tuple[dict[Mention, Mention], Context]:
        """Returns each mention with its abbreviations spelt out, and what they show together."""
        ranker, counts = self._ranker, collections.Counter((e.text, e.type) for e in entities)
        texts = _spelt_out(records, {text for text, _ in counts})
        names = {}
        for (text, type), _ in counts.most_common():
            # A run of spaces would cost `_readings` its length cubed.
            own, long = (" ".join(one.split()) for one in (text, texts[text]))
            listed = own != long and " " in own and ranker.knows(own, type)
            names[text, type] = own if listed else long, type
        frequent = [*dict.fromkeys(names.values())][:_MOST_MENTIONS]
        frequent = [name for name in frequent if len(name[0]) <= LONGEST_NAME]
        for mention, (text, type) in names.items():
            if is_abbreviation(text) and not ranker.knows(text, type):
                longer = (name for name in frequent if not is_abbreviation(name[0]))
                meant = (name for name in longer if name[1] == type and abbreviates(text, name[0]))
                names[mention] = next(meant, (text, type))
        uses = collections.Counter[str]()
        for mention, count in counts.items():
            uses[names[mention][0]] += count
        table, sure = ranker.table, filter(None, itertools.starmap(ranker.sure, frequent))
        words = (word for text, _ in frequent for word in words_of(text)[:LONGEST_MENTION])
        return names, Context(
            frozenset(part for match in sure for part in table.parts(match.concept)),
            frozenset(table.index.numbers.get(word, 0) for word in words),
            uses,
        )

    def _link(
        self, text: str, type: str, context: Context
    ) -> tuple[tuple[str, ...], tuple[Concept, ...]]:
        """Returns the ids and candidates of a mention, as one name or else as a list of names."""
        if len(text) > LONGEST_NAME:
            return (), ()
        whole = self._single(text, type, context)
        score = whole[0].score if whole else 0
        parts = self._parts(text, type, context, score) if score < 1 else []
        chosen, others = (parts, whole) if parts else (whole[:1], whole[1:])
        concepts: dict[str, Concept] = {}
        ids: tuple[str, ...] = ()
        for matches in chosen, others:
            for row, _, score in matches:
                for concept in self._ranker.table.described(row, score):
                    concepts.setdefault(concept.ids[0], concept)
            if not (ids := ids or tuple(concepts)):
                break
        return ids, tuple(concepts.values())[: max(_CANDIDATES, len(ids))]

    def _single(self, text: str, type: str, context: Context) -> list[Match]:
        if found := self._ranker.equal(text, type, context):
            return found
        for variant in variants(text):
            if found := self._ranker.equal(variant, type, context):
                return [match._replace(score=_VARIANT) for match in found]
        return self._ranker.near(text, type, context)

    def _parts(self, text: str, type: str, context: Context, least: float) -> list[Match]:
        """Links the names that the mention lists, if their mean score is above `least`."""

        def listed(names: list[str]) -> tuple[int, int]:
            # Of equally good readings, the one whose parts share the most words is the best.
            return sum(self._ranker.knows(name, type) for name in names), len("".join(names))

        names = max(_readings(text), key=listed, default=[])
        parts = [self._single(name, type, context)[:1] for name in names]
        score = statistics.fmean(part[0].score if part else 0 for part in parts) if parts else 0
        return [*itertools.chain(*parts)] if score > least else []


def _readings(mention: str) -> Iterator[list[str]]:
    """Yields each way to read the mention as a list of names. A plain name has none.

    The parts may share the last one's closing words, as in "breast and ovarian cancer", or the
    first one's opening words, as in "cleft lip and palate".
    """
    parts = [part.split() for part in _JOINER.split(mention) if part.strip()]
    if len(parts) < 2 or sum(map(len, parts)) > LONGEST_MENTION:
        return
    # Neither "Shunt, Left-to-Right" nor "(+/-)-catechin" is a list.
    only_commas = all(joiner.strip() == "," for joiner in _JOINER.findall(mention))
    if only_commas or _BRACKETED_SLASH.search(mention):
        return
    first, last = parts[0], parts[-1]
    for opening in range(len(first)):
        for closing in range(len(last)):
            head, tail = first[:opening], last[len(last) - closing :]
            own = [first[opening:], *parts[1:-1], last[: len(last) - closing]]
            yield [" ".join([*head, *words, *tail]) for words in own]


def _is_personal(entity: Entity) -> bool:
    return any(isinstance(candidate, Candidate) for candidate in entity.candidates)


def _spelt_out(records: Sequence[Record], texts: Set[str]) -> dict[str, str]:
    """Spells out the abbreviations that the records define, by their first definitions."""
    words = {word.removesuffix("s") for text in texts for word in _WORD.findall(text)}

    def is_used(form: str) -> bool:
        return bool((first := _WORD.match(form)) and first[0].removesuffix("s") in words)

    forms: dict[str, str] = {}
    named: dict[str, str] = {}
    for record in records:
        ending = {entity.end: entity.text for entity in reversed(record.entities)}
        for found in definitions(record.text, is_used):
            short, long = record.text[slice(*found.short)], record.text[slice(*found.long)]
            for form in short, short[:-1] if is_plural_acronym(short) else short:
                forms.setdefault(form, long)
                # An entity that ends the long form is what the abbreviation alone stands for.
                named.setdefault(form, ending.get(found.long[1], long))
    expanded = _expanded(texts, forms) if forms else {text: text for text in texts}
    return expanded | {text: named[text] for text in texts if text in named}


def _expanded(texts: Set[str], forms: Mapping[str, str]) -> dict[str, str]:
    """Spells out each text's abbreviations, or drops one whose long form stands beside it."""
    lengths = sorted(set(map(len, forms)), reverse=True)

    def pieces(text: str) -> Iterator[str]:
        lowered, done = text.lower(), 0
        for start in (word.start() for word in _WORD.finditer(text)):
            for length in lengths if start >= done else ():
                long = forms.get(text[start : start + length])
                if long and (end := _FORM_END.match(text, start + length)):
                    yield text[done:start] + ("" if long.lower() in lowered else long)
                    done = end.end()
                    break
        yield text[done:]

    return {text: "".join(pieces(text)).strip() or text for text in texts}
