"""Orbax checkpoints of named host arrays, which restore on any number and kind of device."""

from pathlib import Path
from types import TracebackType
from typing import Any, Self

import jax
import orbax.checkpoint as ocp

from debias_jax.errors import InputError


class Checkpoints:
    """Writes in the background, and removes the last checkpoint only when the next is whole."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=1)
        self._manager = ocp.CheckpointManager(folder.absolute(), options=options)

    def save(self, step: int, arrays: dict[str, Any]) -> None:
        """Starts to save. The arrays may be changed or donated as soon as this returns."""
        self._manager.wait_until_finished()
        # Orbax copies host arrays before it returns. A second copy would cost BERT-base 1.3 GB.
        self._manager.save(step, args=ocp.args.StandardSave(jax.device_get(arrays)), force=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._manager.close()


def restore(folder: Path) -> dict[str, Any]:
    """Returns the arrays of the newest whole checkpoint in the folder."""
    steps = [path for path in folder.glob("*") if path.name.isdigit()]
    if not steps:
        raise InputError(
            "no checkpoint is here. The run stopped before its first dev score, or was copied in "
            "part. Train or copy it again.",
            folder,
        )
    newest = max(steps, key=lambda path: int(path.name))
    try:
        with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as checkpointer:
            return dict(checkpointer.restore(newest.absolute() / "default"))
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise InputError(
            "the checkpoint is damaged. Copy or train the run again.", newest
        ) from error
