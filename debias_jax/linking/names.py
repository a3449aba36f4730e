"""Compares names: the key that two spellings share, and the marks that tell look-alikes apart.

Words are the normaliser's stems, so a dictionary's hit always has its entry's key. The word lists
are English; other words pass as they are.
"""

import collections
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from debias_jax.lexicon import normalise

LONGEST_ABBREVIATION = 5

_GREEK = frozenset(map(normalise.stem_of, normalise.GREEK))
_NUMBERS = (
    "one two three four five six seven eight nine ten eleven twelve",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
)
_REPLACED = (
    {stem: (str(n),) for line in _NUMBERS for n, stem in enumerate(normalise.stems_of(line), 1)}
    | {"alfa": ("alpha",)}
    | dict.fromkeys(normalise.stems_of("of the in to into and"), ())
)
# These are often written into a word, as in "hypobetalipoproteinemia" and "nonsmall".
_GLUED = re.compile(r"(alpha|beta|gamma|delta|epsilon|kappa|lambda|theta|zeta|^non(?=...))")
_ENDING = re.compile(r"(?<=....)(?:ical|ic|ia|al|y|e|ous|ed|ing|ive|ion|ness|ful|ism|ian)$")

# A dash is a minus where it joins nothing: "(-)", "CD4- cells", "-7", but not "alpha- and beta-".
_MINUS = r"""
    (?<=[(\[/+]\s?) [\p{Pd}−] (?=\s?[)\]/+,]) | (?<=^|[\s(]) [\p{Pd}−] (?=\d) (?<!\w\s.)
    | [\p{Pd}−] (?=\s*$|[)\]/]) | (?<=\w) (?<!\p{Ll}{4}|[αβ]) [\p{Pd}−] (?=[\s,])
"""
_TOKEN = regex.compile(
    rf"(?P<run>[\p{{L}}\p{{M}}]+|\p{{N}}+) | (?P<minus>{_MINUS})"
    r"| (?P<sign>[+±] | (?<=\d\s?)['’′]) | (?P<comma>,\s)",
    regex.VERBOSE,
)
_JOINT = regex.compile(r"|\s?[\p{Pd}>→]{1,2}\s?|[\s\p{Pd}]+(?:in)?to[\s\p{Pd}]+", regex.IGNORECASE)
# Words whose two sides cannot change places. Those in one group say the same.
_RELATION = re.compile(
    r"\b(?:(?P<cause>(?:due|secondary)[ -]to|by|after|following)|(?P<versus>versus|vs)"
    r"|(?P<to>(?:in|on)?to|towards?|before)|(?P<source>from))\b",
    re.IGNORECASE,
)
# These include what the normaliser leaves of a possessive.
_UNSEEN = regex.compile(r"[\0\p{Cf}]")
_STAGE = re.compile(
    r"\b(?:stage|grade)s?[ -]((?:(?:[0-9]|[IV]{1,3})[a-c]?\b(?: ?(?:[-/,]|and|or|to) ?)?){1,5})",
    re.IGNORECASE,
)
_SIGNS = {"positive": "+", "pos": "+", "negative": "-", "neg": "-", "±": "+-", "’": "'", "′": "'"}
_POLARITIES = ("+", "-")
_MARK_WORDS = _GREEK | {"cis", "trans", "non"}
# A name that has only these and marks, as "type 2" has, is no broader name of another.
_LABELS = frozenset(normalise.stems_of("type subtype class group form"))
# More clauses than this are compared only as they stand, since they have too many orders.
_MOST_CLAUSES = 4

