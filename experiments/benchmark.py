"""Times training and prediction here and in PyTorch, on the same sentences and encoder.

Needs the `bench` extra. Prints our speed over each peer's, as the mean over the corpora, with the
raw figures. The models that tag are trained first, which `--runs` spares a second time.

  python experiments/benchmark.py --json
  python experiments/benchmark.py --json --random_weights --keys=train_default,train_tuned
"""

import argparse
import dataclasses
import importlib.metadata
import json
import os
import platform
import random
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from debias_jax import Record, read
from debias_jax.lexicon.mentions import Mentions
from speed import cold, models, tagging, workload
from speed.turns import Contender, race

STEADY = {"train_default", "train_tuned", "debias_overhead"}
# For each key, our model and the kind of peer.
PREDICT = {
    "predict_bulk": ("run", "pipeline_batch"),
    "predict_bulk_int8": ("int8", "pipeline_batch"),
    "predict_one": ("masked_int8", "pipeline_one"),
    "predict_tuned": ("int8", "onnx_batch"),
    "predict_tuned_dictionary": ("listed_int8", "onnx_batch"),
    "predict_spacy": ("int8", "spacy"),
}
_PEERS_MODELS = {"onnx_batch": "tuned", "spacy": "spacy"}
FIRST_ANSWER = {"predict_cold": "run", "predict_cold_dictionary": "listed"}
KEYS = sorted({*STEADY, "train_cold", *PREDICT, *FIRST_ANSWER})
_REGIMES = ("pmi", "masked_entity", "dictionary")
_NAMES = 100_000

# What `tune_malloc` sets for our contenders, so the tuned peer gets it too.
_TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
_SHARE_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_TURNS = 10


def parse(gpu: bool) -> argparse.Namespace:
    """Returns the flags, whose defaults depend on the device."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON")
    add("--keys", default=",".join(KEYS), help="the ratios to measure")
    add("--encoder", default=workload.BERT_BASE if gpu else workload.MINILM)
    add("--random_weights", action="store_true", help="download nothing, corpus included")
    add("--corpora", default=",".join(workload.CORPORA), help="named datasets")
    add("--runs", help="a folder that keeps the trained models")
    add("--train_steps", type=int, default=models.STEPS, help="steps of the models that tag")
    add("--train", help="a file of split words, in place of --corpora")
    add("--dev", help="the dev file that goes with --train")
    add("--batch_size", type=int, default=32)
    add("--steps", type=int, default=400 if gpu else 50, help="steps in each repeat")
    add("--repeats", type=int, default=3)
    add("--cold_epochs", type=int, default=5 if gpu else 1)
    add("--cold_repeats", type=int, default=3 if gpu else 1)
    add("--texts", type=int, default=5000 if gpu else 400, help="texts in each turn of prediction")
    add("--peer_batches", type=int, nargs="+", default=[32, 128, 512] if gpu else [4, 8, 16, 32])
    flags = parser.parse_args()
    flags.keys = flags.keys.split(",")
    if not set(flags.keys) <= set(KEYS):
        parser.error(f"--keys takes {', '.join(KEYS)}")
    if bool(flags.train) != bool(flags.dev):
        parser.error("--train and --dev go together")
    if flags.random_weights and flags.encoder not in workload.SIZES:
        parser.error(f"--random_weights knows the sizes of {', '.join(workload.SIZES)}")
    return flags


def corpora(flags: argparse.Namespace) -> dict[str, list[list[Record]]]:
    """Returns each corpus's training, dev and test splits."""
    if flags.train:
        return {
            Path(flags.train).name: [list(read(f)) for f in (flags.train, flags.dev, flags.dev)]
        }
    if flags.random_weights and not os.environ.get("DEBIAS_JAX_DATA"):
        return {"stand-in": list(map(workload.stand_in_corpus, (14041, 1000, 3453), (1, 2, 3)))}
    return {name: workload.splits(name) for name in flags.corpora.split(",")}


