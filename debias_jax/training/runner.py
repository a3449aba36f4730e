"""Starts or resumes a run, and sees it to its end."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import jax

from debias_jax.config.manifest import FORMAT_VERSION, Manifest
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record, settled
from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import types_in
from debias_jax.evaluation.sources import labelled_only_for
from debias_jax.lexicon.mentions import Mentions
from debias_jax.models import runtime
from debias_jax.models.network import Network
from debias_jax.pipeline.jax_backend import JaxBackend
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.pipeline.tagger import Tagger
from debias_jax.progress import progress
from debias_jax.storage.run import RunFolder
from debias_jax.training import distributed, resume, teachers
from debias_jax.training.distillation import distil, shared
from debias_jax.training.initialisation import with_encoder
from debias_jax.training.loop import Stepper, fit
from debias_jax.training.model_selection import Best
from debias_jax.training.resume import Position
from debias_jax.training.setup import Setup, set_up
from debias_jax.training.splits import load_splits, stored_dev
from debias_jax.training.step import State

logger = logging.getLogger(__name__)

Splits = tuple[Sequence[Record], Sequence[Record]]

_STEPS_BETWEEN_LOOKS = 16


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """How a run ended. It also stands for the run's folder: `Tagger.load(result)` works."""

    output_dir: Path
    steps: int
    best_step: int
    best_dev_f1: float
    best_dev_intent_accuracy: float | None = None

    def __fspath__(self) -> str:
        return str(self.output_dir)


def train(config: TrainConfig) -> TrainResult:
    """Fine-tunes a tagger, and keeps it in `config.output_dir`.

    A stopped run in that folder is resumed, and a finished one is left as it is. On Ctrl-C or
    SIGTERM it saves, then raises `KeyboardInterrupt` or `SystemExit`.

    Raises:
        InputError: The settings, the corpus or the encoder cannot be used, the folder holds
            another run, or the loss stopped being finite.
    """
    return train_on(config, None)


def train_on(
    config: TrainConfig, splits: Splits | None, test: Sequence[Record] = ()
) -> TrainResult:
    """Is `train`, with the training and dev records already read if `splits` is given.

    No teacher is let label the text of `test`.
    """
    run = RunFolder(Path(config.output_dir).expanduser())
    runtime.prepare()
    with (
        distributed.joined(config),
        contextlib.ExitStack() as lock,
        runtime.memory_advice(
            "Lower --micro_batch_tokens, which keeps the size of a step, or --max_length."
        ),
    ):
        distributed.lead(lambda: _claim(run, config, lock))
        if begun := _begun(run, config):
            config = resume.as_begun(config, begun)
        config = distributed.each(lambda: with_encoder(config))
        stored = set(distributed.lead(lambda: sorted(stored_dev(config))))
        # The run keeps the whole dev split, so that `evaluate` can count what it leaves out.
        records, whole = splits or distributed.each(lambda: load_splits(config, stored))
        added = shared(lambda: distil(config, run, records, whole, test), records)
        if added.types:
            whole = labelled_only_for(whole, {*added.types, *types_in(whole)})
        records, whole, answers = [*added.own, *added.records], whole or added.held, added.answers
        config = dataclasses.replace(config, teacher_copies=added.copies)
        dev = settled(whole, config.overlaps or "keep")
        setup, state = distributed.each(lambda: set_up(config, records, dev, begun))
        _check_hosts_agree(setup.manifest, config)
        notes = distributed.lead(lambda: _open(run, setup, config, (records, whole), answers))
        position, best = Position(**notes[0]), Best(**notes[1])
        if position.finished:
            logger.info("The run in %s is already finished. Nothing was changed.", run.path)
        else:
            _announce(setup, len(records))
            if begun and begun.format_version < FORMAT_VERSION:
                logger.info(
                    "An earlier release began this run. It keeps its settings, data and length, "
                    "but goes on with this release's sentence cuts, masks and model selection."
                )
            if position.step:
                logger.info("Resuming from step %d", position.step)
                state = distributed.each(
                    lambda: resume.restored_state(run) if distributed.leads() else state
                )
                state = distributed.broadcast(state)
            elif best.step:
                logger.info("Resuming from step 0")
            stepper = Stepper(setup, state)
            del state
            position, best = fit(setup, stepper, dev, run, position, best)
            del stepper
            if added.old_score:
                added.old_score.compare(run)
    return TrainResult(run.path, position.step, best.step, best.dev_f1, best.dev_intent_accuracy)


