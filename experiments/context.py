"""Tries whether a model gains by reading a sentence's neighbours, on the dev split of BC5CDR.

    python experiments/context.py runs/context

A record that brings its own words is never cut into sentences, so whole abstracts are read in
overlapping windows. Compare its dev F1 with that of `train --dataset=bc5cdr-pubtator --epochs=3
--noconsistent --noearly_exit --head_learning_rate=2e-4 --precision=fp32`, of as many steps.
"""

import argparse
import dataclasses
import logging

from debias_jax import TrainConfig, evaluate, tune_malloc
from debias_jax.corpus.splitter import Splitter
from debias_jax.training.runner import train_on
from debias_jax.training.splits import load_splits

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_dir")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    tune_malloc()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("debias_jax").setLevel(logging.INFO)
    # Eleven windows hold about the words of 32 sentences.
    config = TrainConfig(
        dataset="bc5cdr-pubtator",
        encoder=MINILM,
        output_dir=flags.output_dir,
        seed=flags.seed,
        epochs=3,
        early_exit=False,
        batch_size=11,
        consistent=False,
        head_learning_rate=2e-4,
        precision="fp32",
    )
    train, dev = (
        [dataclasses.replace(record, words=tuple(Splitter().words(record))) for record in split]
        for split in load_splits(config)
    )
    run = train_on(config, (train, dev))
    report = evaluate(run, consistent=True, resamples=0)
    print(f"{run.steps} steps. Dev F1 {100 * run.best_dev_f1:.2f}")
    print(f"With --consistent {100 * report['overall']['f1']:.2f}")


if __name__ == "__main__":
    main()
