"""Reads the training and dev splits, and holds a dev split out where there is none."""

import collections
import logging
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from debias_jax.config.train import TrainConfig
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError
from debias_jax.scoring.entity_types import types_in

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.1


def load_splits(config: TrainConfig) -> tuple[list[Record], list[Record]]:
    """Returns the training and dev records."""
    source = config.dataset or ", ".join(config.train)
    dev = list(read_labelled(config.dev, config)) if config.dev else None
    if config.dataset:
        train = load_split(config.dataset, "train", config) or []
        dev = dev or load_split(config.dataset, "dev", config)
    else:
        train = list(read_labelled(config.train, config))
    if not types_in(train):
        raise InputError("no entity is labelled here, so there is nothing to learn.", source)
    if dev is None:
        train, dev = hold_out(train, config.seed, source)
    if not types_in(dev):
        logger.warning("The dev split has no entity, so the last weights are kept. Give a --dev.")
    elif not types_in(dev) & types_in(train):
        raise InputError(
            f"the training types ({', '.join(sorted(types_in(train)))}) and the dev types "
            f"({', '.join(sorted(types_in(dev)))}) have none in common. "
            "Match them with --type_map.",
            source,
        )
    elif unknown := sorted(types_in(dev) - types_in(train)):
        logger.warning("Only the dev split has %s, which cannot be learnt.", ", ".join(unknown))
    return train, dev


def hold_out(
    records: Sequence[Record], seed: int, source: str = ""
) -> tuple[list[Record], list[Record]]:
    """Sets about a tenth aside. A document's records stay together, and so do equal texts."""
    target = max(1, round(len(records) * _DEV_SHARE))
    rng = np.random.default_rng(seed)
    held = _choose(_groups(records, [_wording, _document]), target, rng)
    kept_together = "documents and duplicates"
    if 2 * len(held) < target:
        held = _choose(_groups(records, [_wording]), target, rng)
        kept_together = "duplicates (the documents are too few to hold whole ones out)"
    train = [record for index, record in enumerate(records) if index not in held]
    if not held or not types_in(train):
        raise InputError("there are too few different texts to hold some out. Give --dev.", source)
    logger.info(
        "No --dev: holding out %d of %d records with seed %d, keeping together %s.",
        *(len(held), len(records), seed, kept_together),
    )
    return train, [records[index] for index in sorted(held)]


def _wording(record: Record) -> str:
    return "".join(record.text.casefold().split())


def _document(record: Record) -> str | None:
    return record.document


def _groups(
    records: Sequence[Record], keys: Sequence[Callable[[Record], Hashable]]
) -> list[list[int]]:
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


def _choose(groups: Sequence[list[int]], target: int, rng: np.random.Generator) -> set[int]:
    """Takes groups at random while each brings the total nearer to the target."""
    held: set[int] = set()
    for index in rng.permutation(len(groups)):
        if len(groups[index]) <= 2 * (target - len(held)) and len(groups) > 1:
            held.update(groups[index])
    return held
