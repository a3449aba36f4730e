"""Trains each masking strategy, and scores it under real and ideal lists.

It skips what is already scored, and writes tables.md beside the scores.

  python experiments/personalisation.py --names=NAMES --runs=runs/lists
  python experiments/personalisation.py --tables_only
"""

import argparse
import itertools
import json
import logging
from pathlib import Path
from typing import Any

from debias_jax import tune_malloc
from lists import tables

RESULTS = Path(__file__).parent / "results" / "personalisation"
STRATEGIES = {
    "conll2003": ("plain", "random", "matched", "all", "copy"),
    "hwu64": ("plain", "random", "matched"),
}


def parse() -> argparse.Namespace:
    """Returns the flags."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--names", type=Path, help="a folder of ORIGIN.given.txt and ORIGIN.family.txt")
    add("--runs", type=Path, default=Path("runs/lists"), help="where the models are kept")
    add("--results", type=Path, default=RESULTS, help="where the scores are kept")
    add("--corpora", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    add("--strategies", nargs="+", choices=STRATEGIES["conll2003"], default=STRATEGIES["conll2003"])
    add("--seeds", nargs="+", type=int, default=[0, 1])
    add("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    add("--epochs", type=int, default=2)
    add("--tables_only", action="store_true", help="print the tables from the stored scores")
    flags = parser.parse_args()
    if not flags.tables_only and not flags.names:
        parser.error("give --names, or --tables_only")
    return flags


def measure(flags: argparse.Namespace, dataset: str, strategy: str, seed: int) -> None:
    """Trains one model unless it is there, and stores its scores."""
    from debias_jax import TrainConfig, train
    from debias_jax.config.reading import ReadOptions
    from debias_jax.corpus.datasets import load_split
    from lists import rows

    corpus = {
        "conll2003": rows.Corpus(dataset, "PER", ("LOC", "PER")),
        "hwu64": rows.Corpus(
            dataset, "person", ("device_type", "person", "place_name"), "device_type"
        ),
    }[dataset]
    name = f"{dataset}-{strategy}-{seed}"
    run, result = flags.runs / name, flags.results / f"{name}.json"
    settings = {"dataset": dataset, "encoder": flags.encoder, "epochs": flags.epochs, "seed": seed}
    if result.exists():
        stored = json.loads(result.read_text())
        if any(stored[key] != value for key, value in settings.items()):
            raise SystemExit(f"{result} has other settings. Give another --results and --runs.")
        return
    if not run.exists():
        types = (corpus.person,) if strategy in ("all", "copy") else corpus.types
        masking = {"regime": "masked_entity", "mask_strategy": strategy, "mask_types": types}
        # The folder takes its name only when whole, so a broken run is never scored.
        draft = run.with_suffix(".partial")
        chosen: dict[str, Any] = settings | ({} if strategy == "plain" else masking)
        train(TrainConfig(output_dir=str(draft), overwrite=True, consistent=False, **chosen))
        draft.rename(run)
    dev, test = (load_split(dataset, split, ReadOptions()) or [] for split in ("dev", "test"))
    scores = rows.score_rows(rows.load(run), corpus, dev, test, flags.names)
    result.parent.mkdir(parents=True, exist_ok=True)
    result.write_text(json.dumps(settings | {"strategy": strategy, "f1": scores}, indent=1) + "\n")


def main() -> None:
    """Runs the grid, then prints the tables."""
    flags = parse()
    tune_malloc()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("debias_jax").setLevel(logging.INFO)
    for seed, dataset, strategy in itertools.product(flags.seeds, flags.corpora, flags.strategies):
        if strategy in STRATEGIES[dataset] and not flags.tables_only:
            measure(flags, dataset, strategy, seed)
    text = tables.markdown(json.loads(p.read_text()) for p in sorted(flags.results.glob("*.json")))
    (flags.results / "tables.md").write_text(text + "\n", "utf-8")
    print(text)


if __name__ == "__main__":
    main()
