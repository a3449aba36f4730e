"""Simulates labelling by `suggest` and at random, from 100 to 400 sentences, with MiniLM-L6.

    python experiments/active_learning.py DATA experiments/results/labelling

Both start from one model of 100 random sentences. In each of two rounds, the random arm takes 150
more from a pool of 2,000, and `suggest` takes picks until the next would bring it past the same
number of words. Each model trains from the pretrained encoder, briefly and with no dev split, for
the same steps in both arms. The rule of `suggest` was fixed before this ran, and nothing was tuned
on it. Finished seeds are skipped.
"""

import argparse
import dataclasses
import json
import random
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from debias_jax import Entity, Record, Tagger, TrainConfig, read, tune_malloc
from debias_jax.commands.suggest import picks
from debias_jax.corpus.splitter import Splitter
from debias_jax.evaluation.alignment import types_in
from debias_jax.evaluation.scores import score_overall
from debias_jax.pipeline.tagger import word_probabilities
from debias_jax.training.runner import trained
from debias_jax.training.setup import set_up

# Each corpus's title, the ending of its files, and the rows and subwords of a micro-batch.
CORPORA = {"hwu64": ("HWU64", "json.gz", (6, 32)), "conll2003": ("CoNLL-2003", "conll.gz", (6, 64))}
# The random arm's sentences, and the steps of both arms' models.
ROUNDS = {100: 80, 250: 140, 400: 200}
POOL, SCORED, SEEDS, BATCH = 2000, 1200, 3, 16
ARMS = {"random": ("#64748b", "s"), "suggest": ("#1d4ed8", "o")}


def words(records: Sequence[Record]) -> int:
    return sum(len(Splitter().words(record)) for record in records)


def fit(
    records: Sequence[Record], types: set[str], block: tuple[int, int], steps: int, seed: int
) -> Tagger:
    """All of a corpus's models have one head and one shape of batch, so they compile once."""
    config = TrainConfig(
        train=("simulation",),
        output_dir="simulation",
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        max_steps=steps,
        early_exit=False,
        batch_size=BATCH,
        learning_rate=3e-4,
        max_length=block[1],
        seed=seed,
    )
    # Having no word, this record gives the head every type and teaches nothing.
    blank = Record(
        " " * len(types), tuple(Entity(n, n + 1, t) for n, t in enumerate(sorted(types)))
    )
    setup, state = set_up(config, [*records, blank], ())
    batcher = dataclasses.replace(setup.batcher, blocks=(block,), micro=1, spare=BATCH)
    return trained(dataclasses.replace(setup, batcher=batcher), state)


def simulate(
    train: Sequence[Record], test: Sequence[Record], block: tuple[int, int], seed: int
) -> dict[str, list[dict[str, Any]]]:
    """Returns each arm's points."""
    start, types = min(ROUNDS), types_in(train)
    drawn = random.Random(seed).sample(train, start + POOL)
    drawn = [dataclasses.replace(record, id=place) for place, record in enumerate(drawn)]

    def learn(records: Sequence[Record], size: int) -> tuple[Tagger, dict[str, Any]]:
        tagger = fit(records, types, block, ROUNDS[size], seed)
        return tagger, {
            "sentences": len(records),
            "words": words(records),
            "entities": sum(len(record.entities) for record in records),
            "f1": round(100 * score_overall(test, list(tagger.tag_all(test))).f1, 2),
        }

    chosen = drawn[:start]
    tagger, first = learn(chosen, start)
    points = {arm: [first] for arm in ARMS}
    for size in list(ROUNDS)[1:]:
        taken, room = {record.id for record in chosen}, words(drawn[:size]) - words(chosen)
        pool = (record.with_entities(()) for record in drawn if record.id not in taken)
        for pick in picks(word_probabilities(tagger, pool), [record.text for record in chosen]):
            if (room := room - words([pick])) < 0:
                break
            chosen.append(drawn[int(pick.id or 0)])
        points["random"].append(learn(drawn[:size], size)[1])
        tagger, point = learn(chosen, size)
        points["suggest"].append(point)
    return points


def plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (corpus, seeds) in zip(figure.subplots(1, 2), results.items(), strict=True):
        for arm, (colour, marker) in ARMS.items():
            xs, ys = ([[p[key] for p in s[arm]] for s in seeds.values()] for key in ("words", "f1"))
            for own in zip(xs, ys, strict=True):
                axes.plot(*own, color=colour, alpha=0.3, linewidth=0.8)
            means = (list(map(statistics.mean, zip(*rows, strict=True))) for rows in (xs, ys))
            axes.plot(*means, color=colour, marker=marker, linewidth=2, label=arm)
        axes.set(title=CORPORA[corpus][0], xlabel="Words labelled", ylabel="Test F1")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e2e8f0")
        axes.legend(frameon=False, loc="lower right", reverse=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    given = parser.parse_args()
    tune_malloc()
    given.results.mkdir(parents=True, exist_ok=True)
    path = given.results / "suggest.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for corpus, (_, ending, block) in CORPORA.items():
        train, test = (list(read(given.data / corpus / f"{s}.{ending}")) for s in ("train", "test"))
        test = random.Random(0).sample(test, min(SCORED, len(test)))
        for seed in range(SEEDS):
            if str(seed) not in results.setdefault(corpus, {}):
                results[corpus][str(seed)] = simulate(train, test, block, seed)
                path.write_text(json.dumps(results, indent=1) + "\n")
    plot(results, given.results / "suggest.png")


if __name__ == "__main__":
    main()
