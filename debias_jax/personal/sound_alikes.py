"""Finds the words that sound like a listed name, so that a misheard name is masked too."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from debias_jax.personal.entry import Entry, Hit
from debias_jax.personal.ordinary import is_ordinary
from debias_jax.personal.people import is_given_name, short_title
from debias_jax.personal.sounds import outlines, sounds_of
from debias_jax.personal.spelling import Gap, Piece, pieces

_LONGEST_NAME = 4
# Shorter words are mostly abbreviations, which are spelt out and not read.
_SHORTEST_WORD = 3
_MOST_KEYS = 64


class SoundAlikes:
    """An index of entries by the outlines of their names. The caller keeps threads apart."""

    def __init__(self) -> None:
        self._names: dict[str, dict[int, Entry]] = collections.defaultdict(dict)

    def add(self, entry: Entry) -> None:
        """Indexes the entry."""
        for key in _keys_of(entry):
            self._names[key][id(entry)] = entry

    def remove(self, entry: Entry) -> None:
        """Forgets an entry that was added."""
        for key in _keys_of(entry):
            del self._names[key][id(entry)]
            if not self._names[key]:
                del self._names[key]

    def find(self, text: str, spelt: Sequence[Hit]) -> list[Hit]:
        """Returns the spelt hits and the sound-alikes. One may take in a hit, but not cut it."""
        parts = pieces(text)
        starts = [piece.start for piece in parts]
        # The pieces that each spelt hit covers.
        held = {
            bisect.bisect_left(starts, hit.start): (bisect.bisect_left(starts, hit.end), hit)
            for hit in spelt
        }
        inside = {at for first, (stop, _) in held.items() for at in range(first + 1, stop)}
        ends = {stop: hit.end for stop, hit in held.values()}
        hits, first = [], 0
        while first < len(parts):
            stop, hit = held.get(first, (first, None))
            for end in range(min(first + _LONGEST_NAME, len(parts)), stop, -1):
                if end not in inside and (entries := self._like(parts, first, end)):
                    start = hit.start if hit else starts[first]
                    stop, hit = end, Hit(start, ends.get(end, parts[end - 1].end), entries, False)
                    break
            hits += [hit] if hit else []
            first = max(stop, first + 1)
        return hits

    def _like(self, parts: Sequence[Piece], first: int, stop: int) -> tuple[Entry, ...]:
        run = parts[first:stop]
        if any(piece.clitic for piece in run) or any(p.gap is Gap.STOP for p in run[1:]):
            return ()
        if any(after.clitic and after.folded == "t" for after in parts[stop : stop + 1]):
            return ()
        words = [piece.folded for piece in run]
        if any(len(word) >= _SHORTEST_WORD and not is_ordinary(word) for word in words):
            keys = list(_keys(words))
            if len(words) == 1 and words[0].endswith("s") and not self._under(keys):
                keys = list(_keys([words[0][:-1]]))
            return self._under(keys)
        # "mark" may be Marc, if it is said in just that way. "to" is never Tu.
        if len(words) == 1 and is_given_name(words[0]):
            return self._under([f"={sound}" for sound in sounds_of(words[0])])
        return ()

    def _under(self, keys: Sequence[str]) -> tuple[Entry, ...]:
        found: dict[int, Entry] = {}
        for key in keys:
            found |= self._names.get(key, {})
        return tuple(found.values())


def _keys_of(entry: Entry) -> set[str]:
    keys: set[str] = set()
    for name in entry.names:
        words = [piece.folded for piece in pieces(name)]
        if 0 < len(words) <= _LONGEST_NAME:
            keys.update(_keys(words))
        if len(words) == 1:
            keys.update(f"={sound}" for sound in sounds_of(words[0]))
    return keys


def _keys(words: Sequence[str]) -> Iterator[str]:
    ways = itertools.product(*(sorted(outlines(short_title(word))) for word in words))
    return map(" ".join, itertools.islice(ways, _MOST_KEYS))
