"""Tells whether a text says nearly the same as one already met."""

import collections
import unicodedata
from collections.abc import Iterable

from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter

# The share of two texts' distinct words that both must have. One word in six may differ.
LIKENESS = 0.7


def form_of(word: str) -> str:
    """Returns the word without its case. All numbers have one form."""
    if any(map(str.isdigit, word)) and not any(map(str.isalpha, word)):
        return "0"
    return unicodedata.normalize("NFKC", word).casefold()


class NearDuplicates:
    """A growing set of texts. Case, punctuation, numbers and the order of words do not count."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._sizes: list[int] = []
        self._holders: dict[str, list[int]] = collections.defaultdict(list)
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        forms = _forms(text)
        for form in forms:
            self._holders[form].append(len(self._sizes))
        self._sizes.append(len(forms))

    def __contains__(self, text: str) -> bool:
        forms, shared = _forms(text), collections.Counter[int]()
        for form in forms:
            shared.update(self._holders.get(form, ()))
        return any(
            both / (len(forms) + self._sizes[other] - both) >= LIKENESS
            for other, both in shared.items()
        )


def _forms(text: str) -> set[str]:
    forms = {form_of(text[start:end]) for start, end in Splitter().words(Record(text))}
    return {form for form in forms if any(map(str.isalnum, form))} or forms
