"""Sets about a tenth of a corpus aside, by whole documents. No text is on both sides."""

import collections
import hashlib
import logging
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from debias_jax.corpus.record import Record
from debias_jax.corpus.sameness import wording
from debias_jax.errors import InputError
from debias_jax.scoring.entity_types import types_in

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.1
_FEWEST_DOCUMENTS = 5
# The records by which a document is known.
_OPENING = 3

Groups = list[list[int]]


def hold_out(
    records: Sequence[Record], seed: int | None = None, where: str = ""
) -> tuple[list[Record], list[Record]]:
    """Returns the training and dev records: by a hash of their texts, or by a seed if given one."""
    held, whole = _by_hash(records) if seed is None else _by_seed(records, seed)
    train = [record for index, record in enumerate(records) if index not in held]
    if not held or not types_in(train):
        raise InputError("there are too few different texts to hold some out. Give --dev.", where)
    logger.info(
        "No --dev: holding out %d of %d records %s, keeping together %s.",
        *(len(held), len(records), "by their text" if seed is None else f"with seed {seed}"),
        "documents and duplicates"
        if whole
        else "duplicates (the documents are too few to hold whole ones out)",
    )
    return train, [records[index] for index in sorted(held)]


def _document(record: Record) -> str | None:
    return record.document


def _by_hash(records: Sequence[Record]) -> tuple[set[int], bool]:
    """Returns the held records, and whether they are whole documents.

    A document goes by its first records' text, since its name may follow from its place in a file.
    A held record whose text a training document has too, such as a heading, goes to training. So
    more data can move a record from dev to training, but never back.
    """
    documents, wordings = _groups(records, [_document]), list(map(wording, records))
    if not (whole := len(documents) >= _FEWEST_DOCUMENTS):
        documents = [[index] for index in range(len(records))]
    draws = np.zeros(len(records))
    for document in documents:
        # A first line alone may be a heading that many documents share.
        opening = "\n".join(wordings[index] for index in document[:_OPENING])
        digest = hashlib.sha256(opening.encode("utf-8", "surrogatepass")).digest()
        draws[document] = int.from_bytes(digest[:6]) / 2**48
    # A text is held only if all its places are. A small corpus may have no draw that low.
    worst: dict[str, float] = {}
    for text, draw in zip(wordings, draws.tolist(), strict=True):
        worst[text] = max(draw, worst.get(text, 0))
    limit = max(_DEV_SHARE, min(worst.values()))
    held = {index for index, text in enumerate(wordings) if worst[text] <= limit}
    return held, whole or not any(map(_document, records))


def _by_seed(records: Sequence[Record], seed: int) -> tuple[set[int], bool]:
    target, rng = max(1, round(len(records) * _DEV_SHARE)), np.random.default_rng(seed)

    def choose(groups: Groups) -> set[int]:
        held: set[int] = set()
        for index in rng.permutation(len(groups)):
            # Groups are taken while each brings the total nearer to the target.
            if len(groups[index]) <= 2 * (target - len(held)) and len(groups) > 1:
                held.update(groups[index])
        return held

    held = choose(_groups(records, [wording, _document]))
    return (held, True) if 2 * len(held) >= target else (choose(_groups(records, [wording])), False)


def _groups(records: Sequence[Record], keys: Sequence[Callable[[Record], Hashable]]) -> Groups:
    """Returns the sets of records that are linked, directly or not, by sharing a key."""
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(range(len(records)))
    for key in keys:
        first: dict[Hashable, int] = {}
        for index, record in enumerate(records):
            if (value := key(record)) is not None:
                linked.merge(first.setdefault(value, index), index)
    groups = collections.defaultdict(list)
    for index in range(len(records)):
        groups[linked[index]].append(index)
    return list(groups.values())
