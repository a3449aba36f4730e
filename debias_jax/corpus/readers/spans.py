"""Turns what a file says about its entities into a record's entities.

It finds out what the file's offsets count, and mends those that miss the mention that they quote.
"""

import bisect
import collections
import dataclasses
import difflib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from debias_jax.corpus import files
from debias_jax.corpus.readers.item import AS_WRITTEN, Fields
from debias_jax.corpus.record import Entity, Record, Span, distinct, longest
from debias_jax.corpus.source import Source
from debias_jax.corpus.splitter import inside_word
from debias_jax.corpus.tags import DROPPED
from debias_jax.errors import InputError

# A mention as its file gives it, with `text` as quoted there (or empty), and its `file:line`.
Mention = tuple[Entity, str]

_CHARACTERS = "characters"
# Tools in JavaScript or Java count an emoji as two, and a browser's text box counts CRLF as one.
_WIDE = "[\U00010000-\U0010ffff]"
_COUNTED_OTHERWISE = {
    "UTF-16 units": re.compile(_WIDE),
    "CRLF as one character": re.compile("\r\n"),
    "UTF-16 units and CRLF as one character": re.compile(f"{_WIDE}|\r\n"),
}
# A quoted mention is looked for within so many characters of its offsets.
_REACH = 200
_LABEL = re.compile(r"(?<=[ -])(?:[a-z]|[ivx]+)$")
_COMPARED = 100

# What ends a cell or, for some reader, a line.
BREAK = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")

RELATIONS = "relations left out"
_OVERLAPS = "overlapping spans left out in favour of the longest"
REPEATS = "repeated spans left out"
# The field that keeps what each listing of a repeated span says, where they differ.
_LISTINGS = "listings"

# The id of a variant, as tmVar writes it, has bars and signs inside.
_VARIANT = re.compile(r"\s*(tmVar:|HGVS:|[a-z]?\|(SUB|DEL|INS|INDEL|DUP|FS|Allele)\|)", re.I)
_BETWEEN_IDS = re.compile(r"[|+]|,(?=\s?[^\s,|]{0,30}\d)")


def quotes(text: str, entity: Entity) -> bool:
    """Whether the text at the offsets is the quoted mention, if any, apart from its spacing."""
    if not entity.text or entity.end - entity.start > 2 * len(entity.text) + 100:
        return not entity.text
    inside = entity.start >= 0 and entity.end <= len(text)
    return inside and text[entity.start : entity.end].split() == entity.text.split()


def concept_ids(field: str) -> tuple[str, ...]:
    """Splits a field of ids. -1, None and a lone hyphen stand for no id."""
    groups = (
        [part] if _VARIANT.match(part) else _BETWEEN_IDS.split(part) for part in field.split(";")
    )
    ids = (part.strip() for group in groups for part in group)
    return tuple(part for part in ids if part not in ("", "-1", "-", "None"))


def as_written(field: str) -> Fields:
    """Keeps a field of ids that says more than their list: D1+D2 is one concept, D1|D2 are two."""
    ids, field = concept_ids(field), field.strip()
    return {AS_WRITTEN: field} if ids and field != "|".join(ids) else {}


def joined_ids(entity: Entity) -> str | None:
    """Joins ids so that they are read back, if that can be done. A variant's id holds bars."""
    ids = entity.concepts
    fields = (str(entity.extra.get(AS_WRITTEN, "|".join(ids))), "|".join(ids), ";".join(ids))
    return next((one for one in fields if concept_ids(one) == ids and not BREAK.search(one)), None)


def as_listed(entities: Iterable[Entity]) -> Iterator[Entity]:
    """Yields each entity as often as its file listed it with different fields of its own."""
    for entity in entities:
        each = entity.extra.get(_LISTINGS)
        if isinstance(each, list) and each and all(_is_listing(one) for one in each):
            for one in each:
                own = {name: value for name, value in one.items() if name != "concepts"}
                yield dataclasses.replace(entity, concepts=tuple(one["concepts"]), extra=own)
        else:
            yield entity


