"""Measures how much of the gap from MiniLM-L6 to RoBERTa-base teaching closes, on CrossNER.

    python experiments/teaching.py --crossner=FOLDER --runs=runs/teaching

FOLDER holds `crossner-ai` and `crossner-politics`. Every model trains on the training split. Fifty
dev sentences choose its weights, and the other dev sentences, without their labels, are the
teacher's text. What is already scored is skipped.

Speed is taken from the process's CPU time, so pin the process to one core, as `taskset -c 0` does.
"""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from debias_jax import Tagger, TrainConfig, evaluate, read, train, tune_malloc
from debias_jax.commands.export import export
from debias_jax.config.commands import ExportOptions
from debias_jax.storage.run import RunFolder

RESULTS = Path(__file__).parent / "results" / "teaching"
# The teacher's epochs.
CORPORA = {"ai": 10, "politics": 5}
DEV_SIZE, TIMED_TEXTS, TURNS = 50, 100, 3
TEACHER = {"encoder": "FacebookAI/roberta-base", "batch_size": 8, "learning_rate": 7e-5}
STUDENT = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "batch_size": 16, "max_steps": 300}
SYSTEMS, EXPORTED = ("plain", "taught"), ("teacher", "taught")


class Corpus:
    """One corpus's splits, and the folder of its runs."""

    def __init__(self, name: str, crossner: Path, runs: Path) -> None:
        self.name, self.runs = name, runs / name
        self.train, whole, self.test = (
            list(read(crossner / f"crossner-{name}" / f"{split}.txt.gz"))
            for split in ("train", "dev", "test")
        )
        self.dev = whole[:: len(whole) // DEV_SIZE][:DEV_SIZE]
        self.unlabelled = [record.with_entities(()) for record in whole if record not in self.dev]

    def measure(self, system: str, seed: int) -> dict[str, Any]:
        """Trains one model. Seeds share a folder, and so the teacher's answers."""
        flags: dict[str, Any] = STUDENT | {"overwrite": True}
        if system == "teacher":
            flags = TEACHER | {"epochs": CORPORA[self.name]}
        elif system == "taught":
            flags |= {"teacher": self.runs / "teacher", "unlabelled": self.unlabelled}
        flags |= {"train": self.train, "dev": self.dev, "output_dir": self.runs / system}
        flags |= {"consistent": False, "early_exit": False}
        run = train(TrainConfig(**flags, seed=seed, head_learning_rate=2e-3))
        manifest = RunFolder(run.output_dir).manifest()
        return {
            "dev": round(100 * run.best_dev_f1, 2),
            "test": self._f1(run.output_dir),
            "precision": manifest.config["precision"],
            "records": {name: part["records"] for name, part in manifest.data.items()},
        }

    def exports(self) -> dict[str, Any]:
        """Makes and scores the int8 exports of the teacher and the last student."""
        found = {}
        for system in EXPORTED:
            run, folder = self.runs / system, self.runs / f"{system}-int8"
            paths: dict[str, Any] = {"model": run, "output": folder}
            export(ExportOptions(**paths, format="onnx", quantize=True, overwrite=True))
            found[system] = {
                "seed": RunFolder(run).manifest().config["seed"],
                "bytes": sum(file.stat().st_size for file in folder.iterdir()),
                "test": self._f1(folder),
            }
        return found

    def cpu_seconds(self) -> dict[str, list[float]]:
        """Times those exports from raw text to entities. They take turns, after a warm-up."""
        texts = [record.text for record in self.test[:TIMED_TEXTS]]
        taggers = {system: Tagger.load(self.runs / f"{system}-int8") for system in EXPORTED}
        seconds: dict[str, list[float]] = {system: [] for system in EXPORTED}
        for _, (system, tagger) in itertools.product(range(1 + TURNS), taggers.items()):
            started = time.process_time()
            list(tagger.tag_all(texts))
            seconds[system].append(round(time.process_time() - started, 3))
        return {system: turns[1:] for system, turns in seconds.items()}

    def _f1(self, model: Path) -> float:
        return round(100 * evaluate(model, test=self.test, resamples=0)["overall"]["f1"], 2)


def _store(name: str, measure: Callable[[], dict[str, Any]]) -> None:
    if not (path := RESULTS / f"{name}.json").exists():
        path.write_text(json.dumps(measure()) + "\n")


def _stored(pattern: str) -> dict[str, Any]:
    """Returns the scores by the last part of their names."""
    paths = sorted(RESULTS.glob(f"{pattern}.json"))
    return {path.stem.split("--")[-1]: json.loads(path.read_text()) for path in paths}


def _rows() -> Iterator[str]:
    yield "| Corpus | Seed | Plain | Taught | Teacher | Gap closed |"
    yield "|---|---|---:|---:|---:|---:|"
    for name in CORPORA:
        plain, taught, teacher = (_stored(f"{name}--{s}--*") for s in (*SYSTEMS, "teacher"))
        pairs = {seed: (plain[seed]["test"], taught[seed]["test"]) for seed in taught}
        if len(pairs) > 1:
            lows, highs = zip(*pairs.values(), strict=True)
            pairs["mean"] = statistics.mean(lows), statistics.mean(highs)
        for seed, (low, high) in pairs.items():
            top = teacher["0"]["test"]
            share = (high - low) / (top - low)
            yield f"| {name} | {seed} | {low:.1f} | {high:.1f} | {top:.1f} | {share:.0%} |"
    yield ""
    yield "| Corpus | int8 export | MB | Test F1 | Speed / the teacher's | Range of the turns |"
    yield "|---|---|---:|---:|---:|---:|"
    for name, found in _stored("int8--*").items():
        seconds = _stored("seconds--*")[name]
        for system, own in found.items():
            turns = zip(seconds["teacher"], seconds[system], strict=True)
            ratios = [theirs / ours for theirs, ours in turns]
            yield (
                f"| {name} | {system} | {own['bytes'] / 1e6:.1f} | {own['test']:.1f} | "
                f"{statistics.median(ratios):.1f} | {min(ratios):.1f} to {max(ratios):.1f} |"
            )


def main() -> None:
    """Runs what is missing, and writes tables.md beside the scores."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--crossner", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    flags = parser.parse_args()
    tune_malloc()
    RESULTS.mkdir(exist_ok=True)
    for name in flags.corpora:
        corpus = Corpus(name, flags.crossner, flags.runs)
        for seed, system in [(0, "teacher"), *itertools.product(flags.seeds, SYSTEMS)]:
            _store(f"{name}--{system}--{seed}", partial(corpus.measure, system, seed))
        if name == "ai":
            _store(f"int8--{name}", corpus.exports)
            _store(f"seconds--{name}", corpus.cpu_seconds)
    (RESULTS / "tables.md").write_text(text := "\n".join(_rows()) + "\n", "utf-8")
    print(text)


if __name__ == "__main__":
    main()
