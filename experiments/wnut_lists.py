"""Writes a good list and a noisy one for a split of WNUT-17, to try a model that takes any list.

    python experiments/wnut_lists.py --data=FOLDER --split=dev --output_dir=FOLDER

`half.csv` holds half of the split's distinct names. `titles.csv` stands in for a large list of film
and song titles: phrases of ordinary words from the training splits of WNUT-17, CoNLL-2003 and
HWU64's utterances, in title case. It is made without the split. `both.csv` joins the two.
"""

import argparse
import collections
import csv
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from debias_jax.corpus.reading import read
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter

Name = tuple[str, str]

SOURCES = ("wnut17", "conll2003", "hwu64")
# How many of the commonest phrases of one, two and three words there are, of which half are titles.
PHRASES = (12_000, 60_000, 60_000)


def half_of_names(records: Iterable[Record], rng: random.Random) -> list[Name]:
    names = sorted({(entity.text, entity.type) for record in records for entity in record.entities})
    return sorted(rng.sample(names, len(names) // 2))


def titles(records: Iterable[Record], rng: random.Random) -> list[Name]:
    """Returns phrases whose words were written in lower case, outside any entity."""
    counts: list[collections.Counter[str]] = [collections.Counter() for _ in PHRASES]
    for record in records:
        words = [
            ""
            if any(entity.start < end and start < entity.end for entity in record.entities)
            else record.text[start:end]
            for start, end in Splitter().words(record)
        ]
        for size, count in enumerate(counts, 1):
            for first in range(len(words) - size + 1):
                run = words[first : first + size]
                if all(word.isalpha() and word.islower() for word in run):
                    count[" ".join(run).title()] += 1
    common = [
        phrase
        for count, most in zip(counts, PHRASES, strict=True)
        for phrase, _ in count.most_common(most)
    ]
    return [(phrase, "creative-work") for phrase in sorted(rng.sample(common, len(common) // 2))]


def write(path: Path, names: Sequence[Name]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("name", "type"), *names])
    print(f"{path}: {len(names):,} names")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of the corpora")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--output_dir", type=Path, required=True)
    flags = parser.parse_args()

    half = half_of_names(read(flags.data / "wnut17" / f"{flags.split}.*"), random.Random(0))
    noisy = titles(read([flags.data / name / "train.*" for name in SOURCES]), random.Random(0))
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    for name, names in {"half": half, "titles": noisy, "both": half + noisy}.items():
        write(flags.output_dir / f"{name}.csv", names)


if __name__ == "__main__":
    main()