def contenders(keys: list[str], encoder: str, gpu: bool) -> dict[str, Contender]:
    """Returns those who race for these keys. Of several tuned peers, the fastest counts."""
    import torch

    # The sample stands for a whole corpus, so it gets that one's default.
    usual: dict[str, Any] = {"early_exit": not gpu and encoder == workload.MINILM}
    field = {"plain": Contender("speed.ours:train", usual, _SHARE_GPU)}
    # Not every regime has early exits by default, so these are compared without.
    for regime in ("plain", *_REGIMES) if "debias_overhead" in keys else ():
        options: dict[str, Any] = {"regime": regime, "early_exit": False}
        name = "every_layer" if regime == "plain" else regime
        field[name] = Contender("speed.ours:train", options, _SHARE_GPU)
    if "train_default" in keys:
        field["trainer"] = Contender("speed.trainer_peer:train", {"grouped": False, "bf16": gpu})
    if "train_tuned" in keys and gpu:
        field["tuned_graph"] = Contender("speed.graph_peer:train", {}, {"JAX_PLATFORMS": "cpu"})
    elif "train_tuned" in keys:
        for bf16 in {False, torch.ops.mkldnn._is_mkldnn_bf16_supported()}:
            field["tuned_bf16" if bf16 else "tuned_fp32"] = Contender(
                "speed.trainer_peer:train", {"grouped": True, "bf16": bf16}, _TUNED_MALLOC
            )
        if "tuned_bf16" in field:
            field["plain_fp32"] = Contender("speed.ours:train", usual | {"precision": "fp32"})
    return field