# Each line is one axis, whose poles exclude each other. A bar parts one pole's spellings.
_OPPOSITES = """
    left|leftward|levo right|rightward|dextro
    hyper|high|elevated|increased hypo|low|reduced|decreased
    upper|superior lower|inferior
    anterior posterior
    proximal distal
    medial lateral
    dorsal ventral
    internal|inner|inward external|outer|outward
    forward backward
    superficial deep
    varus valgus
    inspiratory|inspiration expiratory|expiration
    ascending descending
    afferent efferent
    north|northern south|southern east|eastern west|western
    up|upward|upregulation down|downward|downregulation
    gain loss
    long short
    large small
    heavy light
    major minor
    early late
    primary secondary tertiary
    acute chronic
    dominant recessive
    systolic diastolic
    agonist antagonist
    benign malignant
    male female
    with without
"""
# These are opposites only before the same stem, as in "diphosphate" and "triphosphate".
_PREFIXES = """
    mono|uni di|bi tri tetra|quadri penta hexa hepta octa poly|multi
    micro macro
    brady tachy
    pre|ante post peri
    intra|endo extra|exo|ecto inter epi sub|infra supra
    homo hetero
    ortho meta para
    antero|antegrade postero retro
    over under
    ab ad
    in|im out|ex|ef|e
    ferri|cupri ferro|cupro
    up down
    left right
    north south east west
    ipsi contra
    pro anti
    meth eth prop but pent hex hept oct
"""
# The same after a stem, as in "ferrous" and "ferric", or "sulfate" and "sulfite".
_SUFFIXES = """
    ious|ous ic
    ate ite ide
    ane ene yne
    ful less
    positive negative
"""
# Prefixes that negate. The first four may also stand as words of their own.
_APART = ("not", "un", "anti", "counter")
_NEGATIONS = {*_APART, "a", "an", "in", "im", "il", "ir", "ab", "de", "dis", "dys"}
_MULTIPLIER = re.compile(r"^(?:di|tri|tetra)(?=....)")
_LONGEST_PREFIX = 9
_STEM = 4


def _poles(table: str, *, stems: bool = False) -> dict[str, tuple[int, str]]:
    return {
        word: (axis, pole)
        for axis, line in enumerate(table.splitlines())
        for pole in line.split()
        for spelling in pole.split("|")
        for word in [normalise.stem_of(spelling) if stems else spelling]
    }


_POLES = _poles(_OPPOSITES, stems=True)
_PREFIX_POLES, _SUFFIX_POLES = _poles(_PREFIXES), _poles(_SUFFIXES)
# On these axes, not even a broader name will do: "hypertension" is no kind of "tension".
_ESSENTIAL = {_POLES["left"][0], _POLES["hyper"][0]}
_POLE = re.compile(rf"(hyper|hypo(?!thalam|phys)|levo|dextro|(?:{'|'.join(_POLES)})$)(.*)")
_SUFFIX = re.compile(rf"(...+?)({'|'.join(_SUFFIX_POLES)})")
# No English word opens with four consonants, as "Pdgfra" does.
_SYMBOL = re.compile(r"[b-df-hj-np-tv-xz]{4}|[a-z]{2}$", re.IGNORECASE)
_LONGEST_SYMBOL = 8
_PLAIN_RUN = re.compile("[A-Za-z][a-z]{2,}")
_WORD_GAP = re.compile("(?<=[a-z]{3})(?: ?- ?| )(?=[a-z]{3})", re.IGNORECASE)


_Sides = tuple[set[str], set[str]]
_Bonds = dict[str, set[tuple[str, ...]]]


class _Item(NamedTuple):
    """A word or a mark. It is `tight` if no space stands before it."""

    text: str
    is_mark: bool
    tight: bool = True


