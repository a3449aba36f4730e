"""A place where a sentence spells a listed name, and how far that can be trusted."""

import dataclasses
from collections.abc import Iterable, Sequence

from debias_jax.dictionary.pieces import Piece, edges_of, is_acronym, is_common, pieces_of


@dataclasses.dataclass(frozen=True, slots=True)
class Hit:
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


def longest(hits: Iterable[Hit]) -> list[Hit]:
    """Returns hits that do not overlap: from left to right, the longest wherever several start."""
    taken: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.first, -hit.stop, -hit.weight)):
        if not taken or hit.first >= taken[-1].stop:
            taken.append(hit)
    return taken


class Form:
    """One listed name under one type, ready to be compared with a run of a sentence's pieces."""

    def __init__(self, name: str, type: str) -> None:
        self.type = type
        self.texts, self.stems, self.parted = zip(*pieces_of(name), strict=True)
        self.lead, self.tail = edges_of(name)
        self.spelling = "".join(self.texts)
        self.acronym = is_acronym(self.texts)
        uncommon = sum(len(stem) for stem in self.stems if not is_common(stem))
        self.ordinary = not uncommon
        # The longer a name, the less likely it is to be an ordinary phrase too.
        self.chance = min(max((20 - uncommon) / 12, 0.3), 1.0)

    def fits(self, run: Sequence[Piece]) -> bool:
        """Says whether the run spells this name. One with a comma may come in any order."""
        _, stems, parted = zip(*run, strict=True)
        if stems == self.stems:
            return all(map(bool.__le__, parted[1:], self.parted[1:]))
        return any(self.parted) and not any(parted[1:]) and sorted(stems) == sorted(self.stems)

    def hit(self, run: Sequence[Piece], first: int, stop: int, whole: bool, noise: float) -> Hit:
        """Weighs a run that fits.

        Args:
            whole: The run starts and ends where words do.
            noise: From 0 to 1, how full of ordinary words the list's names of this type are.
        """
        texts = [piece.text for piece in run]
        spelling = "".join(texts)
        exact = spelling.lower() == self.spelling.lower()
        capitals = spelling != spelling.lower()
        cased = capitals and spelling == self.spelling
        # A sentence's first word has its capital anyway.
        marked = capitals and (first > 0 or spelling[1:] != spelling[1:].lower())
        if self.acronym and is_acronym(texts):
            weight = (0.6 if self.ordinary else 1.0) * (1 - noise / 2)
        elif self.acronym:
            # A longer one may be a plain word from a list in capitals.
            weight = 0.05 if self.ordinary or len(spelling) < 5 else 0.4 * (1 - noise)
        elif self.ordinary:
            weight = (0.5 if marked and len(spelling) > 1 else 0.1) * (1 - noise)
        else:
            weight = 1 - noise * self.chance * (0.8 if marked else 1.0)
        if not exact:
            weight *= 0.5 if len(spelling) < 5 else 0.9
        weight *= 1.0 if whole else 0.25
        return Hit(first, stop, (self.type,), weight, exact, cased, self.acronym)
