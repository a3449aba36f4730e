"""Measures what the span head and a dictionary cost in speed, as ratios to the plain model.

    python experiments/overheads.py RUN

RUN was trained with a dictionary. The contenders take turns in one process, on NCBI-disease.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dictionary_benchmark import write_names

from debias_jax import Dictionary, Tagger, TrainConfig, tune_malloc
from debias_jax.training.loop import Stepper
from debias_jax.training.setup import set_up
from debias_jax.training.splits import load_splits
from speed.workload import MINILM

_TURNS, _STEPS, _NAMES, _SENTENCES = 7, 3, 100_000, 200


def compare(jobs: Mapping[str, Callable[[int], Any]]) -> None:
    """Prints each job's speed over the first's, by the median turn. The first turn compiles."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in range(_TURNS):
        for name, job in jobs.items():
            started = time.perf_counter()
            job(turn)
            times[name].append(time.perf_counter() - started)
    first, *_ = times.values()
    for name, own in times.items():
        ratios = [theirs / ours for theirs, ours in zip(first[1:], own[1:], strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {statistics.median(ratios):.2f} ({spread})")


def main() -> None:
    tune_malloc()
    run = sys.argv[1]
    flags: dict[str, Any] = {"dataset": "ncbi-disease", "encoder": MINILM, "output_dir": "unused"}
    flags["early_exit"] = False
    train, dev = load_splits(TrainConfig(**flags))

    def training(**more: Any) -> Callable[[int], Any]:
        stepper = Stepper(*set_up(TrainConfig(**flags | more), train, dev))
        return lambda turn: stepper.advance(_STEPS)

    own = str(Path(run, "dictionary.jsonl"))
    compare(
        {
            "Training, plain": training(),
            "Training, span head": training(head="span"),
            "Training, the run's dictionary": training(dictionary=own),
        }
    )

    def tagging(dictionary: Dictionary) -> Callable[[int], Any]:
        tagger = Tagger.load(run, dictionary=dictionary, consistent=False)
        # Each turn meets new sentences, so that few words are in a cache.
        return lambda turn: list(tagger.tag_all(train[turn * _SENTENCES :][:_SENTENCES]))

    with tempfile.TemporaryDirectory() as folder:
        large = Dictionary.load(own)
        write_names(Path(folder, "more.csv"), max(_NAMES - len(large), 5))
        large = Dictionary.load(
            [own, Path(folder, "more.csv")], type_map={"THING": min(large.types)}
        )
    compare(
        {
            "Tagging, no names": tagging(Dictionary()),
            f"Tagging, {len(large):,} names": tagging(large),
        }
    )


if __name__ == "__main__":
    main()
