"""Shows a run's progress."""

import contextlib
import datetime
import logging
import sys
import time
from collections.abc import Callable, Iterator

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
