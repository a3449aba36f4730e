"""Finds listed names in a text, at a cost that does not depend on the length of the list.

A name's key is the sum of its stems' hashes: one number, whatever the order of its words. Keys only
propose names, which are then compared in full, so no hit depends on a hash.
"""

import bisect
import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from debias_jax.corpus.splitter import composed
from debias_jax.lexicon.english import is_ordinary
from debias_jax.lexicon.entry import Entry
from debias_jax.lexicon.features import Part, Tally, Vocabulary, is_common
from debias_jax.lexicon.flat import REACH
from debias_jax.lexicon.normalise import (
    ABBREVIATIONS,
    SPACED,
    Cut,
    cut,
    fold,
    hash_of,
    is_acronym,
    is_plural_acronym,
    key_of_stems,
    stems_of,
)
from debias_jax.lexicon.stored import Stored

_CACHED_KEYS = 1 << 15
# A hit of this weight is an entity, where no model has a say.
_ENOUGH = 0.5

_PARTING = re.compile("[,;!?，；、]")
# Running text also parts words by tabs, paragraphs, brackets, a masked name or a full stop.
_BREAK = regex.compile(r"[\t\u2029\ufffc:•|。]|(?<=\s)[(\[]|\n\s*\n|(?P<stop>\.[^\w\s.]*\s)")
_SENTENCE_END = regex.compile(r"[.!?:。\n\t•]")
_SIGNS = re.compile(r"\(?([+#±]*)")
_LEADING_SIGN, _TRAILING_SIGN = re.compile(r"[+±]|\(-\)"), re.compile(r"\(?[-+#±]")
_PLAIN_SIGNS = str.maketrans("⁺＋♯＃⁻−–", "++##---", "\u00ad")
# The signs that make another name of the one before them, unlike that of "aspirin+heparin".
_SIGNED = regex.compile(r"(?: ?\+){2}|[+⁺＋](?![\p{L}\p{N}])|\(\+\)|(?<=\b\p{L})[#♯]|(?<=\d)⁺")
# These offsets lie inside a word or a number: "CD|4", "Don|'t", "we'|ll", "1|.5" and "1.|5".
_JOINED = regex.compile(
    rf"(?<=[{SPACED}\p{{M}}])[\p{{Cf}}--\u200b]*+{SPACED}|(?<=n|N)['’][tT]\b"
    r"|(?<=\p{L}['’])(?i:t|d|m|ll|re|ve)\b|(?<=\d)[.,]\d|(?<=\d[.,])\d",
    regex.V1,
)
# After other small words, "I" is seldom a numeral: "the channel I watch".
_NUMBERED = frozenset({"type", "class", "grade", "stage", "phase", "factor", "complex", "group"})


@dataclasses.dataclass(frozen=True, slots=True)
class WordHit:
    """The words from `first` up to `stop`, which is exclusive, spell a listed name.

    Attributes:
        types: The types under which the name is listed, sorted.
        weight: From 0 to 1, how far the spelling suggests that the name is meant.
        exact: The words are the name's, in its order. Only case and punctuation may differ.
        cased: The words have the name's capitals, and it has some.
        acronym: The name is a short one in capitals.
    """

    first: int
    stop: int
    types: tuple[str, ...]
    weight: float = 1.0
    exact: bool = True
    cased: bool = False
    acronym: bool = False


class Sighting(NamedTuple):
    """Characters of a running text that are sure enough to be a listed name, with no model.

    Attributes:
        chancy: A long list may hold the name by chance, so it needs the text's support.
    """

    start: int
    end: int
    type: str
    weight: float
    chancy: bool = False


class _Fit(NamedTuple):
    """How some runs spell a name. The flags that `WordHit` has too mean the same.

    Attributes:
        weights: Inside a sentence, and at its start.
        alone: The same where no model has a say. A name that is spelt as listed weighs enough.
    """

    form: "_Form"
    weights: tuple[float, float]
    alone: tuple[float, float]
    exact: bool
    cased: bool
    chancy: bool


