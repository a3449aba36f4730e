"""Measures what a dictionary costs to load, to hold and to match, beside a personal database.

    python experiments/dictionary_benchmark.py [--names=N] [--list=FILE --corpus=FILE]

The names are two or three words of random syllables, each with an id. Every load runs in a process
of its own. Times are CPU times, and memory is how far the process's peak grew while it loaded.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from debias_jax.corpus.reading import read
from debias_jax.corpus.splitter import Splitter
from debias_jax.dictionary import Dictionary
from debias_jax.dictionary.hints import hints
from debias_jax.personal.database import PersonalDB


def write_names(path: Path, count: int) -> None:
    """Writes a table of names. It has one distinct word for every five names."""
    rng = random.Random(0)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    words = ["".join(rng.choices(syllables, k=4)).title() for _ in range(count // 5)]
    with path.open("w") as stream:
        stream.write("name,type,id\n")
        for number in range(count):
            name = " ".join(rng.choices(words, k=2 + number % 2))
            stream.write(f"{name},THING,T{number:07}\n")


def load(kind: type[Dictionary | PersonalDB], path: Path, copy: Path | None) -> tuple[float, float]:
    """Returns the seconds and the megabytes that loading takes, and may then save a copy."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    loaded = kind.load(path)
    seconds = time.process_time() - start
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    if copy:
        loaded.save(copy)
    return seconds, kilobytes / 1024


def report_loading(count: int) -> None:
    print(f"| {count:,} names | Seconds | MB |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        table, stored = Path(folder, "names.csv"), Path(folder, "names.jsonl")
        write_names(table, count)
        for label, kind, path, copy in [
            ("Dictionary, from CSV", Dictionary, table, stored),
            ("Dictionary, stored", Dictionary, stored, None),
            ("PersonalDB, from CSV", PersonalDB, table, None),
        ]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, megabytes = pool.submit(load, kind, path, copy).result()
            print(f"| {label} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def report_matching(names: str, corpus: str) -> None:
    """Times one pass over the corpus for each job. The first pass fills the caches."""
    dictionary, splitter = Dictionary.load(names), Splitter()
    types = sorted(dictionary.types)
    sentences = [
        [record.text[start:end] for start, end in sentence]
        for record in read(corpus)
        for sentence in splitter.sentences(record)
    ]
    words = sum(map(len, sentences))
    jobs: list[tuple[str, Callable[[Sequence[str]], object]]] = [
        ("Hints, first pass", lambda sentence: hints(dictionary, sentence, types)),
        ("Hints, second pass", lambda sentence: hints(dictionary, sentence, types)),
        ("Hits alone", dictionary.hits),
    ]
    print(f"\n| {len(dictionary):,} names, {words:,} words | µs a word |\n|---|---:|")
    for label, job in jobs:
        start = time.process_time()
        for sentence in sentences:
            job(sentence)
        print(f"| {label} | {1e6 * (time.process_time() - start) / words:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--names", type=int, default=100_000, help="how many to load, or 0")
    parser.add_argument("--list", help="a real dictionary, to time matching")
    parser.add_argument("--corpus", help="the texts to match it against")
    flags = parser.parse_args()
    if bool(flags.list) != bool(flags.corpus):
        parser.error("give --list and --corpus together")
    if flags.names:
        report_loading(flags.names)
    if flags.list:
        report_matching(flags.list, flags.corpus)


if __name__ == "__main__":
    main()
