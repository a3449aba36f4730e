"""Compares training settings on corpora of a few hundred sentences.

    python experiments/small_corpora.py --crossner=FOLDER

FOLDER holds CrossNER's `crossner-ai` and `crossner-politics`. Each run gets only the training
file, as a new user's would, and is scored on the corpus's dev and test splits. What is already
scored is skipped.
"""

import argparse
import itertools
import json
import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from debias_jax import Record, Tagger, TrainConfig, evaluate, read, train, tune_malloc
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split

RESULTS = Path(__file__).parent / "results" / "small-corpora"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CORPORA = ("crossner-ai", "crossner-politics", "hwu64")
SPLITS: Final = ("train", "dev", "test")
UTTERANCES = 500
BASELINE = "one-rate"
SYSTEMS: dict[str, dict[str, Any]] = {
    # A patience that never runs out lets even a tiny dev split choose among all the epochs.
    BASELINE: {"head_learning_rate": 2e-4, "precision": "bf16", "patience": 1000},
    "default": {},
    "early-exit": {"early_exit": True},
    "batch-16": {"batch_size": 16},
}


def splits(corpus: str, crossner: Path) -> list[list[Record]]:
    """Returns the training, dev and test records."""
    if corpus != "hwu64":
        return [list(read(crossner / corpus / f"{split}.txt.gz")) for split in SPLITS]
    whole, *scored = (load_split(corpus, split, ReadOptions()) or [] for split in SPLITS)
    return [random.Random(0).sample(whole, UTTERANCES), *scored]


def measure(data: list[list[Record]], system: str, seed: int) -> dict[str, float]:
    """Trains one model, and returns its F1 on the dev and test splits."""
    with tempfile.TemporaryDirectory() as run:
        given: dict[str, Any] = {"train": data[0], "encoder": ENCODER, "seed": seed}
        tagger = Tagger.load(train(TrainConfig(output_dir=run, **given, **SYSTEMS[system])))
    return {
        split: round(100 * evaluate(model=tagger, test=records, resamples=0)["overall"]["f1"], 2)
        for split, records in zip(SPLITS[1:], data[1:], strict=True)
    }


def markdown() -> str:
    """Returns the table of the stored scores."""
    runs = [json.loads(path.read_text()) for path in sorted(RESULTS.glob("*.json"))]
    lines = [
        "F1 is the mean over seeds ± the standard deviation. A gain is over `one-rate` with the",
        "same seeds.",
        "",
        "| Corpus | Settings | Seeds | Dev F1 | Gain | Test F1 | Gain |",
        "|---|---|---:|---:|---:|---:|---:|",
    ]
    for corpus, system in itertools.product(CORPORA, SYSTEMS):
        own, base = (
            {r["seed"]: r for r in runs if (r["corpus"], r["system"]) == (corpus, name)}
            for name in (system, BASELINE)
        )
        if own:
            cells = [corpus, f"`{system}`", str(len(own)), *_cells(own, base)]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _cells(own: dict[int, Any], base: dict[int, Any]) -> Iterator[str]:
    for split in SPLITS[1:]:
        values = [run[split] for run in own.values()]
        spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
        yield f"{statistics.mean(values):.1f}{spread}"
        gains = [own[seed][split] - base[seed][split] for seed in own.keys() & base.keys()]
        yield f"{statistics.mean(gains):+.1f}" if gains and own != base else "–"


def main() -> None:
    """Runs what is missing, and writes tables.md beside the scores."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--crossner", type=Path, required=True)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=[BASELINE, "default"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    flags = parser.parse_args()
    tune_malloc()
    RESULTS.mkdir(exist_ok=True)
    for corpus in flags.corpora:
        data = splits(corpus, flags.crossner)
        for seed, system in itertools.product(flags.seeds, flags.systems):
            if not (path := RESULTS / f"{corpus}--{system}--{seed}.json").exists():
                run = {"corpus": corpus, "system": system, "seed": seed}
                path.write_text(json.dumps(run | measure(data, system, seed)) + "\n")
    (RESULTS / "tables.md").write_text(text := markdown(), "utf-8")
    print(text)


if __name__ == "__main__":
    main()
