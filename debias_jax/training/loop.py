"""The training loop: steps, dev scores, checkpoints and stopping."""

import dataclasses
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp

from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError
from debias_jax.inference.backend import JaxBackend
from debias_jax.inference.tagger import Tagger
from debias_jax.models import runtime
from debias_jax.models.network import Network, Weights
from debias_jax.scoring.counts import Counts, score_overall
from debias_jax.scoring.partitions import Mentions
from debias_jax.storage.checkpoints import Checkpoints
from debias_jax.storage.run import RunFolder
from debias_jax.training.progress import metrics_log, progress
from debias_jax.training.setup import Setup, set_up
from debias_jax.training.splits import load_splits
from debias_jax.training.stepping import Stepper

logger = logging.getLogger(__name__)

# The host waits for the device about this often, to show the loss and to check it.
_SECONDS_BETWEEN_LOOKS = 2.0


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """How a run ended. It also stands for the run's folder: `Tagger.load(result)` works."""

    output_dir: Path
    steps: int
    best_step: int
    best_dev_f1: float

    def __fspath__(self) -> str:
        return str(self.output_dir)


def train(config: TrainConfig) -> TrainResult:
    """Fine-tunes a tagger, and keeps it in `config.output_dir`.

    Raises:
        InputError: The settings, the corpus or the encoder cannot be used, or the loss stopped
            being finite.
    """
    run = RunFolder(Path(config.output_dir).expanduser())
    run.check_free(overwrite=config.overwrite)
    records, dev = load_splits(config)
    with runtime.memory_advice(
        "Lower --micro_batch_tokens, which leaves the gradients the same, or --max_length."
    ):
        setup, state = set_up(config, records, dev)
        stepper = Stepper(setup, state)
        del state
        _announce(setup, len(records))
        run.create(setup.manifest, setup.subwords.tokenizer, dev, Mentions.from_records(records))
        return _fit(setup, stepper, dev, run)


def _announce(setup: Setup, records: int) -> None:
    batcher = setup.batcher
    logger.info(
        "Training %s (%s) on %d records for %d steps, %d an epoch, at a learning rate of %.3g.",
        setup.config.encoder,
        " and ".join(setup.config.regime),
        records,
        setup.total_steps,
        setup.curriculum.steps_per_epoch,
        setup.config.learning_rate,
    )
    logger.info(
        "Devices: %d %s. Micro-batches a step: %d. Rows × subwords in each: %s.",
        batcher.devices,
        jax.default_backend(),
        batcher.micro,
        " + ".join(f"{rows}×{width}" for rows, width in batcher.layout),
    )


def _fit(setup: Setup, stepper: Stepper, dev: Sequence[Record], run: RunFolder) -> TrainResult:
    config, total, per_epoch = setup.config, setup.total_steps, setup.curriculum.steps_per_epoch
    best_f1, best_step, stale, stride = -1.0, 0, 0, 1
    with (
        Checkpoints(run.best) as best,
        Checkpoints(run.latest) as latest,
        metrics_log(run) as record,
        progress(total) as show,
    ):
        finished = False
        while not finished:
            to_go = [
                period - stepper.step % period
                for period in (total, per_epoch, config.checkpoint_steps)
            ]
            steps, started = min(stride, *to_go), time.monotonic()
            stretch = stepper.advance(steps)
            stride = math.ceil(steps * _SECONDS_BETWEEN_LOOKS / (time.monotonic() - started + 1e-3))
            step, weights = stepper.step, stepper.state.weights
            finished = step == total
            scoring = finished or step % per_epoch == 0
            saving = step % config.checkpoint_steps == 0
            if not math.isfinite(stretch.loss + stretch.grad_norm) or (
                (scoring or saving) and not _finite(weights)
            ):
                raise _diverged(step, best_step, run)
            record(step, {"loss": stretch.loss, "grad_norm": stretch.grad_norm})
            show(step, stretch.loss, stretch.sentences)
            if scoring:
                weights = Network.of(setup.manifest).checked(weights, run.path)
                score = _score(setup, weights, dev)
                record(step, _dev_figures(score, step / per_epoch))
                stale = 0 if score.f1 > best_f1 else stale + 1
                # A tie goes to the weights that have trained for longer.
                if score.f1 >= best_f1:
                    best_f1, best_step = score.f1, step
                    best.save(step, weights)
                logger.info(
                    "Epoch %.4g: dev F1 %.2f (best %.2f)",
                    step / per_epoch,
                    100 * score.f1,
                    100 * best_f1,
                )
                if stale == config.patience and not finished:
                    logger.info("Stopping: no better dev F1 in %d epochs.", stale)
                    finished = True
            if finished or saving:
                state = stepper.state
                latest.save(step, {"weights": state.weights, **state.adam._asdict()})
    return TrainResult(run.path, stepper.step, best_step, best_f1)


@jax.jit
def _finite(weights: Weights) -> jax.Array:
    return jnp.isfinite(sum(array.sum() for array in weights.values()))


def _score(setup: Setup, weights: Weights, dev: Sequence[Record]) -> Counts:
    tagger = Tagger(setup.manifest, setup.subwords, JaxBackend(Network.of(setup.manifest), weights))
    return score_overall(dev, list(tagger.tag_all(dev)))


def _dev_figures(score: Counts, epoch: float) -> dict[str, float]:
    return {
        "epoch": epoch,
        "dev_precision": score.precision,
        "dev_recall": score.recall,
        "dev_f1": score.f1,
    }


def _diverged(step: int, best_step: int, run: RunFolder) -> InputError:
    kept = f"The weights of step {best_step} are kept." if best_step else "No epoch had finished."
    return InputError(
        f"the loss was not finite by step {step}, so training stopped. {kept} "
        "Lower --learning_rate, or try --precision=fp32.",
        run.path,
    )
