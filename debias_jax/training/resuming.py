"""Decides whether a folder's run is the one asked for, and where it stands.

Random draws and the position in the data follow from the seed and the step, so the weights, Adam's
moments and the step are the whole state.
"""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import optax

from debias_jax.config.hosts import HostOptions
from debias_jax.config.manifest import SPAN_THRESHOLD, Manifest
from debias_jax.config.reading import ReadOptions
from debias_jax.config.train import TrainConfig
from debias_jax.errors import InputError
from debias_jax.storage.checkpoints import restore
from debias_jax.storage.run import RunFolder, newest
from debias_jax.training.steps.step import State

# These change where and how fast a run goes, or are judged by the hash of what they read.
_FREE_TO_CHANGE = {
    *("output_dir", "overwrite", "checkpoint_steps", "micro_batch_tokens", "steps_per_call"),
    *("train", "dev", "dataset", "bias_table", "mention_pool", "pool_type_map", "pool_encoding"),
    *(field.name for kind in (HostOptions, ReadOptions) for field in dataclasses.fields(kind)),
}
_DATA = {
    "train": "the training corpus",
    "dev": "the dev split",
    "bias_table": "the bias table",
    "mention_pool": "the mention pool",
}


class OtherRun(InputError):
    """The folder holds a run that differs from the one asked for by `changes`."""

    def __init__(self, changes: str, where: object = None) -> None:
        super().__init__(
            f"the run here cannot be resumed, since {changes}. Undo that, give another "
            "--output_dir, or --overwrite to start afresh.",
            where,
        )
        self.changes = changes


@dataclasses.dataclass(frozen=True)
class Best:
    """The best weights so far. They may be of a later step than the state that is resumed.

    Attributes:
        since: The step at which the dev F1 first got this high.
        span_threshold: The one that gave that F1.
    """

    dev_f1: float = -1.0
    step: int = 0
    since: int = 0
    span_threshold: float = SPAN_THRESHOLD

    def after(self, step: int, dev_f1: float, span_threshold: float = SPAN_THRESHOLD) -> "Best":
        """Takes a new score into account. A tie goes to the weights that have trained longer."""
        if step <= self.step or dev_f1 < self.dev_f1:
            return self
        return Best(dev_f1, step, step if dev_f1 > self.dev_f1 else self.since, span_threshold)


@dataclasses.dataclass(frozen=True)
class Position:
    """Where the latest state stands.

    Attributes:
        scored: The last step whose dev score is known.
    """

    step: int = 0
    scored: int = 0
    finished: bool = False


def differences(before: Manifest, now: Manifest, given: TrainConfig) -> list[str]:
    """Names whatever would make the two train differently."""
    old, new = (json.loads(json.dumps(manifest.config)) for manifest in (before, now))
    settings = {
        name: f"--{name} was {_spelt(old[name])} and is now {_spelt(new[name])}"
        for name in new
        if name in old and name not in _FREE_TO_CHANGE and old[name] != new[name]
    }
    # A default that only followed some other change is not worth naming beside it.
    causes = [text for name, text in settings.items() if getattr(given, name) not in (None, ())]
    causes += [
        f"{name} has changed ({_size(before, key)} records then, {_size(now, key)} now)"
        for key, name in _DATA.items()
        if before.data.get(key) != now.data.get(key)
    ]
    others = ["the encoder's sizes have changed"] if before.architecture != now.architecture else []
    return causes or list(settings.values()) or others


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value) or "unset"
    return "unset" if value is None else str(value)


def _size(manifest: Manifest, key: str) -> int:
    return int(manifest.data.get(key, {}).get("records", 0))


def resumable(run: RunFolder, manifest: Manifest, given: TrainConfig) -> bool:
    """Returns whether the folder holds work to go on from. Raises if that work is another run's."""
    if given.overwrite or not (newest(run.latest) or newest(run.best)):
        return False
    if changes := differences(run.manifest(), manifest, given):
        raise OtherRun(", and ".join(changes), run.path)
    return True


def as_arrays(state: State) -> dict[str, Any]:
    """Returns what `latest` holds."""
    return {"weights": state.weights, **state.adam._asdict()}


def restored_state(run: RunFolder) -> State:
    """The inverse of `as_arrays`, from the run's folder."""
    arrays: Mapping[str, Any] = restore(run.latest)
    return State(
        arrays["weights"], optax.ScaleByAdamState(arrays["count"], arrays["mu"], arrays["nu"])
    )
