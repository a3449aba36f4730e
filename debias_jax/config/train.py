"""The settings of a training run, and how those of several runs differ."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from debias_jax.config.manifest import HEADS, LSTM_SIZE, HeadOptions, check_decoding
from debias_jax.config.methods import BiasOptions, MaskOptions, RobustOptions
from debias_jax.config.migrations import BEFORE_THE_FLAG, REMOVED
from debias_jax.config.model import NO_DICTIONARY, DictionaryOptions
from debias_jax.config.reading import ReadOptions, dataset_flag, labelled_types_flag
from debias_jax.config.settings import Data, Settings, data_items, setting
from debias_jax.errors import InputError

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BASE_ENCODER = "google-bert/bert-base-cased"
MAX_LENGTH = 128
# With neither --epochs nor --max_steps, a run is at least this long by both measures.
DEFAULT_EPOCHS = 3
DEFAULT_STEPS = 300
# At an encoder's rate, a head's new weights would hardly leave their starting values.
HEAD_RATE = 2e-3
# By default each text gets this many copies, or fewer if the run would pass that many records.
MOST_COPIES, ENOUGH_RECORDS = 2, 10_000


def default_learning_rate(hidden: int) -> float:
    """Returns the peak rate that suits an encoder of that width."""
    return min(5e-5 * (768 / hidden) ** 2, 5e-4)


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostOptions(Settings):
    """How a process finds the others that train with it: the flags of `jax.distributed`."""

    distributed: str = setting(
        "auto",
        "Whether several processes train one model. auto says yes given --coordinator, or under "
        "srun or mpirun with several tasks. on asks JAX to find the cluster, as on a TPU pod.",
        choices=("auto", "on", "off"),
    )
    coordinator: str | None = setting(None, "HOST:PORT at which process 0 waits for the others.")
    num_processes: int | None = setting(None, "How many processes train together.", minimum=1)
    process_id: int | None = setting(None, "This process's number, from 0.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.coordinator, self.num_processes, self.process_id) == (None, None, None):
            return
        if self.coordinator is None or self.num_processes is None or self.process_id is None:
            raise InputError("Give --coordinator, --num_processes and --process_id together.")
        if not self.coordinator.rpartition(":")[2].isdecimal() or ":" not in self.coordinator:
            raise InputError(f"--coordinator={self.coordinator} has no port. Write HOST:PORT.")
        if self.process_id >= self.num_processes:
            raise InputError("--process_id counts from 0, so it must be below --num_processes.")
        if self.distributed == "off":
            raise InputError("--coordinator would have no effect with --distributed=off.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScheduleOptions(Settings):
    """The run's length, its batches and its optimiser."""

    epochs: int | None = setting(
        None,
        f"Passes over the corpus. Default: {DEFAULT_EPOCHS}, or enough for {DEFAULT_STEPS} steps.",
        minimum=1,
    )
    max_steps: int | None = setting(None, "Steps to train; overrides --epochs.", minimum=1)
    patience: int | None = setting(
        None, "Stop after this many epochs without a better dev F1.", minimum=1
    )
    batch_size: int = setting(32, "Sentences (windows) in a step, over all devices.", minimum=1)
    micro_batch_tokens: int | None = setting(
        None,
        "About how many subwords a device holds at once. Lower it to save memory; a step keeps "
        "its size. Default: 1536 on a CPU, 16384 on an accelerator.",
        minimum=8,
    )
    steps_per_call: int | None = setting(
        None,
        "Steps in one call to the devices. It changes the speed, not the result. Default: 1 on a "
        "CPU, 8 on an accelerator, where a call can cost more than a step.",
        minimum=1,
    )
    learning_rate: float | None = setting(
        None,
        "Peak learning rate. Default: 5e-5 for a base-size encoder, more for a narrower one "
        "(2e-4 for MiniLM) and less for a wider one.",
        minimum=0,
    )
    head_learning_rate: float | None = setting(
        None,
        f"Peak learning rate of the head. Default: {HEAD_RATE}, or --learning_rate if higher.",
        minimum=0,
    )
    warmup_steps: int | None = setting(
        None, "Steps of linear warm-up. Default: a tenth of the run.", minimum=0
    )
    weight_decay: float = setting(0.01, "AdamW's decay; spares biases and norms.", minimum=0)
    max_grad_norm: float = setting(1.0, "Clip gradients to this norm; 0 for never.", minimum=0)
    seed: int = setting(0, "Seeds every random choice.", minimum=0, maximum=2**32 - 1)
    checkpoint_steps: int = setting(
        1000, "Save the full state this often, and at the end.", minimum=1
    )

    def total_steps(self, steps_per_epoch: int) -> int:
        """Returns the run's length. By default a small corpus gets more epochs, to learn at all."""
        epochs = self.epochs or max(DEFAULT_EPOCHS, -(-DEFAULT_STEPS // steps_per_epoch))
        return self.max_steps or epochs * steps_per_epoch


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherOptions(Settings):
    """Who labels more text for the run. In Python, data may stand for files."""

    teacher: tuple[Data, ...] = setting(
        (),
        "Models that label --unlabelled for this one to learn from, or files of other tools' "
        "predictions. --train may then be left out.",
        parse=data_items,
    )
    unlabelled: tuple[Data, ...] = setting(
        (),
        "Texts for --teacher to label, or on which a tagger given as --encoder rehearses its "
        "types: whatever `predict` reads.",
        parse=data_items,
    )
    teacher_copies: int | None = setting(
        None,
        "Copies of each text, with its names swapped for others, that a teacher model labels "
        f"too. Default: {MOST_COPIES}, or as many as keep the run within {ENOUGH_RECORDS:,} "
        "records. A tagger that rehearses takes as many as it needs.",
        minimum=0,
    )

    def copies_of(self, records: int) -> int:
        """Returns how many copies each of so many records gets."""
        if self.teacher_copies is not None:
            return self.teacher_copies
        return min(MOST_COPIES, max(ENOUGH_RECORDS // records - 1, 0))


@dataclasses.dataclass(frozen=True, kw_only=True)
class SplitOptions(ReadOptions):
    """The labelled data. In Python, Records, a DataFrame or a Dataset may stand for files."""

    train: tuple[Data, ...] = setting(
        (), "Labelled files, globs or folders to train on.", parse=data_items
    )
    dev: tuple[Data, ...] = setting(
        (),
        "Labelled files that choose the best weights. Default: the dev split of --train, or else a "
        "tenth of it, held out.",
        parse=data_items,
    )
    dataset: str | None = dataset_flag("--train")
    labelled_types: str | None = labelled_types_flag()


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(
    HostOptions,
    RobustOptions,
    MaskOptions,
    BiasOptions,
    DictionaryOptions,
    ScheduleOptions,
    HeadOptions,
    TeacherOptions,
    SplitOptions,
):
    """Everything that decides a run. Each field is also a flag of `debias-jax train`."""

    output_dir: str = setting("", "The run's folder. A stopped run in it is resumed.")
    overwrite: bool = setting(False, "Start afresh, replacing the run in --output_dir.")
    encoder: str | None = setting(
        None,
        "A pretrained encoder by hub name or folder, or a tagger to train on from. It may be a "
        "BERT, RoBERTa, XLM-RoBERTa, DistilBERT, ELECTRA, DeBERTa-v2/v3 or ModernBERT. A tagger's "
        "head, placeholders, dictionary and intents are kept. "
        f"Default: {SMALL_ENCODER} on a CPU, {BASE_ENCODER} on an accelerator.",
    )
    regime: tuple[str, ...] = setting(
        (),
        "How to train; commas join several. dictionary, which --dictionary implies, trains on "
        "simulated lists if there is no file, so that the model takes any list later. Default: "
        "masked_entity and dictionary if --encoder has them, or plain.",
        choices=("plain", "pmi", "masked_entity", "dictionary"),
    )
    learn_names: bool | None = setting(
        None,
        "Swaps the names of --dictionary into the training sentences, and hides some names from "
        "its hints. Default: yes, unless the list is that of an --encoder which did not.",
    )
    early_exit: bool | None = setting(
        None,
        "Lets easy words leave the encoder early, in training and in tagging. Default: yes on a "
        "CPU for MiniLM with the linear head, plain or with a dictionary, from 100,000 characters "
        "of training text; or if --encoder has exits.",
    )
    freeze_encoder: bool = setting(False, "Leave the encoder's pretrained weights as they are.")
    max_length: int | None = setting(
        None,
        "Subwords in a window. Longer sentences run in overlapping windows. Default: as --encoder "
        f"was trained, or {MAX_LENGTH}.",
        minimum=8,
    )
    dropout: float | None = setting(
        None, "Dropout rate. Default: the encoder's own.", minimum=0, maximum=0.9
    )
    precision: str = setting(
        "auto",
        "Type of the matrix products in training. auto is bf16 on an accelerator or a CPU with "
        "bf16 units, and else fp32. tf32 is an accelerator's faster, coarser product.",
        choices=("auto", "fp32", "tf32", "bf16"),
    )
    consistent: bool | None = setting(
        None,
        "Whether the trained model makes each document agree with itself. Default: yes if that "
        "raises the dev F1.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.train and self.dataset) or not (self.train or self.dataset or self.teacher):
            raise InputError("Give either --train=FILE or --dataset=NAME.")
        if not self.output_dir:
            raise InputError("Give --output_dir=FOLDER, where the run will be kept.")
        if "plain" in self.regime and len(set(self.regime)) > 1:
            raise InputError(
                "--regime is plain alone, or any of pmi, masked_entity and dictionary."
            )
        # What a run may supply is checked once it is filled in.
        from_run = self.encoder and Path(self.encoder, "manifest.json").expanduser().is_file()
        self._check_unused("pmi", BiasOptions)
        if self.regime or not from_run:
            self._check_unused("masked_entity", MaskOptions)
        if self.head or not from_run:
            check_decoding(self.head or "linear", self.decoding)
            if self.lstm_size not in (None, LSTM_SIZE) and self.head != "bilstm_crf":
                raise InputError("--lstm_size would have no effect. Add --head=bilstm_crf.")
        if self.early_exit and self.head and not HEADS[self.head].exits:
            raise InputError(
                f"--head={self.head} reads every word's last state, so no word can leave early. "
                "Leave --early_exit out."
            )
        listed = self.dictionary not in ((), NO_DICTIONARY)
        if listed and self.regime and "dictionary" not in self.regime:
            others = (regime for regime in self.regime if regime != "plain")
            object.__setattr__(self, "regime", (*others, "dictionary"))

    def _check_unused(self, regime: str, options: type[BiasOptions | MaskOptions]) -> None:
        for field in dataclasses.fields(options):
            if regime not in self.regime and getattr(self, field.name) != field.default:
                raise InputError(f"--{field.name} would have no effect. Add --regime={regime}.")

    @property
    def splits(self) -> SplitOptions:
        """The flags of the data. A head whose entities may overlap reads such ones too."""
        implied = "keep" if self.head and HEADS[self.head].overlaps else None
        return dataclasses.replace(self.part(SplitOptions), overlaps=self.overlaps or implied)


UNSET, UNRECORDED = "unset", "default"
# These decide where and how fast a run goes, or are meant to vary.
INCIDENTAL = {
    *("output_dir", "overwrite", "seed", "checkpoint_steps", "micro_batch_tokens"),
    *("steps_per_call", *(field.name for field in dataclasses.fields(HostOptions))),
}


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """What is known of one run, to find the settings in which it differs from others.

    Attributes:
        filled: Its settings with the defaults filled in. Empty if they were not recorded.
        given: The flags that it was given.
    """

    filled: Mapping[str, Any]
    given: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def value(self, name: str) -> str:
        """Returns a setting as the command line spells it."""
        # A run that does not record this had no choice of it.
        names = "consistent", "early_exit", "learn_names", "labelled_types"
        earlier = {name: BEFORE_THE_FLAG[name] for name in names}
        known = {**earlier, **self.given, **self.filled}
        return as_flag(known[name]) if name in known else UNRECORDED


def comparable(config: Mapping[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
    """Returns a manifest's `config` without the incidental, and with `files`' hashes for paths."""
    if tuple(config.get("dictionary", ())) == NO_DICTIONARY:
        config = {**config, "dictionary": ()}
    return {
        name: value and files.get(name, value)
        for name, value in config.items()
        if name not in INCIDENTAL
    }


def differing(groups: Mapping[str, Sequence[RunSettings]]) -> dict[str, dict[str, str]]:
    """Returns each group's value of every setting that is not the same in all the groups."""
    runs = [run for group in groups.values() for run in group]
    found: dict[str, dict[str, str]] = {key: {} for key in groups}
    names = (name for run in runs for name in (*run.filled, *run.given) if name not in REMOVED)
    for name in dict.fromkeys(names):
        values = {key: {run.value(name) for run in group} for key, group in groups.items()}
        # A default that was not recorded is no sign of a difference, unless a flag replaced it.
        ignored = set() if any(name in run.given for run in runs) else {UNRECORDED}
        if len({frozenset(own - ignored) for own in values.values()} - {frozenset()}) > 1:
            for key, own in values.items():
                found[key][name] = " or ".join(sorted(own))
    return found


def as_flag(value: Any) -> str:
    """Returns a setting's value as the command line spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(as_flag, value)) or UNSET
    return UNSET if value is None else str(value)
