"""How long a run is, and how its steps are taken."""

import dataclasses

from debias_jax.config.settings import Settings, setting

# With neither --epochs nor --max_steps, a run is at least this long by both measures.
DEFAULT_EPOCHS = 3
DEFAULT_STEPS = 300
# At an encoder's rate, a head's new weights would hardly leave their starting values.
HEAD_RATE = 2e-3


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
    defaults_of: int = setting(
        3,
        "The run format whose defaults apply. With 2, a linear head learns at --learning_rate, a "
        "CPU trains in fp32, and any dev split chooses among all the epochs.",
        minimum=2,
        maximum=3,
    )
    checkpoint_steps: int = setting(
        1000, "Save the full state this often, and at the end.", minimum=1
    )

    def total_steps(self, steps_per_epoch: int) -> int:
        """Returns the run's length. By default a small corpus gets more epochs, to learn at all."""
        epochs = self.epochs or max(DEFAULT_EPOCHS, -(-DEFAULT_STEPS // steps_per_epoch))
        return self.max_steps or epochs * steps_per_epoch
