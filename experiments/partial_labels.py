"""Corpora with different types, and one more type for a tagger, with MiniLM-L6 and the defaults.

  python experiments/partial_labels.py --runs=runs/partial [--seed=0] [NAME ...]

`experiments/data` must hold `biored/{train,dev,test}.txt.gz`, `gnormplus/train.txt.gz` and
`crossner-ai/{train,dev}.txt.gz`. Each run that `results/partial-labels.json` lacks is trained, and
then scored with every prediction counted. A method of `Study` says what its runs learn from.
"""

import argparse
import functools
import json
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from debias_jax import Record, Tagger, TrainConfig, read, train, tune_malloc
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.writers import write
from debias_jax.evaluation.scores import score_overall

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "partial-labels.json"
FOUR = ("Chemical", "Disease", "Gene", "Species")
SIX = (*FOUR, "CellLine", "Variant")
NEWS = ("LOC", "MISC", "ORG", "PER")
AS_BIORED = {
    **dict.fromkeys(["SpecificDisease", "DiseaseClass", "CompositeMention", "Modifier"], "Disease"),
    **{"FamilyName": "Gene", "DomainMotif": "O"},
}
# The news that the first taggers learn. Later sentences teach the fourth type.
FIRST_SENTENCES = 10_000

# A run's flags, and what it is scored on: records and the types that count, by name.
Plan = tuple[dict[str, Any], dict[str, tuple[Sequence[Record], Collection[str]]]]


def only(records: Iterable[Record], types: Collection[str]) -> list[Record]:
    """Takes away the labels of every other type."""
    return [r.with_entities(e for e in r.entities if e.type in types) for r in records]


@functools.cache
def named(dataset: str, split: Any) -> list[Record]:
    """Returns a split of a named dataset."""
    return load_split(dataset, split, ReadOptions()) or []