class _Marks(NamedTuple):
    """What tells a name from its neighbours.

    Attributes:
        orders: Its numbers, signs and single letters, for each order of its clauses, which end at
            commas and signs: "Ataxia 2, X-linked" is also "X-linked ataxia 2".
        bonds: The marks that belong to each word, as in "ER+", and those that a hyphen joins to the
            next, as in "2-amino".
        stages: The numbers of a stage or grade, which a broader name may lack.
        poles: Each word of direction, as its axis, its pole and the stem that follows.
        affixes: Each prefix, suffix or negation, as its axis and stem, and then its pole.
        joined: The pairs of words that it joins, as in "epithelial-to-mesenchymal".
        sides: For each kind of `_RELATION`, the words before it and those after.
        symbols: Runs such as "PDGFRA", in which every letter counts.
        runs, words: All that is no mark, as it is written and in one spelling.
    """

    orders: set[tuple[str, ...]]
    bonds: tuple[_Bonds, _Bonds]
    stages: list[str]
    poles: set[tuple[int, str, str]]
    affixes: set[tuple[tuple[str, str], str]]
    joined: set[tuple[str, str]]
    sides: dict[str, _Sides]
    symbols: set[str]
    runs: set[str]
    words: set[str]


def concept_key(name: str, *, endings: bool = False) -> str:
    """Returns a name's words in sorted order, without case, accents, punctuation or plurals.

    Unless `endings` are kept, "dystonic" is also "dystonia".
    """
    return " ".join(sorted(words_of(name, endings=endings)))


def words_of(name: str, *, endings: bool = False) -> list[str]:
    """Returns the words of `concept_key` as they stand. There is at least one."""
    text = normalise.plain(name if name.isascii() else unicodedata.normalize("NFKC", name))
    words: list[str] = []
    for chunk in text.split():
        words += _whole_words(chunk) if endings else _bare_words(chunk)
    # A name may have no word left, as "+" or "The" has not.
    return words or [name.casefold().strip()]


@functools.lru_cache(maxsize=1 << 16)
def words_of_stem(stem: str) -> tuple[str, ...]:
    """Returns what `words_of` makes of one of the normaliser's stems."""
    return tuple(_ENDING.sub("", word) for word in _spelt(stem))


def is_abbreviation(name: str) -> bool:
    """Whether a name is so short that its letters say little of what it means."""
    return len(name) <= LONGEST_ABBREVIATION and not name[1:].islower()


def variants(mention: str) -> Iterator[str]:
    """Yields the mention with two of its words written as one, and without its stage or grade."""
    for gap in itertools.islice(_WORD_GAP.finditer(mention), _MOST_CLAUSES):
        yield mention[: gap.start()] + mention[gap.end() :]
    if _STAGE.search(mention):
        yield _STAGE.sub(" ", mention).strip()


def differ(mention: str, name: str) -> bool:
    """Whether the name cannot be the mention's concept, however alike their letters are."""
    plain = [[*map(_plain_affixes, text.split())] for text in (mention, name)]
    if all(affixes and all(affixes) for affixes in plain):
        return _opposed(*(set().union(*affixes) for affixes in plain))
    return _marks_differ(mention, name)


@functools.lru_cache(maxsize=1 << 14)
def _plain_affixes(chunk: str) -> frozenset[tuple[tuple[str, str], str]]:
    """Returns a word's affixes if nothing else can tell its name from another, as with most."""
    run = chunk.removesuffix(",")
    if not _PLAIN_RUN.fullmatch(run) or _SYMBOL.match(run) or _RELATION.match(run):
        return frozenset()
    word, *more = _whole_words(run) or ("", "")
    apart = word in _APART or word in _PREFIX_POLES
    return (
        frozenset() if more or apart or _is_mark(word) or _POLE.match(word) else _affixes(word, "")
    )


def _marks_differ(mention: str, name: str) -> bool:
    ours, theirs = _marks(mention), _marks(name)
    return (
        ours.orders.isdisjoint(theirs.orders)
        or (theirs.words <= _LABELS and not ours.words <= _LABELS)
        or theirs.stages not in ([], ours.stages)
        or any((second, first) in theirs.joined - ours.joined for first, second in ours.joined)
        or any(map(_exchanged, ours.bonds, theirs.bonds))
        or any(_reversed(ours.sides[k], theirs.sides[k]) for k in ours.sides if k in theirs.sides)
        or _opposed(ours.affixes, theirs.affixes)
        or _other_symbol(ours, theirs)
        or _other_direction(ours, theirs)
    )