def steady(
    flags: argparse.Namespace, job: workload.Workload, train: list[Record], gpu: bool
) -> dict[str, Any]:
    """Races on a sample of the corpus. A repeat is one epoch of it, host work included."""
    turn = -(-flags.steps // _TURNS)
    turns = min(flags.steps, len(train) // flags.batch_size) // turn
    sample = random.Random(0).sample(train, turns * turn * flags.batch_size)
    path = workload.save(sample, Path(job.train).with_name("sample.jsonl"))
    job = dataclasses.replace(job, train=path, epochs=flags.repeats + 2, turn=turn)
    repeats, _ = race(contenders(flags.keys, flags.encoder, gpu), job, turns, flags.repeats)
    speed = {name: statistics.median(values) for name, values in repeats.items()}
    ratios = {}
    if "train_default" in flags.keys:
        ratios["train_default"] = speed["plain"] / speed["trainer"]
    if "train_tuned" in flags.keys:
        tuned = max(value for name, value in speed.items() if name.startswith("tuned"))
        ratios["train_tuned"] = speed["plain"] / tuned
    if "debias_overhead" in flags.keys:
        ratios["debias_overhead"] = min(speed[regime] for regime in _REGIMES) / speed["every_layer"]
    return {
        "ratios": ratios,
        "sentences_per_second": speed,
        "repeats": repeats,
        "sample": len(sample),
    }


def prediction(
    flags: argparse.Namespace, texts: tagging.Texts, seen: Mentions, words: float
) -> dict[str, Any]:
    """Races on texts that have so many words on average. Of a peer's kind, the fastest counts."""

    def peer(function: str, **options: Any) -> Contender:
        return Contender(f"speed.tagging:{function}", options, _TUNED_MALLOC)

    sizes = flags.peer_batches
    kinds = {
        "pipeline_batch": {f"pipeline_batch_{n}": peer("pipeline", batch_size=n) for n in sizes},
        "onnx_batch": {f"onnx_batch_{n}": peer("tuned", batch_size=n) for n in sizes},
        "pipeline_one": {"pipeline_one": peer("pipeline", one=True)},
        "spacy": {"spacy": peer("spacy_tagger")},
    }
    keys = [key for key in PREDICT if key in flags.keys]
    peers = {key: kinds[PREDICT[key][1]] for key in keys}
    field = {
        key: Contender(
            "speed.tagging:ours", {"model": PREDICT[key][0], "one": key == "predict_one"}
        )
        for key in keys
    }
    field |= {name: peer for key in keys for name, peer in peers[key].items()}
    repeats, answers = race(field, texts, 2, flags.repeats)
    speed = {name: statistics.median(values) for name, values in repeats.items()}
    return {
        "ratios": {key: speed[key] / max(speed[name] for name in peers[key]) for key in keys},
        "texts_per_second": repeats,
        "scores": {
            name: texts.scores(found, seen) | {"words_per_second": speed[name] * words}
            for name, found in answers.items()
            if found
        },
    }


def measured(
    flags: argparse.Namespace, splits: list[list[Record]], scratch: Path, runs: Path, gpu: bool
) -> dict[str, Any]:
    """Returns one corpus's part of the report."""
    (train, dev, test), encoder = splits, flags.encoder
    if flags.random_weights:
        encoder = workload.random_encoder(encoder, train, scratch / "encoder")
    job = workload.written(train, dev, encoder, scratch, _NAMES)
    rate = workload.LEARNING_RATE.get(flags.encoder, job.learning_rate)
    job = dataclasses.replace(
        job, batch_size=flags.batch_size, epochs=flags.cold_epochs, learning_rate=rate
    )
    report = steady(flags, job, train, gpu) if STEADY & set(flags.keys) else {"ratios": {}}
    if "train_cold" in flags.keys:
        pairs = [(cold.ours(job), cold.trainer(job)) for _ in range(flags.cold_repeats)]
        report["cold"] = dict(
            zip(("plain", "trainer"), map(list, zip(*pairs, strict=True)), strict=True)
        )
        mine, theirs = (
            statistics.median(r["seconds"] for r in side) for side in report["cold"].values()
        )
        report["ratios"]["train_cold"] = theirs / mine
    races = [PREDICT[key] for key in flags.keys if key in PREDICT]
    first = {key: run for key, run in FIRST_ANSWER.items() if key in flags.keys}
    wanted = {name for ours, peer in races for name in (ours, _PEERS_MODELS.get(peer, "hf"))}
    wanted |= {name for run in first.values() for name in (run, "hf")}
    made = models.made(job, runs, sorted(wanted), flags.train_steps)
    if races:
        words = statistics.fmean(len(record.words or ()) for record in test)
        texts = tagging.Texts.of(made, test, flags.texts)
        part = prediction(flags, texts, Mentions.from_records(train), words)
        report |= part | {"ratios": report["ratios"] | part["ratios"]}
    if first:
        waits = cold.first_answers(made, list(first.values()), flags.repeats, scratch)
        wait = {name: statistics.median(seconds) for name, seconds in waits.items()}
        report["seconds_to_answer"] = waits
        report["ratios"] |= {key: wait["pipeline"] / wait[run] for key, run in first.items()}
    return report


def mean(parts: Sequence[Any]) -> Any:
    """Averages the numbers of reports that have one shape."""
    if isinstance(parts[0], dict):
        return {key: mean([part[key] for part in parts]) for key in parts[0]}
    if isinstance(parts[0], list):
        return list(map(mean, zip(*parts, strict=True)))
    return statistics.fmean(parts)


def machine(gpu: bool) -> dict[str, Any]:
    """Returns the hardware and the versions."""
    import torch

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    libraries: tuple[str, ...] = (
        "debias-jax",
        "jax",
        "flax",
        "optax",
        "torch",
        "transformers",
        "onnxruntime",
    )
    libraries += ("spacy",)
    return {
        "hardware": {
            "cpu": next(models, platform.processor()),
            "vector_unit": torch.backends.cpu.get_cpu_capability(),
            "bf16_units": torch.ops.mkldnn._is_mkldnn_bf16_supported(),
            "cores": os.cpu_count(),
            "gpu": torch.cuda.get_device_name() if gpu else None,
        },
        "versions": {"python": platform.python_version()}
        | {
            d.name: d.version
            for name in libraries
            for d in importlib.metadata.distributions(name=name)
        },
    }


def main() -> None:
    """Runs the benchmark and prints it."""
    # Every contender gets one GPU, however many there are.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    import torch

    gpu = torch.cuda.is_available()
    flags = parse(gpu)
    parts = {}
    for name, splits in corpora(flags).items():
        with tempfile.TemporaryDirectory() as scratch:
            runs = Path(flags.runs or Path(scratch, "runs"), name)
            parts[name] = measured(flags, splits, Path(scratch), runs, gpu)
    report = mean(list(parts.values())) | {"corpus": ", ".join(parts), "corpora": parts}
    report |= {"flags": vars(flags)} | machine(gpu)
    if flags.json:
        print(json.dumps(report, indent=2))
        return
    for contender, speed in report.get("sentences_per_second", {}).items():
        print(f"{contender:<24} {speed:8.1f} sentences a second")
    for contender, speeds in report.get("texts_per_second", {}).items():
        scores = report["scores"].get(contender)
        said = ", F1 {f1:.1f}, unseen recall {unseen_recall:.1f}".format(**scores) if scores else ""
        print(f"{contender:<24} {statistics.median(speeds):8.1f} texts a second{said}")
    for contender, side in report.get("cold", {}).items():
        seconds = statistics.median(run["seconds"] for run in side)
        print(f"{contender:<24} {seconds:8.1f} seconds from cold")
    for contender, waited in report.get("seconds_to_answer", {}).items():
        print(f"{contender:<24} {statistics.median(waited):8.1f} seconds to the first answer")
    for key, ratio in report["ratios"].items():
        print(f"{key:<24} {ratio:8.2f} times the peer's speed")


if __name__ == "__main__":
    main()
