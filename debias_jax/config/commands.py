"""The flags of each command but `train`. They load no more than help and parsing need."""

import dataclasses
import ipaddress
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from debias_jax.config.manifest import HEADS
from debias_jax.config.reading import dataset_flag, labelled_types_flag
from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

T = TypeVar("T")

FORMATS = (
    "jsonl",
    "conll",
    "pubtator",
    "bioc",
    "bioc_json",
    "label_studio",
    "csv",
    "parquet",
    "html",
)
REVIEW_FORMATS = ("jsonl", "html", "label_studio")
REWRITES = ("unseen", "regions", "lower_case", "no_context")
TOKEN_VARIABLE = "DEBIAS_JAX_TOKEN"

_AS_IN_TRAIN = "{} of each fold's model. Default: as in train."
_SHARD = "i/n takes every nth {} from the ith. Count i from 0 or from 1: 0/n and n/n are one shard."
_TO = "Format to write. Default: the one that --output's name ends in, or else jsonl."


def _input(verb: str) -> Any:
    return setting(
        (),
        f"Files, globs or folders to {verb}; - is standard input.",
        if_missing=f"Name the file to {verb}, or - for standard input.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions(Settings):
    """Where a command's records go."""

    output: str | None = setting(None, "File to write, in place of standard output.")
    overwrite: bool = setting(
        False, "Replace the file that is already at --output. A page is replaced without this."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class WriteOptions(OutputOptions):
    """Where a command's records go, and in which format."""

    to: str | None = setting(None, _TO, choices=FORMATS)
    project: tuple[str, ...] = setting(
        (),
        "The labelling configuration (XML), or an export, of the project that --to=label_studio "
        "must fit. Default: the names in the tasks that are read.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictOptions(WriteOptions):
    """What to tag."""

    input: tuple[str, ...] = _input("tag")
    shard: str = setting("0/1", _SHARD.format("record (document, with --consistent or --link)"))
    shard_by: str = setting(
        "record",
        "What --shard counts. With file, a shard opens only its own files, and a record without "
        "an id gets FILE:NUMBER.",
        choices=("record", "file"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_shard(self.shard)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ConvertOptions(WriteOptions):
    """What to convert."""

    input: tuple[str, ...] = _input("convert")
    take: str = setting(
        "labels",
        "What to take from the input. labels are the gold ones, predictions are a model's, and "
        "texts is every text alone.",
        choices=("labels", "predictions", "texts"),
    )
    sentences: bool = setting(False, "Cut each raw text, such as an abstract, into its sentences.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class MaskTextOptions(OutputOptions):
    """What `mask` reads."""

    input: tuple[str, ...] = _input("mask")


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Settings):
    """What is scored, and how."""

    test: tuple[str, ...] = setting(
        (), "Gold files. Default: the run's dev split, or the gold column of --predictions."
    )
    predictions: tuple[str, ...] = setting((), "Files of predictions, in place of --model.")
    train: tuple[str, ...] = setting(
        (),
        "Training files, for Mem and Unseen recall and the share of texts that were trained on. "
        "Default: the dataset's, else the run's.",
    )
    dataset: str | None = dataset_flag("files")
    labelled_types: str | None = labelled_types_flag()
    split: str | None = setting(
        None,
        "The split to score, of --dataset or of files that name several. Default: test.",
        choices=("train", "dev", "test"),
    )
    baseline: tuple[str, ...] = setting((), "Another model, or its predictions, to compare with.")
    strict: bool = setting(False, "Count no ill-formed run of tags, as in seqeval's strict mode.")
    resamples: int = setting(
        2000, "Draws for intervals and p-values; 0 leaves them out.", minimum=0, maximum=1_000_000
    )
    stress: bool = setting(
        False, "Also score the model on unseen names, foreign names, lower case and bare mentions."
    )
    seed: int = setting(0, "Seeds those draws, and the rewrites of --stress.", minimum=0)
    seqeval_report: bool = setting(False, "Also give seqeval's own table.")
    html: str | None = setting(None, "Write a page of scores, plots and errors to this file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.html in ("", "-"):
            raise InputError("--html needs a file. Give one, such as --html=errors.html.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class InspectOptions(Settings):
    """The corpus to audit."""

    train: tuple[str, ...] = setting((), "Training files.")
    dev: tuple[str, ...] = setting((), "Dev files.")
    test: tuple[str, ...] = setting((), "Test files.")
    dataset: str | None = dataset_flag("files")
    labelled_types: str | None = labelled_types_flag()
    top: int = setting(10, "How many shortcuts and examples to list.", minimum=0)
    bias_table: str | None = setting(
        None, "Write every word's PMI scores to this file, for `train --bias_table`."
    )
    encoder: str | None = setting(None, "Give --bias_table a row for each of its subwords instead.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder and not self.bias_table:
            raise InputError("--encoder would have no effect. Add --bias_table=FILE.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResultOptions(Settings):
    """Where a command's tables go."""

    json: bool = setting(False, "Print JSON in place of tables.")
    output: str | None = setting(None, "Write to this file. Default: standard output.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class FoldOptions(Settings):
    """How the models of a cross-validation are trained. All but `folds` are flags of `train`."""

    folds: int = setting(3, "Parts, each judged by a model that trained on the others.", minimum=2)
    encoder: str | None = setting(None, _AS_IN_TRAIN.format("Encoder"))
    head: str | None = setting(
        None, _AS_IN_TRAIN.format("Head") + " span judges nested spans.", choices=tuple(HEADS)
    )
    epochs: int | None = setting(None, _AS_IN_TRAIN.format("Epochs"), minimum=1)
    max_steps: int | None = setting(None, _AS_IN_TRAIN.format("Steps"), minimum=1)
    learning_rate: float | None = setting(None, _AS_IN_TRAIN.format("Peak rate"), minimum=0)
    seed: int = setting(0, "Seeds the folds and their training.", minimum=0, maximum=2**32 - 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReviewOptions(FoldOptions, WriteOptions):
    """Which labels to review, and by which model."""

    train: tuple[str, ...] = setting(
        (), "Labelled files, globs or folders to review.", if_missing="Name the labelled file."
    )
    labelled_types: str | None = labelled_types_flag()
    top: int = setting(100, "How many records to write.", minimum=1)
    to: str | None = setting(None, _TO, choices=REVIEW_FORMATS)
    model: str | None = setting(
        None, "A model that never trained on these records, in place of cross-validation."
    )
    decoding: str | None = setting(
        None, "How entities are proposed, as in predict.", choices=("viterbi", "greedy", "spans")
    )
    max_length: int | None = setting(None, "Subwords in a window, as in predict.", minimum=8)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and (idle := list(self.part(FoldOptions).changed())):
            raise InputError(f"--{idle[0]} would have no effect with --model. Drop one.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SuggestOptions(WriteOptions):
    """What to pick from."""

    input: tuple[str, ...] = _input("pick from")
    train: tuple[str, ...] = setting(
        (), "Files that are already labelled. No near-duplicate of their texts is picked."
    )
    top: int = setting(100, "How many records to pick.", minimum=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepOptions(Settings):
    """Which grid to run, and where."""

    config: str = setting(
        "", "The TOML file of datasets, systems and seeds.", if_missing="Give the grid's TOML file."
    )
    output_dir: str = setting("", "The folder for scores, predictions and logs.")
    encoder: str | None = setting(None, "Replaces the config's encoder. The tables say so.")
    set: tuple[str, ...] = setting((), "Replaces other flags of train, as in epochs=3,dropout=0.")
    shard: str = setting("0/1", _SHARD.format("run"))
    workers: int | None = setting(
        None, "Runs at a time. Default: one for each GPU, or 1.", minimum=1
    )
    keep_models: bool = setting(False, "Keep each run's best weights once it is scored.")
    prepare: bool = setting(False, "Only download the datasets and encoders, for offline nodes.")
    small: bool = setting(
        False, "Try the config out: its first dataset and seed, a few records and two steps."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_shard(self.shard)
        if not self.output_dir and not self.prepare:
            raise InputError("Give --output_dir=FOLDER, where the scores will be kept.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportOptions(Settings):
    """Which sweep to report on."""

    input: str = setting("", "A sweep's --output_dir.", if_missing="Give a sweep's --output_dir.")
    output_dir: str | None = setting(
        None, "The folder for the tables and plots. Default: report, inside --input."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions(Settings):
    """Which model to export, and as what."""

    model: str = setting("", "A run's folder, an Orbax export, or a Hugging Face token classifier.")
    output: str = setting("", "The new folder.")
    format: str = setting(
        "orbax",
        "orbax holds any head, hf is for transformers, and onnx runs without JAX.",
        choices=("orbax", "hf", "onnx"),
    )
    quantize: bool = setting(False, "onnx: int8 weights and products, at a quarter of the size.")
    early_exit: bool = setting(True, "Keeps the model's early exits. An hf export never has them.")
    with_mentions: bool = setting(
        False, "Adds the training mentions, which are text of your corpus, for --link to use."
    )
    overwrite: bool = setting(False, "Replace the export that is already in --output.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.model or not self.output:
            raise InputError("Give --model=RUN and --output=FOLDER.")
        if self.quantize and self.format != "onnx":
            raise InputError("--quantize would have no effect. Add --format=onnx.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServeOptions(Settings):
    """The flags of `serve`. A server that others can reach is refused without a token."""

    host: str = setting("127.0.0.1", "Address to listen on. Any but loopback needs a token.")
    port: int = setting(8000, "Port to listen on; 0 takes a free one.", minimum=0, maximum=65535)
    token: str | None = setting(
        None,
        f"Bearer token that requests must carry. Prefer the environment variable {TOKEN_VARIABLE}, "
        "which other users cannot see in the list of processes.",
    )
    max_body_bytes: int = setting(262_144, "A larger request body gets 413.", minimum=1)
    max_queue: int = setting(
        256, "How many requests may wait for the model. One more gets 429.", minimum=1
    )
    cors_origins: tuple[str, ...] = setting(
        (), "Origins whose web pages may call the server, such as https://app.example.com, or *."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for origin in self.cors_origins:
            if not re.fullmatch(r"\*|[A-Za-z][\w+.-]*://[\w.:\[\]-]+", origin, re.ASCII):
                raise InputError(
                    f"--cors_origins={origin} is no origin. Give a scheme, a host and any port, "
                    "with no path or final slash, such as http://localhost:3000. * allows all."
                )
        if self.token is None:
            object.__setattr__(self, "token", os.environ.get(TOKEN_VARIABLE) or None)
        if self.token is not None:
            check_token(self.token)
        elif not is_loopback(self.host):
            raise InputError(
                f"--host={self.host} lets other machines in, so it needs a token. "
                f"Set {TOKEN_VARIABLE} or --token."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DemoOptions(Settings):
    """What the demo trains, and where it is kept."""

    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "An encoder's hub name or folder."
    )
    output_dir: str | None = setting(None, "Keep the model in this folder.")
    overwrite: bool = setting(False, "Replace the run that is already in --output_dir.")


def parse_shard(shard: str) -> tuple[int, int]:
    """Returns the shard's first index and the number of shards."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)
    if not match or int(match[2]) < max(int(match[1]), 1):
        raise InputError(f"--shard={shard} is not i/n with i from 0 to n. Write it like 2/8.")
    return int(match[1]) % int(match[2]), int(match[2])


def share_of(items: Iterable[T], shard: str) -> Iterator[T]:
    """Returns the shard's items."""
    first, count = parse_shard(shard)
    return itertools.islice(items, first, None, count)


def check_token(token: str) -> None:
    """Raises `InputError`, without quoting the token, unless it can stand in an HTTP header."""
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("the token is empty, or has a space or a character outside ASCII.")


def is_loopback(host: str) -> bool:
    """Says whether only this machine can reach the host."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