def _spelt(stem: str) -> tuple[str, ...]:
    parts = filter(None, _GLUED.split(stem))
    return tuple(word for part in parts for word in _REPLACED.get(part, (part,)))


@functools.lru_cache(maxsize=1 << 16)
def _whole_words(chunk: str) -> tuple[str, ...]:
    """Returns the words in a text without spaces, in one spelling. "IIb" is 2 and b."""
    return tuple(word for stem in normalise.stems_of(chunk) for word in _spelt(stem))


@functools.lru_cache(maxsize=1 << 16)
def _bare_words(chunk: str) -> tuple[str, ...]:
    return tuple(word for stem in normalise.stems_of(chunk) for word in words_of_stem(stem))


def _other_symbol(ours: _Marks, theirs: _Marks) -> bool:
    """Each has a symbol that the other lacks, or one is nothing but such a symbol."""
    return bool(ours.symbols - theirs.runs and theirs.symbols - ours.runs) or any(
        one.symbols == one.runs and not one.words <= other.words
        for one, other in ((ours, theirs), (theirs, ours))
    )


def _other_direction(ours: _Marks, theirs: _Marks) -> bool:
    """A name may be broader than the mention, but neither narrower nor opposite."""
    own, other = ({axis for axis, _, _ in one.poles} for one in (ours, theirs))
    return bool(other - own or (own - other) & _ESSENTIAL) or _opposed(ours.poles, theirs.poles)


def _opposed(ours: set[Any], theirs: set[Any]) -> bool:
    """Each has a pole of one axis that the other lacks."""
    poles: dict[Any, set[str]] = collections.defaultdict(set)
    for axis, pole, *_ in ours - theirs:
        poles[axis].add(pole)
    return any(poles[axis] - {pole} for axis, pole, *_ in theirs - ours)


def _exchanged(ours: _Bonds, theirs: _Bonds) -> bool:
    """Words have traded their marks. One change alone is a word that stands somewhere else."""
    changes = {(frozenset(ours[word]), frozenset(theirs[word])) for word in ours.keys() & theirs}
    return sum(old != new for old, new in changes) > 1


def _reversed(ours: _Sides, theirs: _Sides) -> bool:
    return bool(ours[0] & theirs[1] and ours[1] & theirs[0])


@functools.lru_cache(maxsize=1 << 13)
def _marks(name: str) -> _Marks:
    text = " ".join(_UNSEEN.sub("", normalise.plain(unicodedata.normalize("NFKC", name))).split())
    stages = [word for found in _STAGE.findall(text) for word in concept_key(found).split()]
    text = _STAGE.sub(" ", text)
    marks = _Marks(set(), ({}, {}), stages, set(), set(), set(), _sides(text), set(), set(), set())
    clauses: list[list[_Item]] = [[]]
    words: list[str] = []
    end, shouted = 0, text.isupper() and " " in text
    for token in _TOKEN.finditer(text):
        if token["comma"]:
            clauses.append([])
        elif not (run := token["run"]):
            signs = "-" if token["minus"] else _SIGNS.get(token[0], token[0])
            clauses[-1] += [_Item(sign, is_mark=True) for sign in signs]
        elif own := _whole_words(run):
            joins = _JOINT.fullmatch(text, end, token.start())
            if words and joins and _GREEK.isdisjoint((words[-1], own[0])):
                marks.joined.add((words[-1], own[0]))
            end = token.end()
            words += own
            tight = text[token.start() - 1 : token.start()] != " "
            clauses[-1] += [_Item(_SIGNS.get(word, word), _is_mark(word), tight) for word in own]
            if rest := [word for word in own if not _is_mark(word)]:
                marks.words.update(rest)
                # The s of "MMPs" is a plural's, and that of "PARS2" is not.
                whole = run.removesuffix("s") if run[:-1].isupper() else run
                marks.runs.add(spelling := normalise.fold(whole) if len(own) == 1 else rest[0])
                numbered = any(map(str.isdigit, text[max(token.start() - 1, 0) : end + 1]))
                capitals = not shouted and sum(map(str.isupper, run)) > 1
                if len(spelling) <= _LONGEST_SYMBOL and (
                    numbered or capitals or _SYMBOL.match(run)
                ):
                    marks.symbols.add(spelling)
    marked = (clause for clause in clauses if any(item.is_mark for item in clause))
    parts = [part for clause in marked for part in _bound(clause, *marks.bonds) if part]
    orders = itertools.permutations(parts) if len(parts) <= _MOST_CLAUSES else [parts]
    marks.orders.update(tuple(itertools.chain(*order)) for order in orders)
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if found := _POLE.match(word):
            marks.poles.add((*_POLES[found[1]], (found[2] or after)[: 2 * _STEM]))
        # "Un-conjugated" is no "conjugated".
        whole = before + word if before in _APART else word
        marks.affixes.update(_affixes(whole, after if whole in _PREFIX_POLES else ""))
    return marks