class _Form:
    """One listed name under one type, ready to be compared with runs of a text."""

    def __init__(self, name: Cut, type: str) -> None:
        self.type, self.stems = type, name.stems
        self.runs, self.gaps = name.parts[1::2], name.parts[2:-1:2]
        self.lead, self.tail = _signs_alike(name.parts[0]), _signs_alike(name.parts[-1])
        self.spelling = composed("".join(self.runs))
        self.acronym = is_acronym(self.runs)
        self.uncommon = len("".join(itertools.filterfalse(is_common, self.stems)))

    def fit(self, text: Cut, names: Vocabulary) -> _Fit | None:
        """Weighs runs against the other names of the type, if they spell this one."""
        runs, gaps = text.parts[1::2], text.parts[2:-1:2]
        spelling = composed("".join(runs))
        exact, capitals = spelling.lower() == self.spelling.lower(), spelling != spelling.lower()
        # Most hits differ from their name only in a first capital, and need no closer look.
        same = gaps == self.gaps and text.stems == self.stems and spelling[1:] == self.spelling[1:]
        if not same and not self._is_spelt(text.stems, runs, gaps):
            return None
        share = 1.0 if exact else 0.5 if len(spelling) < 5 else 0.9
        # A sentence's first word has its capital anyway.
        later = spelling[1:] != spelling[1:].lower()
        inside = share * self._weight(runs, capitals, names.noise)
        first = inside if later == capitals else share * self._weight(runs, False, names.noise)
        weights, cased = (inside, first), capitals and spelling == self.spelling
        alone, chancy = weights, names.is_crowded(self.spelling)
        if not same and (self._is_broken(runs, gaps) or self._has_pronoun(runs)):
            alone = 0.0, 0.0
        elif first < _ENOUGH and (exact or self.uncommon) and self._is_meant(runs, names):
            # "Will" may open a question, and "A" any sentence.
            opener = self.spelling.istitle() and len(runs) == 1 and not (self.uncommon or self.tail)
            alone = max(inside, _ENOUGH), first if opener else _ENOUGH
            chancy = chancy or (names.is_long and not capitals)
        elif names.is_long and len(runs) == 1 and self.spelling.isupper() and not later:
            chancy = chancy or is_ordinary(spelling)
        return _Fit(self, weights, alone, exact, cased, chancy)

    def edges(self, before: str, after: str) -> tuple[int, int] | None:
        """Returns how much of the gaps around a fit is the name's own, as the "!" of "Yahoo!" is.

        Returns None if they lack the name's signs, as "C" lacks those of "C++".
        """
        if not self.lead and not self.tail:
            return 0, 0
        lead, lead_whole = _shared(before[::-1], self.lead[::-1])
        tail, tail_whole = _shared(after, self.tail)
        if not lead_whole and _LEADING_SIGN.search(self.lead):
            return None
        return (lead, tail) if tail_whole or not _TRAILING_SIGN.match(self.tail) else None

    def _is_spelt(self, stems: list[str], runs: list[str], gaps: list[str]) -> bool:
        """A name with a comma may come in any order."""
        parted = _PARTING.search("".join(gaps))
        ours = zip(self.stems, self.runs, [*self.gaps, ""], strict=True)
        theirs = zip(stems, runs, [*gaps, ""], strict=True)
        if stems == self.stems:
            if parted and any(map(_parts_only_there, gaps, self.gaps)):
                return False
            return all(map(_same_run, ours, theirs))
        if parted or len(stems) != len(self.stems) or not _PARTING.search("".join(self.gaps)):
            return False
        return all(map(_same_run, sorted(ours), sorted(theirs)))

    def _weight(self, runs: list[str], marked: bool, noise: float) -> float:
        length = sum(map(len, runs))
        if self.acronym and is_acronym(runs):
            return (1.0 if self.uncommon else 0.6) * (1 - noise / 2)
        if self.acronym:
            # A longer one may be a plain word from a list in capitals.
            return 0.4 * (1 - noise) if self.uncommon and length >= 5 else 0.05
        if not self.uncommon:
            return (0.5 if marked and length > 1 else 0.1) * (1 - noise)
        # The longer a name, the less likely it is to be an ordinary phrase too.
        chance = min(max((20 - self.uncommon) / 12, 0.3), 1.0)
        return 1 - noise * chance * (0.8 if marked else 1.0)

    def _is_meant(self, runs: list[str], names: Vocabulary) -> bool:
        """Says whether runs have the name's capitals, or could mean nothing else without them."""
        if self.tail[:1] in ("+", "#"):
            return True
        if not self.acronym:
            pairs = zip(runs, self.runs, strict=False)
            return all(run[0].isupper() or not own[0].isupper() for run, own in pairs)
        word = "".join(runs)
        telling = self.uncommon > 2 and (names.is_in_capitals or not is_ordinary(word))
        return telling or is_acronym(runs)

    def _is_broken(self, runs: list[str], gaps: list[str]) -> bool:
        """Says whether running text parts the runs where the name has no such mark."""
        marks, inside = "".join(self.gaps), "".join(gaps)
        if not inside.strip(" -"):
            return False
        for run, gap, following in zip(runs, gaps, runs[1:], strict=False):
            for found in _BREAK.finditer(gap):
                short = len(run) == 1 or run.lower() in ABBREVIATIONS or following.islower()
                if found[0][0] not in marks and not (found["stop"] and short):
                    return True
        return inside.count(")") > inside.count("(") and ")" not in marks

    def _has_pronoun(self, runs: list[str]) -> bool:
        """Says whether the "I" that stands for the name's 1 is more likely the pronoun."""
        if "1" not in self.runs:
            return False
        before = runs[-2] if len(runs) > 1 else ""
        numbered = before.lower() in _NUMBERED or before[1:] != before[1:].lower()
        last = runs[-1] == "i" or (runs[-1] == "I" and not before[:1].isupper())
        return runs[0] in ("I", "i") or (last and not numbered)


