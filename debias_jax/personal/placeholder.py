"""What the model reads in place of a listed name."""

import dataclasses

CASES = ("lower", "title", "upper")


@dataclasses.dataclass(frozen=True, slots=True)
class Placeholder:
    """A span of text that the model reads as one token, knowing only its types and hints.

    Attributes:
        types: Every type that the name is listed under, sorted.
        case: One of `CASES`, or None if the name has no cased letter or the hint is withheld.
    """

    start: int
    end: int
    types: tuple[str, ...]
    case: str | None = None


def letter_case(mention: str) -> str | None:
    """Returns the case hint for a name as it was written."""
    if mention.islower():
        return "lower"
    if mention.isupper():
        return "upper"
    return None if mention.lower() == mention.upper() else "title"
