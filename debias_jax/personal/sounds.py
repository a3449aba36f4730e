"""Says how a word sounds in English, at one letter a phoneme. docs/matching.md lists them."""

import bisect
import functools
import re
from pathlib import Path

# NOTICE gives its source and licence.
DICTIONARY = Path(__file__).with_name("pronunciations.txt")

_VOWELS = "aAxWIeEiYOQu"
_V, _C = "[aeiouy]", "[b-df-hj-np-tv-xz]"
# One consonant and a silent e make the vowel before them long: "jayne", "blake".
_LONG = f"(?={_C}es?$)"
# For a word that the dictionary lacks. At each letter, the first pattern that fits is read.
_READINGS = [
    rule.rsplit("=", 1)
    for rule in f"""
    ^kn=n ^wr=r ^ps=s ^x=z ^mc=mxk tch=C sch=S ch(?=[rl])=k ch=C sh=S zh=S ph=f th=T wh=w ^gh=g
    gh(?={_V})=g gh= ck=k c(?=[eiy])=s que$=k qu=kw [cq]=k dge?=J ge$=J g(?=[ey])=J ng(?!{_V})=N
    j=J x=ks (?<={_V})h(?!{_V})= (?<={_C})h= (?<={_C})le$=xl
    eigh$=Y eigh=E igh=I (?:ee|ie|ey|ii|i|y)$=Y ah?$=x oh?$=O (?<=[aeiouy]{_C})e$=
    (?<=[aeiouy]{_C}{_C})e$= e$=E ^y(?={_V})=y [iy]y?(?=[aou])=Y (?:ai|ay|ae|ei|ey)(?=r)=e
    ay(?=[ao])=Iy ai|ay|ae|ei|ey=E ee|ea|ie|ii=Y aa|au|aw(?!{_V})=a oo|ou|ew|ue|uu=u oa|oe|ow=O
    oi|oy=Q [eiuy]r(?![aeiouyr])=xr a(?=rr?{_V})=e [ao](?=r)=a a{_LONG}=E e{_LONG}=Y
    (?<![a-z]{{3}})[iy]{_LONG}=I i{_LONG}=Y o{_LONG}=O o(?={_C}{_V})=O u(?={_C}{_V})=u
    i(?={_C}a$)=Y u$=u a=A o=a u=x y=i
    """.split()
]
_READING = re.compile("|".join(f"({pattern})" for pattern, _ in _READINGS))
_DOUBLED = re.compile(r"(.)\1+")
_LATER_SHORT_VOWEL = re.compile(f"(?<=[{_VOWELS}])([^{_VOWELS}]*)[Aaei]")
_INNER_VOWELS = re.compile(f"[{_VOWELS}]+(?!$)")
_FIRST_SYLLABLE = re.compile(f"[^{_VOWELS}]*[{_VOWELS}]?")

# A phoneme is compared by its manner, its place and itself, so that b is nearer to p than to s.
_MANNERS = ("pbtdkg", "CJ", "fvTszSh", "mnN", "lr", "wy", _VOWELS)
_PLACES = ("pbfvmw", "tdTsznl", "CJSry", "kgNh", "Yi", "eEA", "axIW", "OQu")
_FEATURES = {
    ord(phoneme): chr(0x80 + manner) + chr(0x90 + place) + phoneme
    for manner, alike in enumerate(_MANNERS)
    for place, near in enumerate(_PLACES)
    for phoneme in set(alike) & set(near)
}


@functools.lru_cache(1 << 15)
def sounds_of(word: str) -> tuple[str, ...]:
    """Returns the ways to say a folded word, the usual one first."""
    return _looked_up(word) or (guessed(word),)


@functools.lru_cache(1 << 15)
def guessed(word: str) -> str:
    """Reads a folded word by rule. Digits and other scripts stand for themselves."""
    sound = _READING.sub(lambda match: _READINGS[(match.lastindex or 0) - 1][1], word)
    return _LATER_SHORT_VOWEL.sub(r"\1x", _DOUBLED.sub(r"\1", sound) if word.isalpha() else sound)


def outlines(word: str) -> set[str]:
    """Returns the word's sounds without the vowels that speakers and spellings differ on."""
    found = set()
    for sound in (*sounds_of(word), guessed(word)):
        # The vowel is most of a short name: John is not Jane.
        short = len(sound) < 5 or sum(map(_VOWELS.__contains__, sound)) < 2
        kept = len(_FIRST_SYLLABLE.findall(sound)[0]) if short else 0
        found.add(sound[:kept] + _INNER_VOWELS.sub("x", sound[kept:]))
    return found


def features(sound: str) -> str:
    """Spells a sound out, so that a comparison of letters gives credit for near phonemes."""
    return sound.translate(_FEATURES)


def _looked_up(word: str) -> tuple[str, ...]:
    """Searches the sorted text itself: a mapping would take twenty times its memory."""
    text = _dictionary()

    def line_at(offset: int) -> str:
        return text[text.rfind("\n", 0, offset) + 1 : text.find("\n", offset)]

    offset = bisect.bisect_left(range(len(text) - 1), f"{word} ", key=line_at)
    head, *sounds = line_at(offset).split()
    return tuple(sounds) if head == word else ()


@functools.cache
def _dictionary() -> str:
    return DICTIONARY.read_text("ascii")