def _bound(clause: list[_Item], own: _Bonds, locants: _Bonds) -> Iterator[list[str]]:
    """Binds the clause's marks to its words, and yields the marks up to each closing sign."""
    # Signs follow their words, as in "ER+ PR-", unless one comes first: "positive ER negative PR".
    leading = clause[0].text in _POLARITIES
    groups = [[*group] for _, group in itertools.groupby(clause, lambda item: item.is_mark)]
    part: list[str] = []
    for before, group, after in zip([[], *groups], groups, [*groups[1:], []], strict=False):
        if not group[0].is_mark:
            continue
        texts = tuple(item.text for item in group)
        signs = [place for place, text in enumerate(texts, 1) if text in _POLARITIES]
        # The T of "CD4+ T cells" starts the next part.
        stop = signs[-1] if signs and not leading else len(texts)
        hosts = [(own, item) for item in (after if leading else before)]
        hosts += [(locants, item) for item in after[:1] if item.tight and not signs]
        for bonds, item in hosts:
            # The openings make "amino" one with "aminophenol", and part "methyl" from "methoxy".
            host = _MULTIPLIER.sub("", item.text)
            for opening in host[:_STEM], host[: _STEM + 2]:
                bonds.setdefault(opening, set()).add(texts[:stop])
        part += texts[:stop]
        if signs and not leading:
            yield part
            part = [*texts[stop:]]
    yield part


def _sides(text: str) -> dict[str, _Sides]:
    sides: dict[str, _Sides] = {}
    for found in _RELATION.finditer(text):
        if (kind := str(found.lastgroup)) not in sides:
            halves = text[: found.start()], text[found.end() :]
            before, after = (set(concept_key(half).split()) for half in halves)
            sides[kind] = before - after, after - before
    if "source" in sides:
        sides.setdefault("to", sides["source"][::-1])
    return sides


@functools.lru_cache(maxsize=1 << 14)
def _affixes(word: str, after: str) -> frozenset[tuple[tuple[str, str], str]]:
    """A word is the plain pole of its own negation. A prefix alone belongs to the word after."""
    found = {(("not", _ENDING.sub("", word)), "")}
    for size in range(1, min(len(word), _LONGEST_PREFIX) + 1):
        prefix, rest = word[:size], word[size:]
        if prefix in _NEGATIONS and len(rest) >= _STEM:
            found.add((("not", _ENDING.sub("", rest)), prefix))
        if pole := _PREFIX_POLES.get(prefix):
            found.add(((f"prefix {pole[0]}", (rest or after)[:_STEM]), pole[1]))
    if ending := _SUFFIX.fullmatch(word):
        axis, name = _SUFFIX_POLES[ending[2]]
        found.add(((f"suffix {axis}", ending[1]), name))
    return frozenset(found)


def _is_mark(word: str) -> bool:
    one_letter = len(word) == 1 and word != word.upper()
    return one_letter or word.isnumeric() or word in _MARK_WORDS or word in _SIGNS
