"""Times the matcher beside spaCy's PhraseMatcher, with short and long contact lists.

    python experiments/matcher_benchmark.py [--model=RUN]

Needs the `bench` extra. The names are made of random syllables, and contacts share their given and
family names as real ones do. Exits with 1 unless both matchers find the same spans and the longest
list costs at most twice what the shortest does.
"""

import argparse
import functools
import math
import random
import sys
import time
from collections.abc import Callable, Sequence

import spacy
from spacy.matcher import PhraseMatcher
from spacy.util import filter_spans

from debias_jax import PersonalDB, Record
from debias_jax.personal.masking import mask

SIZES = (100, 10_000, 100_000)
ROUNDS = 9
UTTERANCES = (
    "call {} on the mobile",
    "tell {} that i will be twenty minutes late",
    "did {} send me the photos from last weekend",
    "remind me to ask {} about the tickets, tomorrow at 9",
    "what is the weather going to be like this afternoon",
    "turn the kitchen lights down and play something quiet",
)

Finder = Callable[[str], list[tuple[int, int]]]


def make_contacts(rng: random.Random) -> list[tuple[str, ...]]:
    """Returns each contact's full, given and family name."""

    def name() -> str:
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4)).title()

    given, family = [name() for _ in range(2000)], [name() for _ in range(5000)]
    pairs = ((rng.choice(given), rng.choice(family)) for _ in range(max(SIZES)))
    return [(" ".join(pair), *pair) for pair in pairs]


def build_ours(contacts: Sequence[tuple[str, ...]]) -> PersonalDB:
    db = PersonalDB()
    for name, *aliases in contacts:
        db.add(name, "PER", aliases=aliases)
    return db


def our_spans(db: PersonalDB, text: str) -> list[tuple[int, int]]:
    return [(hit.start, hit.end) for hit in db.find(text)]


def masked_request(db: PersonalDB, text: str) -> object:
    return mask(Record(text), db).request.to_json()


def build_spacy(contacts: Sequence[tuple[str, ...]]) -> Finder:
    """Returns the same job in spaCy: tokenise, match in any case, keep the longest."""
    nlp = spacy.blank("en")
    matcher = PhraseMatcher(nlp.vocab, attr="LOWER")
    matcher.add("PER", list(nlp.tokenizer.pipe({name for names in contacts for name in names})))

    def find(text: str) -> list[tuple[int, int]]:
        spans = filter_spans(matcher(nlp.make_doc(text), as_spans=True))
        return [(span.start_char, span.end_char) for span in spans]

    return find


def seconds_each(call: Callable[[str], object], texts: Sequence[str]) -> float:
    start = time.perf_counter()
    for text in texts:
        call(text)
    return (time.perf_counter() - start) / len(texts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", help="also time this model, one utterance at a time")
    model = parser.parse_args().model

    rng = random.Random(0)
    contacts = make_contacts(rng)
    # Every list holds the first contacts, so every list has the same hits to find.
    said = [rng.choice(rng.choice(contacts[: min(SIZES)])).lower() for _ in range(2000)]
    texts = [rng.choice(UTTERANCES).format(name) for name in said]
    misheard = [name[:-1] + "h" for name in said[:20]]

    jobs: dict[tuple[int, str], tuple[Callable[[str], object], list[str]]] = {}
    building = {}
    for size in SIZES:
        start = time.perf_counter()
        db = build_ours(contacts[:size])
        middle = time.perf_counter()
        peer = build_spacy(contacts[:size])
        building[size] = f"{middle - start:.2f} s | {time.perf_counter() - middle:.2f} s"
        if any(our_spans(db, text) != peer(text) for text in texts):
            sys.exit(f"With {size} contacts, the two matchers found different spans.")
        jobs[size, "find"] = functools.partial(our_spans, db), texts
        jobs[size, "spacy"] = peer, texts
        jobs[size, "mask"] = functools.partial(masked_request, db), texts
        jobs[size, "nearest"] = functools.partial(db.nearest, type="PER"), misheard

    # The jobs take turns, so that a busy moment is not held against one of them.
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(ROUNDS):
        for key, job in jobs.items():
            best[key] = min(best[key], 1e6 * seconds_each(*job))

    print("| Contacts | Find | spaCy | Ratio | Mask | Nearest | Build | spaCy's build |")
    print("|---:" * 8 + "|")
    for size in SIZES:
        ours, theirs = best[size, "find"], best[size, "spacy"]
        print(
            f"| {size:,} | {ours:.1f} µs | {theirs:.1f} µs | {ours / theirs:.2f} "
            f"| {best[size, 'mask']:.1f} µs | {best[size, 'nearest']:,.0f} µs | {building[size]} |"
        )
    growth = max(best[max(SIZES), job] / best[min(SIZES), job] for job in ("find", "mask"))
    print(f"\nThe longest list costs at most {growth:.2f} times what the shortest does.")
    if model:
        from debias_jax import Tagger, tune_malloc

        tune_malloc()
        tagger = Tagger.load(model)
        cost = 1e6 * min(seconds_each(tagger.tag, texts[:100]) for _ in range(3))
        print(
            f"The model takes {cost:,.0f} µs, {cost / best[max(SIZES), 'mask']:.0f} times a mask."
        )
    return int(growth > 2)


if __name__ == "__main__":
    sys.exit(main())
