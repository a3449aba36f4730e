"""Shows a run's progress, and keeps its metrics."""

import contextlib
import datetime
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator

from debias_jax.storage.run import RunFolder

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 15.0


@contextlib.contextmanager
def progress(total_steps: int) -> Iterator[Callable[[int, float, int], None]]:
    """Gives a function to call with the step, its loss and the sentences since the last call.

    It draws a bar on a terminal, and logs plain lines otherwise.
    """
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TextColumn("{task.description}")
    bar = bars.Progress(
        *columns, console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False
    )
    task = bar.add_task("compiling", total=total_steps)
    terminal = sys.stderr.isatty()
    # The clock starts at the first call, which leaves compiling out of the speed.
    first: tuple[int, float] | None = None
    seen, printed = 0, 0.0

    def show(step: int, loss: float, sentences: int) -> None:
        nonlocal first, seen, printed
        now, status = time.monotonic(), f"loss {loss:.4f}"
        if first is None:
            first = step, now
        else:
            seen += sentences
            elapsed = max(now - first[1], 1e-9)
            left = datetime.timedelta(
                seconds=round((total_steps - step) * elapsed / (step - first[0]))
            )
            status += f", {seen / elapsed:.0f} sentences/s, {left} left"
        if terminal:
            bar.update(task, completed=step, description=status)
        elif not printed or now - printed >= _SECONDS_BETWEEN_LINES or step == total_steps:
            logger.info("Step %d/%d: %s", step, total_steps, status)
            printed = now

    with bar if terminal else contextlib.nullcontext():
        yield show


@contextlib.contextmanager
def metrics_log(run: RunFolder) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Gives a function that records a step's figures in `metrics.jsonl` and for TensorBoard."""
    with contextlib.ExitStack() as stack:
        lines = stack.enter_context(run.metrics.open("a", encoding="utf-8", buffering=1))
        try:
            import tensorboardX
        except ImportError:
            logger.warning("tensorboardX is not installed, so no TensorBoard events are written.")
            events = None
        else:
            events = stack.enter_context(tensorboardX.SummaryWriter(str(run.events.absolute())))

        def record(step: int, figures: dict[str, float]) -> None:
            lines.write(json.dumps({"step": step} | figures) + "\n")
            if events:
                for name, value in figures.items():
                    events.add_scalar(name, value, step)

        yield record
