"""Times training and prediction here and in PyTorch, on the same sentences and encoder.

Needs the `bench` extra. Prints our speed over each peer's, with the raw figures.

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
from pathlib import Path
from typing import Any

from debias_jax import Record, read
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split
from speed import cold, tagging, workload
from speed.turns import Contender, race

STEADY = {"train_default", "train_tuned", "debias_overhead"}
# For each key, our model and the kind of peer.
PREDICT = {
    "predict_bulk": ("run", "pipeline_batch"),
    "predict_bulk_int8": ("int8", "pipeline_batch"),
    "predict_one": ("int8", "pipeline_one"),
    "predict_tuned": ("int8", "onnx_batch"),
    "predict_tuned_dictionary": ("listed_int8", "onnx_batch"),
}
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
    add("--train", help="a file of split words; default: CoNLL-2003")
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


def corpus(flags: argparse.Namespace) -> tuple[str, list[Record], list[Record]]:
    """Returns the corpus's name and its training and dev splits."""
    if flags.train:
        return Path(flags.train).name, list(read(flags.train)), list(read(flags.dev))
    if flags.random_weights and not os.environ.get("DEBIAS_JAX_DATA"):
        return "stand-in", workload.stand_in_corpus(14041, 1), workload.stand_in_corpus(3250, 2)
    train, dev = (load_split("conll2003", split, ReadOptions()) or [] for split in ("train", "dev"))
    return "conll2003", train, dev


def contenders(keys: list[str], gpu: bool) -> dict[str, Contender]:
    """Returns those who race for these keys. Of several tuned peers, the fastest counts."""
    import torch

    regimes = ["plain", *(_REGIMES if "debias_overhead" in keys else ())]
    field = {
        regime: Contender("speed.ours:train", {"regime": regime}, _SHARE_GPU) for regime in regimes
    }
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
            options = {"regime": "plain", "precision": "fp32"}
            field["plain_fp32"] = Contender("speed.ours:train", options)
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
    repeats = race(contenders(flags.keys, gpu), job, turns, flags.repeats)
    speed = {name: statistics.median(values) for name, values in repeats.items()}
    ratios = {}
    if "train_default" in flags.keys:
        ratios["train_default"] = speed["plain"] / speed["trainer"]
    if "train_tuned" in flags.keys:
        tuned = max(value for name, value in speed.items() if name.startswith("tuned"))
        ratios["train_tuned"] = speed["plain"] / tuned
    if "debias_overhead" in flags.keys:
        ratios["debias_overhead"] = min(speed[regime] for regime in _REGIMES) / speed["plain"]
    return {
        "ratios": ratios,
        "sentences_per_second": speed,
        "repeats": repeats,
        "sample": len(sample),
    }


def prediction(
    flags: argparse.Namespace, texts: tagging.Texts
) -> tuple[dict[str, float], dict[str, list[float]]]:
    """Returns the ratios, and each contender's texts a second. The fastest peer counts."""

    def peer(function: str, **options: Any) -> Contender:
        return Contender(f"speed.tagging:{function}", options, _TUNED_MALLOC)

    sizes = flags.peer_batches
    kinds = {
        "pipeline_batch": {f"pipeline_batch_{n}": peer("pipeline", batch_size=n) for n in sizes},
        "onnx_batch": {f"onnx_batch_{n}": peer("tuned", batch_size=n) for n in sizes},
        "pipeline_one": {"pipeline_one": peer("pipeline", one=True)},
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
    repeats = race(field, texts, 2, flags.repeats)
    speed = {name: statistics.median(values) for name, values in repeats.items()}
    return {key: speed[key] / max(speed[name] for name in peers[key]) for key in keys}, repeats


def machine(gpu: bool) -> dict[str, Any]:
    """Returns the hardware and the versions."""
    import torch

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    libraries = ("debias-jax", "jax", "flax", "optax", "torch", "transformers", "onnxruntime")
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
    name, train, dev = corpus(flags)
    report: dict[str, Any] = {"ratios": {}}
    with tempfile.TemporaryDirectory() as scratch:
        folder, encoder = Path(scratch), flags.encoder
        if flags.random_weights:
            encoder = workload.random_encoder(encoder, train, folder / "encoder")
        job = workload.Workload(
            encoder=encoder,
            train=workload.save(train, folder / "train.jsonl"),
            dev=workload.save(dev, folder / "dev.jsonl"),
            output_dir=str(folder / "output"),
            batch_size=flags.batch_size,
            learning_rate=workload.LEARNING_RATE.get(flags.encoder, 5e-5),
            epochs=flags.cold_epochs,
            turn=1,
            dictionary=workload.names(train, _NAMES, folder / "names.csv"),
        )
        if STEADY & set(flags.keys):
            report = steady(flags, job, train, gpu)
        if "train_cold" in flags.keys:
            runs = [(cold.ours(job), cold.trainer(job)) for _ in range(flags.cold_repeats)]
            report["cold"] = dict(zip(("plain", "trainer"), zip(*runs, strict=True), strict=True))
            mine, theirs = (
                statistics.median(r["seconds"] for r in side) for side in report["cold"].values()
            )
            report["ratios"]["train_cold"] = theirs / mine
        if {*PREDICT, *FIRST_ANSWER} & set(flags.keys):
            texts = tagging.prepare(job, dev, 2 * flags.steps, flags.texts, flags.keys)
        if PREDICT.keys() & flags.keys:
            ratios, report["texts_per_second"] = prediction(flags, texts)
            report["ratios"] |= ratios
        if runs_of := {key: run for key, run in FIRST_ANSWER.items() if key in flags.keys}:
            waits = cold.first_answers(texts.models, list(runs_of.values()), flags.repeats)
            wait = {name: statistics.median(seconds) for name, seconds in waits.items()}
            report["seconds_to_answer"] = waits
            report["ratios"] |= {key: wait["pipeline"] / wait[run] for key, run in runs_of.items()}
    report |= {"corpus": name, "flags": vars(flags)} | machine(gpu)
    if flags.json:
        print(json.dumps(report, indent=2))
        return
    for contender, speed in report.get("sentences_per_second", {}).items():
        print(f"{contender:<24} {speed:8.1f} sentences a second")
    for contender, speeds in report.get("texts_per_second", {}).items():
        print(f"{contender:<24} {statistics.median(speeds):8.1f} texts a second")
    for contender, side in report.get("cold", {}).items():
        seconds = statistics.median(run["seconds"] for run in side)
        print(f"{contender:<24} {seconds:8.1f} seconds from cold")
    for contender, waited in report.get("seconds_to_answer", {}).items():
        print(f"{contender:<24} {statistics.median(waited):8.1f} seconds to the first answer")
    for key, ratio in report["ratios"].items():
        print(f"{key:<24} {ratio:8.2f} times the peer's speed")


if __name__ == "__main__":
    main()
