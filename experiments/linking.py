"""Measures the linker for docs/results.md.

python experiments/linking.py accuracy DATA --split=dev   # settings are chosen on this split
python experiments/linking.py accuracy DATA --split=test
python experiments/linking.py scale DATA --names=1000000
python experiments/linking.py absent DATA --split=test   # with concepts taken out

DATA holds ncbi-disease-pubtator/ and bc5cdr-pubtator/, each with train, dev and test.txt.gz, and
extra/medic.csv.gz, which is MEDIC with the columns name, type and id. `absent` also reads
BioRED's genes from extra/biored/, which has the same three files.
"""

import argparse
import collections
import csv
import gzip
import itertools
import logging
import random
import resource
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from debias_jax import Entity, Record, read
from debias_jax.evaluation.scores import accuracy, same_concept
from debias_jax.lexicon.mentions import Mentions, Partitioner, bare_id, concept_ids
from debias_jax.linking import Linker, ranker
from debias_jax.linking.table import Name

CORPORA = {"ncbi-disease-pubtator": "", "bc5cdr-pubtator": "Chemical=O"}
NCBI_TYPES = ("SpecificDisease", "DiseaseClass", "Modifier", "CompositeMention")


def listed(data: Path, name: str) -> list[Name]:
    """Returns the names of a list."""
    with gzip.open(data / "extra" / f"{name}.csv.gz", "rt", encoding="utf-8") as stream:
        return [(row["name"], row["type"], row["id"].split("|")) for row in csv.DictReader(stream)]


def diseases(data: Path, corpus: str, split: str) -> list[Record]:
    """Returns a split's diseases, under one type."""
    type_map = CORPORA[corpus] or [f"{name}=Disease" for name in NCBI_TYPES]
    return list(read(data / corpus / f"{split}.txt.gz", type_map=type_map))


def others(data: Path, split: str) -> dict[str, list[Record]]:
    """Returns a split of BC5CDR's chemicals and of BioRED's genes."""
    chemicals = read(data / "bc5cdr-pubtator" / f"{split}.txt.gz", type_map="Disease=O")
    mixed = read(data / "extra" / "biored" / f"{split}.txt.gz", overlaps="keep")
    genes = [r.with_entities(e for e in r.entities if e.type == "Gene") for r in mixed]
    return {"chemicals": list(chemicals), "genes": genes}


def fifth(names: list[Name], records: Sequence[Record], which: int, seed: int = 0) -> set[str]:
    """Returns the ids of one of five random parts of the concepts, with their alternative ids."""
    concepts = {tuple(ids) for _, _, ids in names}
    known = set(itertools.chain(*concepts))
    used = {bare_id(id) for r in records for entity in r.entities for id in concept_ids(entity)}
    ordered = sorted(concepts | {(id,) for id in used - known})
    random.Random(seed).shuffle(ordered)
    return set(itertools.chain(*ordered[which::5]))


def without(names: list[Name], training: Mentions, gone: set[str]) -> tuple[list[Name], Mentions]:
    """Takes concepts out of a vocabulary and out of training."""
    links = {k: n for k, n in training.links.items() if gone.isdisjoint(map(bare_id, k[2]))}
    concepts = {
        type: frozenset(id for id in ids if bare_id(id) not in gone)
        for type, ids in training.concepts.items()
    }
    kept = [name for name in names if gone.isdisjoint(name[2])]
    return kept, Mentions(training.surfaces, concepts, links)


