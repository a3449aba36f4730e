"""Measures what a dictionary costs to load, to hold and to match, and how well it tags alone.

    python experiments/dictionary_benchmark.py [--names=N] [--baseline=DIR] [--keep=DIR]
        [--list=FILE --corpus=FILE]

The names are two or three words of random syllables, each with an id. Every load runs in a process
of its own, and ends with a first match. Times are CPU times, and memory is that whole process's
peak. With --list, it also tags the corpus with no model, beside spaCy's EntityRuler.
"""

import argparse
import gc
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from debias_jax import Record, Tagger
from debias_jax.corpus.reading import read
from debias_jax.corpus.splitter import Splitter
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.features import hints

Found = tuple[int, int, str]
TEXTS_A_TURN = 25
# No personal list is longer.
PERSONAL_NAMES = 100_000

# Its arguments are a class, the file that it loads and, perhaps, where it then saves a copy.
LOAD = """
import pkgutil, resource, sys, time
kind = pkgutil.resolve_name(f"debias_jax.{sys.argv[1]}")
seconds = time.process_time()
loaded = kind.load(sys.argv[2])
if kind.__name__ == "Dictionary":
    assert next(loaded.names())[0] in loaded
kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(f"{time.process_time() - seconds:.1f} | {kilobytes / 1024:.0f} |")
for copy in sys.argv[3:]:
    loaded.save(copy)
"""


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


def report_loading(count: int, baseline: str | None, keep: str | None) -> None:
    print(f"| {count:,} names | Seconds | MB |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        table, stored = Path(keep or folder, "names.csv"), Path(keep or folder, "names.jsonl")
        write_names(table, count)
        ours = Path(__file__).resolve().parents[1]
        dictionary, personal = "lexicon.dictionary:Dictionary", "personal.database:PersonalDB"
        jobs: list[tuple[str, str | Path, list[str | Path]]] = [
            ("Dictionary, from CSV", ours, [dictionary, table, stored]),
            ("Dictionary, stored", ours, [dictionary, stored]),
        ]
        if count <= PERSONAL_NAMES:
            jobs.append(("PersonalDB, from CSV", ours, [personal, table]))
        if baseline:
            jobs.append(("The baseline's PersonalDB", baseline, [personal, table]))
        for label, checkout, arguments in jobs:
            print(f"| {label} | ", end="", flush=True)
            environment = os.environ | {"PYTHONPATH": str(checkout)}
            command = [sys.executable, "-P", "-c", LOAD, *map(str, arguments)]
            subprocess.run(command, env=environment, check=True)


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


def report_tagging(names: str, corpus: str) -> None:
    """Tags each text once with each tagger, which take turns so that a busy machine slows both."""
    import spacy

    records, dictionary = list(read(corpus)), Dictionary.load(names)
    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    ruler.add_patterns([{"label": type, "pattern": name} for name, type, _ in dictionary.names()])
    tagger, agreeing = (Tagger.load(dictionary=dictionary, consistent=on) for on in (False, True))
    # Neither should pay for the collector's walks through the other's names.
    gc.collect()
    gc.freeze()

    def spans(tagged: Iterable[Record]) -> list[list[Found]]:
        return [[(e.start, e.end, e.type) for e in record.entities] for record in tagged]

    jobs: dict[str, Callable[[list[str]], list[list[Found]]]] = {
        "spaCy's EntityRuler": lambda texts: [
            [(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in nlp.pipe(texts)
        ],
        "Tagger.tag_all": lambda texts: spans(tagger.tag_all(texts)),
    }
    seconds = dict.fromkeys(jobs, 0.0)
    found: dict[str, list[list[Found]]] = {label: [] for label in jobs}
    for turn, first in enumerate(range(0, len(records), TEXTS_A_TURN)):
        texts = [record.text for record in records[first : first + TEXTS_A_TURN]]
        for label in sorted(jobs, reverse=turn % 2 == 1):
            start = time.process_time()
            found[label] += jobs[label](texts)
            seconds[label] += time.process_time() - start
    found["With consistent=True"] = spans(agreeing.tag_all(record.text for record in records))

    types, words = dictionary.types, sum(len(record.text.split()) for record in records)
    gold = [{span for span in one if span[2] in types} for one in spans(records)]
    print(f"\n| {len(records):,} texts | Words a second | F1 |\n|---|---:|---:|")
    for label, tagged in found.items():
        right = sum(
            len(ours.intersection(theirs)) for ours, theirs in zip(gold, tagged, strict=True)
        )
        f1 = 200 * right / sum(map(len, [*gold, *tagged]))
        speed = f"{words / seconds[label]:,.0f}" if label in seconds else ""
        print(f"| {label} | {speed} | {f1:.1f} |")
    peer, ours = seconds.values()
    print(f"\nTagger.tag_all is {peer / ours:.2f} times as fast.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--names", type=int, default=100_000, help="how many to load, or 0")
    parser.add_argument("--baseline", help="a checkout of another release, to compare with")
    parser.add_argument(
        "--keep", help="a folder in which to leave the names, and their stored form"
    )
    parser.add_argument("--list", help="a real dictionary, to time matching")
    parser.add_argument("--corpus", help="the texts to match it against")
    flags = parser.parse_args()
    if bool(flags.list) != bool(flags.corpus):
        parser.error("give --list and --corpus together")
    if flags.names:
        report_loading(flags.names, flags.baseline, flags.keep)
    if flags.list:
        # This comes first, while no cache holds a word of the corpus.
        report_tagging(flags.list, flags.corpus)
        report_matching(flags.list, flags.corpus)


if __name__ == "__main__":
    main()
