"""The settings of a training run."""

import dataclasses

from debias_jax.config.hosts import HostOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.robust import RobustOptions
from debias_jax.config.settings import setting
from debias_jax.errors import InputError

# With neither --epochs nor --max_steps, a run is at least this long by both measures.
DEFAULT_EPOCHS = 3
DEFAULT_STEPS = 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(RobustOptions, HostOptions, ReadOptions):
    """Everything that decides a run. Each field is also a flag of `debias-jax train`."""

    train: tuple[str, ...] = setting((), "Labelled files, globs or folders to train on.")
    dev: tuple[str, ...] = setting(
        (), "Labelled files that choose the best weights. Default: a tenth of --train, held out."
    )
    dataset: str | None = setting(None, "A named dataset or tfds:NAME, in place of --train.")
    output_dir: str = setting("", "The run's folder. A stopped run in it is resumed.")
    overwrite: bool = setting(False, "Start afresh, replacing the run in --output_dir.")
    encoder: str = setting(
        "google-bert/bert-base-cased",
        "A BERT, RoBERTa, XLM-RoBERTa or DistilBERT (hub name or folder), or a tagger to retrain.",
    )
    regime: tuple[str, ...] = setting(
        ("plain",),
        "How to train. A comma joins pmi and masked_entity.",
        choices=("plain", "pmi", "masked_entity"),
    )
    head: str = setting(
        "linear", "What tags the encoder's output.", choices=("linear", "crf", "bilstm_crf")
    )
    lstm_size: int = setting(256, "bilstm_crf: units in each direction.", minimum=1)
    freeze_encoder: bool = setting(False, "Train only the head and the placeholders.")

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
        "About how many subwords a device holds at once. Lower it to save memory; the gradients "
        "stay the same. Default: 1536 on a CPU, 16384 on an accelerator.",
        minimum=8,
    )
    steps_per_call: int | None = setting(
        None,
        "Steps in one call to the devices. It changes the speed, not the result. Default: 1 on a "
        "CPU, 8 on an accelerator, where a call can cost more than a step.",
        minimum=1,
    )
    max_length: int = setting(
        128, "Subwords in a window. Longer sentences run in overlapping windows.", minimum=8
    )
    learning_rate: float | None = setting(
        None,
        "Peak learning rate. Default: 5e-5 for a base-size encoder, more for a narrower one "
        "(2e-4 for MiniLM) and less for a wider one.",
        minimum=0,
    )
    head_learning_rate: float | None = setting(
        None,
        "Peak learning rate of the head. Default: --learning_rate, but at least 2e-3 with a CRF "
        "or a frozen encoder.",
        minimum=0,
    )
    warmup_steps: int | None = setting(
        None, "Steps of linear warm-up. Default: a tenth of the run.", minimum=0
    )
    weight_decay: float = setting(0.01, "AdamW's decay; spares biases and norms.", minimum=0)
    max_grad_norm: float = setting(1.0, "Clip gradients to this norm; 0 for never.", minimum=0)
    dropout: float | None = setting(
        None, "Dropout rate. Default: the encoder's own.", minimum=0, maximum=0.9
    )
    precision: str = setting(
        "auto",
        "Type of the matrix products in training. auto is bf16 on accelerators, fp32 on a CPU.",
        choices=("auto", "fp32", "bf16"),
    )
    seed: int = setting(0, "Seeds every random choice.", minimum=0, maximum=2**32 - 1)
    checkpoint_steps: int = setting(
        1000, "Save the full state this often, and at the end.", minimum=1
    )

    bias: str = setting(
        "pmi",
        "pmi: the table's scores. frequency and random are baselines.",
        choices=("pmi", "frequency", "random"),
    )
    bias_unit: str | None = setting(
        None,
        "pmi: what a row of the table stands for. Default: subword, or what --bias_table holds.",
        choices=("subword", "word"),
    )
    bias_table: str | None = setting(
        None, "pmi: a file of your own scores, laid out as `inspect --bias_table` writes one."
    )
    bias_strength: float = setting(1.0, "pmi: scales the bias.", minimum=0)
    fusion: str = setting(
        "product",
        "pmi: how the bias joins the logits.",
        choices=("product", "learned_mixin", "learned_mixin_h"),
    )
    bias_smoothing: float | None = setting(
        None, "pmi: K, added to every count. Default: 100, or 0 for --bias=frequency.", minimum=0
    )
    length_lambda: float = setting(
        0.03, "pmi: λ in the temperature 1 + λL of an entity of L > 1 words.", minimum=0
    )

    mask_strategy: str = setting(
        "matched",
        "masked_entity: what is replaced by placeholders in training.",
        choices=("matched", "random", "all", "copy"),
    )
    mask_types: tuple[str, ...] = setting(
        (),
        "masked_entity: the types that a personal database may hold. Default: the corpus's "
        "person and location types; its person type alone for all and copy.",
    )
    mask_probability: float | None = setting(
        None,
        "masked_entity: for random, the chance that a mention is masked (default 0.4); for "
        "matched, the chance that a sentence meets a list (default 0.5).",
        minimum=0,
        maximum=1,
    )

    def total_steps(self, steps_per_epoch: int) -> int:
        """Returns the run's length. By default a small corpus gets more epochs, to learn at all."""
        epochs = self.epochs or max(DEFAULT_EPOCHS, -(-DEFAULT_STEPS // steps_per_epoch))
        return self.max_steps or epochs * steps_per_epoch

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.train) == bool(self.dataset):
            raise InputError("Give either --train=FILE or --dataset=NAME.")
        if not self.output_dir:
            raise InputError("Give --output_dir=FOLDER, where the run will be kept.")
        if not self.regime or ("plain" in self.regime and len(set(self.regime)) > 1):
            raise InputError("--regime is plain alone, or one or both of pmi and masked_entity.")
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for regime, names in _REGIME_SETTINGS.items():
            for name in names:
                if regime not in self.regime and getattr(self, name) != defaults[name]:
                    raise InputError(f"--{name} would have no effect. Add --regime={regime}.")
        if self.bias_table and self.bias != defaults["bias"]:
            raise InputError("--bias and --bias_table both choose the scores. Give one.")
        if self.bias_smoothing is not None and (self.bias_table or self.bias == "random"):
            raise InputError("These scores are not counts. Leave --bias_smoothing out.")
        if self.lstm_size != defaults["lstm_size"] and self.head != "bilstm_crf":
            raise InputError("--lstm_size would have no effect. Add --head=bilstm_crf.")
        if self.mask_probability is not None and self.mask_strategy in ("all", "copy"):
            raise InputError(
                f"--mask_strategy={self.mask_strategy} masks every mention. "
                "Leave --mask_probability out."
            )


_REGIME_SETTINGS = {
    "pmi": (
        *("bias", "bias_unit", "bias_table", "bias_strength", "bias_smoothing"),
        *("fusion", "length_lambda"),
    ),
    "masked_entity": ("mask_strategy", "mask_types", "mask_probability"),
}
