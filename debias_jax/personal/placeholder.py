"""What the model reads in place of a listed name."""

import bisect
import dataclasses
from collections.abc import Iterable, Sequence

from debias_jax.corpus.record import Span

CASES = ("lower", "title", "upper")


@dataclasses.dataclass(frozen=True, slots=True)
class Placeholder:
    """A span of text that the model reads as one token, knowing only its types and hints.

    Attributes:
        types: Every type that the name is listed under, sorted.
        case: One of `CASES`, or None if the name has no cased letter or the hint is withheld.
        ordinary: Whether the name is also an ordinary word, or None if that hint is withheld.
    """

    start: int
    end: int
    types: tuple[str, ...]
    case: str | None = None
    ordinary: bool | None = None


def letter_case(mention: str) -> str | None:
    """Returns the case hint for a name as it was written."""
    if mention.islower():
        return "lower"
    if mention.isupper():
        return "upper"
    return None if mention.lower() == mention.upper() else "title"


def words_around(words: Iterable[Span], masked: Sequence[Span]) -> list[Span]:
    """Makes each masked span one word. What is left of a word that it cuts stays a word."""
    kept, ends = list(masked), [end for _, end in masked]
    for start, end in words:
        index = bisect.bisect_right(ends, start)
        while index < len(masked) and masked[index][0] < end:
            if start < masked[index][0]:
                kept.append((start, masked[index][0]))
            start, index = ends[index], index + 1
        if start < end:
            kept.append((start, end))
    return sorted(kept)
