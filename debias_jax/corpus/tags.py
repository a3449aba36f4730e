"""Turns tags of any scheme into spans and spans into BIO tags, and maps their types."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from debias_jax.corpus.record import (
    REJECTED_SPANS,
    UNTYPED,
    Entity,
    Record,
    Span,
    as_spans,
    distinct,
    longest,
    words_touched,
)
from debias_jax.errors import InputError

_PREFIXED = re.compile(r"(?P<role>[BIESLUM])(?:[-_](?P<type>\S.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<type>\w[\w.]+)[-_](?P<role>[BIES])")
# A run of tags is no tag with a long type.
_SECOND_TAG = re.compile(r"[\s,;|](O([\s,;|]|$)|[BIESLU]-)")
# BILOU and BMES are IOBES under other letters.
_ROLES = {"L": "E", "U": "S", "M": "I"}

# What `--type_map` maps a type to, to drop it.
DROPPED = "O"


@functools.lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str] | None:
    """Returns a tag's role (O, B, I, E or S) and its type, or None if it is no tag."""
    if tag in ("O", "o"):
        return "O", ""
    match = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    if not match or _SECOND_TAG.search(tag):
        return None
    role = match["role"].upper()
    return _ROLES.get(role, role), match["type"] or UNTYPED


def checked_tag(tag: str, labels: Sequence[str], where: str | None, *, io: bool = False) -> str:
    """Returns a tag that `split_tag` knows, for an integer too, and with `io` for a bare type."""
    if re.fullmatch(r"-?[0-9]{1,9}", tag):
        if not 0 <= int(tag) < len(labels):
            given = f"--labels names only 0 to {len(labels) - 1}" if labels else "it has no name"
            raise InputError(
                f"the tag {tag} is an integer, and {given}. List every tag in order, as in "
                "--labels=O,B-PER,I-PER.",
                where,
            )
        tag = labels[int(tag)]
    if io and is_type_name(tag):
        return f"I-{tag}"
    if split_tag(tag) is None:
        raise _unknown(tag, where)
    return tag


def is_type_name(tag: str) -> bool:
    """Whether this may be a type that stands for its own tag, as PERSON does in the IO scheme."""
    return bool(re.fullmatch(r"[^\W\d_]{2}[\w./-]*", tag)) and split_tag(tag) is None


def is_io_scheme(tags: Sequence[str]) -> bool:
    """Whether some types stand for their own tags, and no tag has a prefix."""
    distinct = set(tags)
    roles = {parts[0] for parts in map(split_tag, distinct) if parts}
    return roles <= {"O"} and any(map(is_type_name, distinct))


def closes_entities(tags: Sequence[str]) -> bool:
    """Whether the tags are of a scheme that marks an entity's end: IOBES or BILOU."""
    return any((split_tag(tag) or "O")[0] in "ES" for tag in set(tags))


def find_spans(
    tags: Sequence[str], *, strict: bool = False, closed: bool = False
) -> list[tuple[int, int, str]]:
    """Returns each entity's first word, the word after its last, and its type.

    By default any tag that cannot continue an entity opens one, as in conlleval. With `strict`,
    only well-formed runs count, as in seqeval's strict mode: of IOBES if the scheme is `closed`,
    which `closes_entities` tells from the whole file, else of IOB2.
    """
    spans = []
    start, kind, opener, last = 0, "", "O", "O"
    for index, tag in enumerate([*tags, "O"]):
        if (parts := split_tag(tag)) is None:
            raise _unknown(tag, None)
        role, name = parts
        if not (role in "IE" and last in "BI" and name == kind):
            well_formed = opener in "BS" and (last in "ES" or not closed)
            if opener != "O" and (well_formed or not strict):
                spans.append((start, index, kind))
            start, kind, opener = index, name, role
        last = role
    return spans


def covered_words(words: Sequence[Span], entities: Iterable[Entity]) -> list[tuple[Entity, range]]:
    """Pairs entities, given in order, with the words that they touch, each word at most once.

    Of entities that overlap only the longest is paired, and a shared word goes to the first entity.
    """
    covered, free = [], 0
    for entity in longest(tuple(entities)):
        touched = words_touched(words, entity.start, entity.end)
        first, free = max(free, touched.start), max(free, touched.stop)
        covered.append((entity, range(first, free)))
    return covered


def bio_tags(words: Sequence[Span], entities: Iterable[Entity]) -> list[str]:
    """Returns IOB2 tags of the longest spans. One that ends inside a word takes the whole word."""
    tags = ["O"] * len(words)
    for entity, indices in covered_words(words, entities):
        for index in indices:
            tags[index] = f"{'B' if index == indices.start else 'I'}-{entity.type}"
    return tags


def parse_type_map(items: Sequence[str]) -> dict[str, str]:
    """Turns items of the form OLD=NEW into a mapping."""
    mapping: dict[str, str] = {}
    for item in items:
        old, _, new = (part.strip() for part in item.partition("="))
        if not old or not new or "=" in new:
            raise InputError(
                f"--type_map has the item {item!r}. Write OLD=NEW, or OLD=O to drop a type."
            )
        if mapping.setdefault(old, new) != new:
            raise InputError(f"--type_map maps {old} to both {mapping[old]} and {new}. Keep one.")
    return mapping


def map_types(record: Record, mapping: Mapping[str, str]) -> Record:
    """Returns the record with each type mapped once, and without the types mapped to O."""
    if mapping and (labelled := record.labelled_types):
        record = record.with_labelled_types({mapping.get(t, t) for t in labelled} - {DROPPED})
    if mapping and (rejected := record.rejected_spans):
        spans = as_spans(dataclasses.replace(e, type=mapping.get(e.type, e.type)) for e in rejected)
        record = dataclasses.replace(record, extra={**record.extra, REJECTED_SPANS: spans})
    if not any(entity.type in mapping for entity in record.entities):
        return record
    mapped = [
        dataclasses.replace(entity, type=mapping.get(entity.type, entity.type))
        for entity in record.entities
        if mapping.get(entity.type) != DROPPED
    ]
    # Two types on one span may have become the same.
    return record.with_entities(distinct(mapped))


def _unknown(tag: str, where: str | None) -> InputError:
    if _SECOND_TAG.search(tag):
        return InputError(
            f"{tag[:40]!r} is several tags. Give one word a row or, for a sentence a row, the "
            "header text,tags.",
            where,
        )
    return InputError(
        f"the tag {tag[:40]!r} has an unknown prefix. Use O, or one of B, I, E, S, L, U and a "
        "hyphen before the type.",
        where,
    )
