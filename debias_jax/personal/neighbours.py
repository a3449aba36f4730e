"""Judges the words beside a mention: more of the same name, another name, or no name."""

import bisect
import itertools
import re
from collections.abc import Sequence

from debias_jax.corpus.record import Entity, Span
from debias_jax.personal.entry import Hit
from debias_jax.personal.likeness import alike, name_of
from debias_jax.personal.ordinary import is_ordinary
from debias_jax.personal.people import is_family_word, is_given_name
from debias_jax.personal.spelling import Gap, key_of, pieces

_LINK = re.compile(r"\s*(?:[,&]|(?:,\s*)?\b(?:and|or)\b)\s*", re.IGNORECASE)
# The most pieces in a word, as in "de-la-cruz".
_PIECES = 4
# These follow a name in commands, and the list of ordinary words lacks them.
_NO_NAMES = """im ive youre youve theyre hes shes thats whats wheres theres dont doesnt didnt isnt
    wasnt arent havent couldnt wouldnt shouldnt gotta pls plz thx omg btw fyi facetime whatsapp
    skype facebook instagram imessage snapchat sms gmail iphone voicemail speakerphone cellphone
    landline alexa siri"""
_NO_NAME = frozenset(_NO_NAMES.split())


class Neighbours:
    """One text with its hits. Each look-up reads only a few words."""

    def __init__(self, text: str, hits: Sequence[Hit]) -> None:
        self.text, self._hits, self._parts = text, hits, pieces(text)
        self._hit_starts = [hit.start for hit in hits]
        self._starts = [piece.start for piece in self._parts]
        # The hits from which only other hits lead to an "and NAME", as in "sean cathy and priya".
        self._enumerated: set[int] = set()
        for following, hit in itertools.pairwise(reversed(hits)):
            between = text[hit.end : following.start]
            if _LINK.fullmatch(between) or (
                between.isspace() and following.start in self._enumerated
            ):
                self._enumerated.add(hit.start)

    def hits_in(self, start: int, end: int) -> Sequence[Hit]:
        """Returns the hits that start in a span."""
        first, stop = (bisect.bisect_left(self._hit_starts, at) for at in (start, end))
        return self._hits[first:stop]

    def whole_hits(self, start: int, end: int) -> Span:
        """Widens a span until it cuts no hit."""
        first, last = self._hit_at(start), self._hit_at(end - 1)
        return first.start if first else start, last.end if last else end

    def word_beside(self, edge: int, forward: bool) -> Span | None:
        """Returns the word or hit after or before an offset, unless a stop or a possessive is."""
        parts, after = self._parts, bisect.bisect_left(self._starts, edge)
        if not 0 < after < len(parts) or parts[after - 1].end > edge or parts[after].clitic:
            return None
        if parts[after].gap is Gap.STOP or parts[after - 1].clitic:
            return None
        if parts[after].gap is Gap.LOOSE and "." not in self._gap(after):
            return None
        first = last = after if forward else after - 1
        while last - first < _PIECES and not self._hit_at(parts[first].start):
            if forward and self._is_bound(last + 1):
                last += 1
            elif not forward and self._is_bound(first):
                first -= 1
            else:
                break
        # "don't" is not the name Don.
        if forward and any(p.clitic and p.folded != "s" for p in parts[last + 1 : last + 2]):
            return None
        return self.whole_hits(parts[first].start, parts[last].end)

    def may_be_name(self, span: Span, after_a_name: bool) -> bool:
        """Says whether a word that the model left out could be part of the name beside it."""
        word = self.text[slice(*span)]
        if is_ordinary(word):
            return (is_family_word if after_a_name else is_given_name)(key_of(word))
        return key_of(word) not in _NO_NAME

    def are_two(self, left: Hit, right: Hit) -> bool:
        """Says whether two hits in a row are plainly the names of two entries."""
        if _share(left, right):
            return False
        if _LINK.fullmatch(self.text, left.end, right.start):
            return True
        if not self.text[left.end : right.start].isspace():
            return False
        opens, closes = self._places(right)
        return (opens or not closes) if right.start in self._enumerated else (opens and not closes)

    def whole_name(self, entity: Entity, before: Entity | None, after: Entity | None) -> Span:
        """Returns the entity's span, with a word on either side that goes on with its name."""
        start, end = entity.start, entity.end
        if (word := self.word_beside(end, True)) and self._goes_on(entity, word, after):
            end = word[1]
        if (word := self.word_beside(start, False)) and self._leads(entity, word, before):
            start = word[0]
        return start, end

    def _goes_on(self, entity: Entity, word: Span, after: Entity | None) -> bool:
        own, hit = self._hit_at(entity.end - 1), self._hit_at(word[0])
        if own and hit and self.are_two(own, hit):
            return False
        if after and after.start < word[1]:
            # The model saw two names. It is believed, unless the second is a family name.
            return after.type == entity.type and (hit is None or self._is_family(hit))
        written = self.text[slice(*word)]
        if is_ordinary(written) and not _is_person(entity.type):
            return False
        # In other scripts, no word is known to be ordinary.
        return self.may_be_name(word, True) and bool(hit or key_of(written).isascii())

    def _leads(self, entity: Entity, word: Span, before: Entity | None) -> bool:
        own = self._hit_at(entity.start)
        if own is None or not self._is_family(own):
            return False
        if before and before.end > word[0]:
            return before.type == entity.type
        # The word before a name is mostly a verb, and "facetime" is in no dictionary.
        key = key_of(self.text[slice(*word)])
        return not is_ordinary(key) and bool(self._hit_at(word[0]) or is_given_name(key))

    def _places(self, hit: Hit) -> tuple[bool, bool]:
        """Says whether the hit opens an entry's name of several words, and whether it ends one."""
        said = name_of(self.text[hit.start : hit.end]).words
        opens = closes = False
        for entry in hit.entries:
            title, words = name_of(entry.name)
            if said and words and len(words) + bool(title) > 1:
                last = said == words[-1:] or (
                    not hit.exact
                    and alike(said, words[-1:]) > alike(said, words[:-1])
                    and len(said) == 1
                )
                opens, closes = opens or not last, closes or last
        return opens, closes

    def _is_family(self, hit: Hit) -> bool:
        return self._places(hit) == (False, True)

    def _hit_at(self, offset: int) -> Hit | None:
        at = bisect.bisect_right(self._hit_starts, offset) - 1
        return self._hits[at] if at >= 0 and offset < self._hits[at].end else None

    def _is_bound(self, at: int) -> bool:
        """Says whether a piece is one word with the piece before it."""
        parts = self._parts
        return 0 < at < len(parts) and parts[at].gap is Gap.TIGHT and not parts[at].clitic

    def _gap(self, at: int) -> str:
        return self.text[self._parts[at - 1].end : self._parts[at].start]


def _share(one: Hit, other: Hit) -> bool:
    return not set(map(id, one.entries)).isdisjoint(map(id, other.entries))


def _is_person(type: str) -> bool:
    return type.lower().startswith(("per", "contact"))
