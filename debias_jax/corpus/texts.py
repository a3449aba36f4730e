"""Checks the texts that a program gives to be tagged."""

from collections.abc import Iterable, Iterator, Mapping

from debias_jax.config.data import is_table
from debias_jax.corpus.readers.in_memory import places
from debias_jax.corpus.readers.values import is_missing
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError


def as_record(text: object, where: str = "") -> Record:
    """Returns a text as a record, and a record as it is."""
    if isinstance(text, str | Record):
        return Record(text) if isinstance(text, str) else text
    if is_missing(text):
        raise InputError(
            'the text is missing. Leave it out, or give "" for it, as pandas\' fillna("") does.',
            where,
        )
    raise InputError(f"the text is a {type(text).__name__}. Give a str or a Record.", where)


def as_records(texts: Iterable[object]) -> Iterator[Record]:
    """Refuses at once what is no series of texts. Each text is checked when it is read."""
    given = f"tag_all() was given a {type(texts).__name__}"
    if isinstance(texts, str | Record):
        raise InputError("tag_all() was given one text. Give a list, or call tag().")
    if isinstance(texts, Mapping):
        raise InputError(
            f"{given}, and would tag its keys. Give the texts alone, such as data.values() or the "
            'column data["text"].'
        )
    if is_table(texts):
        raise InputError(f'{given}, which is a table. Give its column of texts, as in df["text"].')
    if isinstance(texts, bytes) or not (
        isinstance(texts, Iterable) or hasattr(texts, "__getitem__")
    ):
        raise InputError(f"{given}. Give a list of texts.")
    return map(as_record, texts, places(texts, "texts"))