class _Cache(dict[str, int]):
    """It is read for each word of a text, which takes `lru_cache` twice as long."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function

    def __missing__(self, stem: str) -> int:
        if len(self) >= 2 * _CACHED_KEYS:
            self.clear()
        return self.setdefault(stem, self._function(stem))


class Index:
    """Entries by their names, on top of any that are stored. The caller keeps threads apart."""

    def __init__(self, stored: Stored | None = None) -> None:
        self._stored, self._maybe = stored, b"\0" if stored is None else stored.maybe
        # Most keys have one entry, and a list for each would double the memory.
        self._entries: dict[int, Entry | list[Entry]] = {}
        # For each stem, the most runs in a name that holds it. Removals leave it too high.
        self._reach = Tally(None if stored is None else functools.partial(stored.count, REACH))
        self._reaches, self._hashes = _Cache(self._reach.__getitem__), _Cache(hash_of)
        self._names = collections.defaultdict[str, Vocabulary](Vocabulary)
        self._names.update({} if stored is None else stored.vocabularies())
        self._forms: dict[int, list[_Form]] = {}
        self._fits: dict[str, list[_Fit]] = {}
        self._parts: dict[str, Part] = {}

    def add(self, entry: Entry) -> bool:
        """Indexes the entry, and says whether any of its names has a letter or digit to find."""
        findable, reach = False, self._reach
        for stems in self._count(entry, 1):
            findable, key, size = True, key_of_stems(stems), len(stems)
            for stem in stems:
                if reach[stem] < size:
                    reach[stem] = size
                    self._reaches.pop(stem, None)
            known = self._entries.setdefault(key, entry)
            if known is entry:
                continue
            if not isinstance(known, list):
                self._entries[key] = [known, entry]
            elif known[-1] is not entry:
                known.append(entry)
        return findable

    def remove(self, leaving: Sequence[Entry]) -> None:
        """Forgets entries. The stored list must itself pass over those that are its own."""
        gone = set(map(id, leaving))
        for key in {key_of_stems(stems) for entry in leaving for stems in self._count(entry, -1)}:
            if others := [other for other in self._added(key) if id(other) not in gone]:
                self._entries[key] = others
            else:
                self._entries.pop(key, None)

    def entries(self, name: str) -> list[Entry]:
        """Returns the entries that may have this name."""
        key = key_of_stems(stems_of(name))
        return [*(() if self._stored is None else self._stored.with_key(key)), *self._added(key)]

    def holds(self, name: str) -> bool:
        """Says whether the whole of this text would be a hit."""
        parts, stems = whole = cut(name)
        fits = self._fitting(whole, 0, len(stems)) if self._has(key_of_stems(stems)) else []
        return any(fit.form.edges(parts[0], parts[-1]) for fit in fits)

    def hits(self, words: Sequence[str]) -> list[WordHit]:
        """Returns every hit, from left to right, with each type that fits it about as well."""
        text, hits = " ".join(words), []
        starts = [0, *itertools.accumulate(len(word) + 1 for word in words)]
        for (start, end), before, after, fits in self._found(text):
            first, stop = bisect.bisect(starts, start) - 1, bisect.bisect(starts, end)
            whole = len(before) >= start - starts[first] and len(after) >= starts[stop] - 1 - end
            found = []
            for form, weights, _, exact, cased, _ in fits:
                if edges := form.edges(before, after):
                    wider = first, stop
                    if any(edges):
                        opening = bisect.bisect_left(starts, start - edges[0])
                        closing = bisect.bisect(starts, end + edges[1] + 1) - 1
                        wider = min(first, opening), max(stop, closing)
                    signed = after != " " and _SIGNED.match(text, end + edges[1])
                    weight = weights[wider[0] == 0] * (1.0 if whole and not signed else 0.25)
                    found.append(WordHit(*wider, (form.type,), weight, exact, cased, form.acronym))
            if len(found) > 1:
                best = max(found, key=lambda hit: (hit.weight, hit.cased, hit.stop - hit.first))
                near = {hit.types[0] for hit in found if hit.weight >= best.weight / 2}
                types = tuple(sorted(near))
                found = [best if types == best.types else dataclasses.replace(best, types=types)]
            hits += found
        return hits

    def sightings(self, text: str) -> list[Sighting]:
        """Returns the sure hits in a running text. They may overlap, and each has one type."""
        found = []
        for (start, end), before, after, fits in self._found(text):
            opens = before != " " and (len(before) == start or bool(_SENTENCE_END.search(before)))
            for form, _, alone, _, _, chancy in fits:
                if alone[opens] < _ENOUGH:
                    continue
                edges = form.edges(before, after)
                if not edges or (before != " " and _JOINED.match(text, start)):
                    continue
                stop = end + edges[1]
                if after[:1] == ")" and not edges[1]:
                    # MEDLINE writes "vitamin B(12)".
                    stop += text.count("(", start, end) > text.count(")", start, end)
                if after == " " or not (_JOINED.match(text, end) or _SIGNED.match(text, stop)):
                    found.append(Sighting(start - edges[0], stop, form.type, alone[opens], chancy))
        return found

    def parts(self, words: Sequence[str]) -> list[Part]:
        """Returns what the names say about each word."""
        if len(self._parts) >= _CACHED_KEYS:
            self._parts.clear()
        known = self._parts
        return [
            known[word] if word in known else known.setdefault(word, self._part(word))
            for word in words
        ]

    def _found(self, text: str) -> Iterator[tuple[tuple[int, int], str, str, list[_Fit]]]:
        """Yields the span of all runs that spell names, the gaps around it, and the fits."""
        parts, stems = whole = cut(text)
        reaches = [*map(self._reaches.__getitem__, stems), 0]
        hashes, entries = list(map(self._hashes.__getitem__, stems)), self._entries
        maybe, bits = self._maybe, len(self._maybe) - 1
        offset = counted = 0
        for first in itertools.compress(itertools.count(), reaches):
            key, stop, limit = 0, first, first + reaches[first]
            while stop < limit:
                key += hashes[stop]
                stop += 1
                if (key in entries or (bits and maybe[key & bits] and self._has(key))) and (
                    fits := self._fitting(whole, first, stop)
                ):
                    offset += len("".join(parts[counted : 2 * first + 1]))
                    counted = 2 * first + 1
                    end = offset + len("".join(parts[counted : 2 * stop]))
                    yield (offset, end), parts[2 * first], parts[2 * stop], fits
                if first + reaches[stop] < limit:
                    limit = first + reaches[stop]

    def _fitting(self, text: Cut, first: int, stop: int) -> list[_Fit]:
        """Returns the names that these runs spell, those with the same capitals first."""
        parts = text.parts[2 * first + 1 : 2 * stop]
        spelling = "".join(parts)
        if (fits := self._fits.get(spelling)) is None:
            if len(self._fits) >= _CACHED_KEYS:
                self._fits.clear()
                self._forms.clear()
            own = Cut(["", *parts, ""], text.stems[first:stop])
            fits = self._fits[spelling] = [
                fit
                for form in self._forms_of(key_of_stems(own.stems))
                if (fit := form.fit(own, self._names[form.type]))
            ]
            letters = "".join(parts[::2])
            fits.sort(key=lambda fit: fit.form.spelling != letters)
        return fits

    def _has(self, key: int) -> bool:
        return key in self._entries or (self._stored is not None and self._stored.has_key(key))

    def _added(self, key: int) -> list[Entry]:
        known = self._entries.get(key, [])
        return known if isinstance(known, list) else [known]

    def _forms_of(self, key: int) -> list[_Form]:
        if key not in self._forms:
            names = {(name, one.type) for one in self._added(key) for name in one.names}
            names.update(() if self._stored is None else self._stored.names_with_key(key))
            cuts = [(cut(name), type) for name, type in sorted(names)]
            self._forms[key] = [
                _Form(*pair) for pair in cuts if key_of_stems(pair[0].stems) == key != 0
            ]
        return self._forms[key]

    def _part(self, word: str) -> Part:
        stems = list(itertools.filterfalse(is_common, stems_of(word)))
        likenesses = {type: names.likeness(stems) for type, names in self._names.items() if stems}
        return {type: likeness for type, likeness in likenesses.items() if any(likeness)}

    def _count(self, entry: Entry, change: int) -> list[list[str]]:
        """Counts an entry's words in or out, and returns the stems of each name."""
        if self._forms or self._parts:
            self._forms, self._fits, self._parts = {}, {}, {}
        known, names = self._names[entry.type], []
        for name in (entry.name, *entry.aliases):
            if stems := stems_of(name):
                known.count(name, stems, change)
                names.append(stems)
        return names


