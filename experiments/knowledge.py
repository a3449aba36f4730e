"""Measures what a dictionary and consistent documents add to MiniLM-L6.

    python experiments/knowledge.py runs/knowledge

It needs medic.csv.gz in experiments/data, and DrugBank's open names as drugs.csv.gz for
--corpora BC5CDR-chem. Each run takes 300 steps on whole abstracts with the default settings, and
keeps its last weights. The script skips what is already scored, and writes tables.md beside the
scores.
"""

import argparse
import collections
import itertools
import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scipy.stats import sem

from debias_jax import Dictionary, Record, Tagger, TrainConfig, evaluate, train, tune_malloc
from debias_jax.config.reading import ReadOptions
from debias_jax.config.train import SMALL_ENCODER
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.split_names import Split
from debias_jax.documents import consistent

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "knowledge"
COLUMNS = {"f1": "F1", "unseen": "Unseen recall", "listed": "Listed", "unlisted": "Unlisted"}
BASELINE = "Plain"
SYSTEMS = (BASELINE, "Dictionary")
STEPS = 300


class Corpus(NamedTuple):
    """One type of a named dataset, with the file that lists such names."""

    dataset: str
    type_map: str
    names: str

    def split(self, name: Split) -> Sequence[Record]:
        options = ReadOptions(type_map=tuple(self.type_map.split(",")))
        return load_split(self.dataset, name, options) or []


_NCBI_TYPES = (
    "SpecificDisease=Disease,DiseaseClass=Disease,Modifier=Disease,CompositeMention=Disease"
)
CORPORA = {
    "NCBI-disease": Corpus("ncbi-disease-pubtator", _NCBI_TYPES, "medic.csv.gz"),
    "BC5CDR-disease": Corpus("bc5cdr-pubtator", "Chemical=O", "medic.csv.gz"),
    "BC5CDR-chem": Corpus("bc5cdr-pubtator", "Disease=O", "drugs.csv.gz"),
}

# Percentages, by row and column.
Scores = dict[str, dict[str, float]]


def fit(corpus: Corpus, system: str, seed: int, run: Path) -> None:
    """Trains, or goes on training. Two dev abstracts are too few to choose any weights by."""
    flags: dict[str, Any] = {"train": corpus.split("train"), "dev": corpus.split("dev")[:2]}
    flags |= {"encoder": SMALL_ENCODER, "max_steps": STEPS, "seed": seed, "consistent": False}
    listed = () if system == BASELINE else (str(HERE / "data" / corpus.names),)
    train(TrainConfig(**flags, dictionary=listed, output_dir=str(run)))


def score(corpus: Corpus, system: str, run: Path) -> Scores:
    """Returns one run's rows. Only the row without its dictionary needs the model again."""
    given: dict[str, Any] = {"train": corpus.split("train"), "test": corpus.split("test")}
    given["dictionary"] = Dictionary.load(HERE / "data" / corpus.names)
    rows = {system: list(Tagger.load(run).tag_all(given["test"]))}
    rows[f"{system}, consistent"] = [consistent([record])[0] for record in rows[system]]
    if system != BASELINE:
        bare = Tagger.load(run, dictionary=Dictionary())
        rows[f"{system}, taken away"] = list(bare.tag_all(given["test"]))

    def figures(predicted: Sequence[Record]) -> dict[str, float]:
        report = evaluate(predictions=predicted, resamples=0, **given)
        parts = {
            key.removeprefix("unseen_"): p["recall"] for key, p in report["partitions"].items()
        }
        found = parts | {"f1": report["overall"]["f1"]}
        return {column: round(100 * found[column], 3) for column in COLUMNS}

    return {row: figures(predicted) for row, predicted in rows.items()}


def markdown(runs: Sequence[Mapping[str, Any]]) -> str:
    """Returns a table for each gold, and one for the mean of the two sets of diseases."""
    cells: dict[str, Any] = collections.defaultdict(lambda: collections.defaultdict(dict))
    for run in runs:
        for gold, rows in run["scores"].items():
            for row, figures in rows.items():
                cells[gold][row][run["seed"]] = figures
    one, other = cells["BC5CDR-disease"], cells["NCBI-disease"]
    cells["Mean of the two sets of diseases"] = {
        row: {
            seed: {c: (one[row][seed][c] + other[row][seed][c]) / 2 for c in COLUMNS}
            for seed in one[row].keys() & other[row].keys()
        }
        for row in one
    }
    lines = [
        "Test scores are percentages: the mean over seeds ± its standard error. A gain is over the",
        "plain model of the same seed. Listed and Unlisted split the Unseen recall by whether",
        "the dictionary holds the name.",
    ]
    for gold, rows in sorted(cells.items()):
        lines += ["", f"### {gold}", "", *_table(rows)]
    return "\n".join(lines) + "\n"


def _table(rows: Mapping[str, Mapping[int, Mapping[str, float]]]) -> Iterator[str]:
    heads = ["System", "Seeds", *COLUMNS.values(), "Gain in F1", "Gain in Unseen recall"]
    yield f"| {' | '.join(heads)} |"
    yield "|---" + "|---:" * (len(heads) - 1) + "|"
    for row in sorted(rows, key=lambda row: (not row.startswith(BASELINE), row)):
        seeds, plain = rows[row], rows[BASELINE]
        means = [_spread([figures[c] for figures in seeds.values()], "") for c in COLUMNS]
        gains = [
            _spread([seeds[s][c] - plain[s][c] for s in seeds.keys() & plain.keys()], "+")
            for c in ("f1", "unseen")
        ]
        shown = ["–", "–"] if row == BASELINE else gains
        yield f"| {' | '.join([row, str(len(seeds)), *means, *shown])} |"


def _spread(values: Sequence[float], sign: str) -> str:
    if not values:
        return "–"
    mean = f"{statistics.mean(values):{sign}.1f}"
    return f"{mean} ± {sem(values):.1f}" if len(values) > 1 else mean


def stored_runs() -> list[dict[str, Any]]:
    """Returns the scores that are kept."""
    return [json.loads(path.read_text()) for path in sorted(RESULTS.glob("*.json"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="Where the runs are kept.")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=[*CORPORA][:2])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    flags = parser.parse_args()
    tune_malloc()
    RESULTS.mkdir(exist_ok=True)
    for seed, gold, system in itertools.product(flags.seeds, flags.corpora, SYSTEMS):
        name = f"{gold}--{system}--{seed}".lower()
        if not (path := RESULTS / f"{name}.json").exists():
            fit(CORPORA[gold], system, seed, flags.folder / name)
            scores = score(CORPORA[gold], system, flags.folder / name)
            path.write_text(json.dumps({"seed": seed, "scores": {gold: scores}}) + "\n")
    (RESULTS / "tables.md").write_text(text := markdown(stored_runs()), "utf-8")
    print(text)


if __name__ == "__main__":
    main()