def trained(setup: Setup, state: State) -> Tagger:
    """Trains a model that is used once. It has no folder or dev split, and keeps its last step."""
    with (
        contextlib.closing(Stepper(setup, state)) as stepper,
        progress(setup.total_steps) as show,
        runtime.memory_advice("Lower --max_length."),
    ):
        while left := setup.total_steps - stepper.step:
            stretch = stepper.advance(min(left, _STEPS_BETWEEN_LOOKS))
            if not math.isfinite(stretch.loss + stretch.grad_norm):
                raise InputError(
                    f"The loss was not finite by step {stepper.step}. Lower --learning_rate."
                )
            show(stepper.step, stretch.status)
    network = Network.of(setup.manifest)
    weights = network.checked(stepper.named(stepper.state.weights), str(setup.config.encoder))
    backend = JaxBackend.of(setup.manifest, weights)
    return Tagger(LoadedModel(setup.manifest, setup.subwords, backend, setup.dictionary))


def _claim(run: RunFolder, config: TrainConfig, lock: contextlib.ExitStack) -> None:
    # A finished run is only read, so even its lock stays untouched.
    if config.overwrite or not run.notes(run.latest).get("finished"):
        lock.enter_context(run.locked())


def _begun(run: RunFolder, config: TrainConfig) -> Manifest | None:
    """Process 0, which alone has the folder, tells the others."""
    told = distributed.lead(lambda: (old := resume.begun(run, config)) and dataclasses.asdict(old))
    return Manifest.from_json(told) if told else None


def _open(
    run: RunFolder,
    setup: Setup,
    given: TrainConfig,
    splits: Splits,
    answers: teachers.StoredAnswers | None,
) -> list[dict]:
    """Returns the notes of the latest and the best checkpoint, after starting afresh if need be."""
    if not resume.resumable(run, setup.manifest, given):
        parent = RunFolder.find(str(setup.config.encoder))
        mentions = Mentions.of_training(splits[0], parent.training_mentions() if parent else None)
        run.clear()
        run.create(setup.manifest, setup.subwords.tokenizer, splits[1], mentions)
        run.keep_dictionary(setup.dictionary)
        teachers.keep(run, answers)
    return [run.notes(run.latest), run.notes(run.best)]


def _check_hosts_agree(manifest: Manifest, config: TrainConfig) -> None:
    first, *others = map(Manifest.from_json, distributed.gather(manifest.to_json))
    for number, other in enumerate(others, 1):
        if changes := resume.differences(first, other, config):
            raise InputError(
                f"From process 0 to process {number}, {', and '.join(changes)}. "
                "Give every process the same flags and files."
            )


def _announce(setup: Setup, records: int) -> None:
    config, batcher = setup.config, setup.batcher
    head = [] if config.head == "linear" else [f"{config.head} head"]
    logger.info(
        "Training %s (%s) on %d records for %d steps, %d an epoch, at a learning rate of %.3g.",
        config.encoder,
        ", ".join(
            [
                *config.regime,
                *head,
                *["intents"] * bool(config.intents),
                *["early exits"] * bool(config.early_exit),
            ]
        ),
        records,
        setup.total_steps,
        setup.sampler.steps_per_epoch,
        setup.config.learning_rate,
    )
    if (setup.config.warmup_steps or 0) > setup.total_steps:
        logger.warning("--warmup_steps outlasts the run, so that rate is never reached.")
    logger.info(
        "Devices: %d %s%s. Micro-batches a step: %d. Rows × subwords in each: %s.",
        batcher.devices,
        jax.default_backend(),
        f" in {jax.process_count()} processes" if jax.process_count() > 1 else "",
        batcher.micro,
        " + ".join(f"{rows}×{width}" for rows, width in batcher.blocks),
    )
