"""A run's state in its folder: whether it is the run asked for, where it stands, and its log.

Random draws and the position in the data follow from the seed and the step, so the weights, Adam's
moments and the step are the whole state.
"""

import contextlib
import dataclasses
import json
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import optax

from debias_jax.config.manifest import Manifest
from debias_jax.config.migrations import defaults_of_run, settings_of_run
from debias_jax.config.model import DictionaryOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.train import BASE_ENCODER, INCIDENTAL, SMALL_ENCODER, TrainConfig, as_flag
from debias_jax.corpus.files import output_file, writing_to
from debias_jax.errors import InputError
from debias_jax.models import runtime
from debias_jax.storage.checkpoints import restore
from debias_jax.storage.run import HOW_TO_RESUME, RunFolder, newest
from debias_jax.training.step import State

logger = logging.getLogger(__name__)

Recorder = Callable[[int, dict[str, float]], None]

# These change where and how fast a run goes, or are judged by the hash of what they read.
_FREE_TO_CHANGE = {
    *(INCIDENTAL - {"seed"}),
    *("train", "dev", "dataset", "teacher", "unlabelled"),
    *("bias_table", "mention_pool", "pool_type_map", "pool_encoding"),
    *(
        field.name
        for kind in (ReadOptions, DictionaryOptions)
        for field in dataclasses.fields(kind)
    ),
}
_DATA = {
    "train": "the training corpus",
    "dev": "the dev split",
    "taught": "what the teacher labelled",
    "partial_labels": "which types are labelled",
    "intent_labels": "the labelling of intents",
    "bias_table": "the bias table",
    "mention_pool": "the mention pool",
    "dictionary": "the dictionary",
}
# These change without a flag or the corpus if the tagger that the run starts from was replaced.
_MODEL = {
    "architecture": "sizes",
    "tags": "tags",
    "intents": "intents",
    "joiners": "rules for splitting words",
    "head_settings": "settings of its head",
    "dictionary_types": "types of listed names",
    "ordinary_hint": "hints for its placeholders",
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
    old = settings_of_run(old, cpu=runtime.on_cpu())
    settings = {
        name: f"--{name} was {as_flag(old[name])} and is now {as_flag(new[name])}"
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
    others = [
        f"the model would have other {name}"
        for key, name in _MODEL.items()
        if getattr(before, key) != getattr(now, key)
    ]
    return causes or list(settings.values()) or others


def _size(manifest: Manifest, key: str) -> int:
    return int(manifest.data.get(key, {}).get("records", 0))


def begun(run: RunFolder, given: TrainConfig) -> Manifest | None:
    """Describes the work that the folder holds, if that is to go on."""
    if given.overwrite or not (newest(run.latest) or newest(run.best)):
        return None
    return run.manifest()


def as_begun(given: TrainConfig, before: Manifest) -> TrainConfig:
    """Applies the defaults of the run's beginning, and of its device, where the user gave no flag.

    The decoding of format 1 stays whatever they gave.
    """
    stored = before.config
    flags = defaults_of_run(before.format_version, stored, vars(given))
    if given.decoding not in (None, flags.get("decoding", given.decoding)):
        logger.warning("This run began with --decoding=%s, and keeps it.", flags["decoding"])
    by_device = stored["encoder"] in (SMALL_ENCODER, BASE_ENCODER)
    flags["encoder"] = stored["encoder"] if by_device else None
    kept = {k: v for k, v in flags.items() if k == "decoding" or getattr(given, k) in (None, ())}
    if given.precision == "auto":
        kept["precision"] = settings_of_run(stored, cpu=runtime.on_cpu())["precision"]
    return dataclasses.replace(given, **kept)


def resumable(run: RunFolder, manifest: Manifest, given: TrainConfig) -> bool:
    """Returns whether the folder holds work to go on from. Raises if that work is another run's."""
    if not (before := begun(run, given)):
        return False
    if changes := differences(before, manifest, given):
        raise OtherRun(", and ".join(changes), run.path)
    return True


def as_arrays(state: State) -> dict[str, Any]:
    """Returns what `latest` holds."""
    return {"weights": state.weights, **state.adam._asdict()}


def restored_state(run: RunFolder) -> State:
    """The inverse of `as_arrays`, from the run's folder."""
    arrays = restore(run.latest)
    return State(arrays.pop("weights"), optax.ScaleByAdamState(**arrays))


@contextlib.contextmanager
def metrics_log(run: RunFolder | None, start: int) -> Iterator[Recorder]:
    """Gives a function that records a step's figures, as JSON Lines and for TensorBoard.

    The steps after `start` are about to be taken again, so what is logged of them goes. Without a
    run, it drops the figures.
    """
    if run is None:
        yield lambda step, figures: None
        return
    earlier = run.metrics.read_text("utf-8").splitlines(True) if run.metrics.exists() else []
    with output_file(str(run.metrics)) as stream:
        # A kill or a full disk may have cut the last line short.
        whole = (line for line in earlier if line.endswith("}\n"))
        stream.writelines(line for line in whole if json.loads(line)["step"] <= start)

    with _events(run, start) as announce:

        def record(step: int, figures: dict[str, float]) -> None:
            try:
                with run.metrics.open("a", encoding="utf-8") as lines:
                    lines.write(json.dumps({"step": step} | figures) + "\n")
                announce(step, figures)
            except OSError as error:
                raise InputError(
                    f"step {step} could not be logged ({error.strerror}). The last checkpoint is "
                    f"kept. Free some space. {HOW_TO_RESUME}",
                    run.path,
                ) from error

        yield record


def logged(run: RunFolder, figure: str) -> dict[int, float]:
    """Returns the recorded values of a figure, by step."""
    rows = map(json.loads, run.metrics.read_text("utf-8").splitlines())
    return {row["step"]: row[figure] for row in rows if figure in row}


@contextlib.contextmanager
def _events(run: RunFolder, start: int) -> Iterator[Recorder]:
    try:
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event, SessionLog
    except ImportError:
        logger.warning("tensorboardX is not installed, so no TensorBoard events are written.")
        yield lambda step, figures: None
        return
    run.events.mkdir(exist_ok=True)
    # SummaryWriter's thread dies on a full disk, and training would wait on its queue.
    with writing_to(run.events):
        writer = EventsWriter(str(run.events.absolute() / "events"))
        writer.write_event(Event(step=start + 1, session_log=SessionLog(status=SessionLog.START)))

    def announce(step: int, figures: dict[str, float]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in figures.items()]
        writer.write_event(Event(wall_time=time.time(), step=step, summary={"value": values}))
        writer.flush()

    try:
        yield announce
    finally:
        with contextlib.suppress(OSError):
            writer.close()
