"""Keeps a run's losses and dev scores, as JSON Lines and for TensorBoard."""

import contextlib
import json
import logging
import time
from collections.abc import Callable, Iterator

from debias_jax.corpus.files import output_file, writing_to
from debias_jax.errors import InputError
from debias_jax.storage.run import HOW_TO_RESUME, RunFolder

logger = logging.getLogger(__name__)

Recorder = Callable[[int, dict[str, float]], None]


@contextlib.contextmanager
def metrics_log(run: RunFolder | None, start: int) -> Iterator[Recorder]:
    """Gives a function that records a step's figures, or drops them if there is no run.

    The steps after `start` are about to be taken again, so what is logged of them goes.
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
