"""The training loop: steps, dev scores, checkpoints and stopping."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import itertools
import logging
import math
import time
from collections.abc import Callable, Generator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from debias_jax.config.process import StopRequest, obey
from debias_jax.corpus.record import Record
from debias_jax.documents import documents
from debias_jax.errors import InputError
from debias_jax.models.encoders.family import stacked, unstacked
from debias_jax.models.network import Network, Weights
from debias_jax.pipeline.jax_backend import JaxBackend
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.progress import progress
from debias_jax.storage.checkpoints import Saver, restore
from debias_jax.storage.run import HOW_TO_RESUME, RunFolder
from debias_jax.training import distributed
from debias_jax.training.batching import StepBatch
from debias_jax.training.exit_threshold import with_exit_threshold
from debias_jax.training.model_selection import Best, DevScores, tunings
from debias_jax.training.resume import Position, Recorder, as_arrays, logged, metrics_log
from debias_jax.training.setup import Setup
from debias_jax.training.step import State, replicate, train_steps

logger = logging.getLogger(__name__)

# The host waits for the device about this often, to show the loss and to check it.
_SECONDS_BETWEEN_LOOKS = 2.0
# Masking is done an epoch at a time, so the host stays up to an epoch ahead.
_MOST_BATCHES_AHEAD = 512
# An accelerator outruns the host, which therefore packs this much while the step compiles.
_BYTES_AHEAD = 2**28


@dataclasses.dataclass(frozen=True)
class Stretch:
    """The steps since the last look, with their mean loss and mean gradient norm.

    Attributes:
        seconds: The time that each took.
        status: A line for the user.
    """

    loss: float
    grad_norm: float
    sentences: int
    seconds: float
    status: str


class Stepper:
    """Takes a run's steps in order, and reads their losses without making the device wait.

    A thread masks and packs ahead of the device.

    Attributes:
        objective, state: As the step takes them. On an accelerator, where compiling and launching
            each layer's operations outlasts their work, the layers are stacked.
    """

    def __init__(self, setup: Setup, state: State) -> None:
        network = setup.objective.network
        network = network.in_a_loop() if setup.accelerated else network
        self.objective = dataclasses.replace(setup.objective, network=network)
        self.state: State = replicate(state.laid_out(stacked) if network.looped else state)
        self.step = self._first = int(state.adam.count)
        self._setup = setup
        self._batches = self._prefetched()

    def advance(self, steps: int) -> Stretch:
        """Dispatches that many steps, and waits only once, after the last."""
        take, size = train_steps(self.objective), self._setup.config.steps_per_call or 1
        sentences, sums, started = 0, [], time.monotonic()
        upcoming = itertools.islice(self._batches, steps)
        # A step that overflowed has a shape of its own, and cannot share a call with the others.
        for _, alike in itertools.groupby(upcoming, lambda pair: np.shape(pair[1].inputs.ids)):
            while group := list(itertools.islice(alike, size)):
                counts, batches = zip(*group, strict=True)
                padded = batches + batches[-1:] * (size - len(group))
                stack = jax.tree.map(lambda *arrays: np.stack(arrays, 1), *padded)
                self.state, pair = take(
                    self.state, stack, np.int32(len(group)), self._setup.settings
                )
                sums.append(pair)
                sentences += sum(counts)
        self.step += steps
        loss, norm = (np.sum(jax.device_get(sums), axis=0) / steps).tolist()
        seconds = time.monotonic() - started + 1e-3
        status = f"Step {self.step}/{self._setup.total_steps}: loss {loss:.4f}"
        # The first stretch's time is spent compiling.
        if self.step - steps > self._first:
            status += f", {sentences / seconds:.0f} sentences/s"
        return Stretch(loss, norm, sentences, seconds / steps, status)

    def named(self, weights: Weights) -> Weights:
        """Returns the state's weights or moments under the names that a stored model has.

        On an accelerator they are copies on the host, which outlast the next step.
        """
        if not self._setup.accelerated:
            return weights
        return unstacked(jax.tree.map(np.array, jax.device_get(weights)))

    def close(self) -> None:
        """Drops the batches that are still to be packed, for which Python's exit would wait."""
        self._batches.close()

    def _lead(self) -> int:
        """Returns how many steps the host may be ahead."""
        setup = self._setup
        epoch = min(setup.sampler.steps_per_epoch, _MOST_BATCHES_AHEAD)
        if not setup.accelerated:
            return epoch
        batch = setup.batcher(setup.sampler.examples(self.step))
        return max(epoch, _BYTES_AHEAD // sum(array.nbytes for array in jax.tree.leaves(batch)))

    def _prefetched(self) -> Generator[tuple[int, StepBatch], None, None]:
        def build(step: int) -> tuple[int, StepBatch]:
            examples = self._setup.sampler.examples(step)
            return len(examples), jax.tree.map(lambda a: a[mine], self._setup.batcher(examples))

        # Every process packs the whole step, and keeps the part for its own devices.
        first = jax.process_index() * jax.local_device_count()
        mine = slice(first, first + jax.local_device_count())
        pool = concurrent.futures.ThreadPoolExecutor(1)
        try:
            ahead: collections.deque[concurrent.futures.Future] = collections.deque()
            lead = self._lead()
            for step in range(self.step, self._setup.total_steps):
                ahead.append(pool.submit(build, step))
                if len(ahead) > lead:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def fit(
    setup: Setup,
    stepper: Stepper,
    dev: Sequence[Record],
    run: RunFolder,
    position: Position,
    best: Best,
) -> tuple[Position, Best]:
    """Trains on from `position` until the run is finished, or a signal ends the process."""
    with (
        contextlib.closing(stepper),
        StopRequest() as stop,
        Saver() as saver,
        metrics_log(run if distributed.leads() else None, position.step) as record,
        progress(setup.total_steps) as show,
    ):
        loop = _Loop(setup, stepper, dev, run, position, best, stop, saver, record, show)
        loop.run_to_end()
    if not loop.position.finished:
        logger.info("Saved step %d. %s", loop.position.step, HOW_TO_RESUME)
    elif distributed.leads():
        setup.selection.advise(logged(run, "dev_f1"))
    if signal := loop.signal or stop.signal:
        obey(signal)
    return loop.position, loop.best


@dataclasses.dataclass
class _Loop:
    """Every decision rests on figures that the processes share, so all of them take it alike."""

    setup: Setup
    stepper: Stepper
    dev: Sequence[Record]
    run: RunFolder
    position: Position
    best: Best
    stop: StopRequest
    saver: Saver
    record: Recorder
    show: Callable[[int, str], None]
    signal: int = 0
    stride: int = 1

    def run_to_end(self) -> None:
        while not (self.position.finished or self.signal):
            if not self._score_is_due():
                self._note(self._advance())
            if self._score_is_due() and not self.signal:
                self._check_weights()
                weights = self.stepper.named(self.stepper.state.weights)
                if self._may_train_on():
                    self._score_while_training(weights)
                else:
                    self._score(weights, lambda: self.stop.signal)
            step, every = self.position.step, self.setup.config.checkpoint_steps
            planned = step % every == 0 and not self._score_is_due()
            if self.position.finished or self.signal or planned:
                self._check_weights()
                notes = dataclasses.asdict(self.position)
                if distributed.leads():
                    state = self.stepper.state.laid_out(self.stepper.named)
                    self.saver.save(self.run.latest, step, as_arrays(state), notes)
        distributed.gather(lambda: self.saver.check(wait=True))

    def _score_is_due(self) -> bool:
        step = self.position.step
        due = step % self.setup.selection.every == 0 or step == self.setup.total_steps
        return due and self.position.scored < step

    def _may_train_on(self) -> bool:
        """Whether the next steps are wanted whatever the score, and can be taken beside it."""
        setup, step = self.setup, self.position.step
        # Processes must reach the devices' collectives in one order, which two threads would not.
        free = setup.accelerated and jax.process_count() == 1 and not setup.config.patience
        return free and step < setup.total_steps and step % setup.config.checkpoint_steps > 0

    def _score_while_training(self, weights: Weights) -> None:
        """Keeps an accelerator busy while the host decodes. No signal can put this score off."""
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            training = pool.submit(self._advance)
            self._score(weights, lambda: 0)
        self._note(training.result())

    def _advance(self) -> Stretch:
        """Takes the steps up to the next look."""
        setup = self.setup
        periods = setup.total_steps, setup.selection.every, setup.config.checkpoint_steps
        steps = min(self.stride, *(period - self.stepper.step % period for period in periods))
        return self.stepper.advance(steps)

    def _note(self, stretch: Stretch) -> None:
        self.position = dataclasses.replace(self.position, step=self.stepper.step)
        if not math.isfinite(stretch.loss + stretch.grad_norm):
            raise self._diverged()
        self.show(self.position.step, stretch.status)

        def look() -> tuple[int, int]:
            self.saver.check()
            self.record(self.position.step, {"loss": stretch.loss, "grad_norm": stretch.grad_norm})
            return math.ceil(_SECONDS_BETWEEN_LOOKS / stretch.seconds), self.stop.signal

        strides, signals = zip(*distributed.gather(look), strict=True)
        self.stride, self.signal = min(strides), max(signals)

    def _score(self, weights: Weights, signal: Callable[[], int]) -> None:
        """Each process tags its share of the dev split. A signal puts that off until the resume."""
        setup, step = self.setup, self.position.step
        network, per_epoch = Network.of(setup.manifest), setup.sampler.steps_per_epoch
        weights = network.checked(weights, self.run.path)
        backend = JaxBackend.of(setup.manifest, weights)
        model = LoadedModel(setup.manifest, setup.subwords, backend, setup.dictionary)
        ways = tunings(setup.manifest.decoding, tune_shift=bool(setup.config.tune_shift))
        whole, me, count = list(documents(self.dev)), jax.process_index(), jax.process_count()
        share = whole[len(whole) * me // count : len(whole) * (me + 1) // count]
        records = [record for document in share for record in document]
        tagged = distributed.each(lambda: DevScores(model, records, ways, signal))
        self.signal = max(distributed.gather(signal))
        if self.signal:
            return
        way, score = tagged.best_of(ways)
        if (wanted := setup.config.consistent) is not False:
            agreeing = way._replace(consistent=True)
            # A dev split that cannot tell leaves the model as it came.
            rivals = [agreeing, way] if setup.manifest.consistent else [way, agreeing]
            way, score = tagged.best_of([agreeing] if wanted else rivals)
        shift, threshold, consistent = way
        accuracy = tagged.intent_accuracy() if setup.manifest.intents else None
        margin = tagged.intent_margin() if setup.manifest.intents else None
        before, tuned = self.best, {"span_threshold": threshold, "consistent": consistent}
        rival = Best(step=before.step) if setup.selection.last and before.step < step else before
        self.best = rival.after(
            step, score.f1, **tuned, dev_intent_accuracy=accuracy, intent_margin=margin
        )
        if self.best != before and distributed.leads():
            weights = network.shifted(weights, shift) if shift else weights
            self.saver.save(self.run.best, step, weights, self.best.notes())
        figures = {"precision": score.precision, "recall": score.recall, "f1": score.f1}
        figures = {"epoch": step / per_epoch} | {f"dev_{k}": v for k, v in figures.items()}
        figures |= {} if accuracy is None else {"dev_intent_accuracy": accuracy}
        figures |= {"outside_shift": shift} if setup.config.tune_shift else {}
        figures |= {"span_threshold": threshold} if setup.manifest.decoding == "spans" else {}
        figures |= {"consistent": 1} if consistent else {}
        distributed.gather(lambda: self.record(step, figures))
        logger.info(
            "Epoch %.4g: dev F1 %.2f%s%s%s%s",
            *(step / per_epoch, 100 * score.f1),
            "" if setup.selection.last else f" (best {100 * self.best.dev_f1:.2f})",
            f", with --outside_shift={shift:g} built in" if shift else "",
            ", with --consistent" if consistent else "",
            "" if accuracy is None else f"; intent accuracy {100 * accuracy:.2f}",
        )
        finished, stale = step == setup.total_steps, (step - self.best.since) // per_epoch
        if stale >= (setup.config.patience or math.inf) and not finished:
            what = "F1" if accuracy is None else "score"
            logger.info("Stopping: no better dev %s in %d epochs.", what, stale)
            finished = True
        if finished and network.exits:
            self._choose_exit_threshold(weights, records, signal)
        if not self.signal:
            self.position = Position(step, step, finished)

    def _choose_exit_threshold(
        self, last: Weights, dev: Sequence[Record], signal: Callable[[], int]
    ) -> None:
        def stored() -> Weights:
            self.saver.check(wait=True)
            return restore(self.run.best) if distributed.leads() else last

        weights = distributed.broadcast(distributed.each(stored))
        if best := with_exit_threshold(self.best, weights, self.setup, dev, signal):
            self.best = best
            if distributed.leads():
                self.saver.save(self.run.best, best.step, weights, best.notes())
        else:
            self.signal = max(distributed.gather(signal))

    def _check_weights(self) -> None:
        if not _finite(self.stepper.state.weights):
            raise self._diverged()

    def _diverged(self) -> InputError:
        best = self.best.step
        kept = f"The weights of step {best} are kept." if best else "No epoch had finished."
        return InputError(
            f"the loss was not finite by step {self.position.step}, so training stopped. {kept} "
            "Lower --learning_rate, or try --precision=fp32.",
            self.run.path,
        )


@jax.jit
def _finite(weights: Weights) -> jax.Array:
    return jnp.isfinite(sum(array.sum() for array in weights.values()))
