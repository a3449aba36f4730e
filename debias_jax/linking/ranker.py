"""Ranks the concepts that a name may stand for."""

import collections
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from debias_jax.linking.kinds import Fit
from debias_jax.linking.names import concept_key, differ, is_abbreviation, words_of
from debias_jax.linking.near import Context, Features, NearNames, Shortlist, Values
from debias_jax.linking.table import Name, NameTable
from debias_jax.linking.weights import EQUAL, NEAR

# A concept that is less likely than this is no link. On dev data, that leaves a little over half
# the mentions of unlisted diseases without an id, and costs under 1% of the others theirs.
LEAST = 0.2
# One below this is no candidate.
_LEAST_OTHER = 0.1
# Only a name with the same words scores more.
_NEAR = 0.99
# A name is sure if training gives one concept more than this share of its mentions.
_CLEAR = 0.8
_CACHED = 1 << 14
_CACHED_NEAR = 1 << 12


class Match(NamedTuple):
    """A name's row, its concept, and the score of `Concept`."""

    row: int
    concept: int
    score: float


class _Equal(NamedTuple):
    """A concept with a name that has the mention's words, and what speaks for it."""

    match: Match
    trained: int
    features: dict[str, float]


class Ranker:
    """Looks names up among a dictionary's names and the training mentions."""

    def __init__(self, table: NameTable) -> None:
        self.table = table
        self._fits = functools.cache(table.kinds.fits)
        self._equal = functools.lru_cache(_CACHED)(self._find_equal)
        self._shortlist = functools.lru_cache(_CACHED_NEAR)(self._weigh_near)

    @functools.cached_property
    def _near(self) -> NearNames:
        # A dictionary that tags alone finds only listed names, and never needs this.
        return NearNames(self.table)

    def change(self, name: Name, added: bool) -> bool:
        """Adds or removes a name. Returns False if that takes a new ranker."""
        self._equal.cache_clear()
        self._shortlist.cache_clear()
        row = len(self.table)
        followed = self.table.change(name, added)
        if row < len(self.table) and "_near" in vars(self):
            self._near.add(row)
        return followed

    def knows(self, text: str, type: str) -> bool:
        """Whether any name has the mention's words."""
        return bool(self._equal(text, type))

    def sure(self, text: str, type: str) -> Match | None:
        """Returns the concept of the mention's name, unless only its document can tell."""
        found = self._equal(text, type)
        total = sum(one.trained for one in found)
        clear = (one for one in found if len(found) == 1 or one.trained > _CLEAR * total)
        return next((one.match for one in clear), None)

    def equal(self, text: str, type: str, context: Context) -> list[Match]:
        """Returns the concepts of the names that have the mention's words, best first."""
        found = self._equal(text, type)
        if len(found) < 2:
            return [one.match for one in found]
        ranks = _logits(self.equal_features(text, type, context), EQUAL)
        return [found[at].match for at in np.argsort(-ranks, kind="stable")]

    def equal_features(self, text: str, type: str, context: Context) -> Features:
        """Describes each concept that has the mention's words for a name."""
        found = self._equal(text, type)
        agree = [context.concepts >= {*self.table.parts(one.match.concept)} for one in found]
        own = {name: np.array([one.features[name] for one in found]) for name in found[0].features}
        return {**own, "concept_in_document": np.array(agree)}

    def _find_equal(self, text: str, type: str) -> list[_Equal]:
        table, fits = self.table, self._fits(type)
        # An abbreviation means too many things to be taken from a list of another kind.
        least = Fit.YES if is_abbreviation(text) else Fit.UNKNOWN
        groups = collections.defaultdict(list)
        for row in table.index.equal(text):
            if fits[table.types[row]] >= least:
                groups[int(table.concepts[row])].append(row)
        found = [one for item in groups.items() if (one := self._nearest(text, *item))]
        # A listed concept goes before one that only training knows.
        return [one for one in found if table.parts(one.match.concept)] or found

    def _nearest(self, text: str, concept: int, rows: list[int]) -> _Equal | None:
        """Picks one of a concept's names that have the mention's words, unless all differ."""
        table, lowered = self.table, text.lower()
        names = ((table.name(row), row) for row in rows)
        ranked = sorted((n.lower() != lowered, -fuzz.ratio(text, n) / 100, r, n) for n, r in names)
        for respelt, unlikeness, row, name in ranked:
            if not (respelt and differ(text, name)):
                same = not respelt or len({concept_key(n, endings=True) for n in (text, name)}) == 1
                count = sum(table.counts[rows].tolist())
                preferred = table.name(min(int(table.preferred[concept]), row)).lower()
                features = {
                    "same_endings": same,
                    "spelling": -unlikeness,
                    "preferred_spelling": fuzz.token_sort_ratio(lowered, preferred) / 100,
                    "name_in_training": math.log1p(count),
                    "concept_in_training": math.log1p(table.seen[concept]),
                }
                return _Equal(Match(row, concept, 1.0 if same else _NEAR), count, features)
        return None

    def near(self, text: str, type: str, context: Context) -> list[Match]:
        """Returns the concepts of a mention that has no equal, if the best is likely enough."""
        if not (weighed := self._shortlist(text, type)):
            return []
        near, logits = weighed
        # Having no listed concept has the odds 1.
        odds = np.exp(logits + _logits(near.features(text, context), NEAR))
        shares, total = (near.concepts[:, None] == near.concepts) @ odds, 1 + odds.sum()
        likely = (shares >= _LEAST_OTHER * total).nonzero()[0]
        found: dict[int, Match] = {}
        # Comparing marks is slow, so only the names that would count are compared.
        for at in likely[np.argsort(-odds[likely], kind="stable")].tolist():
            row, concept = int(near.rows[at]), int(near.concepts[at])
            if concept in found:
                continue
            if differ(text, self.table.name(row)):
                shares[near.concepts == concept] -= odds[at]
                total -= odds[at]
            else:
                found[concept] = Match(row, concept, float(shares[at]))
        ranked = sorted(found.values(), key=lambda match: -match.score)
        ranked = [match._replace(score=min(match.score / float(total), _NEAR)) for match in ranked]
        return ranked if ranked and ranked[0].score >= LEAST else []

    def shortlist(self, text: str, type: str) -> tuple[Shortlist, Features] | None:
        """Returns the names near a mention, with the features that need no document."""
        table, allowed = self.table, self._fits(type) == Fit.YES
        if is_abbreviation(text) or not allowed.any():
            return None
        rows = self._near.search(text, allowed)
        if allowed[table.types[table.index.equal(text)]].any():
            # The list tells the mention's siblings apart, so only a broader name may stand in:
            # beside "ferrous fumarate", "ferric fumarate" is no guess at "dimethyl fumarate".
            words = set(words_of(text))
            rows = rows[[words.issuperset(words_of(table.name(row))) for row in rows.tolist()]]
        return self._near.compared(text, rows) if len(rows) else None

    def _weigh_near(self, text: str, type: str) -> tuple[Shortlist, Values] | None:
        found = self.shortlist(text, type)
        return (found[0], _logits(found[1], NEAR)) if found else None


def _logits(features: Features, weights: Mapping[str, float]) -> Values:
    return np.asarray(sum(weights[name] * values for name, values in features.items()), float)
