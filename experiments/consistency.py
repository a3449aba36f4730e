"""Scores a model's stored predictions before and after `--consistent`, without running the model.

    python -m experiments.consistency TRAIN GOLD PREDICTIONS... [--type_map=OLD=NEW,...]

The predictions are JSON Lines from `predict --noconsistent` on the gold file.
"""

import argparse

from debias_jax import evaluate, read
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents import consistent, documents


def main() -> None:
    """Prints F1 and Unseen recall for each file of predictions."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("gold")
    parser.add_argument("predictions", nargs="+")
    parser.add_argument("--type_map", default="")
    flags = parser.parse_args()
    train, gold = list(read(flags.train)), list(read(flags.gold))
    splitter = Splitter.like(train)
    for path in flags.predictions:
        plain = list(read(path))
        revised = [one for part in documents(plain) for one in consistent(part, splitter=splitter)]
        for name, found in [("plain", plain), ("consistent", revised)]:
            report = evaluate(test=gold, train=train, predictions=found, type_map=flags.type_map)
            f1, unseen = report["overall"]["f1"], report["partitions"]["unseen"]["recall"]
            print(f"{path}\t{name}\tF1 {100 * f1:.2f}\tUnseen recall {100 * unseen:.1f}")


if __name__ == "__main__":
    main()
