"""What early exits cost: runs with and without them, trained apart from the same seeds.

It trains what `--runs` lacks, scores the test splits, and prints the paired differences. The
benchmark can share that folder.

  python experiments/early_exit.py --runs=runs/speed
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from debias_jax import Record, tune_malloc
from debias_jax.config.model import ModelOptions
from debias_jax.lexicon.mentions import Mentions
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.pipeline.tagger import Tagger
from speed import models, workload
from speed.tagging import accuracy


def scored(run: Path, test: Sequence[Record], seen: Mentions, *, exits: bool) -> dict[str, float]:
    """Returns the run's scores, which are kept beside it."""
    kept = run.with_suffix(f".{'exits' if exits else 'every_layer'}.json")
    if not kept.exists():
        model: Any = LoadedModel.load(ModelOptions(model=str(run), early_exit=exits))
        scores = accuracy(test, list(Tagger(model).tag_all(test)), seen)
        done, whole = model.backend.work.tolist()
        scores |= {"threshold": model.manifest.exit_threshold, "work": done / whole if whole else 1}
        kept.write_text(json.dumps(scores))
    return json.loads(kept.read_bytes())


def main() -> None:
    """Prints a line of JSON for each pair, and then the differences."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=Path, required=True)
    add("--corpora", nargs="+", default=workload.CORPORA)
    add("--seeds", type=int, nargs="+", default=[0, 1, 2])
    add("--encoder", default=workload.MINILM)
    add("--kinds", nargs="+", default=["plain", "run"], choices=["plain", "run"])
    add("--every_layer", action="store_true", help="also score the runs without their exits")
    flags, rows = parser.parse_args(), []
    tune_malloc()
    for corpus in flags.corpora:
        train, dev, test = workload.splits(corpus)
        seen = Mentions.from_records(train)
        with tempfile.TemporaryDirectory() as scratch:
            job = workload.written(train, dev, flags.encoder, Path(scratch))
            for seed in flags.seeds:
                row: dict[str, Any] = {"corpus": corpus, "seed": seed}
                for kind in flags.kinds:
                    run = models.trained(job, flags.runs / corpus, kind, models.STEPS, seed)
                    row[kind] = scored(run, test, seen, exits=kind == "run")
                    if kind == "run" and flags.every_layer:
                        row["every_layer"] = scored(run, test, seen, exits=False)
                rows.append(row)
                print(json.dumps(row), flush=True)
    for score in ("f1", "unseen_recall") if len(flags.kinds) == 2 and len(rows) > 1 else ():
        gains = [row["run"][score] - row["plain"][score] for row in rows]
        error = statistics.stdev(gains) / len(gains) ** 0.5
        print(
            json.dumps({"score": score, "gain": statistics.fmean(gains), "standard_error": error})
        )


if __name__ == "__main__":
    main()