class Study:
    """Plans the runs. Their files and folders lie in `runs`."""

    def __init__(self, data: Path, runs: Path, seed: int) -> None:
        self.data, self.runs, self.seed = data, runs, seed

    def plans(self) -> dict[str, Callable[[], Plan]]:
        """Returns every run, after any that it starts from."""
        plan, naive = functools.partial, {"labelled_types": "all"}
        return {
            **{f"biored-{n}": plan(self.biored, max_steps=n) for n in (400, 800)},
            "dealt": self.dealt,
            "dealt-again": plan(
                self.dealt, teacher=self.run("dealt"), teacher_copies=0, early_exit=True
            ),
            "merged": self.merged,
            "absent": self.absent,
            "absent-all": plan(self.absent, **naive),
            "three-types": self.three_types,
            "fourth-type": self.fourth_type,
            "products": self.products,
        }

    def run(self, name: str) -> Path:
        """Returns a run's folder."""
        return self.runs / f"{name}--{self.seed}"

    def file(self, name: str, records: Iterable[Record]) -> Path:
        """Writes one source."""
        with (path := self.runs / f"{name}.jsonl").open("w", encoding="utf-8") as stream:
            write(records, stream)
        return path

    def own(self, corpus: str, split: str) -> list[Record]:
        """Reads a split from `experiments/data`."""
        return list(read(self.data / corpus / f"{split}.txt.gz"))

    def biored(self, **flags: Any) -> Plan:
        """All of BioRED's labels."""
        dev, test = self.own("biored", "dev"), self.own("biored", "test")
        files = {"train": self.file("biored", self.own("biored", "train"))}
        scored: dict[str, Any] = {"dev, four types": (dev, FOUR)}
        scored |= {"dev": (dev, SIX), "test": (test, SIX)}
        return files | {"dev": self.file("biored-dev", dev)} | flags, scored

    def dealt(self, **flags: Any) -> Plan:
        """BioRED's abstracts, dealt into four files of one type each."""
        whole, dev = self.own("biored", "train"), self.own("biored", "dev")
        files = [self.file(name, only(whole[n::4], [name])) for n, name in enumerate(FOUR)]
        given = {"train": files, "dev": self.file("four-dev", only(dev, FOUR)), "max_steps": 400}
        return given | flags, {"dev, four types": (dev, FOUR)}

    def merged(self) -> Plan:
        """BioRED with three more corpora, less the abstracts of its dev and test splits."""
        flags, scored = self.biored(type_map=AS_BIORED)
        held = {record.id for records, _ in scored.values() for record in records}
        others = {name: named(f"{name}-pubtator", "train") for name in ("bc5cdr", "ncbi-disease")}
        others["gnormplus"] = self.own("gnormplus", "train")
        files = [self.file(n, (r for r in one if r.id not in held)) for n, one in others.items()]
        return flags | {"train": [flags["train"], *files]}, scored

    def absent(self, **flags: Any) -> Plan:
        """News, which has no devices, with HWU64's commands for the home, which have no names."""
        home = ("device_type", "house_place")

        def commands(split: str) -> list[Record]:
            found = (r for r in named("hwu64", split) if str(r.intent).startswith("iot"))
            return [Record(r.text, r.entities) for r in only(found, home)]

        news, scored = named("conll2003", "dev"), (*NEWS, *home)
        files = self.file("news", named("conll2003", "train")[:4000])
        given = {"train": [files, self.file("home", commands("train"))], "max_steps": 300}
        given["dev"] = [self.file("news-dev", news[:300]), self.file("home-dev", commands("dev"))]
        return given | flags, {"news": (news, scored), "commands": (commands("dev"), scored)}

    def three_types(self) -> Plan:
        """CoNLL-2003 without its organisations."""
        old, dev = ("LOC", "MISC", "PER"), named("conll2003", "dev")
        first = self.file("three", only(named("conll2003", "train")[:FIRST_SENTENCES], old))
        flags = {"train": first, "dev": self.file("three-dev", only(dev[::4], old))}
        return flags | {"max_steps": 600}, {"old": (dev, old)}

    def fourth_type(self, **flags: Any) -> Plan:
        """That tagger, and 1,000 other sentences in which only organisations are labelled."""
        later, scored = named("conll2003", "train")[FIRST_SENTENCES::4], self.three_types()[1]
        flags |= {"train": self.file("fourth", only(later[:1000], ["ORG"]))}
        scored["new"] = named("conll2003", "dev"), ["ORG"]
        return flags | {"encoder": self.run("three-types")}, scored

    def products(self, **flags: Any) -> Plan:
        """That tagger, and 50 sentences of CrossNER's AI corpus with only products labelled."""
        texts = only(self.own("crossner-ai", "train"), ["product"])
        chosen = sorted(texts, key=lambda record: not record.entities)[:50]
        flags |= {"train": self.file("products", chosen), "encoder": self.run("three-types")}
        return flags, self.three_types()[1] | {"new": (self.own("crossner-ai", "dev"), ["product"])}


def measured(plan: Plan, folder: Path, seed: int) -> dict[str, Any]:
    """Trains one run, and returns its F1 on each of the plan's sets."""
    (flags, sets), started = plan, time.process_time()
    run = train(TrainConfig(**flags, output_dir=str(folder), seed=seed))
    row: dict[str, Any] = {"steps": run.steps, "cpu_seconds": round(time.process_time() - started)}
    tagger, tagged = Tagger.load(run), {}
    for name, (gold, types) in sets.items():
        if id(gold) not in tagged:
            tagged[id(gold)] = list(tagger.tag_all(gold))
        counts = score_overall(only(gold, types), only(tagged[id(gold)], types))
        row[name] = {s: round(100 * getattr(counts, s), 1) for s in ("precision", "recall", "f1")}
    return row


def main() -> None:
    """Prints a line of JSON for each run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=HERE / "data")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    tune_malloc()
    flags.runs.mkdir(parents=True, exist_ok=True)
    study = Study(flags.data, flags.runs, flags.seed)
    rows = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    for name in flags.names or study.plans():
        if (folder := study.run(name)).name not in rows:
            rows[folder.name] = measured(study.plans()[name](), folder, flags.seed)
            lines = (f" {json.dumps(key)}: {json.dumps(rows[key])}" for key in sorted(rows))
            RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(json.dumps({folder.name: rows[folder.name]}), flush=True)


if __name__ == "__main__":
    main()