def offset(value: object, where: str) -> int:
    """Returns a character offset, which a spreadsheet may have turned into 5.0 or "5"."""
    if isinstance(value, int | float | str) and re.fullmatch(
        r"\s*-?[0-9]{1,15}(\.0*)?\s*", str(value)
    ):
        return int(float(value))
    raise InputError("an offset is missing or is no whole number. Count characters from 0.", where)


def entities_in(source: Source, text: str, mentions: Sequence[Mention]) -> tuple[Entity, ...]:
    """Checks the mentions against their text, trims them, and applies `--overlaps`."""
    entities, covered = [], 0
    for given, where in _in_characters(source, text, mentions):
        entity = _as_quoted(source, text, given, where)
        start, end = entity.start, entity.end
        if not 0 <= start <= end <= len(text):
            raise InputError(
                f"the span {start} to {end} does not lie in its text of {len(text)} characters. "
                "Count characters from 0, end exclusive.",
                where,
            )
        covered += end - start
        if covered > files.NESTING * max(len(text), 10_000):
            raise InputError(f"spans lie over {files.NESTING} deep. Remove the repeats.", where)
        if not entity.type.strip():
            raise InputError(f"the span {start} to {end} has no type. Give it one.", where)
        mention = text[start:end].strip()
        if not mention:
            source.note("empty spans left out", where)
            continue
        start = text.index(mention[0], start)
        trimmed = dataclasses.replace(
            entity, start=start, end=start + len(mention), type=entity.type.strip(), text=mention
        )
        entities.append((trimmed, where))
    return _longest(source, entities)


def implied_quote(text: str, start: int, end: int, value: str, *, literal: bool) -> bool:
    """Whether a value is the mention that the offsets miss, and not another form of it.

    Args:
        literal: Whether its field's name says that it is a mention. Any other may be a synonym.
    """
    value, cuts_word = value.strip(), not _on_words(text, start, end)
    places = sorted(_places(text, value, start, end)) if value else []
    if not places or not places[0][0]:
        return False
    first, last = places[0][1], places[0][1] + len(value)
    # "5" may be the value of "$5", but "C++" is not that of "C".
    clipped = first <= start < end <= last and not re.search(
        r"\w\w", text[first:start] + text[end:last]
    )
    shifted = last - first == end - start and first < end and start < last
    return literal or cuts_word or clipped or shifted


def best_text(versions: Sequence[str], mentions: Sequence[Mention]) -> str:
    """Returns the first version of a text in which the most mentions are as quoted."""
    return max(
        dict.fromkeys(versions),
        key=lambda text: sum(text[e.start : e.start + len(e.text)] == e.text for e, _ in mentions),
    )


def envelope(
    source: Source, text: str, entity: Entity, parts: Sequence[Span], where: str
) -> Entity:
    """Returns the entity placed from the first of its parts to the last."""
    start, end = min(start for start, _ in parts), max(end for _, end in parts)
    # brat also breaks a mention where its line ends.
    gaps = itertools.pairwise(sorted(parts))
    if any(after - before > 100 or text[before:after].strip() for (_, before), (after, _) in gaps):
        source.note("discontinuous mentions read as one span, from first part to last", where)
        if text.isascii() and len(entity.text) == sum(b - a + 1 for a, b in parts) - 1:
            # The quote joins the parts by spaces, so each can be checked.
            starts = itertools.accumulate((b - a + 1 for a, b in parts), initial=0)
            placed = [
                _as_quoted(source, text, Entity(a, b, "", entity.text[at : at + b - a]), where)
                for (a, b), at in zip(parts, starts, strict=False)
            ]
            start, end = min(part.start for part in placed), max(part.end for part in placed)
        return dataclasses.replace(entity, start=start, end=end, text="")
    return dataclasses.replace(entity, start=start, end=end)


def with_overlaps(source: Source, record: Record, entities: Iterable[Entity]) -> Record:
    """Gives a record these entities, already placed in it, or those that `--overlaps` keeps."""
    return record.with_entities(_longest(source, [(entity, record.origin) for entity in entities]))


