"""Fits the linker's coefficients, in `debias_jax/linking/weights.py`, on training splits alone.

    python experiments/reranker.py DATA    # DATA is as for linking.py; it takes a minute

Each fifth of a training split is linked by the other four and MEDIC, by either alone, and with a
fifth of the concepts taken out of both. Short lists, chemicals and genes keep the coefficients from
suiting only MEDIC.
"""

import argparse
import collections
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from linking import CORPORA, diseases, fifth, listed, others, without
from scipy.optimize import minimize

from debias_jax import Record
from debias_jax.lexicon.mentions import Mentions, bare_id, concept_ids
from debias_jax.linking import Linker, weights
from debias_jax.linking.names import differ
from debias_jax.linking.table import Name

_FOLDS = 5
# A short list has half of the concepts of so many documents.
_FEW = 25
_DECAY = 1e-4
# Mentions of concepts that were taken out weigh less, since a vocabulary seldom lacks a fifth.
_REMOVED = 0.5


class Example(NamedTuple):
    """One mention's candidates."""

    features: np.ndarray
    right: np.ndarray
    weight: float


def examples_of(
    linker: Linker, records: Iterable[Record], gone: set[str], weight: float
) -> Iterator[tuple[str, Example]]:
    """Yields each document's distinct mentions, as examples for `EQUAL` or `NEAR`."""
    ranker, table = linker._ranker, linker._ranker.table
    for record in records:
        names, context = linker._read([record], record.entities)
        counts = collections.Counter(
            (*names[e.text, e.type], frozenset(map(bare_id, concept_ids(e))))
            for e in record.entities
        )
        for (text, type, gold), count in counts.items():
            if len(equal := ranker._equal(text, type)) == 1 or not gold:
                continue
            if equal:
                rows = np.array([one.match.row for one in equal])
                kind, named = "EQUAL", ranker.equal_features(text, type, context)
            elif found := ranker.shortlist(text, type):
                rows = found[0].rows
                kind, named = "NEAR", found[1] | found[0].features(text, context)
            else:
                continue
            columns = np.broadcast_arrays(*(named[name] for name in getattr(weights, kind)))
            concepts = (table.described(row, 0) for row in rows)
            ids = ({bare_id(i) for c in own for i in c.ids + c.alternative_ids} for own in concepts)
            right = np.array([not gold.isdisjoint(own) for own in ids], bool)
            # The linker turns some names down by their marks, so they teach nothing.
            kept = [
                not (r and differ(text, table.name(n))) for n, r in zip(rows, right, strict=True)
            ]
            if any(kept) and (right.any() or not equal):
                share = weight * count**0.5 * (_REMOVED if gold <= gone else 1)
                yield kind, Example(np.column_stack(columns)[kept], right[kept], share)


def collected(data: Path) -> dict[str, list[Example]]:
    """Returns the examples of every corpus and setting."""
    found = collections.defaultdict(list)

    def add(*arguments: Any) -> None:
        for kind, example in examples_of(*arguments):
            found[kind].append(example)

    def folds(names: list[Name], records: Sequence[Record], remove: bool, weight: float) -> None:
        for fold in range(_FOLDS):
            gone = fifth(names, records, fold, seed=100) if remove else set()
            rest = [record for at, record in enumerate(records) if at % _FOLDS != fold]
            linker = Linker(*without(names, Mentions.from_records(rest), gone))
            add(linker, records[fold::_FOLDS], gone, weight)

    medic = listed(data, "medic")
    alone, by_id = Linker(medic), collections.defaultdict(list)
    for name in medic:
        by_id[name[2][0]].append(name)
    for corpus in CORPORA:
        records = diseases(data, corpus, "train")
        folds(medic, records, False, 1)
        folds(medic, records, True, 1)
        folds([], records, False, 0.3)
        add(alone, records, set(), 0.5)
        for first in range(0, len(records), _FEW):
            few = records[first : first + _FEW]
            used = sorted({bare_id(i) for r in few for e in r.entities for i in concept_ids(e)})
            short = [name for id in used[::2] for name in by_id.get(id, ())]
            add(Linker(short), few, set(used[1::2]), 0.3)
    for records in others(data, "train").values():
        folds([], records, False, 0.5)
    return found


def fitted(examples: Sequence[Example], none: bool) -> np.ndarray:
    """Fits a softmax over each example's candidates, and perhaps `none`, whose logit is 0."""
    features = np.concatenate([example.features for example in examples])
    right = np.concatenate([example.right for example in examples])
    sizes = np.array([len(example.right) for example in examples])
    starts, shares = sizes.cumsum() - sizes, np.array([example.weight for example in examples])
    shares, absent = shares / shares.sum(), np.add.reduceat(right, starts) == 0

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(features @ coefficients)
        total = np.add.reduceat(odds, starts) + none
        chosen = np.add.reduceat(odds * right, starts) + absent
        slopes = odds * ((shares / total).repeat(sizes) - right * (shares / chosen).repeat(sizes))
        decay = _DECAY * coefficients
        return shares @ np.log(total / chosen) + decay @ coefficients / 2, slopes @ features + decay

    return minimize(loss, np.zeros(features.shape[1]), jac=True, method="BFGS").x


def write_weights(examples: dict[str, list[Example]]) -> None:
    """Replaces the coefficients, and leaves their comments."""
    values = iter([*fitted(examples["EQUAL"], False), *fitted(examples["NEAR"], True)])
    path = Path(weights.__file__)
    source = re.sub(r'(?<=": )-?[\d.]+', lambda _: f"{next(values):.2f}", path.read_text("utf-8"))
    path.write_text(source, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    logging.getLogger("debias_jax").setLevel(logging.ERROR)
    write_weights(collected(parser.parse_args().data))
