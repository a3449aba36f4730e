"""What listed names add to a model's logits: a personal database's, and a dictionary's."""

import bisect
import dataclasses
import logging
from collections.abc import Iterator, Sequence

from debias_jax.config.manifest import Manifest
from debias_jax.corpus.record import Entity
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.english import is_person
from debias_jax.lexicon.features import TRUSTED, longest
from debias_jax.lexicon.matcher import WordHit
from debias_jax.models.heads import Decoder, Favoured, Outputs, types_of
from debias_jax.models.windows import Encoded
from debias_jax.personal.request import Placeholder
from debias_jax.personal.wording import is_commanded

logger = logging.getLogger(__name__)

_DICTIONARY_BONUS = 2.0
# Added to the logits of a distinctive name's own types. It was chosen on HWU64's dev split.
_NAME_BONUS = 3.0
_CERTAIN = 1000.0
# An ordinary word gets the bonus too after one of these, since few corpora hold them all.
_CALLS = ("call", "phone", "ring", "dial", "facetime", "text", "message", "email", "tell", "ask")
_BEFORE_A_VERB = ("please", "you", "to", "video", "ok", "okay")


@dataclasses.dataclass(frozen=True)
class Listed:
    """Decodes a text with placeholders, so that a listed name that is no ordinary word is not lost.

    It heeds the hint of an ordinary word only if the model was trained with it.
    """

    decoder: Decoder
    ordinary_hint: bool

    def entities(
        self,
        text: Encoded,
        outputs: Outputs,
        placeholders: Sequence[Placeholder],
        favoured: Sequence[Favoured],
    ) -> tuple[Entity, ...]:
        """Returns the entities. The model may make a distinctive name a part of any entity."""
        distinctive = [p for p in placeholders if self.ordinary_hint and p.ordinary is False]
        favoured = [*favoured]
        for placeholder in distinctive:
            favoured += self._favoured(text, placeholder, _NAME_BONUS)
        for one in placeholders:
            if self.ordinary_hint and one.ordinary and (bonus := _wording_bonus(text, one)):
                favoured += self._favoured(text, one, bonus)
        found = self.decoder.entities(text, outputs, favoured)
        # An entity that is forced can take the place of one that held another name.
        while lost := _outside(distinctive, found):
            for placeholder in lost:
                distinctive.remove(placeholder)
                favoured += self._favoured(text, placeholder, _CERTAIN)
            found = self.decoder.entities(text, outputs, favoured)
        return found

    def _favoured(self, text: Encoded, one: Placeholder, bonus: float) -> Iterator[Favoured]:
        word = bisect.bisect_left(text.words, (one.start, one.end))
        for name in one.types:
            yield Favoured(word, word + 1, self.decoder.types.index(name), bonus)


def _wording_bonus(text: Encoded, one: Placeholder) -> float:
    """Returns what an ordinary word gains: "phone bill" is a command, and "my phone bill" none."""
    word = bisect.bisect_left(text.words, (one.start, one.end))
    before, after = text.spellings[max(word - 6, 0) : word], text.spellings[word + 1 : word + 7]
    if is_commanded(before, one.types, after):
        return _CERTAIN
    lead = [spelling.lower() for spelling in before[-2:]]
    if not lead or lead[-1] not in _CALLS or not all(map(is_person, one.types)):
        return 0.0
    return _NAME_BONUS if len(lead) == 1 or lead[0] in _BEFORE_A_VERB else 0.0


def _outside(placeholders: Sequence[Placeholder], entities: Sequence[Entity]) -> list[Placeholder]:
    if not placeholders:
        return []
    covered = {at for entity in entities for at in range(entity.start, entity.end)}
    return [placeholder for placeholder in placeholders if placeholder.start not in covered]


class Bonus:
    """Favours a dictionary's hits. By default a model that reads the dictionary gets no bonus.

    Attributes:
        known_types: The model's own types, and those whose lists it learnt to read as hints.
        leaves_to_list: Whether the list tags any other type. A bonus of 0 keeps it for linking.
    """

    def __init__(self, manifest: Manifest, amount: float | None) -> None:
        self._hinted, self._overlaps = manifest.dictionary_types, manifest.nests
        self._amount = (0.0 if self._hinted else _DICTIONARY_BONUS) if amount is None else amount
        types = types_of(manifest.tags)
        self._kinds = {name.casefold(): kind for kind, name in enumerate(types)}
        self._kinds |= {name: kind for kind, name in enumerate(types)}
        self.known_types, self.leaves_to_list = (*types, *self._hinted), amount != 0
        self._known = frozenset(map(str.casefold, self.known_types))
        self._noted: set[str] = set()

    def left_to_list(self, dictionary: Dictionary) -> frozenset[str]:
        """Returns the types that the dictionary tags alone."""
        listed = dictionary.types if self.leaves_to_list else ()
        return frozenset(name for name in listed if name.casefold() not in self._known)

    def note(self, dictionary: Dictionary) -> None:
        """Says once of each listed type if the model does not know it, as it may be a misnomer."""
        if not (new := dictionary.types - self._noted):
            return
        self._noted |= new
        remedy = "--dictionary_type_map=OLD=NEW renames them."
        if alone := new & self.left_to_list(dictionary):
            logger.info(
                "The model lacks the types %s, so the list alone tags them. %s",
                *(", ".join(sorted(alone)), remedy),
            )
        hinted = set(map(str.casefold, self._hinted))
        if hinted and (unread := {t for t in new - alone if t.casefold() not in hinted}):
            logger.warning(
                "The model learnt lists of %s. It sees that names of %s are listed, but not as "
                "what. %s",
                *(", ".join(self._hinted), ", ".join(sorted(unread)), remedy),
            )

    def __call__(self, text: Encoded, dictionary: Dictionary) -> list[Favoured]:
        """Returns the bonus of each hit in the text."""
        favoured = []
        for sentence in text.sentences if self._amount and dictionary else ():
            words, at = text.spellings[sentence.start : sentence.stop], sentence.start
            hits = dictionary.hits(words)
            favoured += [
                Favoured(at + hit.first, at + hit.stop, kind, self._amount * hit.weight)
                for hit in (hits if self._overlaps else _apart(hits))
                for kind in set(map(self._kind, hit.types))
                if kind is not None
            ]
        return favoured

    def _kind(self, name: str) -> int | None:
        return self._kinds.get(name, self._kinds.get(name.casefold()))


def _apart(hits: Sequence[WordHit]) -> list[WordHit]:
    """Returns the longest hits. A doubtful one takes no words from another."""
    chosen = longest(hit for hit in hits if hit.weight >= TRUSTED)
    taken = {word for hit in chosen for word in range(hit.first, hit.stop)}
    return chosen + longest(hit for hit in hits if taken.isdisjoint(range(hit.first, hit.stop)))
