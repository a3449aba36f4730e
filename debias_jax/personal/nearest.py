"""Narrows a long list to the few entries that are worth comparing with a mention."""

import collections
from collections.abc import Iterable

from rapidfuzz import fuzz, process

from debias_jax.personal.entry import Entry
from debias_jax.personal.likeness import Words, forms_of, name_of, pronounced, readings, titles_of
from debias_jax.personal.sounds import features

# How many names are taken by their spelling, and as many by their sound.
_SHORTLIST = 12


class NearNames:
    """An index of entries by spelling and by sound. The caller keeps threads apart."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_spelling: dict[str, dict[int, Entry]] = collections.defaultdict(dict)
        self._by_sound: dict[str, dict[int, Entry]] = collections.defaultdict(dict)
        self._by_title: dict[str, dict[int, Entry]] = collections.defaultdict(dict)
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Indexes the entry."""
        for title in titles_of(entry):
            self._by_title[title][id(entry)] = entry
        for form in forms_of(entry):
            for index, key in self._keys(form):
                index[key][id(entry)] = entry

    def remove(self, entry: Entry) -> None:
        """Forgets an entry that was added."""
        for title in titles_of(entry):
            del self._by_title[title][id(entry)]
        for form in forms_of(entry):
            for index, key in self._keys(form):
                index[key].pop(id(entry), None)
                if not index[key]:
                    del index[key]

    def around(self, mention: str) -> list[Entry]:
        """Returns the entries under the nearest spellings and sounds, a nickname or the title."""
        title, said = name_of(mention)
        found = dict(self._by_title.get(title, {}))
        for index, key in self._keys(said) if said else ():
            for near, _, _ in process.extract(
                key, list(index), scorer=fuzz.ratio, limit=_SHORTLIST
            ):
                found |= index[near]
        for words in readings(said):
            found |= self._by_spelling.get("".join(words), {})
        return list(found.values())

    def _keys(self, words: Words) -> list[tuple[dict[str, dict[int, Entry]], str]]:
        sounds = [(self._by_sound, features(sound)) for sound in pronounced(words)]
        return [(self._by_spelling, "".join(words)), *sounds]