def _same_run(ours: tuple[str, str, str], theirs: tuple[str, str, str]) -> bool:
    """Compares stems, runs and the gaps after them. Stems alone take "SAR" for "SARS"."""
    (stem, one, gap), (other_stem, other, other_gap) = ours, theirs
    if stem != other_stem or (gap != other_gap and _inner_signs(gap) != _inner_signs(other_gap)):
        return False
    if one[1:] == other[1:]:
        return True
    for run, rest in (one, other), (other, one):
        if len(run) <= 5 and run.isupper() and run[-1] == "S":
            return fold(run) == fold(rest) and not is_plural_acronym(rest)
    # Only a plural leaves it open whether the word ends in e: "Julie" is not "July".
    endings = {fold(one)[-1], fold(other)[-1]}
    return len(endings) == 1 or "e" not in endings or "s" in endings


def _parts_only_there(gap: str, listed: str) -> bool:
    return bool(_PARTING.search(gap)) and not _PARTING.search(listed)


def _signs_alike(gap: str) -> str:
    return gap and "".join(gap.split()).translate(_PLAIN_SIGNS)


def _inner_signs(gap: str) -> str:
    return gap.strip(" ,") and _SIGNS.findall(_signs_alike(gap))[0]


def _shared(gap: str, edge: str) -> tuple[int, bool]:
    """Returns how many of a gap's characters spell the start of an edge, and whether all of it."""
    length = 0
    for at, character in enumerate(gap if edge else ""):
        if sign := _signs_alike(character):
            if not edge.startswith(sign):
                break
            length, edge = at + 1, edge[1:]
    return length, not edge