def _as_quoted(source: Source, text: str, entity: Entity, where: str) -> Entity:
    """Moves an entity to the mention that it quotes, unless the quote only spells it otherwise."""
    start, end, quote = entity.start, entity.end, entity.text.strip()
    if not quote or end > len(text) + len(quote) or quotes(text, entity):
        return entity
    given = text[max(start, 0) : max(min(end, start + _COMPARED), 0)]
    places = sorted(_places(text, quote, start, end))
    touches = places and places[0][1] <= end and start <= places[0][1] + len(quote)
    # Where the quote itself stands near, a span that is merely like it is another mention.
    alike = _transcribes(given, quote) if places else _respelt(text, entity, given)
    if alike and not (touches and places[0][0]):
        source.note("mentions that their quote spells otherwise, kept as the text has them", where)
        return entity
    if not places or (len(places) > 1 and places[1][0] < 2 * places[0][0]):
        raise InputError(
            f"the span {start} to {end} holds {given!r}, but its quote {quote[:_COMPARED]!r} "
            f"stands {'more than once' if places else 'nowhere'} near there. Mend the offsets or "
            "the quote. Count characters from 0, end exclusive.",
            where,
        )
    source.note("spans moved to the mention that they quote", where)
    return dataclasses.replace(entity, start=places[0][1], end=places[0][1] + len(quote))