def print_accuracy(data: Path, split: str) -> None:
    """Prints the accuracy on gold mentions, with each source of ids and with both."""
    names = listed(data, "medic")
    for corpus in CORPORA:
        training = Mentions.from_records(diseases(data, corpus, "train"))
        gold = diseases(data, corpus, split)
        sources = {"both": (names, training), "MEDIC": (names, None), "training": ([], training)}
        if split == "test":
            both = [*diseases(data, corpus, "train"), *diseases(data, corpus, "dev")]
            sources["both, with dev"] = names, Mentions.from_records(both)
        for source, arguments in sources.items():
            linked = list(Linker(*arguments).link_all(gold))
            found = accuracy(gold, linked, Partitioner(training, gold))
            groups = {"all": found} | found["partitions"]
            cells = (f"{name} {100 * group['accuracy']:.1f}" for name, group in groups.items())
            wrong = 100 * (found["linked"] - found["correct"]) / found["support"]
            last = f"wrong {wrong:.1f}  of {found['support']}"
            print(corpus, split, source, *cells, last, sep="  ", flush=True)


def print_absent(data: Path, split: str) -> None:
    """Takes each fifth of the concepts out in turn, from the vocabulary and from training.

    Prints the share of their mentions that get no id, and that of the others which lose a right id:
    one that they have with all the concepts, or would have if the best candidate always won.
    """
    medic, trained, tested = listed(data, "medic"), others(data, "train"), others(data, split)
    cases = {c: (medic, diseases(data, c, "train"), diseases(data, c, split)) for c in CORPORA}
    cases |= {kind: ([], trained[kind], tested[kind]) for kind in trained}
    for title, (names, train, gold) in cases.items():
        training, counts = Mentions.from_records(train), collections.Counter[str]()
        entities = [entity for record in gold for entity in record.entities]

        def links(linker: Linker, gold: list[Record] = gold) -> list[Entity]:
            return [entity for record in linker.link_all(gold) for entity in record.entities]

        whole, shares = links(Linker(names, training)), []
        for which in range(5):
            gone, before = fifth(names, [*train, *gold], which), counts.copy()
            found = links(linker := Linker(*without(names, training, gone)))
            with mock.patch.multiple(ranker, LEAST=0, _LEAST_OTHER=0):
                forced = links(linker)
            for entity, link, *other in zip(entities, found, whole, forced, strict=True):
                ids = set(map(bare_id, concept_ids(entity)))
                if ids and ids <= gone:
                    counts.update(removed=1, none=int(not link.concepts))
                elif ids and ids.isdisjoint(gone):
                    had = any(same_concept(entity, one) for one in other)
                    counts.update(kept=1, lost=int(had and not same_concept(entity, link)))
            own = counts - before
            shares.append(f"{own['none'] / own['removed']:.0%}")
        print(
            f"{title} {split}: {counts['none'] / counts['removed']:.1%} of {counts['removed']} get "
            f"no id ({', '.join(shares)}), and {counts['lost'] / counts['kept']:.1%} lose theirs",
            flush=True,
        )


def print_scale(data: Path, size: int) -> None:
    """Prints the CPU time and memory that a list of this many names takes."""
    real = listed(data, "medic")
    # Each further copy of MEDIC has another of its words before every name, and ids of its own.
    words = ["", *(f"{name.split()[0]} " for name, _, _ in real[:: len(real) // 1000])]
    copies = (
        (word + name, type, (f"{ids[0]}-{copy}",))
        for copy, word in enumerate(words)
        for name, type, ids in real
    )
    names, gold = list(itertools.islice(copies, size)), diseases(data, "bc5cdr-pubtator", "dev")
    before, start = _peak_megabytes(), time.process_time()
    linker = Linker(names, None)
    built = time.process_time()
    mentions = sum(len(record.entities) for record in linker.link_all(gold))
    speed = mentions / (time.process_time() - built)
    print(
        f"{len(names):,} names: built in {built - start:.1f} s, peak memory up by "
        f"{_peak_megabytes() - before} MB, {speed:.0f} mentions/s"
    )


def _peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("accuracy", "absent", "scale"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--names", type=int, default=1_000_000)
    options = parser.parse_args()
    logging.getLogger("debias_jax.corpus").setLevel(logging.ERROR)
    if options.measure == "accuracy":
        print_accuracy(options.data, options.split)
    elif options.measure == "absent":
        print_absent(options.data, options.split)
    else:
        print_scale(options.data, options.names)