def _places(text: str, quote: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields how far off each place of the quote is, and where it starts."""
    first = max(start - _REACH, 0)
    around, wanted = _folded(text[first : max(start + len(quote) + _REACH, 0)]), _folded(quote)
    at = -1
    while (at := around.find(wanted, at + 1)) >= 0:
        begin, stop = first + at, first + at + len(quote)
        # Part of a word is a mention only where the offsets all but say so.
        if max(abs(begin - start), abs(stop - end)) <= 1 or _on_words(text, begin, stop):
            yield abs(begin - start) + abs(stop - end), begin


def _folded(text: str) -> str:
    """Hides case and the kind of space, and keeps each character in its place."""
    return re.sub(r"\s", " ", text.replace("İ", "i").lower())


def _transcribes(one: str, other: str) -> bool:
    """Whether they differ only in case, in punctuation, or as β does from b and beta."""
    plain, fancy = sorted(
        (re.sub(r"[^\w+]", "", _folded(each[:_COMPARED])) for each in (one, other)),
        key=lambda each: not each.isascii(),
    )
    pattern = ""
    for char in fancy:
        name = re.search(r"LETTER (\w+)", "" if char.isascii() else unicodedata.name(char, ""))
        pattern += f"(?:{char}|{name[1]}|{name[1][0]}e?)" if name else re.escape(char)
    return bool(one.strip() and re.fullmatch(pattern, plain, re.IGNORECASE))


def _respelt(text: str, entity: Entity, given: str) -> bool:
    """Corpora quote β as b or beta, and drop quotation marks. A number is never spelling."""
    ours, theirs = (re.sub(r"[\W_]", "", _folded(one)) for one in (given, entity.text[:_COMPARED]))
    if ours == theirs:
        return bool(given.strip())
    if not _on_words(text, entity.start, entity.end):
        return False
    if given.isascii() and entity.text.isascii() and _differ_in_label(given, entity.text):
        return False
    if given.isascii() and re.findall("[0-9]", ours) != re.findall("[0-9]", theirs):
        return False
    transcribed = (
        ours.isascii() != theirs.isascii() and len(min(ours, theirs, key=str.isascii)) == 1
    )
    return transcribed or difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.5


def _differ_in_label(one: str, other: str) -> bool:
    """Whether both end in a letter or a Roman numeral, as hepatitis A does, but not in the same."""
    first, second = (_LABEL.search(_folded(each[-_COMPARED:]).strip()) for each in (one, other))
    return bool(first and second and first[0] != second[0])


def _in_characters(source: Source, text: str, mentions: Sequence[Mention]) -> Sequence[Mention]:
    """Moves the mentions by the way of counting that fits most of the file's mentions so far."""
    if not mentions or (text.isascii() and "\r\n" not in text):
        return mentions
    given = [entity for entity, _ in mentions]
    readings = {_CHARACTERS: given}
    readings |= {name: _moved(text, given, odd) for name, odd in _COUNTED_OTHERWISE.items()}
    fits = {name: [_fits(text, entity) for entity in moved] for name, moved in readings.items()}
    source.countings.update({name: sum(fit) for name, fit in fits.items()})
    ranked = sorted(readings, key=lambda name: -source.countings[name])
    rivals = [
        name
        for name in ranked[1:]
        if source.countings[name] == source.countings[ranked[0]]
        or sum(fits[name]) > sum(fits[ranked[0]])
    ]
    placed = []
    for index, (entity, where) in enumerate(mentions):
        name = ranked[0]
        if entity.text:
            # A quote settles it, even where a model and a person counted differently.
            order = sorted(ranked, key=lambda name: (not fits[name][index], -sum(fits[name])))
            name = next((n for n in order if quotes(text, readings[n][index])), _CHARACTERS)
        elif rival := next((n for n in rivals if readings[n][index] != readings[name][index]), ""):
            source.note(f"spans read as counting {name}, which may count {rival}", where)
        if readings[name][index] != entity:
            source.note(f"spans whose offsets counted {name} and were repaired", where)
        placed.append((readings[name][index], where))
    return placed


def _moved(text: str, entities: list[Entity], odd: re.Pattern[str]) -> list[Entity]:
    """Returns the entities as they lie if `odd` matches what their offsets count otherwise."""
    ends, surplus = [], [0]
    for match in odd.finditer(text):
        surplus.append(surplus[-1] + (-1 if match[0] == "\r\n" else 1))
        ends.append(match.end() + surplus[-1])
    if not ends:
        return entities

    def place(offset: int) -> int:
        return offset - surplus[bisect.bisect_right(ends, offset)]

    return [dataclasses.replace(e, start=place(e.start), end=place(e.end)) for e in entities]


def _fits(text: str, entity: Entity) -> bool:
    """Whether the span is exactly its quote or, if it has none, lies on whole words."""
    start, end = entity.start, entity.end
    if entity.text:
        return (
            start >= 0 and end - start == len(entity.text) and text.startswith(entity.text, start)
        )
    return _on_words(text, start, end)


def _on_words(text: str, start: int, end: int) -> bool:
    """Whether a span lies in the text, and starts and ends where words do."""
    if not 0 <= start < end <= len(text):
        return False
    padded = text[start].isspace() or text[end - 1].isspace()
    return not (padded or inside_word(text, start) or inside_word(text, end))


def _longest(source: Source, mentions: list[Mention]) -> tuple[Entity, ...]:
    # A type that --type_map drops must not push out one that stays.
    source.types.update(entity.type for entity, _ in mentions)
    mentions = [mention for mention in mentions if source.type_map.get(mention[0].type) != DROPPED]
    ordered = sorted((entity for entity, _ in mentions), key=lambda entity: entity.start)
    keep = source.options.overlaps == "keep"
    kept = distinct(ordered) if keep else longest(ordered)
    if len(kept) == len(ordered):
        return kept
    listings: dict[tuple[int, int, str], list[Entity]] = collections.defaultdict(list)
    for entity in ordered:
        listings[entity.start, entity.end, entity.type].append(entity)
    merged = {(e.start, e.end, e.type): _merged(listings[e.start, e.end, e.type]) for e in kept}
    chosen = set(map(id, kept))
    for entity, where in mentions:
        same = merged.get((entity.start, entity.end, entity.type))
        if id(entity) not in chosen and not (same and _LISTINGS in same.extra):
            source.note(REPEATS if keep else _OVERLAPS, where)
    return tuple(merged.values())


def _merged(listings: Sequence[Entity]) -> Entity:
    """Some files list a mention once for each of its ids, or for each annotator's view of it."""
    first = listings[0]
    ids = tuple(dict.fromkeys(one for entity in listings for one in entity.concepts))
    if all(entity.extra == first.extra for entity in listings):
        return dataclasses.replace(first, concepts=ids)
    each = [{**entity.extra, "concepts": list(entity.concepts)} for entity in listings]
    return dataclasses.replace(first, concepts=ids, extra={**first.extra, _LISTINGS: each})


def _is_listing(value: object) -> bool:
    ids = value.get("concepts") if isinstance(value, dict) else None
    return isinstance(ids, list) and all(isinstance(one, str) for one in ids)
